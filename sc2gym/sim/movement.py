"""Turning, walking, steering round other units and jostling."""

import math

import numpy as np

from sc2gym.sim import kinds, paths, terrain
from sc2gym.sim.compiler import rule, trailing_zeros
from sc2gym.sim.state import (
    DEAD_END,
    DIRECT,
    NOBODY,
    SCAN_LOOPS,
    UNPLANNED,
    Game,
    Point,
    Shape,
    Unit,
    Workspace,
    distance,
    length,
    stats_of,
    unit_at,
    units,
    workspace,
)

TURN = math.radians(999.84) / 16  # in one loop
TURN_COS, TURN_SIN = math.cos(TURN), math.sin(TURN)
LOOK_AHEAD = 1.0  # how far beyond touching a unit sees another in its way
_BLOCK = 48  # bodies tested at once
SETTLE = 0.025  # of their overlap, that each of two friends who stand fighting gives up in a loop
SLACK = 0.005  # of each radius: an overlap that is let be
REPLAN_DISTANCE = 0.5  # how far a goal may drift before its path is searched again
PATIENCE = 32  # loops in which a unit among obstacles must get somewhere, or give up
LEAST_HEADWAY = 0.2  # what counts as somewhere, as a share of the way that it could have come
TOUCHING = terrain.CLEARANCE + 2 * terrain.TOLERANCE

UNDER_WAY, ARRIVED, UNREACHABLE = range(3)


@rule
def turn(unit: Unit, dx: float, dy: float) -> float:
    """Turn for a loop towards a unit vector. Returns the cosine of the angle still to go."""
    x, y = unit.facing_x, unit.facing_y
    if x * dx + y * dy >= TURN_COS:
        unit.facing_x, unit.facing_y = dx, dy
        return 1.0
    sine = math.copysign(TURN_SIN, x * dy - y * dx)
    unit.facing_x, unit.facing_y = x * TURN_COS - y * sine, x * sine + y * TURN_COS
    return unit.facing_x * dx + unit.facing_y * dy


@rule
def _is_melee(game: Game, unit: Unit) -> bool:
    return stats_of(game, unit).range < 1


@rule
def _berth(game: Game, unit: Unit, other: Unit) -> float:
    """How far from the other's centre the unit passes when it goes round."""
    squeezes = unit.owner == other.owner and not _is_melee(game, unit)
    return (unit.radius + other.radius) * (game.rules.berth if squeezes else 1.0)


@rule
def _blocker(game: Game, unit: Unit, dx: float, dy: float, reach: float) -> int:
    """The nearest unit to go round in this direction, within `reach`. A target is not one."""
    nearest = NOBODY
    # While no friend stands fighting, a large army need look only at the few Zerg.
    only_zerg = unit.owner == kinds.SELF and game.tally.last_planted[kinds.SELF] < game.loop - 1
    for other in units(game.sides[kinds.ENEMY] if only_zerg else game.walkers):
        x, y = other.x - unit.x, other.y - unit.y
        nearby = unit.radius + other.radius + np.float32(LOOK_AHEAD)
        if x * x + y * y > nearby * nearby:
            continue
        if other.solid and (other.owner != unit.owner or other.planted):
            ahead, aside = x * dx + y * dy, x * dy - y * dx
            touching = _berth(game, unit, other) - terrain.TOLERANCE
            if abs(aside) < touching and ahead > 0 and other.slot != unit.target:
                room = ahead - math.sqrt(touching * touching - aside * aside)
                if room < reach:
                    nearest, reach = other.slot, room
    return nearest


@rule
def _skirt(game: Game, unit: Unit, dx: float, dy: float, reach: float, side: int) -> Point:
    """The first free direction to one side, or (0, 0)."""
    for _ in range(6):
        slot = _blocker(game, unit, dx, dy, reach)
        if slot == NOBODY:
            return dx, dy
        other = unit_at(game, slot)
        x, y = other.x - unit.x, other.y - unit.y
        span = length(x, y)
        sine = side * min(_berth(game, unit, other) / span, 1.0)
        cosine = math.sqrt(1 - sine * sine)
        dx, dy = (x * cosine - y * sine) / span, (x * sine + y * cosine) / span
    return 0.0, 0.0


