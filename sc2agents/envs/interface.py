"""What an agent sees and does, as plain data that travels with its checkpoint.

Inside the toolkit an observation is a dictionary of compact arrays, one for each `Input` (several
for a list of units), and an action is one index for each `Head`. This module converts both from and
to an environment's own.
"""

import dataclasses
import functools
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from sc2agents.envs import masks, unit_features
from sc2agents.envs.forms import Form
from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.errors import UsageError

InputKind = Literal[
    "layers",
    "image",
    "vector",
    "categories",
    "player",
    "clock",
    "units",
    "available",
    "last_action",
]
LEGAL = "/legal"  # the packed action mask, under a name that no input has
Packed = dict[str, Array]


@dataclasses.dataclass(frozen=True)
class Input:
    name: str
    kind: InputKind
    shape: tuple[int, ...]  # of one observation, as the environment gives it
    dtype: str
    path: tuple[str | int, ...] = ()  # where it lies in a nested observation
    layout: str = ""  # of layers and images: "NCHW" or "NHWC"
    layers: tuple[spec.Layer, ...] = ()
    scale: float = 1.0  # an image's brightest value, or the loops in the clock's episode
    ranges: tuple[tuple[int, int], ...] = ()  # (first value, count) of each category
    is_stacked: bool = False  # whether frames of `shape` come stacked, and the newest is read

    @property
    def image_shape(self) -> tuple[int, int, int]:
        """(channels, height, width), whatever the layout. Stacked frames count as channels."""
        shape = (1, 1, *self.shape)[-4:]
        if self.layout == "NHWC":
            return shape[0] * shape[3], shape[1], shape[2]
        return shape[0] * shape[1], shape[2], shape[3]

    def parts(self) -> unit_features.Described:
        """Of a list of units: the shape and type of each array that describes it."""
        return unit_features.shapes(self.shape)

    def find(self, observation: Any) -> Array:
        try:
            for key in self.path:
                observation = observation[key]
            array = np.asarray(observation)
        except (KeyError, IndexError, TypeError, ValueError):
            array = np.asarray(None)
        if array.dtype.kind not in "biuf":
            raise UsageError(
                f"This observation holds no array for the input {self.name!r}. Pass the "
                "observation alone, from an environment like the one agent.make_env() gives."
            )
        return self.newest(array)

    def newest(self, array: Array) -> Array:
        has_frames = self.is_stacked and array.ndim > len(self.shape)
        return array.take(-1, -1 - len(self.shape)) if has_frames else array


@dataclasses.dataclass(frozen=True)
class Head:
    """One choice that the policy makes. A point is chosen as y * side + x."""

    name: str
    size: int
    columns: tuple[int, ...]  # its place in the environment's action; two for (x, y)
    surface: str = ""  # of a point: the name of the input that it points into
    side: int = 0  # of a point: the surface's size in pixels
    start: int = 0  # the environment's value for index 0


