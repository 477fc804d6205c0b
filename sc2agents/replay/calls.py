"""A recorded action in words, and the points that it aimed at."""

from typing import NamedTuple

import numpy as np

from sc2agents.datasets.episodes import Meta
from sc2gym import spec
from sc2gym.batch import Array

_MARINES = ("both Marines", "the first Marine", "the second Marine")


class Call(NamedTuple):
    name: str
    details: list[str]
    clicks: dict[str, list[tuple[float, float]]]  # by surface, in its widths from the top left


def describe(action: Array, meta: Meta) -> Call:
    values = action.ravel().tolist()
    if meta.settings is None or meta.action_form == "other":
        return Call(f"action {np.array2string(action, precision=3, threshold=20)}", [], {})

    arguments: dict[str, list[int]] = {}
    call = Call("Move_screen", [], {})
    if meta.action_form == "function":
        function = spec.FUNCTIONS[values[spec.Column.FUNCTION]]
        call = call._replace(name=function.name)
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
            call.details.append(f"{name} ({x}, {y})")
        elif numbers[0]:
            call.details.append(f"{name} {numbers[0]}")
    return call
