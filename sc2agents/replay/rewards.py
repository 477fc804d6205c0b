"""Says what a reward was for, from the scenes before and after it."""

import collections
from collections.abc import Iterable, Mapping

import numpy as np

from sc2agents.replay.footage import Footage
from sc2gym import spec
from sc2gym.batch import Scene
from sc2gym.spec import UnitColumn

POINTS_FOR_A_DEATH = {
    "CollectMineralShards": {"MineralShard": 1},
    "FindAndDefeatZerglings": {"Zergling": 1, "Marine": -1},
    "DefeatRoaches": {"Roach": 10, "Marine": -1},
    "DefeatZerglingsAndBanelings": {"Zergling": 5, "Baneling": 5, "Marine": -1},
}
_ONE_POINT_EACH = {
    "MoveToBeacon": ("beacon", "reached"),
    "CollectMineralShards": ("shard", "collected"),
    "BuildMarines": ("Marine", "trained"),
}


def cause_of(reward: float, footage: Footage, before: Scene, after: Scene) -> str:
    """It is empty if nothing scored. A kill and a loss that cancel out are still told."""
    map_name, names = footage.map_name, footage.names
    if map_name in _ONE_POINT_EACH:
        thing, verb = _ONE_POINT_EACH[map_name]
        return f"{_many(reward, thing)} {verb}" if reward else ""
    if map_name == "CollectMineralsAndGas":
        return "minerals or gas delivered" if reward else ""
    gone = _only_in(before, after, names)
    # A user's own map or unit, whose points we cannot read.
    if map_name not in POINTS_FOR_A_DEATH or not {*gone} <= spec.UNIT_TYPES.keys():
        return _listed(gone=gone, new=_only_in(after, before, names)) if reward else ""

    points = POINTS_FOR_A_DEATH[map_name]
    if map_name == "FindAndDefeatZerglings":  # Zerglings also vanish into the fog
        losses = gone.count("Marine")
        kills = ["Zergling"] * min(round(reward) + losses, spec.MAP_SIZE)
    else:  # Marines also vanish when a wave is won, and return as new units
        kills = [name for name in gone if points.get(name, 0) > 0]
        losses = min(round(sum(map(points.__getitem__, kills)) - reward), gone.count("Marine"))
    return _listed(killed=kills, lost=["Marine"] * losses)


def counted(names: Iterable[str]) -> str:
    """Such as "1 Baneling and 2 Zerglings"."""
    return " and ".join(_many(n, name) for name, n in sorted(collections.Counter(names).items()))


def _many(count: float, name: str) -> str:
    is_bare = count == 1 or name.endswith("s")
    return f"{count:g} {name}{'' if is_bare else 'es' if name.endswith('ch') else 's'}"


def _listed(**groups: list[str]) -> str:
    return ", ".join(f"{counted(names)} {fate}" for fate, names in groups.items() if names)


def _only_in(scene: Scene, other: Scene, names: Mapping[int, str]) -> list[str]:
    types = scene.units[~np.isin(scene.tags, other.tags), UnitColumn.TYPE]
    return [names.get(int(type_id), "unit") for type_id in types]
