"""The one interface a backend implements: N games stepped into the caller's arrays."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sc2gym import spec
from sc2gym.errors import UsageError, check_choice, check_integer

MIN_SIZE, MAX_SIZE = 16, 128
MAX_GAMES = 65_536
MAX_LISTED_UNITS = 512
MAX_STEP_MUL = 14_400
_WAITS = np.array(spec.WAITS, np.int64)

Array = NDArray[Any]
Spawn = Sequence[tuple[str, float, float]]  # (type name, world x, world y)


@dataclasses.dataclass(frozen=True)
class Settings:
    """What is played and what is observed: the options that mean the same on every backend."""

    map_name: str = "MoveToBeacon"
    screen_size: int = 64
    minimap_size: int = 64
    step_mul: int = 8
    screen_layers: tuple[str, ...] = ("player_relative", "selected", "unit_type", "unit_hit_points")
    minimap_layers: tuple[str, ...] = ("visibility_map", "camera", "player_relative")
    unit_list: int = 0  # rows in the `units` observation; 0 leaves it out
    clock: bool = False  # whether to observe `game_loop`
    last_action: bool = False  # whether to observe the function just called, and its refusal
    waits: bool = False  # whether an action ends with a choice among `spec.WAITS`

    def __post_init__(self) -> None:
        if not isinstance(self.map_name, str):
            raise UsageError(f"map_name must be a map's name, not {self.map_name!r}.")
        for name in ("clock", "last_action", "waits"):
            if not isinstance(getattr(self, name), bool):
                raise UsageError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        for name, low, high in (
            ("screen_size", MIN_SIZE, MAX_SIZE),
            ("minimap_size", MIN_SIZE, MAX_SIZE),
            ("step_mul", 1, MAX_STEP_MUL),
            ("unit_list", 0, MAX_LISTED_UNITS),
        ):
            object.__setattr__(self, name, check_integer(name, getattr(self, name), low, high))
        for surface, table in (("screen", spec.SCREEN_LAYERS), ("minimap", spec.MINIMAP_LAYERS)):
            names = getattr(self, f"{surface}_layers")
            if not isinstance(names, list | tuple):
                raise UsageError(f"{surface}_layers must be a list of layer names, not {names!r}.")
            for name in names:
                check_choice(f"{surface} layer", name, table)
                if names.count(name) > 1:
                    raise UsageError(f"{surface}_layers names {name!r} twice. Name it once.")
            object.__setattr__(self, f"{surface}_layers", tuple(names))

    def layers(self, surface: str) -> tuple[spec.Layer, ...]:
        """The chosen layers of "screen" or "minimap"."""
        if surface == "screen":
            return tuple(spec.SCREEN_LAYERS[name] for name in self.screen_layers)
        return tuple(spec.MINIMAP_LAYERS[name] for name in self.minimap_layers)

    def size(self, surface: str) -> int:
        return self.screen_size if surface == "screen" else self.minimap_size

    def action_sizes(self) -> tuple[int, ...]:
        """The number of values in each entry of an action: `spec.Column`, then any wait."""
        sizes = [len(spec.FUNCTIONS)]
        for argument in spec.ARGUMENTS.values():
            sizes += [self.size(argument.surface)] * 2 if argument.surface else [argument.size]
        return (*sizes, len(spec.WAITS)) if self.waits else tuple(sizes)


def steps_waited(actions: Array) -> Array:
    """[N] int64: for how many steps each of `actions`, with a wait or without, lets a game run."""
    if actions.shape[1] > spec.WAIT:
        return _WAITS[actions[:, spec.WAIT]]  # type: ignore[no-any-return]
    return np.ones(len(actions), np.int64)


def layer_dtype(layers: Sequence[spec.Layer]) -> np.dtype[Any]:
    """The smallest type that holds these layers: unit ids reach 1961 and hit points 10000."""
    return np.dtype(np.uint8 if all(layer.scale <= 256 for layer in layers) else np.int16)


class Observations(NamedTuple):
    """What N games show. The caller owns these C-contiguous arrays; a backend fills whole rows."""

    screen: Array  # [N, layers, y, x], of layer_dtype
    minimap: Array  # [N, layers, y, x], of layer_dtype
    player: Array  # [N, len(spec.Player)] int32
    available: Array  # [N, len(spec.FUNCTIONS)] int8, 1 where the function may be called
    # Units in sight, oldest first, then empty rows. If they do not fit, the youngest are left out.
    units: Array  # [N, unit_list, len(spec.UnitColumn)] float32
    game_loop: Array  # [N, 1] int32, counted from the episode's start

    @staticmethod
    def layout(settings: Settings) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
        """The shape and type of each field, for one game."""
        fields: dict[str, tuple[tuple[int, ...], np.dtype[Any]]] = {}
        for surface in ("screen", "minimap"):
            layers, size = settings.layers(surface), settings.size(surface)
            fields[surface] = (len(layers), size, size), layer_dtype(layers)
        return fields | {
            "player": ((len(spec.Player),), np.dtype(np.int32)),
            "available": ((len(spec.FUNCTIONS),), np.dtype(np.int8)),
            "units": ((settings.unit_list, len(spec.UnitColumn)), np.dtype(np.float32)),
            "game_loop": ((1,), np.dtype(np.int32)),
        }

    @classmethod
    def allocate(cls, settings: Settings, games: int) -> "Observations":
        fields = cls.layout(settings).values()
        return cls(*(np.zeros((games, *shape), dtype) for shape, dtype in fields))


class Outcomes(NamedTuple):
    """What one step did in each of N games. Every array is [N], and owned by the caller."""

    reward: Array  # float32: the change in the map's score
    terminated: Array  # bool: the army is lost
    truncated: Array  # bool: the clock ran out
    # bool: the game broke down. No observation is written, and the game needs a reset.
    fault: Array
    # int32: why the order was refused, as the protocol's ActionResult code; 0 if it was not
    rejection: Array

    @classmethod
    def allocate(cls, games: int) -> "Outcomes":
        return cls(*(np.zeros(games, dtype) for dtype in (np.float32, bool, bool, bool, np.int32)))


class Scene(NamedTuple):
    """One game as its player may see it, whatever layers were asked for: enough to draw it."""

    units: Array  # [units in sight, len(spec.UnitColumn)] float32, oldest first
    tags: Array  # [units in sight] int64
    visibility: Array  # [y, x] uint8 over the whole map, top row first: 0 hidden, 1 seen, 2 visible
    camera: tuple[float, float]  # the world position of the screen's centre
    game_loop: int


class Batch(Protocol):
    """N independent games. A method touches only the games that its `mask` ([N] bool) picks.

    A batch never resets a game by itself. The caller checks that each action is in range and
    replaces unavailable functions with no_op.
    """

    # Whose scores these are: "sim", "sc2", or "standin" (the simulator behind the protocol).
    label: str

    def reset(
        self, mask: Array, seeds: Array, out: Observations, spawn: Spawn | None = None
    ) -> None:
        """Start new episodes. `seeds` is [N] int64: below 2**32, or -1 to go on with the game's
        own random stream. A game's first reset always has a seed."""

    def step(self, mask: Array, actions: Array, out: Observations, outcomes: Outcomes) -> None:
        """Apply `actions` ([N, entries] int32), then run `step_mul` game loops for each of their
        `steps_waited`, or until the episode ends."""

    def apply(self, mask: Array, actions: Array) -> None:
        """Apply `actions` and let no time pass, so that the next step carries several functions."""

    def observe(self, mask: Array, out: Observations) -> None:
        """Write the latest observations again."""

    def observe_as(self, settings: Settings) -> Observations:
        """Every game's latest, as other `settings` would show them."""

    def scene(self, game: int) -> Scene: ...

    def describe_rejection(self, code: int) -> str:
        """The protocol's name for a code in `Outcomes.rejection`, such as "NotEnoughMinerals"."""

    def close(self) -> None: ...