@dataclasses.dataclass(frozen=True)
class Interface:
    inputs: tuple[Input, ...]
    heads: tuple[Head, ...]
    action_shape: tuple[int, ...]
    action_dtype: str = "int64"
    functions: tuple[str, ...] = ()  # the pysc2 functions that the first head picks from
    action_form: Form | None = None  # of a Tuple or Dict action, whose `action_shape` is flat
    is_masked: bool = False  # whether the environment's own action mask is obeyed
    maps: tuple[str, ...] = ()  # of an agent that learned several. Only its critic is told which.
    # The types that `pack` leaves out of a list. The config says which, so this is not stored.
    ignored_units: Annotated[tuple[str, ...], Field(exclude=True)] = ()

    @functools.cached_property
    def function_ids(self) -> Array:
        return np.array([spec.FUNCTION_IDS[name] for name in self.functions], np.int64)

    @functools.cached_property
    def uses(self) -> Array:
        """[functions, heads] bool: the heads that make up a call of each function."""
        calls = [
            ("function", "wait", *spec.function_named(name).arguments) for name in self.functions
        ]
        return np.array([[head.name in call for head in self.heads] for call in calls], bool)

    @functools.cached_property
    def _function_indices(self) -> Array:
        """The inverse of `function_ids`. A function that this agent lacks reads as no_op."""
        indices = np.zeros(len(spec.FUNCTIONS), np.int64)
        indices[self.function_ids] = np.arange(len(self.functions))
        return indices

    @property
    def has_waits(self) -> bool:
        return self.heads[-1].name == "wait"

    def waits_in(self, choices: Array) -> Array:
        """How many steps each of `choices` [..., heads] lets the game run."""
        return np.take(spec.WAITS, choices[..., -1] * self.has_waits)

    def inputs_of(self, *kinds: InputKind) -> list[Input]:
        return [item for item in self.inputs if item.kind in kinds]

    def packed_shapes(self) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
        """The shape and type of each array that `pack` gives, for one observation."""
        shapes: dict[str, Any] = {}
        for item in self.inputs:
            if item.kind == "units":
                shapes |= dict(zip(item.parts().names(item.name), item.parts(), strict=True))
            else:
                shape = (len(self.functions),) if item.kind == "available" else item.shape
                shapes[item.name] = shape, np.dtype(item.dtype)
        if self.is_masked:
            shapes[LEGAL] = (sum(head.size for head in self.heads),), np.dtype(bool)
        return shapes

    def is_batch(self, observation: Any) -> bool:
        return self.inputs[0].find(observation).ndim > len(self.inputs[0].shape)

    def pack(
        self, observations: Any, batched: bool = True, mask: Any = None, room: Packed | None = None
    ) -> Packed:
        """The arrays that the network reads, each [B, ...]. It shares memory where it can.

        `mask` is an action mask that came beside the observations. With none, all is allowed.
        What has to be computed is written into `room`, if there is one.
        """
        packed: Packed = {}
        for item in self.inputs:
            array = item.find(observations)
            array = array if batched else array[None]
            if array.ndim == 0 or array.shape[1:] != item.shape:
                raise UsageError(
                    f"The input {item.name!r} has shape {item.find(observations).shape}, but this "
                    f"agent takes {item.shape}{f' in {item.layout}' if item.layout else ''}, or a "
                    "batch of those. agent.make_env() gives an environment that fits."
                )
            packed |= self.pack_input(item, array, room)
        if self.is_masked:
            mask = masks.mask_in(observations) if mask is None else mask
            packed[LEGAL] = self.legal(mask, len(array), batched)
        return packed

    def pack_input(self, item: Input, array: Array, room: Packed | None = None) -> Packed:
        """What `pack` makes of one input's [B, *item.shape]."""
        if item.kind == "available":
            array = array[:, self.function_ids]
        array = np.ascontiguousarray(array, item.dtype)
        if item.kind == "last_action":
            array = np.column_stack([self._function_indices[array[:, 0]], array[:, 1]])
        if item.kind != "units":
            return {item.name: array}
        side = {head.surface: head.side for head in self.heads}
        sides = side.get("screen", 1), side.get("minimap", 1)
        names = unit_features.Described.names(item.name)
        out = unit_features.Described(*(room[name] for name in names)) if room else None
        described = unit_features.describe(array, self.ignored_units, sides, out)
        return dict(zip(names, described, strict=True))

    def mask_beside(self, envs: Any, info: dict[str, Any]) -> Array | None:
        """[N, values] bool: the mask that `envs` gave outside its latest observations, if any."""
        mask = masks.mask_beside(envs, info) if self.is_masked else None
        return None if mask is None else self._flags(mask, envs.num_envs, batched=True)

    def legal(self, mask: Any, games: int, batched: bool = True) -> Array:
        """[games, choices] bool: the choices that `mask` allows, of every head in turn.

        Where it allows a head nothing, as after an episode's end, it is taken to allow anything.
        """
        entries = np.split(self._flags(mask, games, batched), np.cumsum(self._entry_sizes)[:-1], 1)
        entries = [flags | ~flags.any(1, keepdims=True) for flags in entries]
        heads = []
        for head in self.heads:
            x, *y = (entries[column] for column in head.columns)
            heads.append((y[0][:, :, None] & x[:, None]).reshape(games, -1) if y else x)
        return np.concatenate(heads, 1)

    @functools.cached_property
    def _entry_sizes(self) -> list[int]:
        return [h.side if len(h.columns) == 2 else h.size for h in self.heads for _ in h.columns]

    def _flags(self, mask: Any, games: int, batched: bool) -> Array:
        if mask is None:
            return np.ones((games, sum(self._entry_sizes)), bool)
        keys = self.action_form.keys() if self.action_form else []
        return masks.flags(mask, self._entry_sizes, keys, games if batched else None)

    def to_env(self, choices: Array) -> Any:
        """[B, heads] indices as the environment's actions: [B, *action_shape], or nested arrays."""
        if self.functions:
            choices = choices * self.uses[choices[:, 0]]
        actions = np.zeros((len(choices), int(np.prod(self.action_shape))), self.action_dtype)
        for head, choice in zip(self.heads, choices.T, strict=True):
            if len(head.columns) == 2:
                y, x = np.divmod(choice, head.side)
                actions[:, head.columns[0]], actions[:, head.columns[1]] = x, y
            else:
                actions[:, head.columns[0]] = choice + head.start
        if self.functions:
            actions[:, spec.Column.FUNCTION] = self.function_ids[choices[:, 0]]
        if self.action_form:
            return self.action_form.nested(iter(actions.T))
        return actions.reshape(len(choices), *self.action_shape)

    def from_env(self, actions: Array) -> Array:
        """The inverse of `to_env`, from flat actions. A function that it lacks is an error."""
        flat = np.asarray(actions).reshape(len(actions), -1).astype(np.int64)
        choices = np.empty((len(flat), len(self.heads)), np.int64)
        for index, head in enumerate(self.heads):
            choices[:, index] = flat[:, head.columns[0]] - head.start
            if len(head.columns) == 2:
                choices[:, index] += flat[:, head.columns[1]] * head.side
        if self.functions:
            matches = choices[:, :1] == self.function_ids
            if not matches.any(1).all():
                name = spec.FUNCTIONS[choices[~matches.any(1), 0][0]].name
                raise UsageError(f"This agent cannot call {name}. Add it to `functions`.")
            choices[:, 0] = matches.argmax(1)
            choices *= self.uses[choices[:, 0]]
        return choices

    def difference(self, other: "Interface") -> str | None:
        """The first thing, in words, that keeps an agent made for `self` from playing `other`."""
        parts: dict[str, Any] = {
            "input": (self.inputs, other.inputs),
            "action": (self.heads, other.heads),
        }
        for part, (ours, theirs) in parts.items():
            names = [[item.name for item in items] for items in (ours, theirs)]
            if names[0] != names[1]:
                return f"its {part}s are {names[0]}, not {names[1]}"
            for mine, yours in zip(ours, theirs, strict=True):
                for field in dataclasses.fields(mine):
                    have, want = getattr(mine, field.name), getattr(yours, field.name)
                    # Arrays are cast on the way in, and a clock may run on another map.
                    if have != want and field.name not in ("dtype", "scale"):
                        return f"the {field.name} of its {part} {mine.name!r} is {have}, not {want}"
        if self.action_form != other.action_form:
            return "its actions are nested in another way"
        if self.functions != other.functions:
            return f"its functions are {list(self.functions)}, not {list(other.functions)}"
        return None
