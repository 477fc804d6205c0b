"""Which recipe a command gets, and that nothing else changes with it."""

import itertools
from pathlib import Path

import pytest
import torch
import yaml
from toys import trainer

import sc2agents
from sc2agents import UsageError
from sc2agents.options import DEFAULT
from sc2agents.runs import recipes
from sc2agents.runs.config import Config
from sc2agents.runs.config_file import read_options
from sc2gym import spec
from sc2gym.spec import MINIGAMES

SMALL = {"games": 2, "unroll": 4, "steps": 16, "eval_episodes": 0}
ALGOS = ("a2c", "a3c", "ppo", "impala", "dqn")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "unmasked"),
        ({"algo": "dqn", "gamma": 0.9, "screen_size": 64, "layout": "NHWC"}, "unmasked"),
        ({"network": "objects", "teacher": "scripted"}, "unmasked"),
        ({"recipe": "masked"}, "masked"),
        ({"network": "relations"}, "units"),
        ({"network": "fullyconv"}, "layers"),
        ({"env": "SC2MoveToBeacon-v1"}, "layers"),
        ({"env": "FrozenLake-v1"}, None),
    ],
)
def test_it_is_the_one_recipe_unless_the_network_needs_other_inputs(given, expected):
    assert recipes.resolve({"env": "DefeatRoaches"} | given).run.recipe == expected


def test_the_one_recipe_knows_nothing_of_the_map_but_its_length():
    configs = [recipes.resolve({"env": name}).flat() for name in MINIGAMES]
    gammas = [config.pop("gamma") for config in configs]
    assert gammas == pytest.approx([1 - 24 / game.loops for game in MINIGAMES.values()], abs=1e-6)
    first, *others = (config | {"env": None, "steps": None} for config in configs)
    assert all(other == first for other in others)
    for name in ("functions", "fixed_arguments", "unit_list", "teacher", "wrap", "step_mul"):
        assert not first[name]
    assert (first["algo"], first["waits"]) == ("a2c", True)
    assert recipes.resolve({"step_mul": 16}).learner.gamma == pytest.approx(1 - 1 / 40)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *(({"env": name, "steps": "10M"}, (32, 0.98)) for name in MINIGAMES),
        ({"steps": 9_999_999}, (8, 0.9)),
        ({"steps": "69M", "env": "all"}, (8, 0.9)),
        ({"steps": "70M", "env": "all"}, (32, 0.98)),
        ({"steps": "10M", "unroll": 5}, (5, 0.98)),
        ({"steps": "10M", "algo": "ppo"}, (16, 0.98)),
        ({"steps": "10M", "recipe": "masked"}, (32, 0.98)),
        ({"steps": "10M", "recipe": "layers"}, (8, 0.8)),
        ({"steps": "10M", "recipe": "paper"}, (40, 1)),
    ],
)
def test_a_long_run_takes_longer_returns_unless_something_else_chose(given, expected):
    learner = recipes.resolve(given).learner
    assert (learner.unroll, learner.gae_lambda) == expected


@pytest.mark.parametrize("recipe", ["unmasked", "masked", "units"])
def test_every_algorithm_gets_the_same_problem(recipe):
    first, *others = (recipes.resolve({"recipe": recipe, "algo": algo}) for algo in ALGOS)
    for other in others:
        assert (other.game, other.interface, other.network) == (
            first.game,
            first.interface,
            first.network,
        )
        assert (other.run.steps, other.learner.gamma) == (first.run.steps, first.learner.gamma)


def test_masked_changes_only_the_functions():
    for name in MINIGAMES:
        masked = recipes.resolve({"env": name, "recipe": "masked"})
        assert masked.interface.functions
        plain = masked.changed(functions=DEFAULT, recipe="unmasked")
        assert plain == recipes.resolve({"env": name})


def test_an_unknown_recipe_is_refused_unless_the_config_is_whole():
    with pytest.raises(UsageError, match=r"Unknown MoveToBeacon recipe 'layer'.*unmasked"):
        recipes.resolve({"recipe": "layer"})
    stored = Path(__file__).parents[1] / "fixtures/format_2/relations"
    config = recipes.resolve(read_options(stored / "config.yaml"))
    assert config == sc2agents.load(stored).config and config.run.recipe == "best"


