"""Fills in a replay's motion: its orders are played on the simulator, and corrected by its facts.

The file alone decides who is born and who dies. Where it gives a unit's place, the unit is moved
as little as it takes to be there.
"""

import collections
import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sc2agents.replay.real.history import ENEMY, PLAYER, Cell, History, Life
from sc2agents.replay.real.inputs import Camera, Input, Order, Point, Selection
from sc2gym import spec
from sc2gym.batch import Scene
from sc2gym.sim.maps.move_to_beacon import REACH as BEACON_REACH
from sc2gym.sim.puppet import Puppet
from sc2gym.sim.remote import UNIT_DATA
from sc2gym.spec import UnitColumn

STEP_LOOPS = 8
_ABILITIES = {
    verb: spec.function_named(function).ability
    for verb, function in {
        "Move": "Move_screen",
        "Attack": "Attack_screen",
        "Patrol": "Patrol_screen",
        "Hold position": "HoldPosition_quick",
        "Stop": "Stop_quick",
        "Return cargo": "Harvest_Return_quick",
        **dict.fromkeys(("Right click", "Gather", "Rally", "Build"), "Smart_screen"),
    }.items()
}
_CELL_SLACK = math.sqrt(0.5)  # from a cell's middle to its corner
_SHARD_REACH = 1.875 + 0.3  # and two loops' walk, while the shard fades
_ARENA_MIDDLE, _ARENA_SIDE = (33, 28), 7  # a wave's Marines line up about this far to one side
_NOT_SIMULATED = -1  # as a type id


