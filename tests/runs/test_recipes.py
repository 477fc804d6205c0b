"""Which recipe a command gets, and that nothing else changes with it."""

import itertools

import pytest
import yaml

import sc2agents
from sc2agents import UsageError
from sc2agents.envs.environments import EnvSource
from sc2agents.runs import recipes
from sc2agents.runs.config import Config
from sc2gym import spec
from sc2gym.spec import MINIGAMES

SMALL = {"games": 2, "unroll": 4, "steps": 16, "eval_episodes": 0}
ALGOS = ("a2c", "a3c", "ppo", "impala", "dqn")
ENVS = (*MINIGAMES, "SC2MoveToBeacon-v1", "SC2CollectMineralShards-v2", "CartPole-v1")
WRITTEN = {
    "best": {"algo": "ppo", "network": "relations", "unit_list": 9, "clip": 0.1},
    "a2c": {"like": "best", "algo": "a2c", "network": "objects", "objects": 8, "unit_list": 0},
    "a3c": {"like": "a2c", "algo": "a3c"},
    "unmasked": {"like": "a2c"},
    "layers": {"open": ["algo", "network"], "algo": "ppo", "epochs": 3},
    "teacher": {"like": "best", "open": ["algo"], "teacher": "scripted"},
    "teacher-layers": {"like": "layers", "open": ["algo", "network"], "teacher": "scripted"},
}  # fmt: skip


@pytest.fixture
def resolve(monkeypatch):
    """Over the recipes above, so that the rule is tested apart from any tuning."""
    read = recipes._read
    monkeypatch.setattr(recipes, "_read", lambda n: WRITTEN if n == "DefeatRoaches" else read(n))
    return lambda **given: recipes.resolve({"env": "DefeatRoaches"} | given)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "best"),
        ({"algo": "ppo"}, "best"),
        ({"gamma": 0.9, "screen_size": 48, "layout": "NHWC", "hidden_inputs": "player"}, "best"),
        ({"algo": "a2c"}, "a2c"),
        ({"algo": "a3c"}, "a3c"),
        ({"network": "objects"}, "a2c"),
        ({"recipe": "unmasked"}, "unmasked"),
        ({"algo": "dqn"}, "layers"),
        ({"algo": "a2c", "network": "compact"}, "layers"),
        ({"algo": "a2c", "network": "relations"}, "layers"),
        ({"network": "fullyconv"}, "layers"),
        ({"teacher": "scripted"}, "teacher"),
        ({"teacher": "scripted", "algo": "a2c"}, "teacher"),
        ({"teacher": "scripted", "network": "compact"}, "teacher-layers"),
    ],
)
def test_the_first_recipe_with_the_users_choices_is_picked(resolve, given, expected, caplog):
    assert resolve(**given).run.recipe == expected
    assert not caplog.text


@pytest.mark.parametrize(
    "given",
    [
        {"screen_layers": "selected"},
        {"env_options": {"minimap_layers": ["camera"]}},
        {"env_options": {"move_only": "point"}},
        {"unit_list": 0},
        {"hidden_inputs": "screen"},
        {"algo": "a2c", "patch_size": 2},
        {"algo": "a2c", "focus": True},
        {"algo": "a2c", "objects": 0},
    ],
)
def test_asking_for_convolutions_takes_the_layers_recipe_and_says_so(resolve, given, caplog):
    assert resolve(**given).run.recipe == "layers"
    assert "so the recipe is layers" in caplog.text
    assert resolve(**given, recipe="best").run.recipe == "best"


def test_a_recipe_is_fitted_to_another_algorithm_or_network(resolve):
    assert resolve(algo="a3c").interface.objects == 8  # by way of two `like`s, less PPO's clip
    assert resolve(algo="dqn").learner.replay_size == 50_000
    assert resolve(network="units").game.unit_list == 64
    assert resolve(network="units").learner.epochs == 3


def test_an_unknown_recipe_is_refused_with_those_that_exist(resolve):
    with pytest.raises(UsageError, match=r"Unknown DefeatRoaches recipe 'layer'.*unmasked"):
        resolve(recipe="layer")


@pytest.mark.parametrize("env", ENVS)
def test_naming_any_option_at_its_own_value_changes_nothing(env, monkeypatch):
    files = {path.stem: recipes._read(path.stem) for path in recipes.RECIPES.glob("*.yaml")}
    monkeypatch.setattr(recipes, "_read", lambda name: files.get(name, {}))  # for speed
    for given in ({"env": env}, {"env": env, "algo": "a2c"}, {"env": env, "algo": "dqn"}):
        config = recipes.resolve(given)
        for name, value in config.flat().items():
            assert recipes.resolve(given | {name: value}) == config, name


@pytest.mark.parametrize("env", ENVS)
def test_every_recipe_and_every_choice_resolves(env):
    for name, recipe in recipes.recipes_for(EnvSource.find(env)).items():
        assert recipes.resolve({"env": env, "recipe": name}) == Config.of(
            recipe.options | {"env": env, "recipe": name}
        )
    for algo, network in itertools.product(ALGOS, ("auto", "atari", "units")):
        config = recipes.resolve({"env": env, "algo": algo, "network": network})
        assert (config.run.algo, config.network.network) == (algo, network)
        assert config.run.recipe


def test_the_recipes_stay_few():
    assert len(list(recipes.RECIPES.rglob("*.yaml"))) <= 20


@pytest.mark.parametrize("teacher", [None, "scripted"])
@pytest.mark.parametrize("name", MINIGAMES)
def test_the_default_recipes_train(tmp_path, name, teacher):
    agent = sc2agents.train(name, teacher=teacher, out=tmp_path, **SMALL)
    assert agent.config.run.teacher == teacher and agent.train_steps >= 16


@pytest.mark.parametrize("name", ["layers_shards", "layers_roaches"])
def test_the_feature_layer_agents_are_shown_no_units(tmp_path, name):
    agent = sc2agents.train(config=recipes.RECIPES / f"{name}.yaml", out=tmp_path, **SMALL)
    kinds = {item.kind for item in agent.network.interface.inputs}
    assert "layers" in kinds and "units" not in kinds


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
    nulls = ("--set=functions=null", "--set=fixed_arguments=null", "--set=steps=null")
    options = yaml.safe_load(cli("train", *nulls, "--dry-run")[1])
    assert (options["functions"], options["fixed_arguments"]) == (None, [])
    assert options["steps"] == recipes.resolve({}).run.steps
    agent = sc2agents.train(functions=None, screen_size=None, out=tmp_path, **SMALL)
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
    for word in (*MINIGAMES, *ALGOS, "fullyconv", "teacher-layers", "CartPole-v1", "pretrained"):
        assert word in printed
