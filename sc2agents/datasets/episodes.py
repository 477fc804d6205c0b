"""The episode file: one .npz with no pickles. docs/replay.md lists its arrays.

Arrays are written and read a row at a time, so neither side needs a whole episode in memory.
"""

import contextlib
import dataclasses
import json
import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np
import pydantic
from numpy.lib import format as npy
from pydantic import JsonValue

from sc2agents.files import replacing
from sc2agents.runs import migrations
from sc2gym import spec
from sc2gym.batch import Array, Scene
from sc2gym.errors import UsageError
from sc2gym.games import Glimpse

FORMAT = migrations.newest(migrations.EPISODE)
KIND = "sc2agents episode"
MAX_STEPS = 100_000
MAX_BYTES = 2**31  # of a whole file, unpacked
MAX_ROW_BYTES = 2**23  # of one array at one step
MAX_UNITS = 4096  # in one scene
_MAX_ARRAYS = 512
_BLOCK_BYTES = 2**16
_ONE_NUMBER_A_STEP = ("rewards", "terminated", "truncated", "log_probs", "values")
_SCENE_ROWS = {
    "units": (len(spec.UnitColumn),),
    "tags": (),
    "unit_counts": (),
    "camera": (2,),
    "game_loop": (),
}
_WAIT_ROWS = _SCENE_ROWS | {"player": (len(spec.Player),), "scores": (), "steps": ()}
_ACTION_SHAPES: dict[str, list[tuple[int, ...]]] = {
    "function": [(len(spec.Column),), (len(spec.Column) + 1,)],
    "pixel": [()],
    "point": [(2,), (3,)],
}

KeyPath = tuple[str | int, ...]


@dataclasses.dataclass(frozen=True)
class Part:
    """One array of an observation."""

    path: KeyPath  # where it lies in a nested observation; () if it is the whole
    layout: Literal["", "NCHW", "NHWC"] = ""  # of feature layers
    layers: tuple[spec.Layer, ...] = ()
    columns: tuple[str, ...] = ()  # of a list of units or objects


@dataclasses.dataclass(frozen=True)
class Meta:
    """Who played what. Nothing in it needs the checkpoint or the game."""

    env: str
    backend: str  # "sim", "sc2", "standin" or "gymnasium"
    agent: str
    scripted: bool  # whether the scripted player itself played
    teacher: str | None  # "scripted" if that player played, or taught the agent that did
    train_steps: int
    seed: int  # that the environment was reset with
    greedy: bool
    config: dict[str, JsonValue]  # Config.flat(), with the game's defaults written out
    settings: dict[str, Any] | None  # sc2gym's Settings; None outside the game
    observations: dict[str, Part]  # by the name of its array
    action_form: Literal["function", "pixel", "point", "other"]
    functions: tuple[str, ...]  # what the policy's "function" head picks from
    unit_names: dict[int, str]  # of the types that the user registered
    version: str
    origin: tuple[int, int] | None = None  # the --seed and the episode that `seed` stands for
    game_version: str | None = None  # the real game's, or the simulator's rules


_META = pydantic.TypeAdapter(Meta)


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize


