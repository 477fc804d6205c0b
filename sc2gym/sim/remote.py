"""One simulated game, driven piece by piece as the real game's protocol drives it.

A `Batch.step` equals `call`, then `advance(step_mul)`, then `observe`. Every method that takes an
action returns a code from `refusals`, which is 0 if the action was accepted.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array, Observations, Scene, Settings, Spawn
from sc2gym.errors import check_integer
from sc2gym.sim import abilities, kernels, kinds, refusals
from sc2gym.sim.batch import SimBatch
from sc2gym.sim.state import NOBODY

Point = tuple[float, float]
CONTROL_GROUPS = spec.ARGUMENTS["control_group_id"].size

# Static data by unit name, with the fields of `kinds.KIND`. Times and speeds are in game loops.
UNIT_DATA = {
    name: dict(zip(kinds.TABLE.dtype.names or (), row.item(), strict=True))
    for name, row in zip(kinds.NAMES, kinds.TABLE, strict=True)
}


class Order(NamedTuple):
    ability: int  # the specific id
    point: Point | None
    target: int | None  # a tag
    progress: float  # of a unit in training


class Score(NamedTuple):
    """Values count minerals and gas together, and times are in game seconds."""

    score: int  # the map's own
    idle_production_time: float
    idle_worker_time: float
    total_value_units: int
    total_value_structures: int
    killed_value_units: int
    killed_value_structures: int
    collected_minerals: int
    collected_vespene: int
    spent_minerals: int
    spent_vespene: int


class RemoteGame:
    def __init__(self, settings: Settings, **options: Any) -> None:
        self._batch = SimBatch(settings, 1, **options)
        self.map = self._batch.map  # its playable area, camera and length
        self._state = self._batch.games[0]
        self._mask = np.ones(1, bool)
        self._seen = Observations.allocate(settings, 1)
        self._reported_tags: set[int] = set()

    def reset(self, seed: int = -1, spawn: Spawn | None = None) -> None:
        """A seed of -1 goes on with the game's own random stream."""
        self._batch.reset(self._mask, np.array([seed], np.int64), self._seen, spawn)
        self._reported_tags = set(self._tags(self._units["visible"]))

    def advance(self, loops: int) -> None:
        """Run a step of some game loops, or as many as the episode has left."""
        self._batch.advance(self._mask, check_integer("loops", loops, 0, 2**32))

    def observe(self) -> Observations:
        """Arrays with one row, which the next call overwrites."""
        self._batch.observe(self._mask, self._seen)
        return self._seen

    def scene(self) -> Scene:
        """The units in sight with their tags, the visibility and the camera."""
        return self._batch.scene(0)

    @property
    def game_loop(self) -> int:
        return int(self._state["loop"])

    @property
    def defeated(self) -> bool:
        return bool(self._state["defeated"])

    @property
    def ended(self) -> bool:
        return self.defeated or self.game_loop >= self.map.loops

    def call(self, action: Iterable[int]) -> int:
        """Apply a row of `spec.Column`. Its function may be a general or a specific one."""
        row = np.array([list(action)], np.int64)
        sizes = self._batch.settings.action_sizes()
        if row.shape != (1, len(sizes)) or (row < 0).any() or (row >= sizes).any():
            return refusals.ERROR
        rejection = np.zeros(1, np.int32)
        self._batch.apply(self._mask, row, rejection)
        return int(rejection[0])

    def command(
        self,
        ability_id: int,
        tags: Iterable[int],
        point: Point | None = None,
        target: int | None = None,
        queued: bool = False,
    ) -> int:
        """A raw order, by general or specific ability id. It leaves the selection alone."""
        ability = abilities.BY_ID.get(ability_id)
        if ability is None:
            return refusals.NOT_SUPPORTED
        units = self._units
        is_own = units["alive"] & (units["owner"] == kinds.SELF)
        units["addressed"] = is_own & np.isin(units["tag"], list(tags))
        if not units["addressed"].any():
            return refusals.YOU_CANT_CONTROL_THAT_UNIT
        slot = NOBODY
        if ability not in abilities.AIMED:
            point = 0.0, 0.0
        elif target is not None:
            slots = np.flatnonzero(self._shown & (units["tag"] == target))
            if len(slots) == 0:
                return refusals.MUST_TARGET_VISIBLE_UNIT
            slot = int(slots[0])
            point = units["x"][slot], units["y"][slot]
        if point is None or not np.isfinite(point).all():
            return refusals.ERROR
        x, y = map(float, point)
        return kernels.command.run(self._batch.games, ability, x, y, slot, bool(queued))

    def move_camera(self, x: float, y: float) -> None:
        """To a world position. It does nothing on a map that locks the camera."""
        if np.isfinite((x, y)).all():
            kernels.move_camera.run(self._batch.games, float(x), float(y))

    def orders(self) -> dict[int, list[Order]]:
        """By tag, the queue of each of the player's units. A building's is its production."""
        units = self._units
        own = units[units["alive"] & (units["owner"] == kinds.SELF)]
        return {int(unit["tag"]): self._queue(unit) for unit in own}

    def selection(self) -> list[int]:
        """The selected tags in the panel's order. As in the game, it is empty at loop 0."""
        return self._in_panel_order(self._units["selected"]) if self.game_loop else []

    def control_groups(self) -> list[list[int]]:
        """The tags in each of the ten groups, leader first."""
        groups = self._units["groups"]
        return [self._in_panel_order(groups >> n & 1 == 1) for n in range(CONTROL_GROUPS)]

    def dead_tags(self) -> list[int]:
        """Units that were in sight at the last call, or at the reset, and are gone."""
        dead = self._reported_tags - set(self._tags(self._units["alive"]))
        self._reported_tags = set(self._tags(self._units["visible"]))
        return sorted(dead)

    def score(self) -> Score:
        tally, table = self._state["tally"], kinds.TABLE
        value = table["minerals"] + table["gas"]
        alive, deaths = tally["alive"][: kinds.COUNT], tally["deaths"][: kinds.COUNT]
        made = value * (alive + deaths) * (table["owner"] == kinds.SELF)
        killed = value * deaths * (table["owner"] == kinds.ENEMY)
        is_structure = table["width"] > 0
        return Score(
            score=int(self._state["score"]),
            idle_production_time=int(tally["idle_production_loops"]) / spec.LOOPS_PER_SECOND,
            idle_worker_time=int(tally["idle_worker_loops"]) / spec.LOOPS_PER_SECOND,
            total_value_units=int(made[~is_structure].sum()),
            total_value_structures=int(made[is_structure].sum()),
            killed_value_units=int(killed[~is_structure].sum()),
            killed_value_structures=int(killed[is_structure].sum()),
            collected_minerals=int(tally["collected_minerals"]),
            collected_vespene=int(tally["collected_gas"]),
            spent_minerals=int(tally["spent_minerals"]),
            spent_vespene=0,  # nothing that is simulated costs gas
        )

    @property
    def _units(self) -> Array:
        return self._batch.units_of(0)

    @property
    def _shown(self) -> Array:
        return self._units["visible"] & ~self._units["inside"]

    def _tags(self, mask: Array) -> list[int]:
        return self._units["tag"][mask].tolist()

    def _in_panel_order(self, mask: Array) -> list[int]:
        units = self._units
        return units["tag"][mask][np.argsort(units["kind"][mask], kind="stable")].tolist()

    def _tag_in_sight(self, slot: int) -> int | None:
        return int(self._units["tag"][slot]) if slot != NOBODY and self._shown[slot] else None

    def _queue(self, unit: Array) -> list[Order]:
        queue: list[Order] = []
        for x, y, slot, ability in unit["orders"][: unit["order_count"]].tolist():
            game_id, _, product = abilities.TABLE[ability].item()
            target, progress = self._tag_in_sight(slot), 0.0
            if not unit["mobile"] and not queue:
                progress = float(unit["timer"] / kinds.TABLE["build_loops"][product])
            point = (x, y) if target is None and ability in abilities.AIMED else None
            queue.append(Order(game_id, point, target, progress))
        if not queue and (foe := self._tag_in_sight(int(unit["target"]))):
            queue.append(Order(int(abilities.TABLE["id"][abilities.ATTACK]), None, foe, 0.0))
        return queue
