"""What a player knows of the minigames' units: how each is drawn, and how fast it walks."""

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.objects.records import inlined

# The radius as drawn, in world units, and the speed, in those a game second.
KNOWN = {
    "Marine": (0.375, 2.25), "SCV": (0.375, 2.8125), "Zergling": (0.375, 2.9531),
    "Baneling": (0.375, 2.5), "Roach": (0.5, 2.25), "MineralShard": (0.5, 0), "Beacon": (1.875, 0),
    "MineralField": (1.125, 0), "VespeneGeyser": (1.5, 0), "CommandCenter": (2.75, 0),
    "SupplyDepot": (1.25, 0), "Barracks": (1.8125, 0), "Refinery": (1.6875, 0),
}  # fmt: skip
SMALL = 1.0  # only units of a smaller radius can hide wholly under others
_UNKNOWN = 0.0, 3.0
_TABLE = np.full((spec.SCREEN_LAYERS["unit_type"].scale, 2), _UNKNOWN, np.float32)
_TABLE[[spec.UNIT_TYPES[name] for name in KNOWN]] = list(KNOWN.values())


@inlined
def radius_of(kind: float) -> float:
    """0 for a type that no minigame has."""
    return float(_TABLE[int(kind) if 0 < kind < len(_TABLE) else 0, 0])


@inlined
def speed_of(kind: float) -> float:
    """In world units a game loop."""
    return float(_TABLE[int(kind) if 0 < kind < len(_TABLE) else 0, 1]) / spec.LOOPS_PER_SECOND


@inlined
def is_small(kind: float) -> bool:
    return 0 < radius_of(kind) < SMALL


@inlined
def width_of(kind: float, size: int) -> int:
    """The pixels across its stamp, on a screen of this `size`."""
    return max(int(2 * radius_of(kind) * size / spec.CAMERA_WIDTH + 0.5), 1)


def insets_for(size: int) -> Array:
    """[width, row]: the pixels that a stamp leaves empty at each end of a row of its square."""
    widest = int(2 * _TABLE[:, 0].max() * size / spec.CAMERA_WIDTH) + 2
    insets = np.zeros((widest, widest), np.int64)
    for width in range(4, widest):  # smaller ones fill their square
        rise = np.arange(width) + 0.5 - width / 2
        insets[width, :width] = np.ceil(width / 2 - 0.5 - np.sqrt(width**2 / 4 - rise**2))
    return insets
