"""How units look: colours and outlines as plain data, for every painter to share."""

import math
from typing import NamedTuple

from sc2gym.spec import UNIT_TYPES, Owner

Outline = tuple[tuple[float, float], ...]  # in unit radii; x points the way the unit faces
Tones = tuple[str, str, str]
DARK, MAIN, LIGHT = range(3)

GROUND = ("#0b0e13", "#222a35", "#35404e")  # hidden, seen before, visible
GRID = "#3f4b5b"
INK = "#eef2f6"
GOOD, WORRYING, BAD = "#6ee07a", "#f2c94c", "#ff5d52"
# Blue against orange, which colour-blind people can also tell apart.
TEAMS: dict[int, Tones] = {
    Owner.SELF: ("#1d4f91", "#4c9ff5", "#d3e9ff"),
    Owner.ALLY: ("#6b5a12", "#e0c53f", "#fff4bd"),
    Owner.NEUTRAL: ("#176f78", "#45d3dc", "#d2fbff"),
    Owner.ENEMY: ("#87330f", "#f2793a", "#ffd9bd"),
}
GAS: Tones = ("#2a5230", "#55b85f", "#c4f5b4")
_ACID: Tones = ("#55701a", "#b9e63c", "#f0ffb8")

# The colours of order lines, by specific ability id. Any other order is a move.
MOVE = "#4f9d62"
ORDERS = {23: "#c9564f", 295: "#3c7880", 296: "#3c7880"} | dict.fromkeys(range(318, 323), "#b79c45")


class Part(NamedTuple):
    outline: Outline
    tone: int
    tones: Tones | None = None  # by default, the owner's


class Sprite(NamedTuple):
    parts: tuple[Part, ...]
    turns: bool = False


def _disc(radius: float, x: float = 0.0, corners: int = 24, squash: float = 1.0) -> Outline:
    angles = (2 * math.pi * (corner + 0.5) / corners for corner in range(corners))
    return tuple((x + radius * math.cos(a), squash * radius * math.sin(a)) for a in angles)


def _mirrored(*half: tuple[float, float]) -> Outline:
    return (*half, *((x, -y) for x, y in reversed(half)))


def _slab(reach: float, cut: float) -> Outline:
    """A square with its corners cut off."""
    near = reach - cut
    return _mirrored((reach, near), (near, reach), (-near, reach), (-reach, near))


def _crystal(x: float, height: float, width: float) -> tuple[Part, ...]:
    top, bottom = (x, height), (x, -height)
    return (
        Part((top, (x + width, 0), bottom, (x - width, 0)), MAIN),
        Part((top, (x, 0), (x - width, 0)), LIGHT),
        Part((bottom, (x, 0), (x + width, 0)), DARK),
    )


def _chevron(y: float) -> Outline:
    lower = ((-0.45, y), (0, y + 0.3), (0.45, y))
    return (*lower, *((x, height + 0.22) for x, height in reversed(lower)))


_BODY = (Part(_disc(1), DARK), Part(_disc(0.8), MAIN))
_DEPOT = Sprite(
    (Part(_slab(0.78, 0.3), DARK), Part(_slab(0.64, 0.25), MAIN), Part(_disc(0.3), DARK))
)
UNKNOWN = Sprite(_BODY)
_BY_NAME = {
    "Marine": Sprite((*_BODY, Part(_mirrored((1.5, 0.2), (-0.1, 0.2)), LIGHT)), turns=True),
    "SCV": Sprite(
        (
            Part(_slab(0.9, 0.3), DARK),
            Part(_slab(0.7, 0.25), MAIN),
            Part(_mirrored((0.9, 0.5), (0.3, 0.5)), LIGHT),
        ),
        turns=True,
    ),
    "Zergling": Sprite(
        (
            Part(_mirrored((1.4, 0), (-1, 1.05), (-0.55, 0)), MAIN),
            Part(_mirrored((1.4, 0), (0.3, 0.45)), LIGHT),
        ),
        turns=True,
    ),
    "Baneling": Sprite((Part(_disc(1), MAIN), Part(_disc(0.72, -0.2), MAIN, _ACID)), turns=True),
    "Roach": Sprite(
        (
            Part(_mirrored((1.2, 0.3), (0.5, 1), (-0.5, 1), (-1.1, 0.35)), DARK),
            Part(_disc(0.85, corners=8, squash=0.85), MAIN),
            Part(_mirrored((1.05, 0), (0.15, 0.4)), LIGHT),
        ),
        turns=True,
    ),
    "Beacon": Sprite(
        tuple(
            Part(_disc(radius, corners=48), tone, GAS)
            for radius, tone in ((1, MAIN), (0.93, DARK), (0.68, MAIN), (0.61, DARK), (0.18, LIGHT))
        )
    ),
    "MineralShard": Sprite(_crystal(0, 1, 0.65)),
    "MineralField": Sprite(
        (*_crystal(-0.55, 0.4, 0.33), *_crystal(0.55, 0.4, 0.33), *_crystal(0, 0.58, 0.38))
    ),
    "VespeneGeyser": Sprite(
        (Part(_disc(0.95, corners=7), DARK, GAS), Part(_disc(0.45, corners=7), MAIN, GAS))
    ),
    "CommandCenter": Sprite(
        tuple(
            Part(_disc(radius, corners=8), tone)
            for radius, tone in ((0.98, DARK), (0.88, MAIN), (0.55, DARK), (0.25, LIGHT))
        )
    ),
    "SupplyDepot": _DEPOT,
    "Barracks": Sprite(
        (
            Part(_slab(0.8, 0.15), DARK),
            Part(_slab(0.7, 0.12), MAIN),
            Part(_chevron(-0.45), DARK),
            Part(_chevron(-0.05), LIGHT),
        )
    ),
    "Refinery": Sprite(
        (Part(_slab(0.86, 0.4), DARK), Part(_slab(0.75, 0.35), MAIN), Part(_disc(0.42), MAIN, GAS))
    ),
}
_LOWERED_DEPOT = 47
SPRITES = {UNIT_TYPES[name]: sprite for name, sprite in _BY_NAME.items()} | {_LOWERED_DEPOT: _DEPOT}
