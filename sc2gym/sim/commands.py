"""Commands: which abilities units have on offer, and what using one does."""

import math

from sc2gym.sim import (
    abilities,
    construction,
    harvest,
    kinds,
    orders,
    production,
    refusals,
    terrain,
)
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import NOBODY, Game, Point, Unit, data_of, length, unit_at, units

ERRAND = 100.0  # in choosing a builder, a building to see to counts as this much distance


@rule
def has(abilities_held: int, ability: int) -> bool:
    return abilities_held >> ability & 1 == 1


@rule
def buttons(game: Game, unit: Unit) -> int:
    """A bit for each ability that the unit could use now, if its price were met."""
    if unit.owner != kinds.SELF:
        return 0
    dark = 0
    if unit.mobile:
        dark |= (unit.carrying == 0) << abilities.RETURN
        dark |= (not orders.is_building(unit)) << abilities.HALT
    elif unit.finished:
        dark |= 1 << abilities.CANCEL | 1 << abilities.HALT
    else:
        dark |= 1 << abilities.TRAIN_SCV | 1 << abilities.TRAIN_MARINE
    dark |= (unit.order_count == 0) << abilities.CANCEL_LAST
    return game.buttons[unit.kind] & ~dark


@rule
def _has_depot(game: Game) -> bool:
    for unit in units(game):
        if unit.kind == kinds.SUPPLY_DEPOT and unit.alive and unit.finished:
            return True
    return False


@rule
def refusal_to_buy(game: Game, ability: int) -> int:
    kind = orders.product(ability)
    if kind == kinds.BARRACKS and not _has_depot(game):
        return refusals.BUILD_TECH_REQUIREMENTS_NOT_MET
    if kind != abilities.NO_PRODUCT and game.minerals < data_of(game, kind).minerals:
        return refusals.NOT_ENOUGH_MINERALS
    if (kind == kinds.SCV or kind == kinds.MARINE) and not production.has_free_supply(game):
        return refusals.NOT_ENOUGH_FOOD
    return refusals.ACCEPTED


@rule
def _train(game: Game, ability: int) -> int:
    """One unit is queued, where the queue is shortest."""
    best, shortest = NOBODY, production.QUEUE_LENGTH
    for unit in units(game):
        if unit.addressed and unit.order_count < shortest:
            best, shortest = unit.slot, unit.order_count
    if best == NOBODY:
        return refusals.QUEUE_IS_FULL
    return orders.give(game, unit_at(game, best), ability, 0, 0, NOBODY, True)


@rule
def _build(game: Game, ability: int, x: float, y: float, queued: bool) -> int:
    """One worker is sent: the nearest of those with the fewest buildings to see to."""
    kind = orders.product(ability)
    x, y = terrain.snap(x, data_of(game, kind).width), terrain.snap(y, data_of(game, kind).height)
    refusal = construction.refusal_to_place(game, kind, x, y)
    if refusal:
        return refusal
    best, best_rank = NOBODY, math.inf
    for unit in units(game):
        if unit.addressed:
            rank = length(unit.x - x, unit.y - y)
            for index in range(unit.order_count):
                rank += ERRAND * orders.is_build(unit.orders[index].ability)
            if rank < best_rank:
                best, best_rank = unit.slot, rank
    return orders.give(game, unit_at(game, best), ability, x, y, NOBODY, queued)


@rule
def _cancel(game: Game, ability: int) -> None:
    """One thing is cancelled: the youngest site, or the end of the longest queue."""
    best, longest = NOBODY, 0
    for unit in units(game):
        if unit.addressed and unit.order_count >= longest:
            best, longest = unit.slot, unit.order_count
    if ability == abilities.CANCEL:
        construction.abandon(game, unit_at(game, best))
    else:
        orders.cancel(game, unit_at(game, best), longest - 1)


@rule
def _halt(game: Game, unit: Unit) -> None:
    builder = unit.slot if unit.mobile else construction.builder_of(game, unit)
    if builder != NOBODY:
        orders.cancel_all(game, unit_at(game, builder))


