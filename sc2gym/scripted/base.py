"""Running a Terran base: what the two economic players have in common."""

from typing import NamedTuple

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.scripted.player import Decision
from sc2gym.scripted.sight import FAR, Sight, least, pick
from sc2gym.spec import UnitColumn

GATHER, RETURN = 295, 296  # the ability ids of an SCV's orders
ALL_IDLE_WORKERS = 2  # a value of select_worker
UNIT_PRICE = 50  # of an SCV or a Marine
QUEUE_AHEAD = 0.85  # the next unit is paid for when the one in training is this far along
SMALLEST_SCREEN = 25  # below this, some cells have no pixel of their own to place a building on


class Building(NamedTuple):
    name: str
    price: int
    width: int

    @property
    def function(self) -> str:
        return f"Build_{self.name}_screen"

    @property
    def ability(self) -> int:
        return spec.function_named(self.function).ability


DEPOT = Building("SupplyDepot", 100, 2)
BARRACKS = Building("Barracks", 150, 3)
REFINERY = Building("Refinery", 75, 3)
COMMAND_CENTER = Building("CommandCenter", 400, 5)
_BUILDINGS = (DEPOT, BARRACKS, REFINERY, COMMAND_CENTER)
_BUILD_ORDERS = [building.ability for building in _BUILDINGS]


class Base:
    """Turns wishes into calls. Wishes come most urgent first, and each sets its price aside."""

    def __init__(self, sight: Sight, decision: Decision) -> None:
        self._decision = decision
        self.workers, self.fields = sight.units("SCV"), sight.units("MineralField")
        self.buildings = sight.units(*(building.name for building in _BUILDINGS))
        self.supply_used = sight.player[:, spec.Player.FOOD_USED]
        # FOOD_WORKERS would leave out those in training.
        self.worker_count = self.supply_used - sight.player[:, spec.Player.FOOD_ARMY]
        self.supply_cap = sight.player[:, spec.Player.FOOD_CAP]
        self._budget = sight.player[:, spec.Player.MINERALS].astype(np.int64)
        self._is_builder = np.isin(self.workers.order, _BUILD_ORDERS)
        aimed_at = self.buildings.distances(self.workers.goal) < 1  # [N, workers, buildings]
        self._unstarted = self._is_builder & ~aimed_at.any(2)
        self._tended = (aimed_at & self._is_builder[..., None]).any(1)

    def standing(self, building: Building) -> Array:
        """[N, buildings]: those of this kind, finished or not."""
        return self.buildings[UnitColumn.TYPE] == spec.UNIT_TYPES[building.name]

    def finished(self, building: Building) -> Array:
        return self.standing(building) & (self.buildings[UnitColumn.BUILD_PROGRESS] == 1)

    def count(self, building: Building) -> Array:
        """[N]: how many stand, are being built, or have an SCV on its way to build them."""
        ordered = self._unstarted & (self.workers.order == building.ability)
        return self.standing(building).sum(1) + ordered.sum(1)

    def supply_coming(self) -> Array:
        """[N]: the supply cap once every Supply Depot under way is finished."""
        return self.supply_cap + 8 * (self.count(DEPOT) - self.finished(DEPOT).sum(1))

    def employ(self, source: Array) -> None:
        """Send workers that neither gather nor build to gather at [N] places."""
        workers, decision = self.workers, self._decision
        loafing = workers.present & ~self._is_builder & ~np.isin(workers.order, (GATHER, RETURN))
        loafing &= (self.fields.count > 0)[:, None]
        in_hand = workers.selected.any(1) & ~(workers.selected & ~loafing).any(1)
        decision.call(in_hand, "Harvest_Gather_screen", screen=source)
        any_idle = (loafing & (workers.order == 0)).any(1)
        decision.call(any_idle, "select_idle_worker", select_worker=ALL_IDLE_WORKERS)
        loafing &= workers.on_screen
        decision.call(loafing.any(1), "select_point", screen=pick(workers.place, loafing.argmax(1)))

    def finish_abandoned(self) -> None:
        """Find a builder for each half-built building that has lost its own."""
        buildings = self.buildings
        abandoned = buildings.present & (buildings[UnitColumn.BUILD_PROGRESS] < 1) & ~self._tended
        site = pick(buildings.place, abandoned.argmax(1))
        self._send_worker(abandoned.any(1), "Smart_screen", site)

    def train(self, when: Array, producer: Building, function: str) -> None:
        """Keep every producer of a kind busy."""
        buildings = self.buildings
        work_left = buildings[UnitColumn.ORDER_COUNT] - buildings[UnitColumn.ORDER_PROGRESS]
        hungry = self.finished(producer) & (work_left < 1 - QUEUE_AHEAD)
        when = self._afford(when & hungry.any(1) & (self.supply_used < self.supply_cap), UNIT_PRICE)
        in_hand = buildings.selected.any(1) & ~(buildings.selected & ~hungry).any(1)
        self._decision.call(when & in_hand, function)
        neediest = pick(buildings.place, least(work_left, hungry))
        self._decision.call(when, "select_point", screen=neediest)

    def build(self, when: Array, building: Building, sites: Array) -> None:
        """Build on the first of `sites` that is free."""
        when = when & self._decision.open
        if not when.any():
            return
        free = np.zeros((len(when), len(sites)), bool)
        free[when] = self._free(when, building, sites)
        when = self._afford(when & free.any(1), building.price)
        self._send_worker(when, building.function, sites[free.argmax(1)])

    def _send_worker(self, when: Array | np.bool_, function: str, site: Array) -> None:
        workers = self.workers
        able = workers.on_screen & ~self._is_builder
        in_hand = (workers.selected.sum(1) == 1) & (workers.selected & able).any(1)
        self._decision.call(when & in_hand, function, screen=site)
        # A worker with a load would keep it for the length of the job.
        cost = np.abs(workers.place - site[:, None]) + FAR * (workers[UnitColumn.CARRYING] > 0)
        worker = pick(workers.place, least(cost, able))
        self._decision.call(when & able.any(1), "select_point", screen=worker)

    def _afford(self, when: Array, price: int) -> Array:
        self._budget -= price * when
        return when & (self._budget >= 0)

    def _free(self, games: Array, building: Building, sites: Array) -> Array:
        """[games, sites]: where no building stands or is planned."""
        places = np.concatenate([self.buildings.place[games], self.workers.goal[games]], 1)
        widths = np.zeros(places.shape)
        for kind in _BUILDINGS:
            is_kind = np.concatenate([self.standing(kind), self.workers.order == kind.ability], 1)
            widths[is_kind[games]] = kind.width
        offsets = sites[:, None] - places[:, None]
        apart = np.maximum(np.abs(offsets.real), np.abs(offsets.imag))
        touching = (widths[:, None] + building.width) / 2 - 0.5
        return ~((apart < touching) & (widths[:, None] > 0)).any(2)


def row(y: float, first_x: float, last_x: float, width: int) -> Array:
    """Sites for buildings side by side."""
    return np.arange(first_x, last_x + 1, width) + 1j * y
