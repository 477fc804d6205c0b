"""The unit types and their stats, from the game's catalogues (version 4.10)."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.sim.compiler import record

SELF, NEUTRAL, ENEMY = int(spec.Owner.SELF), int(spec.Owner.NEUTRAL), int(spec.Owner.ENEMY)

# A kind is a row of TABLE. The selection panel sorts by it.
NAMES = (
    "Marine", "SCV", "CommandCenter", "Barracks", "SupplyDepot", "Refinery",
    "Zergling", "Baneling", "Roach",
    "Beacon", "MineralShard", "MineralField", "VespeneGeyser",
)  # fmt: skip
MARINE, SCV, COMMAND_CENTER, BARRACKS, SUPPLY_DEPOT, REFINERY = range(6)
ZERGLING, BANELING, ROACH = range(6, 9)
BEACON, MINERAL_SHARD, MINERAL_FIELD, VESPENE_GEYSER = range(9, 13)
COUNT = len(NAMES)
MOST = 32  # with those that the user registers

# Distances are in world units and times in game loops.
KIND = record(
    type_id="i4",
    like="i4",  # the kind that it behaves and counts as: itself, unless it was registered
    owner="i4",
    hp="f4",
    shields="f4",
    armor="f4",
    regeneration="f4",
    light="?",
    radius="f4",
    drawn_radius="f4",  # also what the API reports
    sight="f4",
    speed="f4",
    acceleration="f4",
    damage="f4",
    bonus_to_light="f4",
    bonus_to_structures="f4",
    period="f4",
    damage_point="f4",  # from the start of an attack until it strikes or launches
    backswing="f4",  # from then until the unit moves again of its own accord
    range="f4",  # edge to edge
    scan_range="f4",
    missile_speed="f4",
    splash="f4",
    minerals="i4",
    gas="i4",
    supply="f4",
    supply_given="i4",
    build_loops="i4",
    width="i4",  # of the footprint, in cells; 0 without one
    height="i4",
    corner_cut="f4",  # units can walk over this much of each corner of the footprint
    resources="i4",
)
Kind: TypeAlias = Annotated[Any, KIND]

# The catalogues count in game seconds: the power of the second in each such stat's unit.
_SECONDS = {"period": 1, "damage_point": 1, "backswing": 1, "build_time": 1, "acceleration": -2}
_SECONDS |= {"speed": -1, "missile_speed": -1, "regeneration": -1}

TABLE = np.zeros(COUNT, KIND.dtype)


def write(row: Array, stats: Mapping[str, float]) -> None:
    """Set the fields of a row from stats as the catalogues give them."""
    for name, value in stats.items():
        field = "build_loops" if name == "build_time" else name
        row[field] = value * spec.LOOPS_PER_SECOND ** _SECONDS.get(name, 0)


def _define(kind: int, owner: int, **stats: float) -> None:
    known = {"type_id": spec.UNIT_TYPES[NAMES[kind]], "like": kind, "owner": owner}
    write(TABLE[kind], {"drawn_radius": stats["radius"]} | known | stats)


# fmt: off
_define(MARINE, SELF, hp=45, light=True, radius=0.375, sight=9, speed=2.25, acceleration=1000,
        damage=6, period=0.8608, damage_point=0.05, backswing=0.75, range=5, scan_range=5.5,
        minerals=50, supply=1, build_time=25)
_define(SCV, SELF, hp=45, light=True, radius=0.375, sight=8, speed=2.8125, acceleration=2.5,
        damage=5, period=1.5, damage_point=0.167, backswing=0.5, range=0.1, scan_range=5,
        minerals=50, supply=1, build_time=17)
_define(COMMAND_CENTER, SELF, hp=1500, armor=1, radius=2.5, drawn_radius=2.75, sight=11,
        minerals=400, supply_given=15, build_time=100, width=5, height=5, corner_cut=1.5)
_define(BARRACKS, SELF, hp=1000, armor=1, radius=1.75, drawn_radius=1.8125, sight=9,
        minerals=150, build_time=65, width=3, height=3, corner_cut=0.5)
_define(SUPPLY_DEPOT, SELF, hp=400, armor=1, radius=1.25, sight=9,
        minerals=100, supply_given=8, build_time=30, width=2, height=2, corner_cut=0.5)
_define(REFINERY, SELF, hp=500, armor=1, radius=1.5, drawn_radius=1.6875, sight=9,
        minerals=75, build_time=30, width=3, height=3, corner_cut=0.75, resources=2250)
_define(ZERGLING, ENEMY, hp=35, regeneration=0.2734, light=True, radius=0.375, sight=8,
        speed=2.9531, acceleration=1000, damage=5, period=0.696, damage_point=0.167,
        backswing=0.5, range=0.1, scan_range=5, minerals=25, supply=0.5)
_define(BANELING, ENEMY, hp=30, regeneration=0.2734, radius=0.375, sight=8, speed=2.5,
        acceleration=1000, damage=20, bonus_to_light=15, bonus_to_structures=60, range=0.25,
        scan_range=5, splash=2.2, minerals=50, gas=25, supply=0.5)
_define(ROACH, ENEMY, hp=145, armor=1, regeneration=0.2734, radius=0.5, sight=9, speed=2.25,
        acceleration=1000, damage=16, period=2, damage_point=0.167, backswing=0.5, range=4,
        scan_range=5, missile_speed=18.75, minerals=75, gas=25, supply=2)
_define(BEACON, NEUTRAL, hp=25, radius=1.875)
_define(MINERAL_SHARD, NEUTRAL, hp=10, radius=0.5, range=1, resources=100)
_define(MINERAL_FIELD, NEUTRAL, hp=10000, armor=10, radius=0.75, drawn_radius=1.125,
        width=2, height=1, resources=1800)
_define(VESPENE_GEYSER, NEUTRAL, hp=10000, armor=10, radius=1.5, width=3, height=3,
        resources=2250)
# fmt: on
TABLE.flags.writeable = False
