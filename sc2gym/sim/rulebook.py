"""The rules as data: what a user may change, and the types of unit that a user has added."""

import numbers
import re
import zlib
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from sc2gym import spec
from sc2gym.errors import UsageError, check_choice, check_integer
from sc2gym.sim import kinds
from sc2gym.sim.mechanics import MECHANICS

Rules: TypeAlias = Mapping[str, Mapping[str, float]]  # by type of unit or "Game", then by stat
Limits: TypeAlias = Mapping[str, tuple[float, float]]  # a pair of ints allows only whole numbers

GAME = "Game"
# In world units and game seconds. The outline of a known type stays, since objects are found by it.
_BODY: Limits = {"hp": (1.0, 10_000.0), "armor": (0.0, 100.0), "sight": (1.0, 32.0)}
_MADE: Limits = {"minerals": (0, 10_000), "build_time": (0.25, 1000.0)}
_WALKER: Limits = {
    **_BODY,
    "shields": (0.0, 999.0),
    "regeneration": (0.0, 1000.0),
    "light": (0, 1),
    "speed": (0.1, 8.0),
    "acceleration": (0.1, 1000.0),
    "damage": (0.0, 10_000.0),
    "bonus_to_light": (0.0, 10_000.0),
    "bonus_to_structures": (0.0, 10_000.0),
    "range": (0.1, 20.0),
    "scan_range": (0.0, 20.0),
    "damage_point": (0.0, 10.0),
}
_FIGHTER: Limits = {
    **_WALKER,
    "period": (0.125, 60.0),
    "backswing": (0.0, 10.0),
    "missile_speed": (0.0, 1000.0),  # 0 strikes at once
}
_SUPPLY: Limits = {"supply_given": (0, 200)}
_RESOURCES: Limits = {"resources": (1, 100_000)}
LIMITS: dict[int, Limits] = {
    kinds.MARINE: {**_FIGHTER, **_MADE},
    kinds.SCV: {**_FIGHTER, **_MADE},
    kinds.COMMAND_CENTER: {**_BODY, **_MADE, **_SUPPLY},
    kinds.BARRACKS: {**_BODY, **_MADE},
    kinds.SUPPLY_DEPOT: {**_BODY, **_MADE, **_SUPPLY},
    kinds.REFINERY: {**_BODY, **_MADE},
    kinds.ZERGLING: _FIGHTER,
    kinds.BANELING: {**_WALKER, "splash": (0.5, 20.0)},
    kinds.ROACH: _FIGHTER,
    kinds.MINERAL_SHARD: {"range": (0.0, 20.0)},
    kinds.MINERAL_FIELD: _RESOURCES,
    kinds.VESPENE_GEYSER: _RESOURCES,
}
_WALKERS = [name for name, speed in zip(kinds.NAMES, kinds.TABLE["speed"], strict=True) if speed]
_FREE_IDS = range(1000, 1600)  # no unit that pysc2 knows has one of these


class UnitType(NamedTuple):
    """The arguments of `register_unit`, which another process can repeat."""

    name: str
    like: str
    type_id: int
    stats: dict[str, float]


_REGISTERED: dict[str, UnitType] = {}


