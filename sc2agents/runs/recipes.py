"""The tuned options in configs/, and how a user's own are laid over them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sc2agents.envs.environments import EnvFunction, EnvSource
from sc2agents.runs.config import Config, GameOptions, InterfaceOptions, RunOptions
from sc2agents.runs.config_file import read_options

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
RECIPES = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
# Whoever sets one of these has feature layers in mind, which the best recipes do without.
_ABOUT_LAYERS = {
    "screen_layers",
    "minimap_layers",
    "layout",
    "patch_size",
    "focus",
    "hidden_inputs",
}


def _recipe(folder: object, name: object) -> dict[str, Any]:
    """Names come from users, so they are matched against the files and never joined to a path."""
    for path in RECIPES.glob("*/*.yaml"):
        if (path.parent.name, path.stem) == (folder, name):
            return read_options(path)
    return {}


def resolve(given: Mapping[str, Any], function: EnvFunction | None = None) -> Config:
    """`given` over the recipes. Each of these overrides those before it, where it exists:

    minigames/ALGO, minigames/common    any map
    ENV/common, ENV/ALGO                this map or id; `common` also names its best algorithm
    networks/NETWORK, ENV/ALGO-NETWORK  what a network needs of any map, and tuning for the pair
    minigames/teacher, ENV/teacher      in place of that last, when learning from the teacher
    minigames/best, ENV/best            in place of those two, unless `given` asks for other means
    .../best-teacher                    over minigames/best, when learning from the teacher

    A move-only id starts from its map's recipes, less what they say of the interface.
    """
    source = EnvSource.find(
        function or given.get("env", RunOptions().env), given.get("backend", "sim")
    )
    if isinstance(env_options := given.get("env_options"), dict) and "map_name" in env_options:
        source = source.with_options(map_name=env_options["map_name"])
    has_full_interface = source.is_game and not source.is_move_only

    def of_any_map(name: object) -> dict[str, Any]:
        return _fitted(_recipe("minigames", name), source) if source.is_game else {}

    def of_this_env(name: object) -> dict[str, Any]:
        of_map = _fitted(_recipe(source.map_name, name), source)
        return of_map | ({} if has_full_interface else _recipe(source.name, name))

    common = of_any_map("common") | of_this_env("common")
    teacher = of_any_map("teacher") | of_this_env("teacher")
    if not (given.get("teacher") and has_full_interface):
        teacher = {}
    algo = (common | teacher | dict(given)).get("algo", RunOptions().algo)
    if teacher.get("algo", algo) != algo or algo == "dqn":
        teacher = {}
    options = of_any_map(algo) | common | of_this_env(algo)
    name = "best-teacher" if given.get("teacher") else "best"
    best = of_this_env(name) and of_any_map("best") | of_any_map(name) | of_this_env(name)
    if not (has_full_interface and _is_open_to(best, given)):
        best = {}
    network = (options | (best or teacher) | dict(given)).get("network")
    options |= _recipe("networks", network) if has_full_interface else {}
    options |= best or teacher or of_this_env(f"{algo}-{network}")
    return Config.of(options | dict(given) | {"env": source.name})


def _is_open_to(best: dict[str, Any], given: Mapping[str, Any]) -> bool:
    """An algorithm named alone keeps the feature layers, so that algorithms compare fairly."""
    if "network" in given:
        return all(
            given.get(name, best.get(name)) == best.get(name) for name in ("algo", "network")
        )
    env_options = given.get("env_options")
    names = {*given, *(env_options if isinstance(env_options, dict) else ())}
    return not names & {"algo", *_ABOUT_LAYERS} and given.get("unit_list") != 0


def _fitted(recipe: dict[str, Any], source: EnvSource) -> dict[str, Any]:
    """A move-only id fixes its own observations and actions."""
    fixed = GameOptions.model_fields | InterfaceOptions.model_fields if source.is_move_only else {}
    return {name: value for name, value in recipe.items() if name not in fixed}
