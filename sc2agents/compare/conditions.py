"""What each option means for a comparison. One that is not known here sets runs apart."""

import dataclasses
import json
import re
from collections.abc import Mapping
from typing import Any

from sc2agents.runs.config import Config
from sc2agents.runs.groups import MachineOptions

# Of a run's options, those that do not describe its agent.
_UNSHOWN = ("seed", "env", "algo", "modules")
# Seeds of one agent may differ in these. The number of actors can change a batch.
INCIDENTAL = frozenset(
    {*MachineOptions.model_fields, "version", "recipe", "eval_episodes", "eval_every"}
    - {"actors", "games_per_actor"}
)
# What a verdict calls a difference. An option that matches none goes by its own name.
_KINDS = {
    "backend": "backend",
    "rules": "game_version|.*rules.*",
    "scoring": "eval_.*",
    "inputs": "screen_.*|minimap_.*|unit_list|clock|objects|hidden_inputs|layout",
    "functions": "functions|fixed_arguments|obey_mask",
    "wrappers": "wrap",
    "teacher": "teacher.*",
    "budget": "steps|stopped_early",
    "starting weights": "init",
    "maps trained on": "trained_on",
}
_MEASURE = re.compile(r"backend|game_version|rules\..*|eval_max_steps")
_GROUP_OF = {
    option: field.name
    for field in dataclasses.fields(Config)
    for option in field.type.model_fields  # type: ignore[union-attr]
} | {"game_version": "game", "stopped_early": "run", "trained_on": "run"}


def text_of(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(text_of, value)) or "none"
    if isinstance(value, dict):
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    return "none" if value is None else f"{value:,}" if type(value) is int else str(value)


def settings_of(options: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`options`, with a mapping's entries singly, as KEY.NAME."""
    found: dict[str, Any] = {}
    for name, value in options.items():
        if isinstance(value, dict):
            found |= settings_of(value, f"{prefix}{name}.")
        elif prefix or name not in _UNSHOWN:
            found[prefix + name] = value
    return found


def kind_of(setting: str) -> str | None:
    """The part of the problem that a setting changes. None for the algorithm's own, and for how
    the work is done."""
    option = setting.partition(".")[0]
    group = _GROUP_OF.get(option, "learner")  # each algorithm adds options
    if group in ("learner", "machine") or option in ("recipe", "eval_every"):
        return None
    kinds = (kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, option))
    return "network" if group == "network" else next(kinds, option)


def changes_the_measure(setting: str) -> bool:
    """Whether scores that differ in this are of different things, and so cannot be ranked."""
    return bool(_MEASURE.fullmatch(setting))
