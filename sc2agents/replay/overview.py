"""What the whole-map view needs to know of an episode: its extent, and who went where."""

import math

import numpy as np

from sc2agents.replay.tracks import Note
from sc2gym import spec
from sc2gym.batch import Array, Scene
from sc2gym.spec import UnitColumn

# (left, bottom, right, top) of the one minigame whose ground is not all in sight from the start.
ARENAS = {"FindAndDefeatZerglings": (10, 12, 54, 44)}
_TRAIL_SPACING, _MOST_TRAIL_POINTS = 0.75, 20_000


class Overview:
    def __init__(self, map_name: str) -> None:
        self._arena = ARENAS.get(map_name)
        self._known: Array | None = None  # [y, x] bool: ground that was ever seen
        self._camera = (0.0, 0.0)
        self._extent = np.array([np.inf, np.inf, -np.inf, -np.inf])  # of the units, as an arena
        self._has_camera_moved = False
        self._trails: dict[int, list[tuple[int, float, float]]] = {}  # (moment, x, y), by tag
        self._points = 0

    def add(self, moment: int, scene: Scene) -> None:
        if self._known is None:
            self._known, self._camera = scene.visibility > 0, scene.camera
        self._known |= scene.visibility > 0
        self._has_camera_moved |= scene.camera != self._camera
        centres = scene.units[:, [UnitColumn.X, UnitColumn.Y]]
        radii = scene.units[:, [UnitColumn.RADIUS]]
        self._extent[:2] = np.vstack([self._extent[:2], centres - radii]).min(0)
        self._extent[2:] = np.vstack([self._extent[2:], centres + radii]).max(0)
        if self._points < _MOST_TRAIL_POINTS:
            is_own = scene.units[:, UnitColumn.OWNER] == spec.Owner.SELF
            places = scene.units[is_own][:, [UnitColumn.X, UnitColumn.Y]].tolist()
            for tag, (x, y) in zip(scene.tags[is_own].tolist(), places, strict=True):
                trail = self._trails.setdefault(tag, [])
                if not trail or math.dist(trail[-1][1:], (x, y)) > _TRAIL_SPACING:
                    trail.append((moment, round(x, 1), round(y, 1)))
                    self._points += 1

    def facts(self) -> Note:
        if self._known is None:
            return {"map": None}
        rows, columns = np.nonzero(self._known[::-1] | (not self._known.any()))
        seen = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]).tolist()
        left, bottom, right, top = self._arena or seen
        is_wide = self._has_camera_moved or max(right - left, top - bottom) > spec.CAMERA_WIDTH
        return {
            "map": self._known.shape,
            "arena": [left, bottom, right, top],
            "extent": [
                *np.minimum(self._extent[:2], (left, bottom)).tolist(),
                *np.maximum(self._extent[2:], (right, top)).tolist(),
            ],
            "isWide": is_wide,  # so that the camera cannot show it all
            "trails": list(self._trails.values()) if is_wide else [],
        }
