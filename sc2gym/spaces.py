"""Gymnasium spaces that say what they hold, so that a network never has to guess."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from sc2gym import spec
from sc2gym.batch import Settings, layer_dtype
from sc2gym.errors import check_choice

LAYOUTS = ("NCHW", "NHWC")


class FeatureLayers(spaces.Box):
    """A square stack of feature layers, with its `layout` and the meaning of each channel.

    The bounds are the type's, because the game does not clip a layer to its nominal scale.
    """

    def __init__(self, layers: Sequence[spec.Layer], size: int, layout: str) -> None:
        check_choice("layout", layout, LAYOUTS)
        self.layers = tuple(layers)
        self.layout = layout
        shape = (len(layers), size, size) if layout == "NCHW" else (size, size, len(layers))
        dtype = layer_dtype(layers)
        super().__init__(0, np.iinfo(dtype).max, shape, dtype.type)


class UnitList(spaces.Box):
    """[rows, len(spec.UnitColumn)]: one row for each unit in sight, then rows of zeros."""

    columns = len(spec.UnitColumn)

    def __init__(self, rows: int) -> None:
        super().__init__(-1e6, 1e6, (rows, self.columns), np.float32)


class FunctionCalls(spaces.MultiDiscrete):
    """A pysc2 function and its arguments, laid out as `spec.Column`; with `waits`, then a wait."""

    def __init__(self, settings: Settings) -> None:
        self.waits = settings.waits
        super().__init__(list(settings.action_sizes()))


class Pixel(spaces.Discrete):
    """A pixel of the screen, as y * size + x."""

    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(size * size)


class Point(spaces.MultiDiscrete):
    """A pixel of the screen as (x, y), after any other `choices`."""

    def __init__(self, size: int, choices: Sequence[int] = ()) -> None:
        self.size = size
        super().__init__([*choices, size, size])
