"""Workers fetching minerals and gas."""

import math

from sc2gym.sim import abilities, kinds, movement, orders, population, refusals
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import (
    NOBODY,
    UNPLANNED,
    Game,
    Unit,
    distance,
    is_alive,
    length,
    unit_at,
    units,
)

MINERALS, GAS = 1, 2  # what a worker carries
MINERAL_LOAD, GAS_LOAD = 5, 4
PUMPING_LOOPS = 32
SEARCH_RADIUS = 10.0
REACH = 0.05  # fitted to the recorded rate of income


@rule
def refusal_to_gather(game: Game, slot: int) -> int:
    if slot == NOBODY:
        return refusals.MUST_TARGET_UNIT
    source = unit_at(game, slot)
    if source.kind == kinds.VESPENE_GEYSER:
        return refusals.MUST_BUILD_REFINERY_FIRST
    if source.kind != kinds.MINERAL_FIELD and source.kind != kinds.REFINERY:
        return refusals.MUST_TARGET_RESOURCES
    return refusals.ACCEPTED if source.resources else refusals.CANT_TARGET_EXHAUSTED_RESOURCES


@rule
def workers_at(game: Game, source: Unit) -> int:
    """How many workers are going to and from a field or Refinery."""
    workers = 0
    for unit in units(game):
        if unit.kind == kinds.SCV and unit.source == source.slot and orders.is_harvesting(unit):
            workers += 1
    return workers


@rule
def _is_busy(game: Game, source: Unit) -> bool:
    if not is_alive(game, source.user):
        return False
    user = unit_at(game, source.user)
    is_gathering = orders.current(user) == abilities.GATHER
    return is_gathering and user.orders[0].target == source.slot and user.timer > 0


@rule
def nearest_field(game: Game, x: float, y: float, free_only: bool) -> int:
    best, best_span = NOBODY, SEARCH_RADIUS
    for field in units(game):
        if field.kind == kinds.MINERAL_FIELD and field.alive:
            span = length(field.x - x, field.y - y)
            if span < best_span and not (free_only and _is_busy(game, field)):
                best, best_span = field.slot, span
    return best


@rule
def nearest_base(game: Game, unit: Unit) -> int:
    best, best_span = NOBODY, math.inf
    for base in units(game):
        if base.kind == kinds.COMMAND_CENTER and base.alive and base.finished:
            span = distance(unit, base)
            if span < best_span:
                best, best_span = base.slot, span
    return best


@rule
def _head_for(game: Game, worker: Unit, ability: int, slot: int) -> None:
    """Turn the order in hand into the next leg of the trip, or end it if there is nowhere to go."""
    if not is_alive(game, slot):
        orders.finish(worker, 0)
        return
    order, place = worker.orders[0], unit_at(game, slot)
    order.ability, order.target, order.x, order.y = ability, slot, place.x, place.y
    worker.route = UNPLANNED


@rule
def _quieter_field(game: Game, worker: Unit, busy: Unit) -> int:
    """The nearest free field with fewer other workers than this one, or else this one."""
    rivals = workers_at(game, busy) - 1
    best, best_span = busy.slot, SEARCH_RADIUS
    for field in units(game):
        if field.kind == kinds.MINERAL_FIELD and field.alive and not _is_busy(game, field):
            span = distance(worker, field)
            if span < best_span and workers_at(game, field) < rivals:
                best, best_span = field.slot, span
    return best


@rule
def _take_load(game: Game, worker: Unit, source: Unit) -> None:
    is_gas = source.kind == kinds.REFINERY
    worker.carrying = GAS if is_gas else MINERALS
    worker.resources = min(source.resources, GAS_LOAD if is_gas else MINERAL_LOAD)
    source.resources -= worker.resources
    worker.inside = False
    if is_gas:
        for geyser in units(game):
            if geyser.kind == kinds.VESPENE_GEYSER and distance(geyser, source) == 0:
                geyser.resources = source.resources
    elif source.resources == 0:
        population.remove(game, source)
    if worker.order_count > 1:
        orders.finish(worker, 0)
    else:
        _head_for(game, worker, abilities.RETURN, nearest_base(game, worker))
        worker.timer = 0 if is_gas else game.rules.pause_loops


@rule
def gather(game: Game, worker: Unit) -> None:
    order = worker.orders[0]
    if not is_alive(game, order.target):
        worker.timer, worker.inside = 0, False
        _head_for(game, worker, abilities.GATHER, nearest_field(game, order.x, order.y, False))
        return
    source = unit_at(game, order.target)
    worker.source = source.slot
    is_gas = source.kind == kinds.REFINERY
    if worker.timer > 0:
        worker.timer += 1
        if worker.timer > (PUMPING_LOOPS if is_gas else game.rules.mining_loops):
            _take_load(game, worker, source)
        return
    progress = movement.go_beside(game, worker, source.shape, REACH)
    if progress == movement.UNREACHABLE or source.resources == 0:
        orders.finish(worker, 0)
    elif progress == movement.UNDER_WAY or not source.finished:
        return
    elif worker.carrying == (GAS if is_gas else MINERALS):
        _head_for(game, worker, abilities.RETURN, nearest_base(game, worker))
        worker.timer = 0
    elif not _is_busy(game, source):
        source.user, worker.timer, worker.inside = worker.slot, 1, is_gas
    elif not is_gas and worker.timer == 0:
        field = _quieter_field(game, worker, source)
        if field == source.slot:
            worker.timer = -1  # it has looked round, and waits its turn
        else:
            _head_for(game, worker, abilities.GATHER, field)


@rule
def deliver(game: Game, worker: Unit) -> None:
    if worker.timer > 0:
        worker.timer -= 1
        return
    order = worker.orders[0]
    if not is_alive(game, order.target):
        _head_for(game, worker, abilities.RETURN, nearest_base(game, worker))
        return
    progress = movement.go_beside(game, worker, unit_at(game, order.target).shape, REACH)
    if progress == movement.UNDER_WAY:
        return
    was_mining = worker.carrying == MINERALS
    if progress == movement.ARRIVED:
        if was_mining:
            game.minerals += worker.resources
            game.tally.collected_minerals += worker.resources
        else:
            game.gas += worker.resources
            game.tally.collected_gas += worker.resources
        worker.carrying = worker.resources = 0
    if progress == movement.UNREACHABLE or worker.order_count > 1:
        orders.finish(worker, 0)
    elif was_mining and not is_alive(game, worker.source):
        _head_for(game, worker, abilities.GATHER, nearest_field(game, worker.x, worker.y, False))
    else:
        _head_for(game, worker, abilities.GATHER, worker.source)
