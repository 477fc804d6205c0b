"""A game whose units move and fight by the rules, but are born and die only when told to.

It fills in the motion between the events of a real replay.
"""

import numpy as np

from sc2gym.batch import Array, Settings
from sc2gym.sim import abilities, combat, kinds, loop, population, terrain
from sc2gym.sim.compiler import Kernel
from sc2gym.sim.kernels import Games
from sc2gym.sim.remote import Point, RemoteGame
from sc2gym.sim.scripting import MAX_LOOPS
from sc2gym.sim.state import NOBODY, UNPLANNED, Game, stats_of, unit_at, units

_SMART = int(abilities.TABLE["id"][abilities.SMART])
_LEAST_RESOURCES = 10  # more than one load, so that no field runs out by itself
_LAST_LOOPS = 16  # of a construction, which are held back so that no site finishes by itself


@Kernel
def _no_map(game: Game, event: int) -> None:
    for unit in units(game):
        if unit.kind == kinds.MINERAL_FIELD:
            unit.resources = max(unit.resources, _LEAST_RESOURCES)


@Kernel
def _begin(games: Games) -> None:
    loop.run_script(games[0], loop.BEGIN)


@Kernel
def _create(games: Games, kind: int, x: float, y: float) -> int:
    return population.create(games[0], kind, x, y).tag if population.fits(games[0], kind) else 0


@Kernel
def _remove(games: Games, slot: int, is_killed: bool) -> None:
    game, unit = games[0], unit_at(games[0], slot)
    if is_killed and stats_of(game, unit).splash:
        combat.explode(game, unit)
    population.remove(game, unit)
    unit.missile_target = NOBODY  # so that its slot is free at once
    population.tidy(game)


@Kernel
def _shift(games: Games, slot: int, x: float, y: float) -> None:
    """Other units make way, but buildings do not."""
    game, unit = games[0], unit_at(games[0], slot)
    x, y = terrain.in_playable_area(game, x, y)
    if terrain.obstacle_at(game, x, y) >= 0:
        population.put(game, unit, x, y)
    else:
        unit.x, unit.y, unit.route, unit.moved_at = x, y, UNPLANNED, game.loop


class Puppet(RemoteGame):
    """It starts empty: `create` the first units, then `begin`. Units are named by their tags."""

    def __init__(self, map_name: str) -> None:
        super().__init__(Settings(map_name, screen_layers=(), minimap_layers=()))
        self.reset(seed=0)
        for tag in self._units["tag"].tolist():
            self.remove(tag)
        self._state["dictated"], self._state["time_limit"] = True, MAX_LOOPS

    def begin(self) -> None:
        """Let the map give its opening orders. It has no say after that."""
        _begin.run(self._batch.games)
        self._state["script"] = _no_map.address

    def create(self, name: str, point: Point) -> int | None:
        """The new unit's tag; None for a type that is not simulated, or if there is no room."""
        if name not in kinds.NAMES:
            return None
        return _create.run(self._batch.games, kinds.NAMES.index(name), *map(float, point)) or None

    def remove(self, tag: int, is_killed: bool = False) -> None:
        _remove.run(self._batch.games, self._slot(tag), is_killed)

    def unit(self, tag: int) -> Array:
        """Its record of `state.UNIT`, which may be written to until a unit is next removed."""
        return self._units[self._slot(tag)]

    def place(self, tag: int) -> Point:
        unit = self.unit(tag)
        return float(unit["x"]), float(unit["y"])

    def shift(self, tag: int, point: Point) -> None:
        _shift.run(self._batch.games, self._slot(tag), *map(float, point))

    def select(self, tags: list[int]) -> None:
        self._units["selected"] = np.isin(self._units["tag"], tags)

    def set_progress(self, tag: int, share: float) -> None:
        """Of a building's construction, which ends at 1."""
        site = self.unit(tag)
        data = kinds.TABLE[site["kind"]]
        site["finished"], site["hp"] = share >= 1, data["hp"] * min(0.1 + 0.9 * share, 1)
        site["timer"] = 0 if share >= 1 else share * (data["build_loops"] - _LAST_LOOPS)

    def follow_rally(self, tag: int, building: int) -> None:
        x, y, slot, ability = self.unit(building)["rally"].item()
        if ability != abilities.NONE:
            self.command(_SMART, [tag], (x, y), self._tag_in_sight(slot))

    def _slot(self, tag: int) -> int:
        return int(np.flatnonzero(self._units["tag"] == tag)[0])
