"""Views of a batch of games: what a user's observations and actions look like."""

import reprlib
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from sc2gym import spec
from sc2gym.batch import Array, Observations, Settings
from sc2gym.errors import UsageError, check_choice, check_integer, unknown
from sc2gym.spaces import LAYOUTS, FeatureLayers, FunctionCalls, Pixel, Point, UnitList
from sc2gym.spec import Column

Observation = dict[str, Array] | Array
_MAX_INT32 = 2**31 - 1


def function_call(settings: Settings, name: str, wait: int = 1, **arguments: Any) -> Array:
    """The action that calls a pysc2 function. Points are (x, y); omitted arguments are 0."""
    function = spec.function_named(name)
    action = np.zeros(len(Column) + settings.waits, np.int64)
    if check_integer("wait", wait, 1, spec.WAITS[-1]) not in spec.WAITS:
        raise UsageError(f"wait must be one of {spec.WAITS} steps, not {wait}.")
    if wait > 1 and not settings.waits:
        raise UsageError(f"To wait for {wait} steps, make the environment with waits=True.")
    action[spec.WAIT :] = spec.WAITS.index(wait)
    action[Column.FUNCTION] = function.id
    for key, value in arguments.items():
        if key not in function.arguments:
            raise unknown(f"argument of {name}", key, function.arguments)
        argument = spec.ARGUMENTS[key]
        if not argument.surface:
            number = int(value) if isinstance(value, bool | np.bool_) else value
            action[argument.column] = check_integer(key, number, 0, argument.size - 1)
        elif np.shape(value) == (2,):
            last = settings.size(argument.surface) - 1
            action[argument.column] = check_integer(f"x of {key}", value[0], 0, last)
            action[argument.column + 1] = check_integer(f"y of {key}", value[1], 0, last)
        else:
            raise UsageError(f"{key} must be a pixel (x, y), not {value!r}.")
    return action


def checked_actions(actions: Any, space: gym.Space[Any], batch: tuple[int, ...]) -> Array:
    """`actions` as integers of shape [*batch, *space.shape], each inside `space`."""
    shape = (*batch, *(space.shape or ()))
    try:
        array = np.asarray(actions)
    except (ValueError, TypeError, RuntimeError):  # ragged, or tensors that carry gradients
        array = np.asarray(None)
    if array.dtype.kind not in "iu" or array.shape != shape:
        found = f"a {type(actions).__name__}: {reprlib.repr(actions)}"
        if array.dtype != object:
            found += f" (shape {array.shape}, {array.dtype})"
        raise UsageError(
            f"step() takes whole numbers of shape {shape}, as action_space.sample() gives, but got "
            f"{found}. Pass the action alone, from agent.act(obs) or env.unwrapped.action(...)."
        )
    sizes = space.n if isinstance(space, gym.spaces.Discrete) else space.nvec  # type: ignore[attr-defined]
    outside = array.astype(np.uint64) >= np.uint64(sizes)  # a negative number wraps round
    if np.count_nonzero(outside):
        where = tuple(np.argwhere(outside)[0])
        entry = "The action" if not space.shape else f"Entry {where[-1]} of the action"
        if isinstance(space, FunctionCalls):
            entry += f" ({'wait' if where[-1] == spec.WAIT else Column(where[-1]).name.lower()})"
        last = np.broadcast_to(sizes, shape)[where] - 1
        raise UsageError(f"{entry} is {array[where]}, but must be from 0 to {last}.")
    return array


