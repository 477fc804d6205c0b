"""The agents that read feature layers alone, and the recipes that make them."""

import numpy as np
import pytest

import sc2agents
from sc2agents.agents import pretrained
from sc2gym.spec import MINIGAMES

PROMISED = dict(zip(MINIGAMES, [26, 170, 52, 180, 750, 5900, 150], strict=True))
SMALL = {"games": 2, "unroll": 4, "steps": 16, "eval_episodes": 0}


@pytest.mark.parametrize("name", MINIGAMES)
def test_each_is_small_and_still_scores(name):
    assert pretrained.file_for(name, "pretrained-layers").stat().st_size < 10**6
    result = sc2agents.evaluate("pretrained-layers", 24, env=name)
    assert result.backend == "sim" and result.ci95[1] >= PROMISED[name]


@pytest.mark.parametrize("name", MINIGAMES)
def test_each_learned_from_the_layers_alone(name):
    shipped = sc2agents.load("pretrained-layers", env=name).config
    assert not (shipped.game.unit_list or shipped.run.teacher or shipped.run.init)


def test_a_game_that_builds_changes_no_other_games_episode():
    options = {"env": "CollectMineralsAndGas", "max_steps": 150}
    alone, together = (
        sc2agents.evaluate("pretrained-layers", 3, games=n, **options) for n in (1, 3)
    )
    assert alone.scores == together.scores


def test_one_can_be_recorded_and_replayed(cli, tmp_path):
    assert cli("record", "pretrained-layers", "--env=DefeatRoaches", f"--out={tmp_path}")[0] == 0
    (episode,) = tmp_path.iterdir()
    assert sc2agents.Episode(episode).meta.agent == "pretrained-layers"
    assert cli("replay", episode, f"--out={tmp_path}/page.html")[0] == 0


@pytest.mark.parametrize("algo", ["a2c", "ppo", "impala", "dqn"])
def test_every_algorithm_learns_from_objects_and_resumes(tmp_path, algo):
    own = {"dqn": {"warm_up": 4, "batch_size": 4}, "impala": {"actors": 0}}.get(algo, {})
    first = sc2agents.train("DefeatRoaches", algo, network="objects", out=tmp_path, **SMALL | own)
    later = sc2agents.train(resume=tmp_path, steps=48)
    assert [item.name for item in later.network.interface.inputs_of("units")] == ["objects"]
    assert not np.array_equal(*(a.network.body.by_kind.detach() for a in (first, later)))


def test_a3c_learns_from_objects(tmp_path):
    agent = sc2agents.train("FindAndDefeatZerglings", "a3c", actors=2, out=tmp_path, **SMALL)
    assert agent.config.network.network == "objects" and agent.train_steps >= 16
