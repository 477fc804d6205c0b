"""Checks a first spawn that the user has given."""

import numbers
from collections.abc import Sequence

import numpy as np

from sc2gym.batch import Array, Spawn
from sc2gym.errors import UsageError, check_choice
from sc2gym.sim import kinds
from sc2gym.sim.kernels import PLACEMENT
from sc2gym.sim.rulebook import Rulebook
from sc2gym.sim.scripting import Map
from sc2gym.sim.state import MAX_SPAWN
from sc2gym.sim.terrain import snap

MAX_STRUCTURES = 64


def check_spawn(spawn: Spawn, game_map: Map, book: Rulebook) -> Array:
    """The spawn as an array of PLACEMENT."""
    if not isinstance(spawn, Sequence) or isinstance(spawn, str) or not spawn:
        raise UsageError(
            f"A spawn must be a list such as [('Marine', 25.5, 28.5)], not {spawn!r:.80}."
        )
    if len(spawn) > MAX_SPAWN:
        raise UsageError(f"A custom spawn can have at most {MAX_SPAWN} units, not {len(spawn):,}.")
    placements = [_check_entry(entry, game_map, book) for entry in spawn]
    _check_structures([entry for entry in placements if book.kinds["width"][entry[0]]])
    return np.array(placements, PLACEMENT.dtype)


def _check_entry(entry: object, game_map: Map, book: Rulebook) -> tuple[int, float, float]:
    if not isinstance(entry, list | tuple) or len(entry) != 3:
        raise UsageError(f"Each unit must be (type, x, y), not {entry!r:.80}.")
    name, x, y = entry
    check_choice("unit type", name, book.names)
    if not all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in (x, y)):
        raise UsageError(f"The {name}'s x and y must be numbers, not {x!r:.40} and {y!r:.40}.")
    kind = book.names.index(name)
    width, height = book.kinds[["width", "height"]][kind].item()
    left, bottom, right, top = game_map.playable
    # A footprint must fit as well, once it has snapped to the grid.
    across, up = max(width - 1, 0) / 2, max(height - 1, 0) / 2
    if not (left + across <= x <= right - across and bottom + up <= y <= top - up):
        raise UsageError(
            f"The {name} at ({x!s:.20}, {y!s:.20}) is off the map. In {game_map.name}, x runs from"
            f" {left} to {right} and y from {bottom} to {top}."
        )
    return kind, float(x), float(y)


def _check_structures(structures: list[tuple[int, float, float]]) -> None:
    if len(structures) > MAX_STRUCTURES:
        raise UsageError(
            f"A custom spawn can have at most {MAX_STRUCTURES} buildings and resources,"
            f" not {len(structures)}."
        )
    taken: dict[tuple[int, int], int] = {}
    for kind, x, y in structures:
        width, height = kinds.TABLE[["width", "height"]][kind].item()
        left, bottom = int(snap(x, width) - width / 2), int(snap(y, height) - height / 2)
        for cell in np.ndindex(width, height):
            other = taken.setdefault((left + cell[0], bottom + cell[1]), -1)
            if other >= 0 and (other, kind) != (kinds.VESPENE_GEYSER, kinds.REFINERY):
                raise UsageError(
                    f"The {kinds.NAMES[kind]} at ({x}, {y}) overlaps a {kinds.NAMES[other]}."
                    " Move one of them."
                )
            taken[left + cell[0], bottom + cell[1]] = kind