class Reconstruction:
    """`errors` collects how far each unit was from a recorded place, before it was moved there."""

    def __init__(self, episode: History, inputs: Sequence[Input]) -> None:
        self.errors: list[float] = []
        self._episode, self._inputs, self._game = episode, inputs, Puppet(episode.map_name)
        self._tags: dict[int, int] = {}  # of living units: the simulator's, by the file's
        self._loop = 0
        self._orders = [order for order in inputs if isinstance(order, Order)]
        self._aimed_at = {order.target: order.point for order in self._orders}
        self._sites = [life for life in episode.lives.values() if life.is_built]
        self._builders: dict[int, int] = {}  # by the tag of their site
        self._carried_hp: list[float] = []
        self._recruits = 0

    def scenes(self) -> Iterator[Scene]:
        """One at the start, one every `STEP_LOOPS` loops, and one at the end."""
        facts, last = self._facts(), max(self._episode.loops, 1)
        inputs = collections.defaultdict(list)
        for given in self._inputs:
            inputs[given.loop].append(given)
        for loop in range(last + 1):
            self._loop, self._recruits, self._carried_hp = loop, 0, []
            for apply in facts.get(loop, ()):
                apply()
            if loop == 0:
                self._game.begin()
            if self._episode.map_name == "MoveToBeacon":
                self._lose_the_beacon()
            if loop % STEP_LOOPS == 0 or loop == last:
                yield self._scene()
            for given in inputs.get(loop, ()):
                self._obey(given)
            self._game.advance(1)

    def _facts(self) -> dict[int, list[Callable[[], None]]]:
        """By loop: places first, then deaths, then births."""
        facts: dict[int, list[Callable[[], None]]] = collections.defaultdict(list)
        lives, later = self._episode.lives.values(), functools.partial
        for loop, tag, cell in self._episode.sightings:
            facts[loop].append(later(self._correct, tag, _middle(cell), 0.5))
        for order in self._orders:
            if order.target is not None and order.point:
                facts[order.loop].append(later(self._correct, order.target, order.point, 0.0))
        for life in lives:
            if life.died is not None:
                facts[life.died].append(later(self._bury, life))
        for life in lives:
            if life.died != life.born:
                facts[life.born].append(later(self._create, life))
            if life.finished is not None:
                facts[life.finished].append(later(self._finish, life))
        return facts

    def _correct(self, tag: int, point: Point, margin: float) -> None:
        if tag in self._tags and self._game.unit(unit := self._tags[tag])["mobile"]:
            place = self._game.place(unit)
            self.errors.append(math.dist(place, point))
            x, y = np.clip(place, np.subtract(point, margin), np.add(point, margin)).tolist()
            if (x, y) != place:
                self._game.shift(unit, (x, y))

    def _create(self, life: Life) -> None:
        is_recruit = life.born > 0 and life.type == "Marine" and life.trainer is None
        point = self._place_in_line() if is_recruit else self._birthplace(life)
        area = self._game.map.playable  # compiled code checks no bounds
        point = tuple(np.clip(point, area[:2], area[2:]).tolist())
        if (unit := self._game.create(life.type, point)) is None:
            return
        self._tags[life.tag] = unit
        if is_recruit and self._carried_hp:
            self._game.unit(unit)["hp"] = self._carried_hp.pop(0)
        if life.trainer in self._tags:
            self._game.follow_rally(unit, self._tags[life.trainer])
        if life.is_built:
            self._game.set_progress(unit, 0)
            sent = self._living([self._builders.get(life.tag, -1)])
            if builder := self._nearest(sent or self._all("SCV"), point):
                self._draw_near(builder, point, self._game.unit(unit)["radius"] + 1)
                self._game.command(_ABILITIES["Build"], [builder], target=unit)

    def _birthplace(self, life: Life) -> Point:
        """An order on a unit that never moves gives its exact place."""
        exact = self._aimed_at.get(life.tag) if life.type == "MineralShard" else None
        return exact or _middle(life.cell)

    def _place_in_line(self) -> Point:
        """A later wave's Marines are born mid-map, and then moved opposite the enemy unrecorded."""
        (x, y), place = _ARENA_MIDDLE, self._recruits
        self._recruits += 1
        lives = self._episode.lives.values()
        foe = next((e for e in lives if e.owner == ENEMY and e.born == self._loop), None)
        side = -1 if foe and foe.cell[0] > x else 1
        return x + side * _ARENA_SIDE, y + (place + 1) // 2 * (1 if place % 2 else -1)

    def _bury(self, life: Life) -> None:
        if (unit := self._tags.pop(life.tag, None)) is None:
            return
        if life.type == "Marine" and not life.is_killed:  # it returns as a new unit
            self._carried_hp.append(float(self._game.unit(unit)["hp"]))
        if life.type == "MineralShard" and life.is_killed:  # so a Marine was beside it
            point = self._game.place(unit)
            if marine := self._nearest(self._all("Marine"), point):
                is_exact = life.tag in self._aimed_at
                self._draw_near(marine, point, _SHARD_REACH + (0 if is_exact else _CELL_SLACK))
        self._game.remove(unit, life.is_killed)

    def _finish(self, life: Life) -> None:
        if life.tag in self._tags:
            self._game.set_progress(self._tags[life.tag], 1)
            if life.type == "Refinery":
                builder = self._living([self._builders.get(life.tag, -1)])
                self._game.command(_ABILITIES["Gather"], builder, target=self._tags[life.tag])

    def _lose_the_beacon(self) -> None:
        """Once it is reached it jumps, and the file does not say where."""
        for life in self._episode.lives.values():
            if life.type == "Beacon" and life.tag in self._tags:
                point = _middle(life.cell)
                places = map(self._game.place, self._all("Marine"))
                if any(math.dist(place, point) <= BEACON_REACH for place in places):
                    self._bury(life)

    def _obey(self, given: Input) -> None:
        if isinstance(given, Camera):
            self._game.move_camera(*given.point)
        elif isinstance(given, Selection):
            self._game.select(self._living(given.tags))
        elif given.verb == "Build":
            self._send_builder(given)
        elif given.verb in _ABILITIES:
            order = functools.partial(
                self._game.command, _ABILITIES[given.verb], self._living(given.tags), given.point
            )
            target = self._tags.get(given.target or -1)
            if order(target, given.is_queued) and target:  # our units cannot see it yet
                order(None, given.is_queued)

    def _send_builder(self, order: Order) -> None:
        builder = order.point and self._nearest(self._living(order.tags), order.point)
        if builder and order.site is not None:
            tags = (tag for tag in order.tags if self._tags.get(tag) == builder)
            self._builders[order.site] = next(tags)
            self._game.command(_ABILITIES["Build"], [builder], order.point, None, order.is_queued)

    def _scene(self) -> Scene:
        for site in self._sites:
            end = site.finished or max(self._episode.loops, site.born) + _loops_to_make(site)
            if site.tag in self._tags and self._loop < end:
                share = (self._loop - site.born) / (end - site.born)
                self._game.set_progress(self._tags[site.tag], share)
        scene, others = self._game.scene(), []
        for life in self._episode.lives.values():
            share = 1 - (life.born - self._loop) / _loops_to_make(life)
            if life.trainer in self._tags and 0 < share < 1:
                scene.units[scene.tags == self._tags[life.trainer], UnitColumn.ORDER_PROGRESS] = (
                    share
                )
            is_alive = life.born <= self._loop and (life.died is None or self._loop < life.died)
            if is_alive and life.type not in UNIT_DATA:
                others.append(life)
        return _with_markers(scene, others) if others else scene

    def _living(self, tags: Sequence[int]) -> list[int]:
        return [self._tags[tag] for tag in tags if tag in self._tags]

    def _all(self, type_name: str) -> list[int]:
        lives = self._episode.lives
        return [unit for tag, unit in self._tags.items() if lives[tag].type == type_name]

    def _nearest(self, units: list[int], point: Point) -> int | None:
        return min(units, key=lambda unit: math.dist(self._game.place(unit), point), default=None)

    def _draw_near(self, unit: int, point: Point, reach: float) -> None:
        offset = np.subtract(self._game.place(unit), point)
        if (span := math.hypot(*offset)) > reach:
            self._game.shift(unit, tuple(point + offset * reach / span))


def _middle(cell: Cell) -> Point:
    return cell[0] + 0.5, cell[1] + 0.5


def _loops_to_make(life: Life) -> int:
    return int(UNIT_DATA.get(life.type, {}).get("build_loops") or 1)


def _with_markers(scene: Scene, lives: list[Life]) -> Scene:
    """A type that the simulator lacks is a plain disc, where it was born."""
    rows = np.zeros((len(lives), len(UnitColumn)), np.float32)
    rows[:, [UnitColumn.X, UnitColumn.Y]] = [_middle(life.cell) for life in lives]
    rows[:, UnitColumn.OWNER] = [
        spec.Owner.SELF if life.owner == PLAYER else spec.Owner.NEUTRAL for life in lives
    ]
    rows[:, UnitColumn.TYPE] = _NOT_SIMULATED
    rows[:, [UnitColumn.RADIUS, UnitColumn.HP, UnitColumn.MAX_HP, UnitColumn.BUILD_PROGRESS]] = 1
    tags = [*scene.tags, *(-life.tag for life in lives)]
    return scene._replace(units=np.vstack([scene.units, rows]), tags=np.array(tags))