@rule
def _steer(game: Game, unit: Unit, dx: float, dy: float, reach: float) -> Point:
    """Bend a direction round other units, keeping to the side first chosen."""
    if _blocker(game, unit, dx, dy, reach) == NOBODY:
        unit.side = 0
        return dx, dy
    if unit.side == 0:
        left_x, left_y = _skirt(game, unit, dx, dy, reach, 1)
        right_x, right_y = _skirt(game, unit, dx, dy, reach, -1)
        unit.side = 1 if left_x * dx + left_y * dy > right_x * dx + right_y * dy else -1
    return _skirt(game, unit, dx, dy, reach, unit.side)


@rule
def _stride(game: Game, unit: Unit, x: float, y: float, stops_there: bool) -> bool:
    """Walk straight for a loop. Returns whether the unit is there."""
    span = length(x - unit.x, y - unit.y)
    if span < terrain.TOLERANCE:
        return True
    dx, dy = (x - unit.x) / span, (y - unit.y) / span
    if unit.solid and game.tally.forces[kinds.ENEMY]:
        dx, dy = _steer(game, unit, dx, dy, min(span, LOOK_AHEAD))
    unit.walking = True
    if (dx == 0 and dy == 0) or turn(unit, dx, dy) <= 0:
        return False
    data = stats_of(game, unit)
    unit.speed = min(unit.speed + data.acceleration, data.speed)
    if stops_there and unit.speed * unit.speed > 2 * data.acceleration * span:
        unit.speed = math.sqrt(2 * data.acceleration * span)
    step = min(unit.speed, span)
    if not unit.solid and unit.route == DIRECT:  # nothing can push it off a line that was clear
        unit.x, unit.y = unit.x + step * dx, unit.y + step * dy
        return step == span
    terrain.shift(game, unit, unit.x + step * dx, unit.y + step * dy)
    may_search = game.obstacle_count and (not unit.solid or unit.strides % SCAN_LOOPS == 0)
    if may_search and length(x - unit.x, y - unit.y) > span - step / 2:
        unit.route = UNPLANNED  # it was pushed off its line, and an obstacle is in the way
    return step == span and unit.side == 0


@rule
def _check_headway(game: Game, unit: Unit) -> None:
    """A unit that a crowd has wedged gives up. One that had given up tries again."""
    if unit.strides == PATIENCE:
        data = stats_of(game, unit)
        least = LEAST_HEADWAY * PATIENCE * min(data.speed, data.acceleration * PATIENCE)
        if unit.route == DEAD_END:
            unit.route = UNPLANNED
        elif length(unit.x - unit.mark_x, unit.y - unit.mark_y) < least:
            unit.route = DEAD_END
        unit.strides = 0
    if unit.strides == 0:
        unit.mark_x, unit.mark_y = unit.x, unit.y
    unit.strides += 1


@rule
def _follow_route(game: Game, unit: Unit, goal: Shape, stops_there: bool) -> int:
    dx, dy = goal.x - unit.goal_x, goal.y - unit.goal_y
    if dx * dx + dy * dy > REPLAN_DISTANCE * REPLAN_DISTANCE:
        unit.route, unit.strides = UNPLANNED, 0
    if unit.solid:
        _check_headway(game, unit)
    if unit.route == UNPLANNED:
        paths.plan(game, unit, goal)
    if unit.route == DEAD_END:
        return UNREACHABLE
    direct = unit.route == DIRECT
    if not _stride(game, unit, unit.waypoint_x, unit.waypoint_y, stops_there and direct):
        return UNDER_WAY
    unit.route = UNPLANNED
    return ARRIVED if direct else UNDER_WAY


