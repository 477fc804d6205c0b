"""CollectMineralsAndGas: workers without a pause, a second base, and all four geysers."""

import numpy as np

from sc2gym.batch import Array
from sc2gym.scripted.base import (
    COMMAND_CENTER,
    DEPOT,
    GATHER,
    REFINERY,
    RETURN,
    SMALLEST_SCREEN,
    Base,
    row,
)
from sc2gym.scripted.player import Decision, Player
from sc2gym.scripted.sight import Sight, least, pick
from sc2gym.spec import MINIGAMES, UnitColumn

LOOPS = MINIGAMES["CollectMineralsAndGas"].loops
LEFT_FIELDS, RIGHT_FIELDS = 23 + 28.5j, 43 + 28.5j
DIVIDE = 31.0  # workers of the left fields stay left of this x
EXPANSION = np.array([35.5 + 27.5j])
GEYSERS = np.array([26.5 + 34.5j, 26.5 + 20.5j, 39.5 + 34.5j, 39.5 + 20.5j])
DEPOT_SITES = np.concatenate([row(y, 31, 35, 2) for y in (32, 23, 35, 21)])
FULL_SIDE, FULL_REFINERY = 15, 3  # workers
GAS = 2  # a value of UnitColumn.CARRYING
MOST_WORKERS = 56
ALL_GAS_WORKERS = 33  # with fewer, one geyser is enough
FIRST_DEPOT_SUPPLY = 13
SPARE_SUPPLY = 5
# With fewer loops than this left, it gathers too little to be worth having.
LAST_WORKER, LAST_REFINERY, LAST_DEPOT, LAST_EXPANSION = 400, 1100, 1750, 2400


class MineralsAndGasPlayer(Player):
    needs = {"unit_list": 128, "clock": True}  # noqa: RUF012
    functions = (
        "no_op",
        "select_point",
        "select_idle_worker",
        "Harvest_Gather_screen",
        "Smart_screen",
        "Train_SCV_quick",
        DEPOT.function,
        REFINERY.function,
        COMMAND_CENTER.function,
    )
    smallest_screen = SMALLEST_SCREEN

    def _decide(self, sight: Sight, decision: Decision) -> None:
        base, loops_left = Base(sight, decision), LOOPS - sight.loop
        base.employ(_workplace(base))
        base.finish_abandoned()
        wants_workers = (base.worker_count < MOST_WORKERS) & (loops_left > LAST_WORKER)
        base.train(wants_workers, COMMAND_CENTER, "Train_SCV_quick")

        progress = base.buildings[UnitColumn.BUILD_PROGRESS] * base.standing(COMMAND_CENTER)
        nearly_done = ((progress > 0.6) & (progress < 1)).any(1)
        spare = base.supply_coming() + 15 * nearly_done - base.supply_used
        is_short = (spare < SPARE_SUPPLY) & (base.supply_used >= FIRST_DEPOT_SUPPLY)
        is_short &= base.supply_used + spare < MOST_WORKERS
        base.build(is_short & (loops_left > LAST_DEPOT), DEPOT, DEPOT_SITES)

        may_expand = (base.count(COMMAND_CENTER) == 1) & (loops_left > LAST_EXPANSION)
        base.build(may_expand & (base.count(DEPOT) > 0), COMMAND_CENTER, EXPANSION)
        wants_gas = (base.count(REFINERY) == 0) | (base.worker_count >= ALL_GAS_WORKERS)
        wants_gas &= base.count(COMMAND_CENTER) > 1
        base.build(wants_gas & (loops_left > LAST_REFINERY), REFINERY, GEYSERS)


def _workplace(base: Base) -> Array:
    """[N]: where one more worker would gather the most."""
    workers, buildings = base.workers, base.buildings
    to_gas = (buildings.distances(workers.goal) < 1) & base.standing(REFINERY)[:, None]
    on_gas = to_gas.any(2) | (workers[UnitColumn.CARRYING] == GAS)
    mining = np.isin(workers.order, (GATHER, RETURN)) & ~on_gas
    x = np.where(workers.order == GATHER, workers.goal, workers.place).real
    left, right = (mining & (x < DIVIDE)).sum(1), (mining & (x >= DIVIDE)).sum(1)
    goes_left = (left < FULL_SIDE) | (left <= right)
    field = base.fields.nearest(np.where(goes_left, LEFT_FIELDS, RIGHT_FIELDS))

    harvesters = buildings[UnitColumn.HARVESTERS]
    short = base.finished(REFINERY) & (harvesters < FULL_REFINERY)
    to_refinery = short.any(1) & (workers.selected.sum(1) <= 2)
    return np.where(to_refinery, pick(buildings.place, least(harvesters, short)), field)
