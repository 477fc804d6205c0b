"""Choosing targets, attacking, and taking damage."""

import math

from sc2gym.sim import abilities, kinds, movement, orders, population, terrain
from sc2gym.sim.compiler import rule
from sc2gym.sim.kinds import Kind
from sc2gym.sim.state import (
    NOBODY,
    SCAN_LOOPS,
    Game,
    Unit,
    distance,
    is_alive,
    length,
    stats_of,
    uniform,
    unit_at,
    units,
)

MIN_DAMAGE = 0.5
MIN_DELAY, MAX_DELAY = -1.0, 2.0  # added at random to each cooldown
RANGE_SLOP = 1.0  # how far a target may get out of range during the wind-up
ARC_COS = math.cos(math.radians(11.25))
MELEE_RANGE = 0.6  # nearer than this, a Roach uses its claws
HELP_RADIUS = 4.0  # edge to edge
HELP_PERIOD = 32
LEASH = 21.0
SHIELD_DELAY, SHIELD_RECHARGE = 160, 0.125  # Protoss: 10 game seconds, then 2 points a second


@rule
def gap_between(unit: Unit, other: Unit) -> float:
    """Edge to edge, as ranges are measured."""
    if not other.mobile and other.shape.half_width:
        return terrain.gap(other.shape, unit.x, unit.y) - terrain.CLEARANCE
    return distance(unit, other) - unit.radius - other.radius


@rule
def is_within(unit: Unit, other: Unit, gap: float) -> bool:
    """Whether two round things are at most this far apart. It takes no square root."""
    dx, dy, reach = unit.x - other.x, unit.y - other.y, unit.radius + other.radius + gap
    return dx * dx + dy * dy <= reach * reach


@rule
def foe_of(unit: Unit) -> int:
    return kinds.ENEMY if unit.owner == kinds.SELF else kinds.SELF


@rule
def can_see(unit: Unit, other: Unit) -> bool:
    return other.alive and not other.inside and (other.visible or unit.owner != kinds.SELF)


@rule
def _nearest_foe(game: Game, unit: Unit, reach: float) -> int:
    """Units that can fight back come before buildings."""
    foe = foe_of(unit)
    best, best_rank = NOBODY, math.inf
    for other in units(game.sides[foe]):
        if other.owner == foe and can_see(unit, other):
            if other.mobile and not is_within(unit, other, reach):
                continue
            gap = gap_between(unit, other)
            rank = gap if other.mobile else gap + reach
            if gap <= reach and rank < best_rank:
                best, best_rank = other.slot, rank
    return best


@rule
def is_scanning(game: Game, unit: Unit) -> bool:
    return (game.loop + unit.phase) % SCAN_LOOPS == 0


@rule
def acquire(game: Game, unit: Unit, may_chase: bool) -> bool:
    """Keep a target that is in range, or else scan for one. Returns whether there is a target."""
    data = stats_of(game, unit)
    if unit.target != NOBODY:
        target = unit_at(game, unit.target)
        is_foe = can_see(unit, target) and target.owner != unit.owner
        is_in_range = gap_between(unit, target) <= data.range
        if not is_foe or not (may_chase or is_in_range):
            unit.target, unit.bereft = NOBODY, True
        elif is_in_range and target.mobile and not unit.bereft:
            return True  # a building is dropped for a unit that fights back
    if unit.bereft and unit.backswing and unit.target == NOBODY:
        unit.planted = True
        return False
    if (unit.bereft or is_scanning(game, unit)) and game.tally.forces[foe_of(unit)]:
        scan = data.scan_range + game.rules.scan_margin - unit.radius
        nearest = _nearest_foe(game, unit, max(scan, data.range) if may_chase else data.range)
        if nearest != NOBODY:
            unit.target = nearest
    unit.bereft = False
    return unit.target != NOBODY


@rule
def _provoke(unit: Unit, attacker: Unit) -> None:
    ability = orders.current(unit)
    is_on_guard = ability == abilities.NONE and unit.kind != kinds.SCV
    is_free = is_on_guard or ability == abilities.ATTACK or ability == abilities.PATROL
    if is_free and unit.mobile and unit.target == NOBODY:
        unit.target, unit.backswing, unit.bereft = attacker.slot, 0, False


@rule
def _hurt(game: Game, victim: Unit, attacker: Unit) -> None:
    weapon, data = stats_of(game, attacker), stats_of(game, victim)
    damage = weapon.damage + weapon.bonus_to_light * data.light
    if data.width:
        damage += weapon.bonus_to_structures
    absorbed = min(victim.shields, damage)
    victim.shields -= absorbed
    if damage > absorbed:
        victim.hp -= max(damage - absorbed - data.armor, MIN_DAMAGE)
    victim.hurt_at, victim.resting = game.loop, False
    if attacker.alive and attacker.owner != victim.owner:
        _provoke(victim, attacker)
        if game.loop >= victim.quiet_until:
            victim.quiet_until = game.loop + HELP_PERIOD
            for ally in units(game.sides[victim.owner]):
                if ally.owner == victim.owner and is_within(ally, victim, HELP_RADIUS):
                    _provoke(ally, attacker)
    if victim.hp <= 0:
        population.kill(game, victim)


