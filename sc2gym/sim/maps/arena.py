"""What the two Defeat maps share: Marines line up on one side, and the enemy on the other."""

from sc2gym.sim.population import put_within
from sc2gym.sim.scripting import (
    NOBODY,
    Game,
    Point,
    coin,
    create,
    kinds,
    renew,
    rule,
    select_army,
    uniform,
    units,
)
from sc2gym.sim.terrain import GROUND

FIRST_MARINES = 9


@rule
def anchor(game: Game, on_left: bool) -> Point:
    if on_left:
        return uniform(game, 23.975, 27.979), uniform(game, 25.064, 31.048)
    return uniform(game, 38.021, 42.035), uniform(game, 25.043, 31.077)


@rule
def line_up(game: Game, recruits: int) -> Point:
    """Form a column of the survivors and some fresh Marines. Returns the enemy's place."""
    on_left = coin(game)
    x, y = anchor(game, on_left)
    for _ in range(recruits):
        create(game, kinds.MARINE, 33, 28)
    for unit in units(game):
        unit.missile_target = NOBODY
        unit.solid &= unit.kind != kinds.MARINE  # its old place is free for another
    place = 0
    for unit in units(game):
        if unit.kind == kinds.MARINE and unit.alive:
            offset = (place + 1) // 2 * (1 if place % 2 else -1)
            put_within(game, unit, GROUND[0], x, y + offset)  # a long one leaves the playable area
            renew(game, unit)
            unit.solid = True
            place += 1
    select_army(game, False)
    return anchor(game, not on_left)


@rule
def begin(game: Game) -> None:
    select_army(game, False)
