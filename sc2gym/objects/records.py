"""What the adapter's compiled stages hand to each other."""

import functools
import hashlib
import inspect
import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs

from sc2gym import spec
from sc2gym.spaces import ObjectColumn

MOST_OBJECTS = 256  # followed in one game
SURE_SIGHT = 7.0  # world units; every unit of the minigames sees at least 8
ABSENT = -1
SELF = int(spec.Owner.SELF)

# A row of the list, with its columns by name.
OBJECT = np.dtype([(column.name.lower(), "f4") for column in (*spec.UnitColumn, *ObjectColumn)])
BLANK = np.zeros(1, OBJECT)
# One game. `left` and `top` are the screen's edges in the world. `step` is its clock, and `waited`
# the steps since its last frame.
VIEW = np.dtype(
    [
        *((name, "f4") for name in ("left", "top")),
        *((name, "i4") for name in ("found", "followed", "last_id", "step", "waited")),
        ("has_fog", "?"),
    ],
    align=True,
)
Object: TypeAlias = Any
View: TypeAlias = Any
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


class Planes(NamedTuple):
    """Where each layer lies in a stack of them, or ABSENT."""

    player_relative: int
    selected: int
    unit_type: int
    unit_density: int
    unit_hit_points: int
    unit_hit_points_ratio: int
    build_progress: int
    active: int
    visibility_map: int
    camera: int
    pathable: int


@functools.cache
def _cache_for(package: Path) -> str:
    """A folder for the compiled code of a package, or "" if none can be written.

    Numba watches only a function's own file, so the folder's name covers all that it may inline.
    """
    here, digest = Path(__file__).parent, hashlib.sha256()
    tables = [here.parent / name for name in ("spec.py", "spaces.py", "functions.csv")]
    for path in sorted({*tables, *here.glob("*.py"), *package.glob("*.py")}):
        digest.update(path.read_bytes())
    try:
        root = os.environ.get("SC2GYM_CACHE_DIR") or platformdirs.user_cache_dir("sc2gym", False)
        folder = Path(root).expanduser() / digest.hexdigest()[:24]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):  # the second is for a user with no home
        return ""
    return str(folder)


def compiled(function: FunctionT) -> FunctionT:
    """It cannot make arrays, and so is spared counting the references to each slice."""
    # Sums may be taken in any order, so that they vectorise. NaN and infinity keep their meaning.
    fastmath = {"reassoc", "contract", "nsz"}
    options: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "forceinline": True}
    config: Any = numba.config  # left to itself, Numba would write into the installed package
    usual, config.CACHE_DIR = config.CACHE_DIR, _cache_for(Path(inspect.getfile(function)).parent)
    try:
        options |= {"cache": bool(config.CACHE_DIR), "fastmath": fastmath}
        return cast(FunctionT, numba.njit(**options)(function))
    finally:
        config.CACHE_DIR = usual


@compiled
def distance(thing: Object, x: float, y: float) -> float:
    return math.sqrt((thing.x - x) ** 2 + (thing.y - y) ** 2)


@compiled
def place(thing: Object, view: View, x: float, y: float) -> None:
    thing.x, thing.y = x, y
    thing.screen_x = (x - view.left) / spec.CAMERA_WIDTH
    thing.screen_y = (view.top - y) / spec.CAMERA_WIDTH
