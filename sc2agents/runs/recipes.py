"""Reads configs/recipes.yaml: the one recipe for the minigames, and a few departures from it."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sc2agents.envs.environments import EnvFunction, EnvSource, maps_in, user_maps
from sc2agents.methods import METHODS
from sc2agents.networks import reads
from sc2agents.registry import suggesting
from sc2agents.returns import horizon
from sc2agents.runs.config import Config
from sc2agents.runs.config_file import read_options
from sc2agents.runs.given import without_open_choices
from sc2agents.runs.groups import GameOptions, RunOptions
from sc2gym import spec
from sc2gym.batch import Settings
from sc2gym.errors import UsageError, check_choice

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
THE_RECIPE = "unmasked"
_BY_INPUT = {"objects": THE_RECIPE, "units": "units", "pictures": "layers"}
_LONG_RUN = 10_000_000  # steps on each map
_UNKNOWN_LENGTH = 500  # steps; a map of the real game does not say how long it lasts


@functools.cache
def _written() -> dict[str, Any]:
    return read_options(_FOLDER / "recipes.yaml")


def described() -> dict[str, str]:
    """The minigames' recipes, each with a sentence about it."""
    return {name: entry["about"] for name, entry in _written().items() if "about" in entry}


def resolve(given: Mapping[str, Any], function: EnvFunction | None = None) -> Config:
    """The options `given`, over those of their recipe.

    Unless one is named, it is the one recipe, or `units` or `layers` if the network needs those.
    """
    given = without_open_choices(dict(given))
    with suggesting(given.get("modules")):
        env = function or given.get("env", RunOptions().env)
        maps = _checked(maps_in(env), given)
        source = EnvSource.find(max(maps, key=_loops) if maps else env, given.get("backend", "sim"))
        check_choice("algorithm", given.get("algo", RunOptions().algo), METHODS)
    if isinstance(env_options := given.get("env_options"), dict) and "map_name" in env_options:
        source = source.with_options(map_name=env_options["map_name"])
    given["env"] = env if maps else source.name
    if (bare := Config.of({"algo": given.get("algo", "a2c")})).flat().keys() <= given.keys():
        return Config.of(given)  # a stored run's config, whose recipe need not exist any more
    name = given.get("recipe") or _usual(source, given.get("network", bare.network.network))
    options = _options(name, source, maps or [source.map_name], given) if name else {}
    config = Config.of(
        {k: v for k, v in options.items() if v != "horizon"} | given | {"recipe": name}
    )
    if options.get("gamma") == "horizon" and "gamma" not in given:
        config = config.changed(gamma=_gamma(source, config.game.step_mul or Settings.step_mul))
    return config


def _checked(maps: Sequence[str], given: Mapping[str, Any]) -> Sequence[str]:
    for name in maps:
        check_choice("map", name, spec.MINIGAMES | user_maps())
    if len(maps) == 1 or len(set(maps)) < len(maps):
        raise UsageError(f"Name each map once, with commas between, not {given['env']!r}.")
    if maps and given.get("backend") == "sc2":
        raise UsageError(
            "Several maps in one run need the simulator. On the real game, train one at a time, "
            "each with --init from the last."
        )
    if maps and "map_name" in (given.get("env_options") or ()):
        raise UsageError("env names the maps already. Leave out env_options.map_name.")
    return maps


def _usual(source: EnvSource, network: str) -> str | None:
    if not source.is_game:
        return source.name if source.name in _written() else None
    return _BY_INPUT["pictures" if source.is_move_only else reads(network)]


def _options(
    name: str, source: EnvSource, maps: Sequence[Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    choices = described() if source.is_game else _written().keys() & {source.name}
    check_choice(f"{source.name} recipe", name, choices)
    entries = [_written()[each] for each in ((THE_RECIPE, name) if source.is_game else (name,))]
    is_long = Config.of({"steps": given.get("steps", 1)}).run.steps >= _LONG_RUN * len(maps)
    options: dict[str, Any] = {}
    for entry in entries:
        options |= entry | (entry.get("for long runs", {}) if is_long else {})
    algo = given.get("algo", options.get("algo", RunOptions().algo))
    chosen = (METHODS[algo].like or algo, given.get("network"), given.get("teacher") and "teacher")
    for choice in chosen:
        for entry in entries:
            options |= entry.get(f"for {choice}", {})

    known = set(Config.of({"algo": algo}).flat())  # less what only other algorithms have
    if source.is_move_only:  # these ids fix what is seen and done
        known -= {*GameOptions.model_fields, "functions", "fixed_arguments"}
    options = {key: _on_maps(key, options[key], maps) for key in options.keys() & known}
    if options.get("functions") == "useful":
        useful = [_written()["useful"].get(each) for each in maps]
        options["functions"] = list(dict.fromkeys(itertools.chain(*useful))) if all(useful) else ()
    return options


def _on_maps(option: str, value: Any, maps: Sequence[Any]) -> Any:
    """Several maps add up their steps, and otherwise take the value for `other`."""
    by_map = value if isinstance(value, dict) else {"other": value}
    values = [by_map.get(name, by_map["other"]) for name in maps]
    if option == "steps":
        return sum(RunOptions(steps=each).steps for each in values)
    return values[0] if len(maps) == 1 else by_map["other"]


def longest_lists() -> dict[str, int]:
    """The rows that are enough for any minigame."""
    return {
        "objects": _written()[THE_RECIPE]["objects"],
        "unit_list": _written()["units"]["unit_list"],
    }


def _loops(map_name: str | None) -> int:
    """Of an episode, or 0 if that is not known."""
    game = (spec.MINIGAMES | user_maps()).get(str(map_name))
    return game.loops if game else 0


def _gamma(source: EnvSource, step_mul: int) -> float:
    steps = _loops(source.map_name) / step_mul or _UNKNOWN_LENGTH
    return round(1 - 1 / horizon(steps), 6)
