"""One game loop: every unit acts, then the map's script has its say."""

import numpy as np

from sc2gym.compiling import call_at
from sc2gym.sim import (
    abilities,
    combat,
    construction,
    harvest,
    kinds,
    movement,
    orders,
    population,
    production,
    vision,
)
from sc2gym.sim.compiler import rule
from sc2gym.sim.state import (
    NOBODY,
    UNPLANNED,
    Game,
    Unit,
    coin,
    length,
    stats_of,
    unit_at,
    units,
)

SPAWN, BEGIN, EACH_LOOP = range(3)  # the events that a map's script is called for
SHARD_FADE_LOOPS = 2
FOLLOW_GAP = 0.1
CROWD_GAP = 0.05


@rule
def _offer_shard(game: Game, shard: Unit) -> None:
    """A shard looks for someone to take it every few loops, and fades once taken."""
    if shard.timer:
        shard.timer -= 1
        if shard.timer == 0:
            population.kill(game, shard)
        return
    for unit in units(game.walkers):
        if unit.mobile and unit.owner == kinds.SELF:
            if combat.is_within(shard, unit, stats_of(game, shard).range):
                game.minerals += shard.resources
                game.tally.collected_minerals += shard.resources
                shard.timer = SHARD_FADE_LOOPS
                return


@rule
def _is_crowded_out(game: Game, unit: Unit, x: float, y: float) -> bool:
    """Whether the unit has run into someone who stands on, or has stopped short of, its goal."""
    span = length(x - unit.x, y - unit.y)
    if span * span > game.walkers.count:  # further out than any crowd reaches
        return False
    for other in units(game.walkers):
        if other.solid and not other.walking and combat.is_within(unit, other, CROWD_GAP):
            other_span = length(x - other.x, y - other.y)
            stopped_for_it = other.order_count == 0 and other.goal_x == x and other.goal_y == y
            is_fixed = other.planted or other.owner != unit.owner
            stands_on_it = is_fixed and other_span < unit.radius + other.radius + CROWD_GAP
            if other_span < span and (stopped_for_it or stands_on_it):
                return True
    return False


@rule
def _travel(game: Game, unit: Unit) -> None:
    """Walk to the order's point. At the end of its last leg, a patrol turns back."""
    order = unit.orders[0]
    is_last = unit.order_count == 1
    if movement.go_to(game, unit, order.x, order.y, is_last) == movement.UNDER_WAY:
        if not _is_crowded_out(game, unit, order.x, order.y):
            return
    unit.goal_x, unit.goal_y = order.x, order.y
    if order.ability == abilities.PATROL and is_last:
        order.x, order.y, unit.post_x, unit.post_y = unit.post_x, unit.post_y, order.x, order.y
        unit.route, unit.strides = UNPLANNED, 0
    else:
        orders.finish(unit, 0)


@rule
def _follow(game: Game, unit: Unit, leader: Unit) -> None:
    if leader.mobile:
        unit.target = leader.slot  # so as not to steer round it
        if combat.gap_between(unit, leader) > FOLLOW_GAP:
            movement.go_to(game, unit, leader.x, leader.y, True)
        elif unit.order_count > 1:
            orders.finish(unit, 0)
        unit.target = NOBODY
    elif stats_of(game, leader).width == 0:
        _travel(game, unit)
    elif movement.go_beside(game, unit, leader.shape, 0) != movement.UNDER_WAY:
        orders.finish(unit, 0)


@rule
def _march(game: Game, unit: Unit) -> None:
    """Carry out a move, attack or patrol order."""
    order = unit.orders[0]
    if order.target != NOBODY:
        target = unit_at(game, order.target)
        if combat.can_see(unit, target):
            order.x, order.y = target.x, target.y
            if order.ability == abilities.ATTACK:
                unit.target = target.slot
                combat.engage(game, unit)
            else:
                _follow(game, unit, target)
            return
        if order.ability == abilities.ATTACK and not target.alive:
            orders.outlive_target(unit, 0)
            return
        order.target = NOBODY  # it goes on to where the target was last seen
    if order.ability != abilities.MOVE and combat.acquire(game, unit, True):
        combat.engage(game, unit)
    elif unit.backswing:
        unit.planted = True
    else:
        _travel(game, unit)


