"""What a replay's tracker events say: episodes, births, deaths, places and scores.

Nothing here is simulated. Loops count from an episode's start, and a cell is a whole world unit.
"""

import collections
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from sc2agents.replay.real.archive import Archive, Event
from sc2agents.replay.rewards import POINTS_FOR_A_DEATH
from sc2gym import spec
from sc2gym.errors import UsageError, check_integer

PLAYER, ENEMY = 1, 2
_MAX_LOOPS = 2**19  # the game's own limit
_OUR_NAMES = {"NaturalMinerals": "MineralShard", "Beacon_Terran": "Beacon"}
# A map that was sent as bytes, or played from the Arcade, has no name but its opening units.
_NAMELESS = ("", "TempLaunchMap")
_BASE = {"CommandCenter": 1, "SCV": 12}
_OPENINGS = {
    "MoveToBeacon": {"Marine": 1, "Beacon": 1},
    "CollectMineralShards": {"Marine": 2, "MineralShard": 20},
    "FindAndDefeatZerglings": {"Marine": 3, "Zergling": 25},
    "DefeatRoaches": {"Marine": 9, "Roach": 4},
    "DefeatZerglingsAndBanelings": {"Marine": 9, "Zergling": 6, "Baneling": 4},
    "CollectMineralsAndGas": _BASE | {"MineralField": 16, "VespeneGeyser": 4},
    "BuildMarines": _BASE | {"MineralField": 8},
}
_OPENING_WORTH = 50 + 400 + 12 * 50  # the bank, the Command Center and the SCVs
_ONE_SUPPLY = 4096

Cell = tuple[int, int]


@dataclasses.dataclass
class Life:
    tag: int
    type: str
    owner: int
    born: int
    cell: Cell
    trainer: int | None  # the tag of the building that made it
    is_built: bool  # whether it began as a building site
    finished: int | None = None  # the loop in which that site was
    died: int | None = None
    is_killed: bool = False  # rather than removed by the map


class Sighting(NamedTuple):
    loop: int
    tag: int
    cell: Cell


class Ledger(NamedTuple):
    """The player's accounts, which a replay notes every 160 loops."""

    loop: int
    stock: tuple[int, int, int, int]  # minerals, gas, supply used, supply cap
    worth: int  # the bank, and the price of all that stands or was lost in this episode


@dataclasses.dataclass
class History:
    """One episode."""

    map_name: str
    start: int  # in the loops of the whole file
    loops: int = 0
    lives: dict[int, Life] = dataclasses.field(default_factory=dict)  # by tag, oldest first
    sightings: list[Sighting] = dataclasses.field(default_factory=list)
    ledgers: list[Ledger] = dataclasses.field(default_factory=list)

    def gains(self) -> list[tuple[int, int]]:
        """Each change in the score, with its loop."""
        lives = self.lives.values()
        if self.map_name == "BuildMarines":
            return [(life.born, 1) for life in lives if life.type == "Marine"]
        if self.map_name == "CollectMineralsAndGas":
            # The worth dips while an order is paid for but not begun. The income never does.
            worths = (ledger.worth for ledger in self.ledgers)
            steps = itertools.pairwise(itertools.accumulate(worths, max, initial=_OPENING_WORTH))
            return [(at.loop, b - a) for at, (a, b) in zip(self.ledgers, steps, strict=True)]
        points = POINTS_FOR_A_DEATH.get(self.map_name, {})
        return [(life.died or 0, points.get(life.type, 0)) for life in lives if life.is_killed]

    @property
    def score(self) -> int | None:
        """None on MoveToBeacon: reaching the beacon leaves no event."""
        return None if self.map_name == "MoveToBeacon" else sum(gain for _, gain in self.gains())

    @property
    def score_in_words(self) -> str:
        if self.score is None:
            return "not recorded"
        return f"{'about ' * (self.map_name == 'CollectMineralsAndGas')}{self.score}"

    @property
    def ending(self) -> str:
        if not any(life.owner == PLAYER and life.died is None for life in self.lives.values()):
            return "lost"
        return "time up" if self.loops >= spec.MINIGAMES[self.map_name].loops else "cut short"


class Replay:
    """A .SC2Replay of a minigame. It holds every episode since the map was loaded."""

    def __init__(self, path: str | Path) -> None:
        self.archive = Archive(path)
        with self.archive.reading():
            self.map_name = _map_of(self.archive)
            self.episodes = _Reader(self.map_name).read(self.archive)

    def episode(self, index: int) -> History:
        name = f"The episode of {self.archive.path.name}"
        return self.episodes[check_integer(name, index, 0, len(self.episodes) - 1)]


def _loops(archive: Archive) -> Iterator[tuple[int, list[tuple[str, Event]]]]:
    """The tracker events of each loop that has any."""
    for loop, events in itertools.groupby(archive.events("tracker"), lambda event: event[0]):
        yield loop, [(name, event) for _, name, event in events if not _is_marker(event)]


def _is_marker(event: Event) -> bool:
    """Every game gives each player some hidden units, such as BeaconArmy."""
    name = event.get("m_unitTypeName", b"")
    return name.startswith(b"Beacon") and b"_" not in name


def _type_of(event: Event) -> str:
    name: str = event["m_unitTypeName"].decode(errors="replace")
    return _OUR_NAMES.get(name, name)


def _tag_of(event: Event, role: str = "unit") -> int:
    return int(event[f"m_{role}TagIndex"] << 18 | event[f"m_{role}TagRecycle"])


