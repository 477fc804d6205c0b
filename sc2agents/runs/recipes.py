"""The tuned options in configs/: one file for each environment, holding recipes by name.

Beside its options, a recipe may say `like: OTHER` to start from another in its file, and
`open: [algo, network]` to serve algorithms or networks that have no recipe of their own.
"""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sc2agents.envs.environments import EnvFunction, EnvSource
from sc2agents.methods import METHODS
from sc2agents.registry import suggesting
from sc2agents.runs.config import Config
from sc2agents.runs.config_file import read_options
from sc2agents.runs.given import without_open_choices
from sc2agents.runs.groups import RunOptions
from sc2gym.errors import check_choice

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
RECIPES = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_CONVOLUTIONAL = "compact"  # what a recipe that names no network gets on a minigame
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Recipe:
    name: str | None
    options: dict[str, Any]
    open: tuple[str, ...] = ()  # of algo and network, those that it may be fitted to

    @property
    def choices(self) -> dict[str, Any]:
        return _choices({"algo": RunOptions().algo, "network": "auto"} | self.options)

    def differs_in(self, wanted: Mapping[str, Any]) -> list[str]:
        return [name for name, value in wanted.items() if self.choices[name] != value]


def resolve(given: Mapping[str, Any], function: EnvFunction | None = None) -> Config:
    """The options `given`, over those of the recipe that they pick."""
    given = without_open_choices(dict(given))
    with suggesting(given.get("modules")):
        source = EnvSource.find(
            function or given.get("env", RunOptions().env), given.get("backend", "sim")
        )
        wanted = _choices(given)
    if isinstance(env_options := given.get("env_options"), dict) and "map_name" in env_options:
        source = source.with_options(map_name=env_options["map_name"])
    recipes = recipes_for(source)

    if (name := given.get("recipe")) is not None:
        check_choice(f"{source.name} recipe", name, recipes)
        recipe = recipes[name]
    else:
        recipe = _pick(recipes, wanted)
        if "network" not in wanted and (option := _about_convolutions(given, recipe)):
            unfit, recipe = recipe, _pick(recipes, wanted | {"network": _CONVOLUTIONAL})
            _log.warning(
                "%s asks for a convolutional network, so the recipe is %s. To keep %s, add "
                "--recipe=%s.",
                *(option, recipe.name, unfit.name, unfit.name),
            )
    options = _fitted(recipe, wanted, source) | dict(given)
    return Config.of(options | {"env": source.name, "recipe": recipe.name})


def recipes_for(source: EnvSource) -> dict[str, Recipe]:
    """In the order of their file, whose first is the default."""
    if not source.is_game:
        written = _read(source.name)
    elif source.is_move_only:
        written = _read(f"{source.map_name}-move-only")
    else:
        written = (_read(source.map_name) or _read("other-maps")) | _read("every-map")

    def options_of(name: str) -> dict[str, Any]:
        own = {key: value for key, value in written[name].items() if key not in ("like", "open")}
        inherited = options_of(written[name]["like"]) if "like" in written[name] else {}
        return (_options_for(own["algo"], inherited) if "algo" in own else inherited) | own

    return {
        name: Recipe(name, options_of(name), tuple(recipe.get("open", ())))
        for name, recipe in written.items()
    }


def _read(name: object) -> dict[str, Any]:
    """Names come from users, so they are matched against the files and never joined to a path."""
    return next((read_options(path) for path in RECIPES.glob("*.yaml") if path.stem == name), {})


def _choices(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that pick a recipe. A user's algorithm counts as the one it is like."""
    choices = {"teacher": options.get("teacher")}
    if "algo" in options:
        check_choice("algorithm", options["algo"], METHODS)
        choices["algo"] = METHODS[options["algo"]].like or options["algo"]
    if "network" in options:
        choices["network"] = _CONVOLUTIONAL if options["network"] == "auto" else options["network"]
    return choices


def _pick(recipes: dict[str, Recipe], wanted: dict[str, Any]) -> Recipe:
    """The first that has the wanted choices, or else the nearest that is open to them."""
    able = [each for each in recipes.values() if set(each.differs_in(wanted)) <= set(each.open)]
    return min(able, key=lambda each: len(each.differs_in(wanted)), default=Recipe(None, {}))


def _about_convolutions(given: Mapping[str, Any], recipe: Recipe) -> str | None:
    """An option that only a convolutional network could obey, if `recipe` has another kind."""
    if recipe.choices["network"] not in ("units", "relations", "objects"):
        return None
    env_options = given.get("env_options")
    asked = dict(given) | (env_options if isinstance(env_options, dict) else {})
    if asked.get("move_only"):
        return "move_only"
    own = Config.of(recipe.options).flat()
    choosing = ("screen_layers", "minimap_layers", "patch_size", "focus")
    for name in (*choosing, "unit_list", "objects", "hidden_inputs"):
        value = Config.of({name: asked[name]}).flat()[name] if name in asked else own[name]
        if name == "hidden_inputs":
            is_about_them = bool({"screen", "minimap", "units"} & set(value))
        else:
            is_about_them = name in choosing or bool(own[name] and not value)
        if is_about_them and value != own[name]:
            return name
    return None


def _fitted(recipe: Recipe, wanted: dict[str, Any], source: EnvSource) -> dict[str, Any]:
    """The recipe's options, with what another algorithm or network than its own needs."""
    options = _options_for(wanted.get("algo", recipe.choices["algo"]), recipe.options)
    for choice, file in (("algo", "algorithms"), ("network", "networks")):
        if source.is_game and choice in recipe.differs_in(wanted):
            options |= _read(file).get(str(wanted[choice]), {})
    # A teacher's small steps keep the lessons, whatever the network.
    if recipe.choices["teacher"] and "learning_rate" in recipe.options:
        options["learning_rate"] = recipe.options["learning_rate"]
    return options


def _options_for(algo: str, options: dict[str, Any]) -> dict[str, Any]:
    """`options` less those that only other algorithms have."""
    ours = (method.options for method in METHODS.values() if method.like is None)
    others = {name for group in ours for name in group.model_fields}
    others -= set(METHODS[algo].options.model_fields)
    return {name: value for name, value in options.items() if name not in others}