@rule
def explode(game: Game, baneling: Unit) -> None:
    population.kill(game, baneling)
    reach = stats_of(game, baneling).splash - baneling.radius
    for other in units(game):
        if other.owner == foe_of(baneling) and can_see(baneling, other):
            if gap_between(baneling, other) <= reach:
                _hurt(game, other, baneling)


@rule
def _hit(game: Game, victim: Unit, attacker: Unit) -> None:
    _hurt(game, victim, attacker)
    if not victim.alive and stats_of(game, victim).splash:
        explode(game, victim)


@rule
def _windup(game: Game, data: Kind) -> int:
    """The loops from the start of an attack until it strikes."""
    if data.damage_point < 1:
        return game.rules.shot_loops if data.damage_point else 0
    return math.ceil(data.damage_point) + game.rules.swing_loops


@rule
def _strike(game: Game, unit: Unit) -> None:
    """The attack reaches its damage point."""
    data, target = stats_of(game, unit), unit_at(game, unit.target)
    gap = gap_between(unit, target)
    if gap > data.range + RANGE_SLOP:
        return
    unit.cooldown = data.period + uniform(game, MIN_DELAY, MAX_DELAY) - _windup(game, data)
    unit.backswing = int(data.backswing)
    if data.splash:
        if not game.dictated:
            explode(game, unit)
    elif data.missile_speed and gap >= MELEE_RANGE and unit.missile_target == NOBODY:
        unit.missile_target, unit.missile_x, unit.missile_y = unit.target, unit.x, unit.y
    else:  # a unit has one missile, so a shot that is fired while that flies lands at once
        _hit(game, target, unit)


@rule
def fly_missile(game: Game, unit: Unit) -> None:
    target = unit_at(game, unit.missile_target)
    dx, dy = target.x - unit.missile_x, target.y - unit.missile_y
    span, speed = length(dx, dy), stats_of(game, unit).missile_speed
    if target.alive and span > speed:
        unit.missile_x += dx / span * speed
        unit.missile_y += dy / span * speed
        return
    unit.missile_target = NOBODY
    if target.alive:
        _hit(game, target, unit)


@rule
def recover(game: Game, unit: Unit) -> bool:
    """Let a loop pass for the unit's body and weapon. Returns whether an attack keeps it busy."""
    data = stats_of(game, unit)
    unit.hp = min(unit.hp + data.regeneration, data.hp)
    if unit.shields < data.shields and game.loop - unit.hurt_at > SHIELD_DELAY:
        unit.shields = min(unit.shields + SHIELD_RECHARGE, data.shields)
    unit.cooldown = max(unit.cooldown - 1, 0.0)
    unit.backswing = max(unit.backswing - 1, 0)
    if unit.windup == 0:
        return False
    if not is_alive(game, unit.target):
        unit.windup = 0
        return False
    unit.planted = True
    unit.windup -= 1
    if unit.windup == 0:
        _strike(game, unit)
    return True


@rule
def is_recovered(game: Game, unit: Unit) -> bool:
    """Whether `recover` would change nothing."""
    data = stats_of(game, unit)
    is_mending = unit.shields < data.shields or (data.regeneration > 0 and unit.hp < data.hp)
    return unit.cooldown == 0 and unit.backswing == 0 and unit.windup == 0 and not is_mending


@rule
def engage(game: Game, unit: Unit) -> None:
    """Spend a loop on the unit's target: close in, face it, and attack when ready."""
    data, target = stats_of(game, unit), unit_at(game, unit.target)
    if gap_between(unit, target) > data.range:
        if unit.backswing:
            unit.planted = True
        elif target.mobile:
            movement.go_to(game, unit, target.x, target.y, False)
        else:
            movement.go_beside(game, unit, target.shape, 0)
        return
    unit.planted = True
    span = distance(unit, target)
    facing = 1.0
    if span > 0:
        facing = movement.turn(unit, (target.x - unit.x) / span, (target.y - unit.y) / span)
    if facing >= ARC_COS and unit.cooldown < 0.5:
        unit.windup = _windup(game, data)
        if unit.windup == 0:
            _strike(game, unit)


@rule
def stand_guard(game: Game, unit: Unit) -> None:
    """A fighter without orders attacks what comes near, and goes back if it is led too far."""
    if unit.away and length(unit.x - unit.post_x, unit.y - unit.post_y) > LEASH:
        orders.give(game, unit, abilities.MOVE, unit.post_x, unit.post_y, NOBODY, False)
    elif acquire(game, unit, True):
        if not unit.away:
            unit.away, unit.post_x, unit.post_y = True, unit.x, unit.y
        engage(game, unit)
    elif not unit.bereft:
        unit.away = False
