"""A unit's queue of orders. What an order costs is paid when it is given."""

from sc2gym.sim import abilities, kinds, refusals
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import MAX_ORDERS, NOBODY, SCAN_LOOPS, UNPLANNED, Game, Order, Unit, data_of


@rule
def current(unit: Unit) -> int:
    """The ability of the order in hand."""
    return unit.orders[0].ability if unit.order_count else abilities.NONE


@rule
def product(ability: int) -> int:
    return abilities.TABLE[ability].product


@rule
def is_build(ability: int) -> bool:
    return abilities.BUILD_SUPPLY_DEPOT <= ability <= abilities.BUILD_COMMAND_CENTER


@rule
def is_building(worker: Unit) -> bool:
    """Whether it is at work on a site, and not just on its way to one."""
    return is_build(current(worker)) and worker.timer > 0


@rule
def is_harvesting(unit: Unit) -> bool:
    return current(unit) == abilities.GATHER or current(unit) == abilities.RETURN


@rule
def is_idle_worker(unit: Unit) -> bool:
    return unit.kind == kinds.SCV and unit.order_count == 0


@rule
def pay(game: Game, minerals: int) -> None:
    game.minerals -= minerals
    game.tally.spent_minerals += minerals


@rule
def deposit(game: Game, order: Order) -> int:
    """The minerals held for an order. Once a building stands, it is the order's target."""
    kind = product(order.ability)
    is_held = kind != abilities.NO_PRODUCT and order.target == NOBODY
    return data_of(game, kind).minerals if is_held else 0


@rule
def start_afresh(unit: Unit) -> None:
    """Drop whatever the unit was in the middle of."""
    unit.timer = unit.windup = unit.backswing = unit.side = unit.strides = 0
    unit.route = UNPLANNED
    unit.target = NOBODY
    unit.inside = unit.away = unit.bereft = unit.resting = False
    unit.post_x, unit.post_y = unit.x, unit.y


@rule
def finish(unit: Unit, index: int) -> None:
    """Take an order out of the queue, as done."""
    unit.order_count -= 1
    for later in range(index, unit.order_count):
        unit.orders[later] = unit.orders[later + 1]
    if index == 0:
        start_afresh(unit)


@rule
def outlive_target(unit: Unit, index: int) -> None:
    """End an order whose target is gone. Unlike a new order, that does not cut a backswing."""
    backswing = unit.backswing
    finish(unit, index)
    unit.backswing = backswing
    unit.bereft |= index == 0


@rule
def cancel(game: Game, unit: Unit, index: int) -> None:
    pay(game, -deposit(game, unit.orders[index]))
    finish(unit, index)


@rule
def cancel_all(game: Game, unit: Unit) -> None:
    while unit.order_count:
        cancel(game, unit, unit.order_count - 1)


@rule
def _carries_on(unit: Unit, ability: int, target: int) -> bool:
    """Whether a new order leaves the present shot or spell of mining undisturbed."""
    if ability == abilities.ATTACK:
        return unit.target != NOBODY and (target == NOBODY or target == unit.target)
    return ability == abilities.GATHER == current(unit) and target == unit.orders[0].target


@rule
def give(
    game: Game, unit: Unit, ability: int, x: float, y: float, target: int, queued: bool
) -> int:
    """Give an order that is known to suit the unit. Returns a refusal."""
    if not queued and is_building(unit):
        # A worker sees its building through. The order replaces only what was to come after.
        while unit.order_count > 1:
            cancel(game, unit, unit.order_count - 1)
    elif not queued:
        timer, windup, foe, inside = unit.timer, unit.windup, unit.target, unit.inside
        carries_on = _carries_on(unit, ability, target)
        if ability != current(unit):
            unit.phase = -(game.loop + 1) % SCAN_LOOPS  # it looks round at once
        cancel_all(game, unit)
        start_afresh(unit)
        if carries_on:
            unit.timer, unit.windup, unit.target, unit.inside = timer, windup, foe, inside
            unit.bereft = target == NOBODY  # a new attack-move has it choose again
    elif unit.order_count == MAX_ORDERS:
        return refusals.ORDER_QUEUE_IS_FULL
    elif unit.order_count == 0:
        start_afresh(unit)
    order = unit.orders[unit.order_count]
    order.ability, order.x, order.y, order.target = ability, x, y, target
    unit.order_count += 1
    pay(game, deposit(game, order))
    return refusals.ACCEPTED