@pytest.mark.parametrize("env", ["BuildMarines", "SC2MoveToBeacon-v1", "CartPole-v1"])
def test_naming_any_option_at_its_own_value_changes_nothing(env):
    for given in ({"env": env}, {"env": env, "algo": "dqn"}):
        config = recipes.resolve(given)
        for name, value in config.flat().items():
            assert recipes.resolve(given | {name: value}) == config, name


def test_every_recipe_resolves_everywhere_and_holds_no_misspelt_option():
    for env, recipe, algo in itertools.product(MINIGAMES, recipes.described(), ALGOS):
        assert recipes.resolve({"env": env, "recipe": recipe, "algo": algo}).run.algo == algo
    known = {name for algo in ALGOS for name in Config.of({"algo": algo}).flat()} | {"about"}
    for name in (*recipes.described(), "CartPole-v1"):
        for key, value in recipes._written()[name].items():
            assert set(value) <= known if key.startswith("for ") else key in known, key


@pytest.mark.parametrize(
    ("name", "given"),
    [
        *((name, {}) for name in MINIGAMES),
        ("BuildMarines", {"teacher": "scripted"}),
        ("DefeatRoaches", {"teacher": "scripted", "recipe": "units"}),
        ("FindAndDefeatZerglings", {"recipe": "layers"}),
        ("CollectMineralsAndGas", {"recipe": "masked", "minimap_size": 32}),
    ],
)
def test_the_recipes_train(tmp_path, name, given):
    agent = sc2agents.train(name, out=tmp_path, **SMALL | given)
    assert agent.train_steps >= 16
    names = [item.name for item in agent.network.interface.inputs]
    assert ("units" in names) == (given.get("recipe") == "units")


def test_the_papers_recipe_is_a3c_on_pixels_and_fits_a_laptop():
    built = trainer("DefeatRoaches", recipe="paper")
    network = built.run.learner.network
    assert (built.run.config.run.algo, built.run.config.network.network) == ("a3c", "fullyconv")
    assert network.interface.functions == spec.MINIGAME_FUNCTIONS
    assert sum(map(torch.numel, network.parameters())) < 20e6


@pytest.mark.parametrize("given", [{"focus": True}, {"patch_size": 2}, {"objects": 0}])
def test_an_option_for_pixels_is_refused_with_the_recipe_that_reads_them(given):
    with pytest.raises(UsageError, match="--recipe=layers"):
        trainer("MoveToBeacon", **given)


def test_a_dry_run_prints_what_training_then_stores_and_writes_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ("train", "--recipe=layers", "--steps=16", "--set=games=2", "--set=eval_episodes=0")
    status, printed = cli(*command, "--dry-run")
    assert status == 0 and not list(tmp_path.iterdir())
    assert "Recipe: layers" in cli(*command, "--out=run")[1]
    assert printed == (tmp_path / "run/config.yaml").read_text()
    assert cli("train", "--resume=run", "--dry-run") == (0, printed)
    other = cli("train", "--config=run/config.yaml", "--env=SC2MoveToBeacon-v1", "--dry-run")
    assert other[0] == 0, other  # which has no recipe of the stored name
    assert cli("train", "--set=functions=Fly", "--dry-run")[0] == 2


def test_null_undoes_what_the_recipe_says(cli, tmp_path):
    nulls = (
        "--recipe=layers",
        "--set=functions=null",
        "--set=fixed_arguments=null",
        "--set=steps=null",
    )
    options = yaml.safe_load(cli("train", *nulls, "--dry-run")[1])
    assert (options["functions"], options["fixed_arguments"]) == (None, [])
    assert options["steps"] == recipes.resolve({"recipe": "layers"}).run.steps
    agent = sc2agents.train(
        recipe="masked", functions=None, screen_size=None, out=tmp_path, **SMALL
    )
    assert agent.network.interface.functions == spec.MINIGAME_FUNCTIONS
    assert agent.config.game.screen_size == recipes.resolve({}).game.screen_size


def test_one_entry_of_a_mapping_leaves_the_configs_others(cli, tmp_path):
    (tmp_path / "run.yaml").write_text("env: FrozenLake-v1\nenv_options: {map_name: 8x8}")
    command = ("train", f"--config={tmp_path}/run.yaml", "--set=env_options.is_slippery=false")
    options = yaml.safe_load(cli(*command, "--dry-run")[1])
    assert options["env_options"] == {"map_name": "8x8", "is_slippery": False}


def test_list_shows_what_exists(cli):
    status, printed = cli("list")
    assert status == 0
    for word in (*MINIGAMES, *ALGOS, "fullyconv", "masked", "pretrained"):
        assert word in printed
