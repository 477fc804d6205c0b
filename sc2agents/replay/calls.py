"""A recorded action in words, and the points that it aimed at."""

from typing import NamedTuple

import numpy as np

from sc2agents.datasets.episodes import Meta
from sc2gym import spec
from sc2gym.batch import Array

_MARINES = ("both Marines", "the first Marine", "the second Marine")
# Each value of an argument, in pysc2's order. The plain way of calling needs no word.
_WORDS = {
    "queued": ("", "queued"),
    "control_group_act": ("recall", "set", "add to", "steal to set", "steal to add to"),
    "select_point_act": ("", "toggle", "all of its type", "add all of its type"),
    "select_add": ("", "add to the selection"),
    "select_unit_act": ("", "deselect", "all of its type", "deselect all of its type"),
    "select_worker": ("", "add one", "all", "add all"),
}
_NUMBERED = {
    "control_group_id": "group {}",
    "select_unit_id": "unit {} of the selection",
    "build_queue_id": "slot {} of the queue",
    "unload_id": "passenger {}",
}


class Call(NamedTuple):
    name: str
    details: list[str]
    clicks: dict[str, list[tuple[float, float]]]  # by surface, in its widths from the top left
    failure: str = ""  # why nothing came of it
    wait: int = 0  # game loops until the next call, if the player chose them


def describe(action: Array, meta: Meta) -> Call:
    values = action.ravel().tolist()
    if meta.settings is None or meta.action_form == "other":
        return Call(f"action {np.array2string(action, precision=3, threshold=20)}", [], {})

    arguments: dict[str, list[int]] = {}
    call = Call("Move_screen", [], {})
    if meta.action_form == "function":
        function = spec.FUNCTIONS[values[spec.Column.FUNCTION]]
        steps = spec.WAITS[values[spec.WAIT]] if len(values) > spec.WAIT else 0
        call = call._replace(name=function.name, wait=steps * meta.settings["step_mul"])
        for argument in map(spec.ARGUMENTS.__getitem__, function.arguments):
            arguments[argument.name] = values[argument.column :][: 2 if argument.surface else 1]
    elif meta.action_form == "pixel":
        arguments["screen"] = [*reversed(divmod(values[0], meta.settings["screen_size"]))]
    else:
        call.details.extend(_MARINES[marine] for marine in values[:-2])
        arguments["screen"] = values[-2:]

    for name, numbers in arguments.items():
        if surface := spec.ARGUMENTS[name].surface:
            (x, y), size = numbers, meta.settings[f"{surface}_size"]
            call.clicks.setdefault(surface, []).append(((x + 0.5) / size, (y + 0.5) / size))
            call.details.append(f"{surface if name == surface else 'to'} ({x}, {y})")
        elif words := _WORDS[name][numbers[0]] if name in _WORDS else _NUMBERED[name]:
            call.details.append(words.format(*numbers))
    return call
