"""Keeps track of where the agent has not looked, and lists those regions as objects."""

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects.records import ABSENT, SELF, SURE_SIGHT, Planes, View, compiled, place
from sc2gym.spaces import REGION

CELLS = 24  # across the map
_CELL = spec.MAP_SIZE / CELLS
_REGION_CELLS = 4
_SEEN_BEFORE, _VISIBLE = 1, 2
NEVER = -100  # unexplored ground counts as last seen this many steps before the episode


@compiled
def _look(minimap: Array, planes: Planes, view: View, things: Array, seen_at: Array) -> None:
    size = minimap.shape[1]
    for row in range(CELLS):
        y = (2 * row + 1) * size // (2 * CELLS)
        for column in range(CELLS):
            x = (2 * column + 1) * size // (2 * CELLS)
            visibility = minimap[planes.visibility_map, y, x]
            view.has_fog |= visibility == _SEEN_BEFORE
            is_wall = planes.pathable != ABSENT and not minimap[planes.pathable, y, x]
            if visibility == _VISIBLE or is_wall:
                seen_at[row, column] = view.step
    # Some ground stays dark whoever stands beside it. It needs no second visit.
    reach = SURE_SIGHT / _CELL
    for thing in things[: len(things) if view.has_fog else 0]:
        if thing.owner == SELF:
            x, y = thing.x / _CELL - 0.5, (spec.MAP_SIZE - thing.y) / _CELL - 0.5
            for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, CELLS)):
                for column in range(max(int(x - reach), 0), min(int(x + reach) + 1, CELLS)):
                    if (column - x) ** 2 + (row - y) ** 2 < reach**2:
                        seen_at[row, column] = view.step


@compiled
def _list_regions(view: View, seen_at: Array, rows: Array) -> None:
    """A region lies at the middle of its ground, weighted towards what has waited longest."""
    listed = 0
    for top in range(0, CELLS, _REGION_CELLS):
        for left in range(0, CELLS, _REGION_CELLS):
            waited = unexplored = weight = x = y = 0
            for row in range(top, top + _REGION_CELLS):
                for column in range(left, left + _REGION_CELLS):
                    wait = int(view.step - seen_at[row, column])
                    waited += wait
                    unexplored += seen_at[row, column] == NEVER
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


@compiled
def add_regions(
    games: Array, minimaps: Array, planes: Planes, views: Array, followed: Array, seen_at: Array,
    lists: Array, counts: Array,
) -> None:  # fmt: skip
    """Bring `seen_at` [N, CELLS, CELLS] up to date. Once a map has shown that it has fog, its
    regions follow the first `counts` [N] rows of `lists` [N, rows]."""
    for game in games:
        view = views[game]
        _look(minimaps[game], planes, view, followed[game, : view.followed], seen_at[game])
        if view.has_fog:
            _list_regions(view, seen_at[game], lists[game, counts[game] :])