def _map_of(archive: Archive) -> str:
    stem = PureWindowsPath(archive.map_file).stem  # it takes either kind of slash
    found = [name for name in spec.MINIGAMES if name.lower() == stem.lower()]
    if stem in _NAMELESS:
        _, events = next(_loops(archive))
        opening = collections.Counter(_type_of(e) for name, e in events if name == "UnitBorn")
        found = [name for name, units in _OPENINGS.items() if units == opening]
    if not found:
        raise UsageError(
            f"{archive.path} is a game on {archive.title if stem in _NAMELESS else stem!r:.80}, "
            f"which is not a minigame. Only these can be shown: {', '.join(spec.MINIGAMES)}."
        )
    return found[0]


class _Reader:
    def __init__(self, map_name: str) -> None:
        self._map_name = map_name
        self._episodes: list[History] = []
        self._living: dict[int, Life] = {}  # by the tag's index, which is all that a sighting has
        self._lost = self._lost_earlier = 0

    def read(self, archive: Archive) -> list[History]:
        for loop, events in _loops(archive):
            if not 0 <= loop <= archive.loops <= _MAX_LOOPS:
                raise ValueError("its length is wrong")
            if self._is_reset(events):
                events = self._begin(loop, events)
            for name, event in events if self._episodes else ():
                self._note(loop - self._episodes[-1].start, name, event)
        if not self._episodes:
            raise ValueError("it holds no episode")
        self._episodes[-1].loops = archive.loops - self._episodes[-1].start
        return self._episodes

    def _is_reset(self, events: list[tuple[str, Event]]) -> bool:
        """Whether the map makes the player's first units, and not as the prize for a last kill.

        The chat message "reset" says the same, but lies among orders that are slow to decode.
        """
        is_made = False
        for name, event in events:
            if name == "UnitBorn" and event.get("m_creatorUnitTagIndex") is None:
                is_made |= _type_of(event) in ("Marine", "CommandCenter")
            elif name == "UnitDied" and event["m_killerPlayerId"] is not None:
                life = self._living.get(event["m_unitTagIndex"])
                if life and life.owner == ENEMY:
                    return False
        return is_made

    def _begin(self, loop: int, events: list[tuple[str, Event]]) -> list[tuple[str, Event]]:
        """Close the last episode, and return the events that belong to the new one."""
        deaths = [event for name, event in events if name == "UnitDied"]
        if self._episodes:
            last = self._episodes[-1]
            last.loops = loop - 1 - last.start
            for event in deaths:
                if life := self._living.pop(event["m_unitTagIndex"], None):
                    last.sightings.append(Sighting(last.loops, life.tag, _cell_of(event)))
        kept = {index: dataclasses.replace(life, born=0) for index, life in self._living.items()}
        self._living, self._lost_earlier = kept, self._lost  # the mineral fields stay
        lives = {life.tag: life for life in kept.values()}
        self._episodes.append(History(self._map_name, loop, lives=lives))
        return [(name, event) for name, event in events if name != "UnitDied"]

    def _note(self, loop: int, name: str, event: Event) -> None:
        episode, index = self._episodes[-1], event.get("m_unitTagIndex", -1)
        if name in ("UnitBorn", "UnitInit"):
            is_trained = event.get("m_creatorUnitTagIndex") is not None
            self._living[index] = episode.lives[_tag_of(event)] = Life(
                _tag_of(event),
                _type_of(event),
                event["m_controlPlayerId"],
                born=loop,
                cell=_cell_of(event),
                trainer=_tag_of(event, "creatorUnit") if is_trained else None,
                is_built=name == "UnitInit",
            )
        elif name == "UnitDone" and index in self._living:
            self._living[index].finished = loop
        elif name == "UnitDied" and (life := self._living.pop(index, None)):
            life.died, life.is_killed = loop, event["m_killerPlayerId"] is not None
            episode.sightings.append(Sighting(loop, life.tag, _cell_of(event)))
        elif name == "UnitPositions":
            index, items = event["m_firstUnitIndex"], event["m_items"]
            for gap, x, y in zip(items[::3], items[1::3], items[2::3], strict=True):
                if life := self._living.get(index := index + gap):
                    episode.sightings.append(Sighting(loop, life.tag, _cell(x, y)))
        elif name == "PlayerStats" and event["m_playerId"] == PLAYER:
            episode.ledgers.append(self._ledger(loop, event["m_stats"]))

    def _ledger(self, loop: int, stats: dict[str, int]) -> Ledger:
        def total(*entries: str) -> int:
            prefixes = tuple(f"m_scoreValue{entry}" for entry in entries)
            return sum(amount for key, amount in stats.items() if key.startswith(prefixes))

        minerals, gas = total("MineralsCurrent"), total("VespeneCurrent")
        standing = total(
            "MineralsUsedCurrent", "MineralsUsedInProgress",
            "VespeneUsedCurrent", "VespeneUsedInProgress",
        )  # fmt: skip
        self._lost = total("MineralsLost", "VespeneLost")
        stock = minerals, gas, total("FoodUsed") // _ONE_SUPPLY, total("FoodMade") // _ONE_SUPPLY
        return Ledger(loop, stock, minerals + gas + standing + self._lost - self._lost_earlier)


def _cell_of(event: Event) -> Cell:
    return _cell(event["m_x"], event["m_y"])


def _cell(x: int, y: int) -> Cell:
    if not (0 <= x <= spec.MAP_SIZE and 0 <= y <= spec.MAP_SIZE):
        raise ValueError("a unit is off the map")
    return x, y
