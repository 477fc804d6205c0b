"""Where buildings may go, and SCVs putting them up."""

from sc2gym.sim import abilities, kinds, movement, orders, population, refusals
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import NOBODY, Game, Unit, data_of, is_alive, stats_of, unit_at, units

RESOURCE_BORDER = 3  # cells that a Command Center keeps from fields and geysers
FIRST_HP = 0.1  # of the full amount
REFUND = 0.75


@rule
def _standing_at(game: Game, kind: int, x: float, y: float) -> int:
    for unit in units(game):
        if unit.kind == kind and unit.alive and unit.x == x and unit.y == y:
            return unit.slot
    return NOBODY


@rule
def refusal_to_place(game: Game, kind: int, x: float, y: float) -> int:
    """For a site that is already on the grid. Units do not block it: they step aside."""
    if not population.fits(game, kind):
        return refusals.COULDNT_ALLOCATE_UNIT
    if kind == kinds.REFINERY:
        is_taken = _standing_at(game, kinds.REFINERY, x, y) != NOBODY
        if is_taken or _standing_at(game, kinds.VESPENE_GEYSER, x, y) == NOBODY:
            return refusals.CANT_BUILD_ON_THAT
        return refusals.ACCEPTED
    area, half = game.playable, data_of(game, kind).width / 2
    if not (area.left + half <= x <= area.right - half):
        return refusals.CANT_BUILD_LOCATION_INVALID
    if not (area.bottom + half <= y <= area.top - half):
        return refusals.CANT_BUILD_LOCATION_INVALID
    refusal = refusals.ACCEPTED
    for other in units(game):
        data = stats_of(game, other)
        if other.alive and data.width:
            across = abs(other.x - x) - half - data.width / 2
            up = abs(other.y - y) - half - data.height / 2
            if across < 0 and up < 0:
                return refusals.CANT_BUILD_LOCATION_INVALID
            # The border leaves out its four corner cells.
            in_border = max(across, up) < RESOURCE_BORDER and min(across, up) < RESOURCE_BORDER - 1
            if kind == kinds.COMMAND_CENTER and other.owner == kinds.NEUTRAL and in_border:
                refusal = refusals.CANT_BUILD_TOO_CLOSE_TO_RESOURCES
    return refusal


@rule
def ability_to_build(kind: int) -> int:
    for ability in range(abilities.BUILD_SUPPLY_DEPOT, abilities.BUILD_COMMAND_CENTER + 1):
        if orders.product(ability) == kind:
            return ability
    return abilities.NONE


@rule
def builder_of(game: Game, site: Unit) -> int:
    if is_alive(game, site.user):
        worker = unit_at(game, site.user)
        if orders.is_building(worker) and worker.orders[0].target == site.slot:
            return worker.slot
    return NOBODY


@rule
def abandon(game: Game, site: Unit) -> None:
    orders.pay(game, -int(REFUND * stats_of(game, site).minerals))
    population.remove(game, site)


@rule
def _break_ground(game: Game, worker: Unit) -> None:
    order = worker.orders[0]
    kind = orders.product(order.ability)
    population.outline(game, worker, kind, order.x, order.y)
    progress = movement.go_beside(game, worker, worker.shape, 0)
    if progress == movement.UNDER_WAY:
        return
    if progress == movement.UNREACHABLE or refusal_to_place(game, kind, order.x, order.y):
        orders.cancel(game, worker, 0)
        return
    site = population.create(game, kind, order.x, order.y)
    site.finished, site.user, worker.timer = False, worker.slot, 1
    site.hp *= FIRST_HP
    order.target = site.slot
    if kind == kinds.REFINERY:
        geyser = _standing_at(game, kinds.VESPENE_GEYSER, site.x, site.y)
        site.resources = unit_at(game, geyser).resources


@rule
def build(game: Game, worker: Unit) -> None:
    """Spend a loop on a build order: walk to the site, start the building, or work on it."""
    if worker.orders[0].target == NOBODY:
        _break_ground(game, worker)
        return
    site = unit_at(game, worker.orders[0].target)
    if not site.alive or site.finished:
        orders.finish(worker, 0)
        return
    if not orders.is_building(worker):  # it is on its way to take over
        progress = movement.go_beside(game, worker, site.shape, 0)
        if progress == movement.UNDER_WAY:
            return
        if progress == movement.UNREACHABLE or builder_of(game, site) != NOBODY:
            orders.finish(worker, 0)
            return
        site.user, worker.timer = worker.slot, 1
    data = stats_of(game, site)
    site.timer += 1
    site.hp = min(site.hp + (1 - FIRST_HP) * data.hp / data.build_loops, data.hp)
    if site.timer == data.build_loops:
        site.finished, site.timer, site.user = True, 0, NOBODY
        site.hp = int(site.hp + 0.5)  # the sum of the steps is a hair off
        orders.finish(worker, 0)
        if site.kind == kinds.REFINERY and worker.order_count == 0:
            orders.give(game, worker, abilities.GATHER, site.x, site.y, site.slot, False)
