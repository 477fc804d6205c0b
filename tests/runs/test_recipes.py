"""Which recipe a command gets."""

import pytest

import sc2agents
from sc2agents.runs import recipes
from sc2gym.spec import MINIGAMES

SMALL = {"games": 2, "unroll": 4, "steps": 16, "eval_episodes": 0}


def chosen(**given):
    config = recipes.resolve({"env": "DefeatRoaches"} | given)
    return config.run.algo, config.network.network


@pytest.mark.parametrize("teacher", [None, "scripted"])
@pytest.mark.parametrize("name", MINIGAMES)
def test_the_best_recipes_train(tmp_path, name, teacher):
    agent = sc2agents.train(name, teacher=teacher, out=tmp_path, **SMALL)
    is_the_quick_run = (name, teacher) == ("MoveToBeacon", None)
    assert agent.config.network.network == ("compact" if is_the_quick_run else "relations")
    assert agent.train_steps >= 16


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ("ppo", "relations")),
        ({"gamma": 0.9, "screen_size": 48}, ("ppo", "relations")),
        ({"algo": "ppo"}, ("ppo", "auto")),
        ({"algo": "dqn"}, ("dqn", "auto")),
        ({"algo": "a2c", "network": "relations"}, ("a2c", "relations")),
        ({"network": "fullyconv"}, ("ppo", "fullyconv")),
        ({"screen_layers": ["selected"]}, ("ppo", "auto")),
        ({"env_options": {"layout": "NHWC"}}, ("ppo", "auto")),
        ({"unit_list": 0}, ("ppo", "auto")),
        ({"teacher": "scripted", "algo": "a2c"}, ("a2c", "units")),
        ({"env": "SC2CollectMineralShards-v0"}, ("ppo", "auto")),
    ],
)
def test_the_best_recipe_gives_way_to_what_the_user_asks_for(given, expected):
    assert chosen(**given) == expected


@pytest.mark.parametrize("name", ["layers_shards", "layers_roaches"])
def test_the_feature_layer_agents_are_shown_no_units(tmp_path, name):
    agent = sc2agents.train(config=recipes.RECIPES / f"{name}.yaml", out=tmp_path, **SMALL)
    kinds = {item.kind for item in agent.network.interface.inputs}
    assert "layers" in kinds and "units" not in kinds


def test_naming_the_best_recipes_own_choices_changes_nothing():
    named = recipes.resolve({"env": "BuildMarines", "algo": "ppo", "network": "relations"})
    assert named == recipes.resolve({"env": "BuildMarines"})