class View(Protocol):
    """Translates between a user's spaces and a backend's arrays, N games at a time."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    selects_army_at_reset: bool

    def observe(self, seen: Observations) -> Observation:
        """What the user sees. It may share memory with `seen`."""

    def allowed(self, seen: Observations) -> Array:
        """[N, values] bool: which values of each entry of an action, end to end, may be used."""

    def translate(self, actions: Array) -> list[Array]:
        """The function calls that make up one step, each [N, entries] int32."""


def _in_layout(layers: Array, layout: str) -> Array:
    """[N, C, H, W] layers in `layout`. Stacking planes is quicker than copying a transpose."""
    return layers if layout == "NCHW" else np.stack(list(layers.swapaxes(0, 1)), axis=-1)


def _all_allowed(space: gym.Space[Any], seen: Observations) -> Array:
    return np.ones((len(seen.available), gym.spaces.flatdim(space)), bool)


class FullView:
    """The game's own interface: a dictionary of observations, and function calls."""

    selects_army_at_reset = False

    def __init__(self, settings: Settings, layout: str) -> None:
        check_choice("layout", layout, LAYOUTS)
        self.settings, self._layout = settings, layout
        parts: dict[str, gym.Space[Any]] = {
            surface: FeatureLayers(layers, settings.size(surface), layout)
            for surface in ("screen", "minimap")
            if (layers := settings.layers(surface))
        }
        self._surfaces = tuple(parts)
        parts["player"] = gym.spaces.Box(0, _MAX_INT32, (len(spec.Player),), np.int32)
        parts["available"] = gym.spaces.MultiBinary(len(spec.FUNCTIONS))
        if settings.unit_list:
            parts["units"] = UnitList(settings.unit_list)
        if settings.clock:
            parts["game_loop"] = gym.spaces.Box(0, _MAX_INT32, (1,), np.int32)
        self._others = tuple(key for key in parts if key not in self._surfaces)
        if settings.last_action:  # which `Games` fills in: the function's id, and 1 if refused
            parts["last_action"] = gym.spaces.Box(0, len(spec.FUNCTIONS) - 1, (2,), np.int32)
        self.observation_space: gym.Space[Any] = gym.spaces.Dict(parts)
        self.action_space: gym.Space[Any] = FunctionCalls(settings)

    def observe(self, seen: Observations) -> Observation:
        layers = {key: _in_layout(getattr(seen, key), self._layout) for key in self._surfaces}
        return layers | {key: getattr(seen, key) for key in self._others}

    def allowed(self, seen: Observations) -> Array:
        allowed = _all_allowed(self.action_space, seen)
        allowed[:, : len(spec.FUNCTIONS)] = seen.available
        return allowed

    def translate(self, actions: Array) -> list[Array]:
        return [np.ascontiguousarray(actions, np.int32)]


class MoveView:
    """The screen alone, and a pixel for the Marines to walk to.

    `form` is "pixel" for y * size + x, "point" for (x, y), or "marine_and_point" for
    (0 both, 1 the first or 2 the second Marine; x; y). With `flat_order` "xy", a pixel is
    x * size + y, as in the old sc2gym package.
    """

    selects_army_at_reset = True

    def __init__(self, settings: Settings, layout: str, form: str, flat_order: str = "yx") -> None:
        check_choice("flat_order", flat_order, ("yx", "xy"))
        if not settings.screen_layers:
            raise UsageError("A move-only environment shows the screen: name a screen layer.")
        if settings.unit_list or settings.clock:
            raise UsageError("For unit_list or clock, use SC2Game-v0: this id shows the screen.")
        if settings.waits:
            raise UsageError("For waits, use SC2Game-v0: this id's action is a move alone.")
        self._layout, self._form, self._size = layout, form, settings.screen_size
        self.observation_space: gym.Space[Any] = FeatureLayers(
            settings.layers("screen"), self._size, layout
        )
        self._major, self._minor = (Column[f"SCREEN_{axis}"] for axis in flat_order.upper())
        self.action_space: gym.Space[Any]
        if form != "pixel":
            self.action_space = Point(self._size, (3,) if form == "marine_and_point" else ())
        elif flat_order == "yx":
            self.action_space = Pixel(self._size)
        else:  # not a Pixel, which tells a network that actions are laid out as the screen is
            self.action_space = gym.spaces.Discrete(self._size**2)

    def observe(self, seen: Observations) -> Observation:
        return _in_layout(seen.screen, self._layout)

    def allowed(self, seen: Observations) -> Array:
        return _all_allowed(self.action_space, seen)

    def translate(self, actions: Array) -> list[Array]:
        move = calls_of("Move_screen", len(actions))
        if self._form == "pixel":
            move[:, self._major], move[:, self._minor] = np.divmod(actions, self._size)
        else:
            move[:, Column.SCREEN_X], move[:, Column.SCREEN_Y] = actions[:, -2], actions[:, -1]
        if self._form != "marine_and_point":
            return [move]
        marine = actions[:, 0].astype(np.int32)
        pick = calls_of("select_unit", len(actions))
        pick[:, Column.SELECT_UNIT_ID] = marine - 1
        pick[marine == 0] = 0  # no_op: keep both
        return [calls_of("select_army", len(actions)), pick, move]


def calls_of(name: str, games: int) -> Array:
    """[games, len(Column)] int32: one function for every game, with all arguments 0."""
    calls = np.zeros((games, len(Column)), np.int32)
    calls[:, Column.FUNCTION] = spec.FUNCTION_IDS[name]
    return calls
