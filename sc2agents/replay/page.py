"""Turns footage into one HTML page.

It holds two reels: "moments", of the game and the calls, and "minds", of what the agent saw and
thought at each step. A reel is cut into chunks, which the page unpacks on demand. A chunk is
deflated, and holds:

1. a line of JSON, with a note for each frame;
2. each frame's tracks, XORed with the frame before so that whatever stands still becomes zeros;
3. each frame's units, as rows of float32.
"""

import base64
import itertools
import json
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from sc2agents.pages import BACKENDS
from sc2agents.replay.footage import Footage
from sc2agents.replay.overview import Overview
from sc2agents.replay.rewards import cause_of
from sc2agents.replay.tracks import Mind, Note, Tracks, plain, rounded
from sc2gym import spec, sprites
from sc2gym.batch import Array, Scene
from sc2gym.objects.columns import DOT, REGION
from sc2gym.spec import UnitColumn

TEMPLATE = "viewer/page.html"
_CHUNK_BYTES, _MOST_CHUNK_FRAMES = 2**19, 32
_UNSHOWN = (UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y, UnitColumn.COOLDOWN, UnitColumn.HARVESTERS)
_COLUMNS = [column for column in UnitColumn if column not in _UNSHOWN]
_LARGEST_ID = 2**24 - 3  # a prime that float32 holds exactly
_PLAYING_SPEED = 1.4  # game seconds in a real one
_OTHER_STEPS_PER_SECOND = 10

Frame = tuple[Note, Tracks, bytes]


def values_for(footage: Footage) -> Note:
    """What `TEMPLATE` takes."""
    packer, backend = _Packer(footage), BACKENDS.get(footage.backend, footage.backend)
    return {"footage": footage, "backend": backend, "reels": packer.reels, "facts": packer.facts}


class _Reel:
    def __init__(self, frames: Iterable[Frame]) -> None:
        frames = iter(frames)
        first = next(frames)
        self._frames, self._tracks = itertools.chain([first], frames), first[1]
        self._stride = sum(track.nbytes for track in self._tracks.values())
        self._chunk_frames = min(_CHUNK_BYTES // (self._stride + 1) + 1, _MOST_CHUNK_FRAMES)

    def chunks(self) -> Iterator[str]:
        while frames := list(itertools.islice(self._frames, self._chunk_frames)):
            notes, tracks, units = zip(*frames, strict=True)
            joined = b"".join(array.tobytes() for frame in tracks for array in frame.values())
            rows = np.frombuffer(joined, np.uint8).reshape(len(frames), self._stride)
            line = json.dumps(notes, separators=(",", ":"), allow_nan=False).encode() + b"\n"
            parts = [line, rows[0].tobytes(), (rows[1:] ^ rows[:-1]).tobytes(), *units]
            yield base64.b64encode(zlib.compress(b"".join(parts))).decode()

    def layout(self) -> Note:
        tracks = [(name, track.dtype.name, track.size) for name, track in self._tracks.items()]
        return {"chunkFrames": self._chunk_frames, "stride": self._stride, "tracks": tracks}


class _Packer:
    def __init__(self, footage: Footage) -> None:
        self._footage, self._overview = footage, Overview(footage.map_name)
        self._failed: list[int] = []
        self._mind = Mind(footage.episode) if footage.episode else None
        self.reels = {"moments": _Reel(self._moments())}
        if self._mind:
            self.reels["minds"] = _Reel((*step, b"") for step in self._mind.steps())

    def _moments(self) -> Iterator[Frame]:
        footage = self._footage
        pairs = itertools.pairwise(itertools.chain(footage.moments(), [None]))
        for index, (moment, following) in enumerate(pairs):
            assert moment is not None
            scene, calls, stock = moment
            note: Note = {"calls": [call._asdict() for call in calls], "stock": stock}
            if any(call.failure for call in calls):
                self._failed.append(index)
            if not scene:
                yield note, {}, b""
                continue
            self._overview.add(index, scene)
            note |= {"camera": scene.camera, "loop": scene.game_loop, "unitCount": len(scene.units)}
            if following and following.scene:
                reward = float(footage.rewards[index])
                note["cause"] = cause_of(reward, footage, scene, following.scene)
            yield note, {"visibility": scene.visibility.astype(np.uint8)}, _units(scene).tobytes()

    def facts(self) -> Note:
        """What holds for the whole episode. Call it after the last chunk."""
        footage = self._footage
        return {
            "starts": footage.starts.tolist(),
            "momentsPerSecond": _PLAYING_SPEED * spec.LOOPS_PER_SECOND / footage.step_mul
            if footage.step_mul
            else _OTHER_STEPS_PER_SECOND,
            "reels": {name: reel.layout() for name, reel in self.reels.items()},
            "columns": [*(column.name.lower() for column in _COLUMNS), "tag"],
            "look": _look() | {"names": {**footage.names, DOT: "dot", REGION: "region"}},
            "rewards": plain(footage.rewards) if footage.is_scored else None,
            "failed": self._failed,
            "failure": "refused" if footage.episode else "in vain",
            **self._overview.facts(),
            **(self._mind.facts() if self._mind else {}),
        }


def _units(scene: Scene) -> Array:
    shown = rounded(scene.units[:, _COLUMNS])
    return np.column_stack([shown, scene.tags % _LARGEST_ID]).astype("<f4")


def _look() -> Note:
    colours = ("ground", "grid", "ink", "good", "worrying", "bad", "teams", "gas", "move", "orders")
    return (
        {name: getattr(sprites, name.upper()) for name in colours}
        | {
            "sprites": sprites.SPRITES,
            "unknown": sprites.UNKNOWN,
            "dot": DOT,
            "region": REGION,
            "abilities": {  # Move_Move_screen is "Move"
                function.ability: " ".join(dict.fromkeys(function.name.split("_")[:-1]))
                for function in spec.FUNCTIONS
                if function.ability
            },
            "cameraWidth": spec.CAMERA_WIDTH,
            "loopsPerSecond": spec.LOOPS_PER_SECOND,
        }
    )
