"""The agents that ship with the package."""

import json

import pytest
import torch

import sc2agents
from sc2agents import UsageError
from sc2agents.agents import pretrained
from sc2gym.spec import MINIGAMES

PROMISED = dict(zip(MINIGAMES, [26, 177, 48, 270, 590, 7046, 138], strict=True))


@pytest.mark.parametrize("name", MINIGAMES)
def test_each_is_small_and_still_scores(cli, tmp_path, name):
    assert pretrained.file_for(name).stat().st_size < 10**6
    status, printed = cli("eval", "pretrained", f"--env={name}", f"--json={tmp_path}/score.json")
    result = json.loads((tmp_path / "score.json").read_text())
    assert (status, result["env"], result["backend"]) == (0, name, "sim")
    # Another processor rounds otherwise and so plays other episodes: allow for the sample's error.
    assert result["ci95"][1] >= PROMISED[name], printed


def test_one_agent_plays_whichever_map_it_is_given():
    agent = sc2agents.load("pretrained")
    assert agent.config.run.env == "MoveToBeacon"
    assert sc2agents.evaluate(agent, 2, env="CollectMineralShards").mean > 100


def test_a_recording_names_the_agent_and_its_teacher(cli, tmp_path):
    assert cli("record", "pretrained", "--env=DefeatRoaches", f"--out={tmp_path}")[0] == 0
    meta = sc2agents.Episode(next(tmp_path.iterdir())).meta
    assert (meta.agent, meta.teacher, meta.env) == ("pretrained", "scripted", "DefeatRoaches")


def test_training_can_start_from_one(tmp_path):
    options = {"steps": 8, "games": 2, "unroll": 4, "eval_episodes": 0, "learning_rate": 1e-9}
    agent = sc2agents.train("DefeatRoaches", init="pretrained", out=tmp_path, **options)
    shipped = sc2agents.load("pretrained", env="DefeatRoaches")
    torch.testing.assert_close(agent.network.body.state_dict(), shipped.network.body.state_dict())


@pytest.mark.parametrize("env", ["CartPole-v1", "SC2MoveToBeacon-v0"])
def test_none_is_offered_for_other_environments(env):
    with pytest.raises(UsageError, match=f"No agent ships for {env}"):
        sc2agents.load("pretrained", env=env)
