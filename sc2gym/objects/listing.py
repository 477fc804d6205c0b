"""Chooses the objects that a list has rows for."""

from sc2gym.batch import Array
from sc2gym.objects.records import ENEMY, MOST_OBJECTS, Object, inlined

TALLIES = 8192  # more than there are types, and than ranks
_ENEMY_RANK = 1


@inlined
def _is_in_use(thing: Object) -> bool:
    return bool(thing.order_count > 0 or (thing.selected and thing.owner != ENEMY))


@inlined
def _rank(things: Array, ranks: Array, tallies: Array) -> None:
    """First one busy unit of each type, then every enemy, and then the types by turns, the idle
    ones of each last: one Barracks says more than the fortieth Marine."""
    for thing in things:
        tallies[int(thing.type) % TALLIES] = 0
    for is_busy in (True, False):
        for index, thing in enumerate(things):
            if thing.owner == ENEMY:
                ranks[index] = _ENEMY_RANK
            elif _is_in_use(thing) == is_busy:
                earlier = tallies[int(thing.type) % TALLIES]
                is_first = thing.order_count > 0 and not earlier
                ranks[index] = 0 if is_first else _ENEMY_RANK + 1 + earlier
                tallies[int(thing.type) % TALLIES] += 1


@inlined
def list_objects(things: Array, rows: Array, ranks: Array, tallies: Array) -> int:
    """Copy into `rows` all that fit, and return their count."""
    ranks[: len(things)], last_rank, spare = 0, 0, len(rows)
    if len(things) > len(rows):
        _rank(things, ranks, tallies)
        tallies[: MOST_OBJECTS + _ENEMY_RANK + 1] = 0
        for rank in ranks[: len(things)]:
            tallies[rank] += 1
        while tallies[last_rank] < spare:
            spare -= tallies[last_rank]
            last_rank += 1
    count = 0
    for index, thing in enumerate(things):
        if ranks[index] < last_rank or (ranks[index] == last_rank and spare > 0):
            spare -= ranks[index] == last_rank
            rows[count] = thing
            count += 1
    return count
