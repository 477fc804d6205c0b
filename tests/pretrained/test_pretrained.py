"""The one network that ships with the package."""

import pytest
import torch

import sc2agents
from sc2agents import UsageError
from sc2agents.agents import pretrained
from sc2gym.spec import MINIGAMES

PROMISED = dict(zip(MINIGAMES, [25, 174, 52, 280, 820, 6850, 137], strict=True))


@pytest.mark.parametrize("name", MINIGAMES)
def test_it_still_scores(name):
    result = sc2agents.evaluate("pretrained", 24, env=name)
    # Another processor rounds otherwise and so plays other episodes: allow for the sample's error.
    assert result.backend == "sim" and result.ci95[1] >= PROMISED[name]


def test_it_is_one_small_file_that_reads_layers_with_nothing_masked():
    (file,) = {pretrained.file_for(name) for name in MINIGAMES}
    agent = sc2agents.load(file)
    assert file.stat().st_size < 4 * 10**6 and agent.maps == tuple(MINIGAMES)
    assert not (agent.config.game.unit_list or agent.config.interface.functions)


def test_one_agent_plays_whichever_map_it_is_given():
    agent = sc2agents.load("pretrained")
    assert agent.config.run.env == "MoveToBeacon"
    assert sc2agents.evaluate(agent, 2, env="CollectMineralShards").mean > 100


def test_a_recording_names_the_agent_and_its_teacher(cli, tmp_path):
    assert cli("record", "pretrained", "--env=MoveToBeacon", f"--out={tmp_path}")[0] == 0
    meta = sc2agents.Episode(next(tmp_path.iterdir())).meta
    assert (meta.agent, meta.teacher, meta.env) == ("pretrained", "lessons", "MoveToBeacon")


def test_training_can_start_from_one(tmp_path):
    options = {"steps": 8, "games": 2, "unroll": 4, "eval_episodes": 0, "learning_rate": 1e-9}
    agent = sc2agents.train("DefeatRoaches", init="pretrained", out=tmp_path, **options)
    shipped = sc2agents.load("pretrained", env="DefeatRoaches")
    torch.testing.assert_close(agent.network.body.state_dict(), shipped.network.body.state_dict())
    assert float(agent.network.return_scale.value) == pytest.approx(
        float(shipped.network.return_scale.values[shipped.map_index]), rel=0.05
    )


@pytest.mark.parametrize("env", ["CartPole-v1", "SC2MoveToBeacon-v0"])
def test_none_is_offered_for_other_environments(env):
    with pytest.raises(UsageError, match=f"No agent ships for {env}"):
        sc2agents.load("pretrained", env=env)