@rule
def _obey(game: Game, unit: Unit) -> None:
    ability = orders.current(unit)
    if ability == abilities.NONE:
        if unit.kind == kinds.SCV:
            game.tally.idle_worker_loops += 1
        elif game.tally.forces[combat.foe_of(unit)]:
            combat.stand_guard(game, unit)
    elif ability == abilities.GATHER:
        harvest.gather(game, unit)
    elif ability == abilities.RETURN:
        harvest.deliver(game, unit)
    elif orders.is_build(ability):
        construction.build(game, unit)
    elif ability == abilities.STOP or (ability == abilities.HOLD and unit.order_count > 1):
        orders.finish(unit, 0)
    elif ability == abilities.HOLD:
        unit.planted = True
        if combat.acquire(game, unit, False):
            combat.engage(game, unit)
    else:
        _march(game, unit)


@rule
def _move_and_fight(game: Game, unit: Unit) -> None:
    unit.planted = unit.walking = False
    if not combat.recover(game, unit):
        _obey(game, unit)
    if not unit.walking:
        unit.speed = 0
    if unit.planted:
        game.tally.last_planted[unit.owner] = game.loop
    if unit.kind == kinds.SCV and unit.alive:
        # Workers at their work pass through other units.
        was_solid = unit.solid
        unit.solid = not (orders.is_harvesting(unit) or orders.is_building(unit))
        if unit.solid and not was_solid:
            unit.moved_at = game.loop
    if unit.order_count == 0 and game.tally.forces[kinds.ENEMY] == 0:
        unit.resting = not (unit.walking or unit.planted) and combat.is_recovered(game, unit)
    else:
        unit.resting = False


@rule
def _act(game: Game, unit: Unit) -> None:
    if unit.missile_target != NOBODY:
        combat.fly_missile(game, unit)
    if unit.mobile:
        _move_and_fight(game, unit)
    elif unit.order_count:
        production.train(game, unit)
    elif unit.kind == kinds.COMMAND_CENTER or unit.kind == kinds.BARRACKS:
        game.tally.idle_production_loops += unit.finished


@rule
def run_script(game: Game, event: int) -> None:
    call_at(game.script, game, event)
    if game.untidy:
        population.tidy(game)
    vision.update(game)


@rule
def _run(game: Game) -> None:
    game.loop += 1
    # The game updates units in a random order. A random direction is as fair to both sides.
    at_war = game.tally.forces[kinds.ENEMY] > 0
    backwards = at_war and coin(game)
    # Most of an economy's table is minerals, and most of its army rests.
    is_economy = not (at_war or game.untidy or game.tally.alive[kinds.MINERAL_SHARD])
    table = units(game.sides[kinds.SELF]) if is_economy else units(game)
    for turn in range(len(table)):
        unit = table[np.uint64(len(table) - 1 - turn if backwards else turn)]
        if unit.resting and not at_war:
            game.tally.idle_worker_loops += unit.kind == kinds.SCV
        elif unit.owner != kinds.NEUTRAL:
            _act(game, unit)
        elif unit.kind == kinds.MINERAL_SHARD and (unit.timer or combat.is_scanning(game, unit)):
            _offer_shard(game, unit)
    movement.jostle(game)
    run_script(game, EACH_LOOP)


@rule
def step(game: Game, loops: int) -> None:
    """A defeat stops the action. As in the game, the clock still runs to the end of the step."""
    if game.defeated:
        return
    end = min(game.loop + loops, game.time_limit)
    while game.loop < end and not (game.defeated or game.overflowed):
        _run(game)
    if game.defeated:
        game.loop = end