@rule
def go_to(game: Game, unit: Unit, x: float, y: float, stops_there: bool) -> int:
    """Walk for a loop towards a point. Returns UNDER_WAY, ARRIVED or UNREACHABLE."""
    if game.obstacle_count:
        return _follow_route(game, unit, paths.goal_at(game, x, y), stops_there)
    return ARRIVED if _stride(game, unit, x, y, stops_there) else UNDER_WAY


@rule
def go_beside(game: Game, unit: Unit, shape: Shape, reach: float) -> int:
    """Walk for a loop towards a structure, until within `reach` of it."""
    if terrain.gap(shape, unit.x, unit.y) <= TOUCHING + reach:
        return ARRIVED
    progress = _follow_route(game, unit, shape, True)
    if progress == UNREACHABLE and terrain.gap(shape, unit.x, unit.y) <= paths.ARRIVAL:
        return ARRIVED
    return progress


@rule
def _share(game: Game, unit: Unit, other: Unit) -> float:
    """How much of an overlap the unit gives up in a loop."""
    if unit.owner != other.owner:
        return 0.5 if unit.walking == other.walking else 1.0 if unit.walking else 0.0
    if unit.planted:
        return SETTLE if other.planted else 0.0
    if other.planted:
        return 1.0 if _is_melee(game, unit) else game.rules.squeeze
    return 0.5 if unit.walking == other.walking else 0.0 if unit.walking else 1.0


@rule
def _push_apart(game: Game, unit: Unit, other: Unit) -> None:
    span = distance(unit, other)
    overlap, limit = unit.radius + other.radius - span, stats_of(game, unit).speed
    if overlap <= 0:  # an earlier push has parted them
        return
    dx, dy = ((unit.x - other.x) / span, (unit.y - other.y) / span) if span > 0 else (1.0, 0.0)
    mine, theirs = overlap * _share(game, unit, other), overlap * _share(game, other, unit)
    scale = min(limit / (mine + theirs), 1.0)
    if mine > 0:
        terrain.shift(game, unit, unit.x + dx * mine * scale, unit.y + dy * mine * scale)
    if theirs > 0:
        terrain.shift(game, other, other.x - dx * theirs * scale, other.y - dy * theirs * scale)


@rule
def _pack(game: Game, count: int, stirring: bool) -> int:
    """Add to the bodies the solid units that have just moved, or the rest. Returns the total."""
    work = workspace(game)
    for unit in units(game.walkers):
        if unit.solid and (unit.moved_at >= game.loop - 1) == stirring:
            work.body_x[count], work.body_y[count] = unit.x, unit.y
            work.body_radius[count], work.body_slot[count] = unit.radius - SLACK, unit.slot
            count += 1
    return count


@rule
def _overlaps(work: Workspace, body: int, start: int, stop: int) -> int:
    """A bit for each body from `start` that overlaps this one. With no branch, it vectorises."""
    x, y, radius = work.body_x[body], work.body_y[body], work.body_radius[body]
    bits = 0
    for offset in range(stop - start):
        other = np.uint64(start + offset)
        dx, dy = work.body_x[other] - x, work.body_y[other] - y
        touching = work.body_radius[other] + radius
        bits |= int(dx * dx + dy * dy < touching * touching) << offset
    return bits


@rule
def jostle(game: Game) -> None:
    """Push overlapping units apart. Only those that have just moved can have caused an overlap."""
    stirring = _pack(game, 0, True)
    count = _pack(game, stirring, False) if stirring else 0
    work = workspace(game)
    for first in range(stirring):
        for start in range(first + 1, count, _BLOCK):
            bits = _overlaps(work, first, start, min(start + _BLOCK, count))
            while bits:
                second = start + trailing_zeros(bits)
                bits &= bits - 1
                unit = unit_at(game, work.body_slot[first])
                other = unit_at(game, work.body_slot[second])
                _push_apart(game, unit, other)
                work.body_x[second], work.body_y[second] = other.x, other.y
