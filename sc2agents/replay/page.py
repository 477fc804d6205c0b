"""Turns footage into one HTML page.

The steps are packed in chunks, which the page unpacks on demand. A chunk is deflated, and holds:

1. a line of JSON, with one note for each step;
2. each step's tracks, XORed with the step before so that whatever stands still becomes zeros;
3. each step's units, as rows of float32.
"""

import base64
import itertools
import json
import zlib
from collections.abc import Iterator

import numpy as np

from sc2agents.pages import BACKENDS
from sc2agents.replay.footage import Footage
from sc2agents.replay.overview import Overview
from sc2agents.replay.rewards import cause_of
from sc2agents.replay.tracks import Mind, Note, Tracks, plain
from sc2gym import spec, sprites
from sc2gym.batch import Array, Scene
from sc2gym.spec import UnitColumn

TEMPLATE = "viewer/page.html"
_CHUNK_BYTES, _MOST_CHUNK_STEPS = 2**19, 32
_UNIT_PRECISION = 64  # rounding to a power of two leaves zero bits, which pack well
_UNSHOWN = (UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y, UnitColumn.COOLDOWN, UnitColumn.HARVESTERS)
_COLUMNS = [column for column in UnitColumn if column not in _UNSHOWN]
_LARGEST_ID = 2**24 - 3  # a prime that float32 holds exactly
_PLAYING_SPEED = 1.4  # game seconds in a real one
_OTHER_STEPS_PER_SECOND = 10


def values_for(footage: Footage) -> Note:
    """What `TEMPLATE` takes."""
    packer, backend = _Packer(footage), BACKENDS.get(footage.backend, footage.backend)
    return {
        "footage": footage,
        "backend": backend,
        "chunks": packer.chunks(),
        "facts": packer.facts,
    }


class _Packer:
    def __init__(self, footage: Footage) -> None:
        self.footage, self.overview = footage, Overview(footage.map_name)
        self.mind = Mind(footage.episode) if footage.episode else None
        self.refused: list[int] = []
        self._steps = self._read()
        first = next(self._steps)
        self._steps = itertools.chain([first], self._steps)
        self.tracks = first[1]
        self.step_bytes = sum(track.nbytes for track in self.tracks.values())
        self.chunk_steps = min(_CHUNK_BYTES // (self.step_bytes + 1) + 1, _MOST_CHUNK_STEPS)

    def chunks(self) -> Iterator[str]:
        while steps := list(itertools.islice(self._steps, self.chunk_steps)):
            notes, tracks, units = zip(*steps, strict=True)
            joined = b"".join(array.tobytes() for step in tracks for array in step.values())
            rows = np.frombuffer(joined, np.uint8).reshape(len(steps), self.step_bytes)
            line = json.dumps(notes, separators=(",", ":"), allow_nan=False).encode() + b"\n"
            parts = [line, rows[0].tobytes(), (rows[1:] ^ rows[:-1]).tobytes(), *units]
            yield base64.b64encode(zlib.compress(b"".join(parts))).decode()

    def _read(self) -> Iterator[tuple[Note, Tracks, bytes]]:
        footage = self.footage
        moments = itertools.pairwise(itertools.chain(footage.moments(), [None]))
        thoughts = self.mind.steps() if self.mind else itertools.repeat(({}, {}))
        for step, (moment, following) in enumerate(moments):
            assert moment is not None
            (scene, (action, details, clicks), refusal, stock), units = moment, b""
            note, tracks = map(dict, next(thoughts))
            note |= {"action": action, "details": details, "clicks": clicks, "refusal": refusal}
            if refusal:
                self.refused.append(step)
            if scene:
                self.overview.add(step, scene)
                note |= {"camera": scene.camera, "loop": scene.game_loop, "stock": stock}
                note["unitCount"], units = len(scene.units), _unit_table(scene).tobytes()
                tracks["visibility"] = scene.visibility.astype(np.uint8)
            if scene and following and following.scene:
                reward = float(footage.rewards[step])
                note["cause"] = cause_of(reward, footage.map_name, scene, following.scene)
            yield note, tracks, units

    def facts(self) -> Note:
        """What holds for the whole episode. Call it after the last chunk."""
        footage = self.footage
        return {
            "steps": len(footage.rewards),
            "stepsPerSecond": _PLAYING_SPEED * spec.LOOPS_PER_SECOND / footage.step_mul
            if footage.step_mul
            else _OTHER_STEPS_PER_SECOND,
            "chunkSteps": self.chunk_steps,
            "stepBytes": self.step_bytes,
            "tracks": [
                {"name": name, "dtype": track.dtype.name, "length": track.size}
                for name, track in self.tracks.items()
            ],
            "columns": [*(column.name.lower() for column in _COLUMNS), "id"],
            "look": _look(),
            "rewards": plain(footage.rewards) if footage.is_scored else None,
            "refused": self.refused,
            **self.overview.facts(),
            **(self.mind.facts() if self.mind else {}),
        }


def _unit_table(scene: Scene) -> Array:
    # Rounded down, so that nothing looks finished or unhurt before it is.
    shown = np.floor(scene.units[:, _COLUMNS] * _UNIT_PRECISION) / _UNIT_PRECISION
    return np.column_stack([shown, scene.tags % _LARGEST_ID]).astype("<f4")


def _look() -> Note:
    colours = ("ground", "grid", "ink", "good", "worrying", "bad", "teams", "gas", "move", "orders")
    return {name: getattr(sprites, name.upper()) for name in colours} | {
        "sprites": sprites.SPRITES,
        "unknown": sprites.UNKNOWN,
        "names": spec.UNIT_NAMES,
        "abilities": {
            function.ability: function.name.rpartition("_")[0].replace("_", " ")
            for function in spec.FUNCTIONS
            if function.ability
        },
        "cameraWidth": spec.CAMERA_WIDTH,
        "loopsPerSecond": spec.LOOPS_PER_SECOND,
    }
