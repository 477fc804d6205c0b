"""What the adapter's compiled stages hand to each other."""

import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from sc2gym import compiling, spec
from sc2gym.objects.columns import ObjectColumn

MOST_OBJECTS = 256  # followed in one game
SURE_SIGHT = 7.0  # world units; every unit of the minigames sees at least 8
ABSENT = -1
SELF, ENEMY = int(spec.Owner.SELF), int(spec.Owner.ENEMY)
MARINE, SCV = spec.UNIT_TYPES["Marine"], spec.UNIT_TYPES["SCV"]

# A row of the list, with its columns by name.
OBJECT = np.dtype([(column.name.lower(), "f4") for column in (*spec.UnitColumn, *ObjectColumn)])
BLANK = np.zeros(1, OBJECT)
# Where each layer lies in a stack of them, or ABSENT.
PLANES = np.dtype([(name, "i8") for name in spec.SCREEN_LAYERS | spec.MINIMAP_LAYERS])
# What is the same for every game and frame.
SETUP = np.dtype(
    [
        *((surface, PLANES) for surface in ("screen", "minimap")),
        *((name, "i8") for name in ("screen_size", "minimap_size", "step_mul")),
    ]
)
# What is known of one game besides its objects.
VIEW = np.dtype(
    [
        *((name, "f4") for name in ("left", "top")),  # the screen's edges in the world
        *((name, "f4") for name in ("asked_left", "asked_top")),  # where the agent sent them
        *((name, "i4") for name in ("found", "followed", "last_id")),
        *((name, "i4") for name in ("step", "waited")),  # its clock, and the steps between frames
        *((name, "?") for name in ("has_fog", "has_panned", "has_reselected")),
        ("available", "i1", len(spec.FUNCTIONS)),
    ],
    align=True,
)
Object: TypeAlias = Any
Planes: TypeAlias = Any
Setup: TypeAlias = Any
View: TypeAlias = Any
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
# Sums may be taken in any order, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "forceinline": True}


def compiled(function: FunctionT) -> FunctionT:
    """A kernel, which may call the rules of its own folder and of this one."""
    cache = compiling.cache_for(Path(__file__).parent, Path(inspect.getfile(function)).parent)
    return cast(FunctionT, compiling.kernel(function, cache, **_OPTIONS))


def inlined(function: FunctionT) -> FunctionT:
    """A rule: for what only compiled code calls."""
    compiling.rule(function, **_OPTIONS)
    return function


@inlined
def distance(thing: Object, x: float, y: float) -> float:
    return math.sqrt((thing.x - x) ** 2 + (thing.y - y) ** 2)


@inlined
def place(thing: Object, view: View, x: float, y: float) -> None:
    thing.x, thing.y = x, y
    thing.screen_x = (x - view.left) / spec.CAMERA_WIDTH
    thing.screen_y = (view.top - y) / spec.CAMERA_WIDTH


@inlined
def came_near(thing: Object, steps: int, x: float, y: float) -> bool:
    """Whether it has surely seen this point, on its way through the last `steps`."""
    back_x, back_y = -thing.velocity_x * steps, -thing.velocity_y * steps
    x, y = x - thing.x, y - thing.y
    along = min(max((x * back_x + y * back_y) / (back_x**2 + back_y**2 + 1e-6), 0.0), 1.0)
    return bool((x - along * back_x) ** 2 + (y - along * back_y) ** 2 < SURE_SIGHT**2)