class EpisodeWriter:
    """Collects rows in temporary files, and packs them once the episode is known to be whole."""

    def __init__(self) -> None:
        self._rows: dict[str, IO[bytes]] = {}
        self._layouts: dict[str, _Layout] = {}
        self._bytes = 0

    def add(self, name: str, row: Any) -> None:
        self.extend(name, np.asarray(row)[None])

    def extend(self, name: str, rows: Array) -> None:
        shape, dtype = self._layouts.get(name) or ((0, *rows.shape[1:]), rows.dtype)
        if dtype.kind not in "biufS" or rows.shape[1:] != shape[1:]:
            raise UsageError(
                f"An episode file holds arrays of numbers, each of one shape, and {name} is not "
                "one. Wrap the environment so that it gives and takes such arrays."
            )
        self._bytes += rows.nbytes
        if self._bytes > MAX_BYTES - MAX_ROW_BYTES or rows[:1].nbytes > MAX_ROW_BYTES:
            raise UsageError(
                f"This episode is too large to record: the limits are {MAX_BYTES >> 30} GB in all "
                f"and {MAX_ROW_BYTES >> 20} MB an observation. Use fewer or smaller layers."
            )
        if name not in self._rows:
            self._rows[name] = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115
        try:
            self._rows[name].write(rows.astype(dtype, copy=False).tobytes())
        except OSError as error:
            raise UsageError(
                f"Cannot write a temporary file: {error.strerror}. Make room, or set TMPDIR."
            ) from None
        self._layouts[name] = _Layout((shape[0] + len(rows), *shape[1:]), dtype)

    def add_scene(self, scene: Scene, folder: str = "scene") -> None:
        self.extend(f"{folder}/units", scene.units)
        self.extend(f"{folder}/tags", scene.tags)
        self.add(f"{folder}/unit_counts", np.int32(len(scene.units)))
        self.add(f"{folder}/visibility", scene.visibility)
        self.add(f"{folder}/camera", np.array(scene.camera, np.float32))
        self.add(f"{folder}/game_loop", np.int32(scene.game_loop))

    def add_glimpse(self, step: int, glimpse: Glimpse) -> None:
        self.add_scene(glimpse.scene, "waits")
        self.add("waits/steps", np.int32(step))
        self.add("waits/player", glimpse.player)
        self.add("waits/scores", glimpse.score)

    def save(self, path: Path, meta: Meta) -> None:
        facts = _META.dump_json(meta).decode()
        with (
            replacing(path) as partial,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for name, value in (("kind", KIND), ("format", FORMAT), ("meta", facts)):
                with archive.open(f"{name}.npy", "w") as member:
                    npy.write_array(member, np.asarray(value), allow_pickle=False)
            for name, (shape, dtype) in self._layouts.items():
                with archive.open(f"{name}.npy", "w") as member:
                    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
                    npy.write_array_header_1_0(member, header)
                    self._rows[name].seek(0)
                    shutil.copyfileobj(self._rows[name], member)

    def close(self) -> None:
        for file in self._rows.values():
            file.close()


class Episode:
    """A recorded episode of `steps` steps. Opening it checks its layout and unpacks no array.

    `episode[name]` reads a whole array, and `episode.rows(name)` streams one.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        with self._archive() as archive:
            entries = archive.infolist()
            if sum(entry.file_size for entry in entries) > MAX_BYTES or len(entries) > _MAX_ARRAYS:
                raise UsageError(
                    f"{self.path} would unpack to more than {MAX_BYTES >> 30} GB or {_MAX_ARRAYS} "
                    "arrays, the limits for an episode. Check that `sc2agents record` made it."
                )
            self._layouts = {}
            for entry in entries:
                with archive.open(entry) as member:
                    self._layouts[entry.filename.removesuffix(".npy")] = _read_layout(member)
            if self["kind"].item() != KIND:
                raise ValueError("it is another kind of file")
            shapes = {name: layout.shape for name, layout in self._layouts.items()}
            stored = {"meta": json.loads(self["meta"].item()), "shapes": shapes}
            stored = migrations.upgraded(
                stored, self["format"].item(), migrations.EPISODE, self.path
            )
            self.meta = _META.validate_python(stored["meta"])
            self.steps = self.shape("rewards")[0]
            self._check_shapes()

    def __contains__(self, name: str) -> bool:
        return name in self._layouts

    def __getitem__(self, name: str) -> Array:
        self.shape(name)  # a missing name is the caller's KeyError, not damage
        with self._archive() as archive, archive.open(f"{name}.npy") as member:
            return npy.read_array(member, allow_pickle=False)

    def names(self, folder: str | tuple[str, ...] = "") -> list[str]:
        """The arrays in the file, or in one of its folders, such as "probs/"."""
        return [name for name in self._layouts if name.startswith(folder)]

    def shape(self, name: str) -> tuple[int, ...]:
        return self._layouts[name].shape

    @property
    def score(self) -> float:
        return float(self["rewards"].sum())

    @property
    def is_cut_short(self) -> bool:
        """Whether a minigame was stopped, by its player or by a wrapper, with time on its clock."""
        minigame = spec.MINIGAMES.get(str((self.meta.settings or {}).get("map_name")))
        if not minigame or "scene/game_loop" not in self or self["terminated"][-1]:
            return False
        return bool(self["scene/game_loop"][-1] < minigame.loops)

    @property
    def waited(self) -> Array:
        """[T]: how many of the scenes in "waits/" come within each step."""
        steps = self["waits/steps"] if "waits/steps" in self else np.zeros(0, int)
        return np.bincount(steps, minlength=self.steps)

    def observations(self) -> Any:
        """All T + 1, nested as a vector environment nests a batch."""
        return _nest({part.path: self[name] for name, part in self.meta.observations.items()})

    def rows(self, name: str) -> Iterator[Array]:
        block = max(_BLOCK_BYTES // max(self._layouts[name].row_bytes, 1), 1)
        rows = self.shape(name)[0]
        for part in self._blocks(name, (min(block, rows - at) for at in range(0, rows, block))):
            yield from part

    def scenes(self, folder: str = "scene") -> Iterator[Scene]:
        """A minigame's T + 1 scenes, or with "waits" those between them."""
        if f"{folder}/units" not in self:
            return
        for units, tags, visibility, camera, loop in zip(
            self._blocks(f"{folder}/units", map(int, self.rows(f"{folder}/unit_counts"))),
            self._blocks(f"{folder}/tags", map(int, self.rows(f"{folder}/unit_counts"))),
            *(self.rows(f"{folder}/{name}") for name in ("visibility", "camera", "game_loop")),
            strict=True,
        ):
            if not ((np.abs(units) <= 1e6).all() and (np.abs(camera) <= 1e6).all()):
                raise self.damaged("a unit or the camera is nowhere")
            yield Scene(units, tags, visibility, (float(camera[0]), float(camera[1])), int(loop))

    def _blocks(self, name: str, counts: Iterable[int]) -> Iterator[Array]:
        with self._archive() as archive, archive.open(f"{name}.npy") as member:
            layout = _read_layout(member)
            for count in counts:
                data = member.read(count * layout.row_bytes)
                yield np.frombuffer(data, layout.dtype).reshape(count, *layout.shape[1:])

    def _check_shapes(self) -> None:
        if not 1 <= self.steps <= MAX_STEPS:
            raise ValueError(f"it has {self.steps:,} steps")
        required = ["actions", "terminated", "truncated", *self.meta.observations]
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(_ONE_NUMBER_A_STEP, (self.steps,))
        if self.names(("scene/", "waits/")):
            shapes |= self._scene_shapes("scene", _SCENE_ROWS, self.steps + 1)
        if self.names("waits/"):
            steps = self["waits/steps"]
            if not ((steps >= 0) & (steps < self.steps)).all() or steps.dtype.kind != "i":
                raise ValueError("a wait belongs to no step")
            shapes |= self._scene_shapes("waits", _WAIT_ROWS, len(steps))
        required += [name for name in shapes if "/" in name]
        if missing := [name for name in required if name not in self]:
            raise ValueError(f"it has no {missing[0]}")
        shape, dtype = self._layouts["actions"]
        if (form := self.meta.action_form) != "other" and (
            dtype.kind not in "iu" or shape[1:] not in _ACTION_SHAPES[form]
        ):
            raise ValueError("its actions are not the game's")
        for name, (shape, dtype) in self._layouts.items():
            if name in ("kind", "format", "meta"):
                continue
            wanted = shapes.get(name, (self.steps + name.startswith("observations"), *shape[1:]))
            if shape != wanted or dtype.kind not in ("S" if name == "rejections" else "biuf"):
                raise ValueError(f"{name} has the wrong shape or type")

    def _scene_shapes(
        self, folder: str, rows: dict[str, tuple[int, ...]], scenes: int
    ) -> dict[str, tuple[int, ...]]:
        counts, size = self[f"{folder}/unit_counts"], self.shape("scene/visibility")[1:]
        if counts.dtype.kind != "i" or not ((counts >= 0) & (counts <= MAX_UNITS)).all():
            raise ValueError("a count of units is out of range")
        if len(size) != 2 or 0 in size:
            raise ValueError("scene/visibility is not a map")
        return {
            f"{folder}/{name}": (int(counts.sum()) if name in ("units", "tags") else scenes, *row)
            for name, row in (rows | {"visibility": size}).items()
        }

    @contextlib.contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                yield archive
        except UsageError:
            raise
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise UsageError(f"Cannot read the episode {self.path}: {error.strerror}.") from None
        except KeyError as error:
            raise self.damaged(f"it has no {error.args[0]}") from error
        except Exception as error:  # a damaged file can fail in any way
            raise self.damaged(str(error).partition("\n")[0][:100]) from error

    def damaged(self, reason: str) -> UsageError:
        return UsageError(
            f"{self.path} is damaged, or is not an sc2agents episode ({reason}). "
            "Copy it again, or make one with `sc2agents record`."
        )


def _read_layout(member: IO[bytes]) -> _Layout:
    if npy.read_magic(member) != (1, 0):
        raise ValueError("an array has an unknown header")
    shape, is_fortran, dtype = npy.read_array_header_1_0(member)
    layout = _Layout(shape, dtype)
    if dtype.hasobject or (is_fortran and len(shape) > 1):
        raise ValueError("it holds a pickle or a transposed array")
    if layout.row_bytes > MAX_ROW_BYTES or math.prod(shape) * dtype.itemsize > MAX_BYTES:
        raise ValueError("an array is over the size limit")
    return layout


def _nest(arrays: dict[KeyPath, Array]) -> Any:
    if () in arrays:
        return arrays[()]
    parts = {
        key: _nest({path[1:]: array for path, array in arrays.items() if path[0] == key})
        for key in dict.fromkeys(path[0] for path in arrays)
    }
    return parts if all(isinstance(key, str) for key in parts) else tuple(parts.values())


def episode_paths(path: str | Path) -> list[Path]:
    """The file itself, or the episode files in a folder, by name."""
    path = Path(path).expanduser()
    if not path.is_dir():
        return [path]
    if found := sorted(file for file in path.glob("*.npz") if not file.name.startswith(".")):
        return found
    raise UsageError(f"{path} holds no .npz episode. Make some with `sc2agents record`.")
