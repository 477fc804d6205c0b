"""A client's screen or minimap, of any shape, from a square that the simulator draws."""

import numpy as np
from s2clientprotocol import common_pb2 as common

from sc2gym import spec
from sc2gym.batch import MAX_SIZE, MIN_SIZE, Array

Area = tuple[int, int, int, int]  # left, bottom, right and top, in the world
WHOLE_MAP = 0, 0, spec.MAP_SIZE, spec.MAP_SIZE


class Screen:
    """Each axis is scaled by itself, as pysc2 scales the positions of units.

    A pixel shows the drawn pixel under its middle, which is also the one that a click on it hits.
    """

    def __init__(self, resolution: common.Size2DI) -> None:
        self.drawn_size = min(max(resolution.x, resolution.y, MIN_SIZE), MAX_SIZE)
        self._is_as_drawn = resolution.x == resolution.y == self.drawn_size
        self._columns = _middles(resolution.x, self.drawn_size)
        self._rows = _middles(resolution.y, self.drawn_size)

    def shown(self, drawn: Array) -> Array:
        """[layers, drawn_size, drawn_size] as [layers, y, x]."""
        return drawn if self._is_as_drawn else self._resampled(drawn)

    def drawn_pixel(self, point: common.PointI) -> tuple[int, int]:
        """pysc2 lets a point lie past the edge, as in select_rect((0, 0), (84, 84))."""
        column, row = (
            self._columns.take(point.x, mode="clip"),
            self._rows.take(point.y, mode="clip"),
        )
        return int(column), int(row)

    def _resampled(self, drawn: Array) -> Array:
        return drawn.take(self._rows, axis=1).take(self._columns, axis=2)


class Minimap(Screen):
    """The square that holds an area, from the area's top left corner.

    A unit is a single dot here, so a pixel shows the highest of the drawn pixels that it covers.
    """

    def __init__(self, resolution: common.Size2DI, area: Area) -> None:
        super().__init__(resolution)
        self._is_as_drawn &= area == WHOLE_MAP
        if not self._is_as_drawn:
            self.drawn_size = MAX_SIZE
            left, bottom, right, top = (edge * MAX_SIZE // spec.MAP_SIZE for edge in area)
            self._left, self._top = left, MAX_SIZE - top
            self._side = max(right - left, top - bottom)
            self._columns = self._left + _middles(resolution.x, self._side)
            self._rows = self._top + _middles(resolution.y, self._side)

    def _resampled(self, drawn: Array) -> Array:
        layers = drawn[:, self._top :, self._left :][:, : self._side, : self._side]
        for axis, pixels in ((1, len(self._rows)), (2, len(self._columns))):
            edges = np.ceil(np.arange(pixels) * self._side / pixels - 0.5).astype(int)
            starts = np.minimum(edges, _middles(pixels, self._side))
            layers = np.maximum.reduceat(layers, starts, axis)
        return layers


def _middles(pixels: int, drawn: int) -> Array:
    """[pixels]: which of a line of `drawn` pixels lies under the middle of each."""
    return (2 * np.arange(pixels) + 1) * drawn // (2 * pixels)
