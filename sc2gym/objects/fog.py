"""Keeps track of where the agent has not looked, and lists those regions as objects."""

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects.columns import REGION
from sc2gym.objects.records import ABSENT, SELF, SURE_SIGHT, View, came_near, inlined, place
from sc2gym.objects.stamps import Sheet

CELLS = 24  # across the map
_CELL = spec.MAP_SIZE / CELLS
_REGION_CELLS = 4
_SEEN_BEFORE, _VISIBLE = 1, 2
_NEVER = -100  # unexplored ground counts as last seen this many steps before the episode


@inlined
def _cells_near(first: float, last: float) -> range:
    """Along one axis, the cells in sight from anywhere between two places."""
    low, high = min(first, last) - SURE_SIGHT, max(first, last) + SURE_SIGHT
    return range(max(int(low / _CELL), 0), min(int(high / _CELL) + 1, CELLS))


@inlined
def look(minimap: Sheet, view: View, things: Array, seen_at: Array) -> None:
    """Bring `seen_at` [CELLS, CELLS] up to date, once the map has shown that it has fog."""
    visibility = minimap.layers[minimap.planes.visibility_map]
    if not view.has_fog:
        fogged = False
        for index in range(len(visibility)):
            fogged |= visibility[index] == _SEEN_BEFORE
        if not fogged:
            return
        view.has_fog, seen_at[:] = True, _NEVER
    has_walls, size = minimap.planes.pathable != ABSENT, np.uint64(minimap.size)
    pathable, middles = minimap.layers[minimap.planes.pathable], minimap.queue[:CELLS]
    now, meanwhile = view.step, view.step - (view.waited + 1) // 2
    for cell in range(CELLS):
        middles[cell] = (2 * cell + 1) * minimap.size // (2 * CELLS)
    for row in range(CELLS):
        for column in range(CELLS):
            pixel = np.uint64(middles[row]) * size + np.uint64(middles[column])
            if visibility[pixel] == _VISIBLE or (has_walls and not pathable[pixel]):
                seen_at[row, column] = now
            elif seen_at[row, column] == _NEVER and visibility[pixel] == _SEEN_BEFORE:
                seen_at[row, column] = meanwhile
    # Some ground stays dark whoever stands beside it. It needs no second visit.
    for thing in things:
        if thing.owner == SELF:
            left, down = thing.x - thing.velocity_x * view.waited, spec.MAP_SIZE - thing.y
            for row in _cells_near(down, down + thing.velocity_y * view.waited):
                y = spec.MAP_SIZE - (row + 0.5) * _CELL
                for column in _cells_near(thing.x, left):
                    is_stale = seen_at[row, column] != now
                    if is_stale and came_near(thing, view.waited, (column + 0.5) * _CELL, y):
                        seen_at[row, column] = now


@inlined
def list_regions(view: View, seen_at: Array, rows: Array) -> None:
    """A region lies at the middle of its ground, weighted towards what has waited longest."""
    listed = 0
    for top in range(0, CELLS, _REGION_CELLS):
        for left in range(0, CELLS, _REGION_CELLS):
            waited = unexplored = weight = x = y = 0
            for row in range(top, top + _REGION_CELLS):
                for column in range(left, left + _REGION_CELLS):
                    wait = int(view.step - seen_at[row, column])
                    waited += wait
                    unexplored += seen_at[row, column] == _NEVER
                    weight, x, y = weight + wait**2, x + column * wait**2, y + row * wait**2
            if waited and listed < len(rows):
                region = rows[listed]
                listed += 1
                region.type, region.build_progress = REGION, 1
                region.radius = _REGION_CELLS * _CELL / 2
                region.unseen = waited / _REGION_CELLS**2
                region.unexplored = unexplored / _REGION_CELLS**2
                middle_x, middle_y = (x / weight + 0.5) * _CELL, (y / weight + 0.5) * _CELL
                place(region, view, middle_x, spec.MAP_SIZE - middle_y)
