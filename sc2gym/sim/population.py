"""Units coming into a game and leaving it."""

import itertools
import math

import numpy as np

from sc2gym.sim import abilities, kinds, orders, terrain
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import (
    MAX_OBSTACLES,
    NOBODY,
    SCAN_LOOPS,
    UNIT,
    UNPLANNED,
    Area,
    Game,
    Point,
    Stretch,
    Unit,
    data_of,
    stats_of,
    uniform,
    unit_at,
    units,
)

_UNIT_BYTES = UNIT.size
_BLANK = np.zeros(1, UNIT.dtype)
START_FACING = -math.pi / 2
BUILDING_FACING = 3.9252973  # as the game reports it: a hair short of south-west
# Where a displaced unit tries to stand, in its own widths: nearest first, then anticlockwise from
# the south. Recorded clumps of Zerglings and Banelings show this order.
_OFFSETS = np.array(
    sorted(
        itertools.product(range(-24, 25), repeat=2),
        key=lambda step: (math.hypot(*step), math.atan2(step[0], -step[1]) % math.tau),
    ),
    np.int8,
)
GEYSER_HALF_WIDTH = 1.0  # a bare geyser blocks less than its footprint


@rule
def _extend(game: Game, stretch: Stretch, unit: Unit) -> None:
    """Make a stretch reach to a unit that is younger than all of those in it."""
    address = game.table + unit.slot * _UNIT_BYTES
    if stretch.count == 0:
        stretch.table = address
    stretch.count = (address - stretch.table) // _UNIT_BYTES + 1


@rule
def _enrol(game: Game, unit: Unit) -> None:
    _extend(game, game.sides[unit.owner], unit)
    if unit.mobile:
        _extend(game, game.walkers, unit)


@rule
def mark_stretches(game: Game) -> None:
    game.walkers.count = 0
    for side in game.sides:
        side.count = 0
    for unit in units(game):
        _enrol(game, unit)


@rule
def has_room(game: Game, unit: Unit, area: Area, x: float, y: float) -> bool:
    """Whether the unit could stand here, in the area and clear of obstacles and other units."""
    if not (area.left <= x < area.right and area.bottom <= y < area.top):
        return False
    if terrain.obstacle_at(game, x, y) >= 0:
        return False
    for other in units(game.walkers):
        dx, dy, reach = other.x - x, other.y - y, unit.radius + other.radius - terrain.TOLERANCE
        if dx * dx + dy * dy < reach * reach and other.solid and other.slot != unit.slot:
            return False
    return True


@rule
def _nearest_room(game: Game, unit: Unit, area: Area, x: float, y: float) -> Point:
    for place in range(len(_OFFSETS)):
        spot_x = x + _OFFSETS[place, 0] * 2 * unit.radius
        spot_y = y + _OFFSETS[place, 1] * 2 * unit.radius
        if has_room(game, unit, area, spot_x, spot_y):
            return spot_x, spot_y
    return x, y


@rule
def put_within(game: Game, unit: Unit, area: Area, x: float, y: float) -> None:
    if unit.mobile:
        x, y = terrain.nearest_in(area, x, y)
        index = terrain.obstacle_at(game, x, y)
        if index >= 0 and terrain.gap(game.obstacles[index], x, y) > 0:  # it only brushes it
            x, y = terrain.nearest_beside(game.obstacles[index], x, y)
        x, y = _nearest_room(game, unit, area, x, y)
    unit.x, unit.y, unit.route = x, y, UNPLANNED


@rule
def put(game: Game, unit: Unit, x: float, y: float) -> None:
    """Set a unit down at once. One that walks takes the nearest free spot in the playable area."""
    put_within(game, unit, game.playable, x, y)


@rule
def _face(unit: Unit, angle: float) -> None:
    unit.facing_x, unit.facing_y = math.cos(angle), math.sin(angle)


@rule
def renew(game: Game, unit: Unit) -> None:
    """Make it a new unit with the same hit points: a new tag, and no orders, groups or past."""
    orders.cancel_all(game, unit)
    orders.start_afresh(unit)
    game.tally.spawned += 1
    unit.tag = game.tally.spawned
    unit.selected = unit.planted = unit.walking = False
    unit.groups = unit.carrying = unit.quiet_until = unit.moved_at = 0
    unit.speed = unit.cooldown = 0
    _face(unit, BUILDING_FACING if unit.owner == kinds.SELF and not unit.mobile else START_FACING)
    unit.missile_target = unit.source = unit.user = unit.rally.target = NOBODY
    unit.rally.ability = abilities.NONE


@rule
def outline(game: Game, unit: Unit, kind: int, x: float, y: float) -> None:
    """Set `unit.shape` to what a structure of this kind would block."""
    data, shape = data_of(game, kind), unit.shape
    shape.x, shape.y, shape.corner_cut = x, y, data.corner_cut
    shape.half_width, shape.half_height = data.width / 2, data.height / 2
    if kind == kinds.VESPENE_GEYSER:
        shape.half_width = shape.half_height = GEYSER_HALF_WIDTH


