"""The player vector and the unit list: only what the real game's API would report."""

import math
from typing import Annotated, Any, TypeAlias

import numpy as np

from sc2gym import spec
from sc2gym.sim import abilities, harvest, interface, kinds, orders, production, view
from sc2gym.sim.compiler import array_of, record, rule
from sc2gym.sim.state import NOBODY, Game, Unit, data_of, is_alive, stats_of, unit_at, units

PLAYER = record(**{entry.name.lower(): "i4" for entry in spec.Player})
ROW = record(**{column.name.lower(): "f4" for column in spec.UnitColumn})
Player: TypeAlias = Annotated[Any, PLAYER]
Row: TypeAlias = Annotated[Any, ROW]
Rows: TypeAlias = Annotated[Any, array_of(ROW)]
_EMPTY = np.zeros(1, ROW.dtype)


@rule
def describe_player(game: Game, player: Player) -> None:
    player.player_id, player.minerals, player.vespene = 1, game.minerals, game.gas
    player.food_army, workers, player.food_cap = production.supply(game)
    player.food_used = player.food_army + workers
    player.food_workers = game.tally.alive[kinds.SCV]  # unlike the army's, without trainees
    player.idle_worker_count = interface.idle_workers(game)
    player.army_count = game.tally.alive[kinds.MARINE]
    player.warp_gate_count = player.larva_count = 0


@rule
def _harvesters(game: Game, building: Unit) -> int:
    if building.kind == kinds.REFINERY:
        return harvest.workers_at(game, building)
    count = 0
    for unit in units(game):
        if unit.kind == kinds.SCV and orders.is_harvesting(unit) and is_alive(game, unit.source):
            source = unit_at(game, unit.source)
            if source.kind == kinds.MINERAL_FIELD:
                count += harvest.nearest_base(game, source) == building.slot
    return count


@rule
def _describe_own(game: Game, unit: Unit, row: Row) -> None:
    row.cooldown, row.carrying, row.order_count = unit.cooldown, unit.carrying, unit.order_count
    if unit.order_count:
        order = unit.orders[0]
        row.order = abilities.TABLE[order.ability].id
        if not unit.mobile:
            product = data_of(game, orders.product(order.ability))
            row.order_progress = unit.timer / product.build_loops
        elif order.target != NOBODY and view.is_shown(unit_at(game, order.target)):
            target = unit_at(game, order.target)
            row.order_x, row.order_y = target.x, target.y
        elif order.ability != abilities.HOLD and order.ability != abilities.STOP:
            row.order_x, row.order_y = order.x, order.y
    elif unit.target != NOBODY and view.is_shown(unit_at(game, unit.target)):
        # The game reports a fight that a unit picks for itself as an attack order.
        target = unit_at(game, unit.target)
        row.order_count, row.order = 1, abilities.TABLE[abilities.ATTACK].id
        row.order_x, row.order_y = target.x, target.y
    if unit.finished and (unit.kind == kinds.REFINERY or unit.kind == kinds.COMMAND_CENTER):
        row.harvesters = _harvesters(game, unit)


@rule
def _describe(game: Game, unit: Unit, row: Row) -> None:
    """Fill a row of zeros."""
    data = stats_of(game, unit)
    left, top, _ = view.frame(game, False)
    row.type, row.owner, row.x, row.y = data.type_id, unit.owner, unit.x, unit.y
    row.screen_x = (unit.x - left) / spec.CAMERA_WIDTH
    row.screen_y = (top - unit.y) / spec.CAMERA_WIDTH
    row.radius, row.hp, row.max_hp = data.drawn_radius, unit.hp, data.hp
    row.selected = unit.selected and interface.has_started(game)
    row.build_progress = 1.0 if unit.finished else unit.timer / data.build_loops
    facing = math.atan2(unit.facing_y, unit.facing_x)
    row.facing = facing if facing >= 0 else facing + 2 * math.pi
    if data.width:
        row.resources = unit.resources
    if unit.owner == kinds.SELF:
        _describe_own(game, unit, row)


@rule
def list_units(game: Game, rows: Rows) -> None:
    """The units in sight, oldest first, and then rows of zeros."""
    for index in range(len(rows)):
        rows[index] = _EMPTY[0]
    listed = 0
    for unit in units(game):
        if listed < len(rows) and view.is_shown(unit):
            _describe(game, unit, rows[listed])
            listed += 1
