"""What the player can see. As in the game, sight is worked out on whole cells."""

import math

import numpy as np

from sc2gym import spec
from sc2gym.sim import kinds
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import Game, Unit, bit_run, stats_of, units

UNFINISHED_SIGHT = 4.0


@rule
def _look_around(game: Game, unit: Unit) -> None:
    area = game.revealable
    sight = stats_of(game, unit).sight if unit.finished else UNFINISHED_SIGHT
    column, row = int(unit.x), int(unit.y)
    for y in range(
        max(row - int(sight), int(area.bottom)), min(row + int(sight) + 1, int(area.top))
    ):
        reach = int(math.sqrt((sight + 0.5) * (sight + 0.5) - (y - row) * (y - row)))
        cells = bit_run(
            max(column - reach, int(area.left)), min(column + reach, int(area.right) - 1)
        )
        game.in_sight[y] |= np.uint64(cells)
        game.explored[y] |= np.uint64(cells)


@rule
def _touches_sight(game: Game, unit: Unit) -> bool:
    cells = np.uint64(bit_run(int(unit.x - unit.radius), int(unit.x + unit.radius)))
    top = min(int(unit.y + unit.radius) + 1, spec.MAP_SIZE)
    for y in range(max(int(unit.y - unit.radius), 0), top):
        if game.in_sight[y] & cells:
            return True
    return False


@rule
def begin(game: Game) -> None:
    """Without fog, the whole revealable area is in sight for good."""
    area = game.revealable
    for y in range(spec.MAP_SIZE):
        is_lit = not game.fog and area.bottom <= y < area.top
        cells = bit_run(int(area.left), int(area.right) - 1) if is_lit else 0
        game.in_sight[y] = game.explored[y] = cells


@rule
def update(game: Game) -> None:
    if not game.fog:
        return
    for y in range(spec.MAP_SIZE):
        game.in_sight[y] = 0
    for unit in units(game.sides[kinds.SELF]):
        if unit.owner == kinds.SELF and unit.alive:
            _look_around(game, unit)
    for unit in units(game):
        if unit.owner != kinds.SELF:
            unit.visible = unit.alive and _touches_sight(game, unit)
            unit.selected &= unit.visible
