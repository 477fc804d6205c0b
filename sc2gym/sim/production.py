"""Supply, and buildings training units."""

import math

from sc2gym.sim import abilities, harvest, kinds, orders, population, terrain
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import NOBODY, Game, Point, Unit, data_of, is_alive, stats_of, unit_at, units

MAX_SUPPLY = 200
QUEUE_LENGTH = 5
EXIT_STEP = 0.25  # between the places tried for a new unit
EXIT_RINGS = 12


@rule
def supply(game: Game) -> tuple[int, int, int]:
    """That used by the army, that used by workers, and the cap. Units in training count."""
    army, workers, cap = game.tally.alive[kinds.MARINE], game.tally.alive[kinds.SCV], 0
    if game.obstacle_count:
        for unit in units(game):
            if unit.alive and not unit.mobile and unit.finished:
                cap += stats_of(game, unit).supply_given
                if unit.order_count and unit.timer:
                    army += orders.current(unit) == abilities.TRAIN_MARINE
                    workers += orders.current(unit) == abilities.TRAIN_SCV
    return army, workers, min(cap, MAX_SUPPLY)


@rule
def has_free_supply(game: Game) -> bool:
    army, workers, cap = supply(game)
    return army + workers < cap


@rule
def _exit(game: Game, building: Unit, unit: Unit) -> Point:
    """The free spot round the building that is nearest the way to its rally point, or south."""
    rally, heading = building.rally, -math.pi / 2
    if rally.ability != abilities.NONE:
        heading = math.atan2(rally.y - building.y, rally.x - building.x)
    inner = building.radius + unit.radius
    for ring in range(EXIT_RINGS):
        margin = 2 * ring * unit.radius  # the first ring hugs the building's outline
        radius = inner + margin
        for place in range(int(2 * math.pi * radius / EXIT_STEP)):
            angle = heading + (place + 1) // 2 * (1 if place % 2 else -1) * EXIT_STEP / radius
            across, up = math.cos(angle), math.sin(angle)
            x, y = building.x + inner * across, building.y + inner * up
            x, y = terrain.nearest_beside(building.shape, x, y)
            x, y = x + margin * across, y + margin * up
            if population.has_room(game, unit, game.playable, x, y):
                return x, y
    return float(unit.x), float(unit.y)


@rule
def _release(game: Game, building: Unit, kind: int) -> None:
    x, y = terrain.nearest_beside(building.shape, building.x, building.y - building.radius)
    unit = population.create(game, kind, x, y)
    unit.x, unit.y = _exit(game, building, unit)
    rally = building.rally
    if rally.ability != abilities.NONE:
        target = rally.target if is_alive(game, rally.target) else NOBODY
        mines = kind == kinds.SCV and not harvest.refusal_to_gather(game, target)
        if target != NOBODY and not unit_at(game, target).visible:
            target = NOBODY
        ability = abilities.GATHER if mines else abilities.MOVE
        orders.give(game, unit, ability, rally.x, rally.y, target, False)


@rule
def train(game: Game, building: Unit) -> None:
    """Spend a loop on the queue. The next unit starts in the loop that finishes the last."""
    if building.timer:
        kind = orders.product(orders.current(building))
        building.timer += 1
        if building.timer < data_of(game, kind).build_loops:
            return
        orders.finish(building, 0)
        _release(game, building, kind)
    if building.order_count and has_free_supply(game):
        building.timer = 1