def register_unit(name: str, like: str, *, type_id: int | None = None, **stats: float) -> int:
    """Add a type of unit, for environments made from now on. Returns its kind, for a map's rules.

    It has the owner and the stats of the type that it is `like`, but for those given, and a map
    counts it as one of them. `type_id` is what the layers show; by default it follows the name.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w{0,31}", name, re.ASCII):
        raise UsageError(f"A unit's name is up to 32 letters and digits, not {name!r:.60}.")
    if name in (*kinds.NAMES, GAME):
        raise UsageError(f"The name {name} is taken. To change its stats, use rules=.")
    if name not in _REGISTERED and len(names()) == kinds.MOST:
        raise UsageError(f"At most {kinds.MOST - kinds.COUNT} types of unit can be registered.")
    check_choice("unit to be like", like, _WALKERS)
    stats = _checked(name, stats, {**LIMITS[kinds.NAMES.index(like)], "radius": (0.125, 1.5)})
    if type_id is None:
        type_id = _FREE_IDS[zlib.crc32(name.encode()) % len(_FREE_IDS)]
    type_id = check_integer("type_id", type_id, 1, spec.SCREEN_LAYERS["unit_type"].scale - 1)
    if (holder := spec.UNIT_NAMES.get(type_id, name)) != name:
        raise UsageError(f"The {holder} has type_id {type_id}. Give the {name} another.")
    if name in _REGISTERED:
        del spec.UNIT_NAMES[_REGISTERED[name].type_id]
    _REGISTERED[name], spec.UNIT_NAMES[type_id] = UnitType(name, like, type_id, stats), name
    return names().index(name)


def registered_units() -> tuple[UnitType, ...]:
    return tuple(_REGISTERED.values())


def names() -> tuple[str, ...]:
    """Of every kind, in order."""
    return (*kinds.NAMES, *_REGISTERED)


class Rulebook:
    """The rules of a game: the usual ones, but for those that are `changed`."""

    def __init__(self, changed: Rules) -> None:
        if not isinstance(changed, Mapping):
            raise UsageError(f"rules must be like {{'Roach': {{'hp': 300}}}}, not {changed!r:.60}.")
        self.names = names()
        self.kinds = np.zeros(kinds.MOST, kinds.KIND.dtype)
        self.kinds[: kinds.COUNT] = kinds.TABLE
        for kind, added in enumerate(registered_units(), kinds.COUNT):
            self.kinds[kind] = kinds.TABLE[kinds.NAMES.index(added.like)]
            kinds.write(self.kinds[kind], added.stats | {"type_id": added.type_id})
            self.kinds["drawn_radius"][kind] = self.kinds["radius"][kind]

        limits = {
            name: LIMITS[like]
            for name, like in zip(self.names, self.kinds["like"].tolist(), strict=False)
            if like in LIMITS
        } | {GAME: {name: mechanic.limits for name, mechanic in MECHANICS.items()}}
        self.changed = {}
        for name, stats in changed.items():
            check_choice("unit in rules", name, limits)
            self.changed[name] = _checked(name, stats, limits[name])
            if name != GAME:
                kinds.write(self.kinds[self.names.index(name)], self.changed[name])

    def mechanics(self, generator: np.random.Generator | None = None) -> tuple[float, ...]:
        """The fields of `mechanics.RECORD`. A generator draws those that were not changed."""
        values = {name: mechanic.usual for name, mechanic in MECHANICS.items()}
        if generator:
            shares = zip(MECHANICS.items(), generator.random(len(values)).tolist(), strict=True)
            values = {name: mechanic.at(share) for (name, mechanic), share in shares}
        return tuple((values | self.changed.get(GAME, {})).values())

    def describe(self) -> list[str]:
        return sorted(
            f"{name}.{stat}={value:.10g}"
            for name, stats in self.changed.items()
            for stat, value in stats.items()
        )


def rulebooks(rules: Rules | list[Rules] | None, games: int) -> list[Rulebook]:
    """One for each game. Games that were given the same rules share theirs."""
    if not isinstance(rules, list | tuple):
        return [Rulebook({} if rules is None else rules)] * games
    if len(rules) != games:
        raise UsageError(f"Got {len(rules)} sets of rules for {games} games. Give one each.")
    distinct = {repr(each): each for each in rules}
    books = {key: Rulebook(each) for key, each in distinct.items()}
    return [books[repr(each)] for each in rules]


def _checked(name: str, stats: object, limits: Limits) -> dict[str, float]:
    if not isinstance(stats, Mapping):
        example = {next(iter(limits)): 2}
        raise UsageError(f"The rules for {name} must be like {example}, not {stats!r:.60}.")
    for stat, value in stats.items():
        check_choice(f"stat of {name}", stat, limits)
        low, high = limits[stat]
        is_number = isinstance(value, numbers.Real) and (stat == "light" or type(value) is not bool)
        if not is_number or not low <= value <= high or (isinstance(low, int) and value % 1):
            sort = "a whole number" if isinstance(low, int) else "a number"
            raise UsageError(
                f"{name}.{stat} must be {sort} from {low:g} to {high:g}, not {value!r:.40}."
            )
    return {stat: float(value) for stat, value in stats.items()}