@rule
def _meaning_of_smart(game: Game, unit: Unit, slot: int) -> int:
    if slot == NOBODY:
        return abilities.MOVE
    target = unit_at(game, slot)
    if target.owner == kinds.ENEMY:
        return abilities.ATTACK
    if unit.kind == kinds.SCV:
        if not target.finished and construction.builder_of(game, target) == NOBODY:
            return construction.ability_to_build(target.kind)
        if not harvest.refusal_to_gather(game, slot):
            return abilities.GATHER
        if target.kind == kinds.COMMAND_CENTER and target.finished and unit.carrying:
            return abilities.RETURN
    return abilities.MOVE


@rule
def _formation_centre(game: Game, x: float, y: float) -> tuple[bool, float, float]:
    """Whether the group keeps its shape on the way to this point, and its middle."""
    left = bottom = math.inf
    right = top = -math.inf
    sum_x = sum_y = 0.0
    count = 0
    for unit in units(game):
        if unit.addressed and unit.mobile:
            left, right = min(left, unit.x), max(right, unit.x)
            bottom, top = min(bottom, unit.y), max(top, unit.y)
            sum_x, sum_y, count = sum_x + unit.x, sum_y + unit.y, count + 1
    is_compact = count > 1 and max(right - left, top - bottom) <= game.rules.formation_span
    is_among_them = left <= x <= right and bottom <= y <= top
    return is_compact and not is_among_them, sum_x / count, sum_y / count


@rule
def _command_unit(
    game: Game, unit: Unit, ability: int, point: Point, target: int, queued: bool
) -> int:
    x, y = point
    if ability == abilities.HALT:
        _halt(game, unit)
        return refusals.ACCEPTED
    if not unit.mobile:
        rally = unit.rally
        rally.ability = abilities.NONE if target == unit.slot else abilities.MOVE
        rally.x, rally.y, rally.target = x, y, target
        return refusals.ACCEPTED
    if target == unit.slot:
        return refusals.CANT_TARGET_CASTER
    if ability == abilities.SMART:
        ability = _meaning_of_smart(game, unit, target)
    return orders.give(game, unit, ability, x, y, target, queued)


@rule
def _command_group(game: Game, ability: int, x: float, y: float, target: int, queued: bool) -> int:
    """Accepted if any unit accepts it."""
    in_formation, centre_x, centre_y = _formation_centre(game, x, y)
    outcome = refusals.ERROR
    for unit in units(game):
        if unit.addressed:
            point = x, y
            if in_formation and target == NOBODY and unit.mobile:
                point = terrain.in_playable_area(game, x + unit.x - centre_x, y + unit.y - centre_y)
            refusal = _command_unit(game, unit, ability, point, target, queued)
            if outcome != refusals.ACCEPTED:
                outcome = refusal
    return outcome


@rule
def command(game: Game, ability: int, x: float, y: float, target: int, queued: bool) -> int:
    """Use an ability with the addressed units, on a point or a unit. Returns a refusal."""
    anyone = False
    for unit in units(game):
        unit.addressed = unit.addressed and has(buttons(game, unit), ability)
        anyone |= unit.addressed
    refusal = refusal_to_buy(game, ability) if anyone else refusals.NOT_SUPPORTED
    if refusal:
        return refusal
    if ability == abilities.TRAIN_SCV or ability == abilities.TRAIN_MARINE:
        return _train(game, ability)
    if ability == abilities.CANCEL or ability == abilities.CANCEL_LAST:
        _cancel(game, ability)
        return refusals.ACCEPTED
    x, y = terrain.in_playable_area(game, x, y)
    if target != NOBODY:
        other = unit_at(game, target)
        takes_ground = ability == abilities.PATROL or orders.is_build(ability)
        takes_ground |= other.addressed and other.mobile and ability != abilities.ATTACK
        if ability == abilities.BUILD_REFINERY:
            x, y, target = other.x, other.y, NOBODY
        elif takes_ground or (ability == abilities.ATTACK and other.owner == kinds.NEUTRAL):
            target = NOBODY
        else:
            x, y = other.x, other.y
    if orders.is_build(ability):
        return _build(game, ability, x, y, queued)
    if ability == abilities.GATHER and harvest.refusal_to_gather(game, target):
        return harvest.refusal_to_gather(game, target)
    return _command_group(game, ability, x, y, target, queued)
