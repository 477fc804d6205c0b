"""Turns an episode into one HTML page.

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
from pathlib import Path

import numpy as np

from sc2agents.datasets.episodes import Episode
from sc2agents.pages import BACKENDS, write_page
from sc2agents.replay.calls import describe
from sc2agents.replay.tracks import HEAT_LEVELS, Inputs, Note, Policy, Tracks, plain
from sc2gym import spec, sprites
from sc2gym.batch import Array, Scene
from sc2gym.spec import UnitColumn

_CHUNK_BYTES, _MOST_CHUNK_STEPS = 2**19, 32
_UNIT_PRECISION = 64  # rounding to a power of two leaves zero bits, which pack well
_UNSHOWN = (UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y, UnitColumn.COOLDOWN, UnitColumn.HARVESTERS)
_COLUMNS = [column for column in UnitColumn if column not in _UNSHOWN]
_LARGEST_ID = 2**24 - 3  # a prime that float32 holds exactly
_PLAYING_SPEED = 1.4  # game seconds in a real one
_OTHER_STEPS_PER_SECOND = 10


def write_html(path: Path, episode: Episode) -> None:
    packer = _Packer(episode)
    write_page(
        path,
        "viewer/page.html",
        meta=episode.meta,
        score=episode.score,
        backend=BACKENDS.get(episode.meta.backend, episode.meta.backend),
        chunks=packer.chunks(),
        facts=packer.facts,
    )


class _Packer:
    def __init__(self, episode: Episode) -> None:
        self.episode, self.inputs, self.policy = episode, Inputs(episode), Policy(episode)
        self.has_scenes = "scene/units" in episode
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
        scenes = self.episode.scenes() if self.has_scenes else ()
        for inputs, (note, heat), call, scene in itertools.zip_longest(
            self.inputs.steps(), self.policy.steps(), self._calls(), scenes
        ):
            note, tracks, units = note | call | {"unitCount": 0}, inputs | heat, b""
            if scene:
                note |= {"camera": scene.camera, "loop": scene.game_loop}
                note["unitCount"], units = len(scene.units), _unit_table(scene).tobytes()
                tracks["visibility"] = scene.visibility.astype(np.uint8)
            yield note, tracks, units

    def _calls(self) -> Iterator[Note]:
        episode = self.episode
        refusals = episode.rows("rejections") if "rejections" in episode else ()
        for action, refusal in itertools.zip_longest(episode.rows("actions"), refusals):
            name, details, clicks = describe(action, episode.meta)
            refusal = bytes(refusal or b"").decode(errors="replace")
            yield {"action": name, "details": details, "clicks": clicks, "refusal": refusal}
        reasons = ("The army is lost.", "The clock ran out.")
        reasons = reasons if self.has_scenes else ("Terminated.", "Truncated.")
        reason = reasons[not episode["terminated"][-1]]
        yield {"action": "The episode is over", "details": [reason], "clicks": {}}

    def facts(self) -> Note:
        """What holds for the whole episode. Call it after the last chunk."""
        episode, settings = self.episode, self.episode.meta.settings
        series = {"rewards": "rewards", "values": "values", "logProbs": "log_probs"}
        return {
            "steps": episode.steps,
            "stepsPerSecond": _PLAYING_SPEED * spec.LOOPS_PER_SECOND / settings["step_mul"]
            if settings
            else _OTHER_STEPS_PER_SECOND,
            "chunkSteps": self.chunk_steps,
            "stepBytes": self.step_bytes,
            "tracks": [
                {"name": name, "dtype": track.dtype.name, "length": track.size}
                for name, track in self.tracks.items()
            ],
            "columns": [*(column.name.lower() for column in _COLUMNS), "id"],
            "map": episode.shape("scene/visibility")[1:] if self.has_scenes else None,
            "choices": self.policy.title,
            "hasActionValues": self.policy.has_action_values,
            "heatLevels": HEAT_LEVELS,
            "look": _look(),
            **{key: plain(episode[name]) for key, name in series.items() if name in episode},
            **self.inputs.facts(),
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