@rule
def _settle(game: Game, structure: Unit) -> None:
    """Make a new structure an obstacle, and move whoever stood there aside."""
    outline(game, structure, structure.kind, structure.x, structure.y)
    terrain.survey(game)
    for unit in units(game):
        if unit.mobile and terrain.gap(structure.shape, unit.x, unit.y) < terrain.CLEARANCE:
            x, y = terrain.nearest_beside(structure.shape, unit.x, unit.y)
            put(game, unit, x, y)


@rule
def fits(game: Game, kind: int) -> bool:
    """Whether the game's tables can take another unit of this kind."""
    is_obstacle = data_of(game, kind).width > 0
    return game.count < game.capacity and not (is_obstacle and game.obstacle_count == MAX_OBSTACLES)


@rule
def create(game: Game, kind: int, x: float, y: float) -> Unit:
    """A new unit for the kind's usual owner. A structure snaps to the grid."""
    if not fits(game, kind):
        game.overflowed = True  # the batch raises an error for this
        return unit_at(game, game.count - 1)
    data = data_of(game, kind)
    game.count += 1
    units(game)[game.count - 1] = _BLANK[0]  # nothing of the slot's last unit is left
    unit = unit_at(game, game.count - 1)
    unit.slot, unit.kind, unit.row, unit.owner = game.count - 1, data.like, kind, data.owner
    unit.shields = data.shields
    unit.radius, unit.hp, unit.resources = data.radius, data.hp, data.resources
    unit.alive = unit.finished = True
    unit.visible = not game.fog or data.owner == kinds.SELF
    unit.mobile = unit.solid = data.speed > 0
    draw = uniform(game, 0, SCAN_LOOPS)
    unit.phase = int(draw)
    if data.width:
        x, y = terrain.snap(x, data.width), terrain.snap(y, data.height)
    put(game, unit, x, y)
    renew(game, unit)
    if kind == kinds.MINERAL_SHARD:
        _face(unit, (draw - unit.phase) * 2 * math.pi)  # the fraction is a draw of its own
    if data.width:
        _settle(game, unit)
    _enrol(game, unit)
    game.tally.alive[unit.kind] += 1
    game.tally.alive[kind] += kind != unit.kind
    game.tally.forces[unit.owner] += 1
    return unit


@rule
def remove(game: Game, unit: Unit) -> None:
    """Take a unit out of the game without counting a death."""
    if not unit.alive:
        return
    orders.cancel_all(game, unit)
    unit.alive = unit.solid = unit.mobile = unit.visible = unit.selected = False
    unit.groups = 0
    game.tally.alive[unit.kind] -= 1
    game.tally.alive[unit.row] -= unit.row != unit.kind
    game.tally.forces[unit.owner] -= 1
    game.untidy = True
    if stats_of(game, unit).width:
        terrain.survey(game)


@rule
def kill(game: Game, unit: Unit) -> None:
    if game.dictated:
        unit.hp = max(unit.hp, 1.0)
    elif unit.alive:
        game.tally.deaths[unit.kind] += 1
        game.tally.deaths[unit.row] += unit.row != unit.kind
        game.tally.last_death[unit.owner] = game.loop
        remove(game, unit)


@rule
def _new_slot(game: Game, slot: int) -> int:
    return unit_at(game, slot).slot if slot != NOBODY and unit_at(game, slot).alive else NOBODY


@rule
def tidy(game: Game) -> None:
    """Close the gaps that the dead leave in the table, and forget them."""
    game.untidy = False
    kept = 0
    for unit in units(game):
        if unit.alive or unit.missile_target != NOBODY:
            unit.slot = kept
            kept += 1
            game.untidy |= not unit.alive
        else:
            unit.slot = NOBODY
    for unit in units(game):
        if unit.owner == kinds.NEUTRAL and unit.kind != kinds.MINERAL_FIELD:
            continue  # it refers to nobody
        for index in range(unit.order_count - 1, -1, -1):
            order = unit.orders[index]
            if order.target != NOBODY:
                order.target = _new_slot(game, order.target)
                ability = order.ability
                ends_with_target = ability == abilities.ATTACK or orders.is_build(ability)
                if order.target == NOBODY and ends_with_target:
                    orders.outlive_target(unit, index)
        unit.bereft |= unit.target != NOBODY and not unit_at(game, unit.target).alive
        unit.target = _new_slot(game, unit.target)
        unit.missile_target = _new_slot(game, unit.missile_target)
        unit.source = _new_slot(game, unit.source)
        unit.user = _new_slot(game, unit.user)
        unit.rally.target = _new_slot(game, unit.rally.target)
    table = units(game)
    for slot in range(game.count):
        if table[slot].slot != NOBODY and table[slot].slot != slot:
            table[table[slot].slot] = table[slot]
    game.count = kept
    mark_stretches(game)
