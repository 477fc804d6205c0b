"""Reads an environment's Gymnasium spaces into an `Interface`."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sc2agents.envs import masks
from sc2agents.envs.forms import Form, parts_of
from sc2agents.envs.interface import Head, Input, InputKind, Interface
from sc2agents.envs.layouts import resolve_layout
from sc2gym import spec
from sc2gym.errors import UsageError, check_choice
from sc2gym.spaces import FeatureLayers, FunctionCalls, Pixel, Point, UnitList

Path = tuple[str | int, ...]
_GAME_INPUTS: dict[str, InputKind] = {
    "player": "player",
    "available": "available",
    "game_loop": "clock",
    "last_action": "last_action",
}
_SMALLEST_GREY_IMAGE = 8  # anything narrower with two axes is a stack of vectors
_LONGEST_EPISODE = 2**19
_log = logging.getLogger(__name__)


def describe(
    observation_space: spaces.Space[Any],
    action_space: spaces.Space[Any],
    *,
    layout: str | None = None,
    functions: Sequence[str] | None = None,
    fixed_arguments: Sequence[str] = (),
    hidden_inputs: Sequence[str] = (),
    episode_loops: int | None = None,
    bare_space: spaces.Space[Any] | None = None,
) -> Interface:
    """`functions` limits the game's functions (no_op is always kept), `fixed_arguments` stay 0,
    and the network never sees `hidden_inputs`. `bare_space` is the game's own, under any wrappers:
    one that stacks frames leaves plain boxes, which no longer say what they hold."""
    is_game = isinstance(action_space, FunctionCalls)
    leaves = {
        "/".join(map(str, path)) or "observation": (path, space)
        for path, space in leaves_of(observation_space, ())
    }
    for name in hidden_inputs:
        check_choice("input", name, leaves)
    is_stacked = is_game and "available" in leaves and "available" not in hidden_inputs
    is_stacked = is_stacked and len(leaves["available"][1].shape or ()) > 1
    bare = dict(parts_of(bare_space)) if is_stacked and bare_space is not None else {}
    inputs = []
    for name, (path, space) in leaves.items():
        if name in hidden_inputs:
            continue
        frames = _frames(space, bare.get(name))
        space = bare[name] if frames else space
        if is_game and name in _GAME_INPUTS and len(space.shape or ()) == 1:
            kind = _GAME_INPUTS[name]
            dtype = {"available": "bool", "last_action": "int64"}.get(kind, "int32")
            scale = (episode_loops or _LONGEST_EPISODE) if kind == "clock" else 1.0
            item = Input(name, kind, space.shape or (), dtype, path, scale=scale)
        elif is_game and name == "available":
            raise UsageError(
                f"The input 'available' has shape {space.shape}. Leave it as the game gives it, "
                "or stack it once, with FrameStackObservation."
            )
        else:
            item = _input(name, path, space, layout)
        inputs.append(_stacked(item, frames) if frames else item)
    if not inputs:
        raise UsageError("The agent would see nothing. Take an input out of hidden_inputs.")

    if not isinstance(action_space, FunctionCalls):
        return describe_actions(action_space, tuple(inputs))
    names = tuple(dict.fromkeys(("no_op", *(functions or spec.FUNCTION_IDS))))
    heads = tuple(_function_heads(action_space, names, fixed_arguments))
    return Interface(tuple(inputs), heads, action_space.shape, str(action_space.dtype), names)


def describe_actions(space: spaces.Space[Any], inputs: tuple[Input, ...] = ()) -> Interface:
    """For any actions but the game's function calls. A point is on the first of `inputs`."""
    heads = tuple(_plain_heads(space, surface=inputs[0].name if inputs else ""))
    if parts_of(space):
        return Interface(inputs, heads, (len(heads),), action_form=Form.of(space))
    return Interface(inputs, heads, space.shape or (), str(space.dtype))


def with_mask(interface: Interface, envs: Any) -> Interface:
    """`interface`, obeying the action mask of `envs` if a reset shows that it has one."""
    if interface.functions:  # the game has its own, and a reset could launch it
        if any("action_mask" in item.path for item in interface.inputs):
            _log.warning("The game's mask is `available`: action_mask is only an input.")
        return interface
    observations, info = envs.reset(seed=0)
    masked = dataclasses.replace(interface, is_masked=True)
    mask = masked.mask_beside(envs, info)
    if mask is None and masks.mask_in(observations) is None:
        return interface
    masked.pack(observations, mask=mask)  # one that does not fit is refused now
    return masked


def _frames(space: spaces.Space[Any], bare: spaces.Space[Any] | None) -> int:
    """How many frames of `bare` are stacked in `space`; 0 if it is something else."""
    if bare is None or not space.shape or space.dtype != bare.dtype:
        return 0
    return space.shape[0] if space.shape[1:] == bare.shape else 0


def _stacked(item: Input, frames: int) -> Input:
    if item.kind in ("available", "units", "last_action"):  # only what is there now can be chosen
        return dataclasses.replace(item, is_stacked=True)
    return dataclasses.replace(item, shape=(frames, *item.shape), layers=frames * item.layers)


def leaves_of(space: spaces.Space[Any], path: Path) -> Iterator[tuple[Path, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in parts_of(space):
            yield from leaves_of(part, (*path, key))
    else:
        yield path, space


def _ranges(space: spaces.Discrete[Any] | spaces.MultiDiscrete[Any]) -> tuple[tuple[int, int], ...]:
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return tuple(zip(np.ravel(space.start).tolist(), np.ravel(counts).tolist(), strict=True))


def _input(name: str, path: Path, space: spaces.Space[Any], layout: str | None) -> Input:
    shape = tuple(int(size) for size in space.shape or ())
    if isinstance(space, FeatureLayers):
        if layout not in (None, space.layout):
            raise UsageError(
                f"The input {name!r}, of shape {shape}, declares the layout {space.layout}, but "
                f"layout={layout} was given. Leave `layout` out: the space's own is used."
            )
        return Input(name, "layers", shape, str(space.dtype), path, space.layout, space.layers)
    if isinstance(space, UnitList):
        return Input(name, "units", shape, "float32", path)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Input(name, "categories", shape, "int64", path, ranges=_ranges(space))
    if not isinstance(space, spaces.Box | spaces.MultiBinary) or len(shape) > 4:
        raise UsageError(
            f"The input {name!r} is a {space}, which no network here reads. List it in "
            "hidden_inputs, or wrap the environment to give Box (up to 4 axes), Discrete, "
            "MultiDiscrete or MultiBinary observations."
        )

    is_bytes = space.dtype in (np.uint8, np.bool_) or isinstance(space, spaces.MultiBinary)
    dtype = "uint8" if is_bytes else "float32"
    is_grey = len(shape) == 2 and is_bytes and min(shape) >= _SMALLEST_GREY_IMAGE
    if len(shape) < 3 and not is_grey:
        return Input(name, "vector", shape, dtype, path)
    brightest = float(np.max(space.high)) if isinstance(space, spaces.Box) else 1.0
    scale = brightest if 0 < brightest < 2**16 else 1.0
    layout = "NCHW" if is_grey else resolve_layout(name, shape, layout)
    return Input(name, "image", shape, dtype, path, layout, scale=scale)


def _function_heads(
    space: FunctionCalls, names: tuple[str, ...], fixed_arguments: Sequence[str]
) -> list[Head]:
    for name in fixed_arguments:
        check_choice("argument", name, spec.ARGUMENTS)
    needed = {argument for name in names for argument in spec.function_named(name).arguments}
    heads = [Head("function", len(names), (int(spec.Column.FUNCTION),))]
    for name, argument in spec.ARGUMENTS.items():
        if name in needed and name not in fixed_arguments:
            column, size = int(argument.column), int(space.nvec[argument.column])
            heads.append(
                Head(name, size**2, (column, column + 1), argument.surface, size)
                if argument.surface
                else Head(name, size, (column,))
            )
    if space.waits:
        heads.append(Head("wait", len(spec.WAITS), (spec.WAIT,)))
    return heads


def _plain_heads(space: spaces.Space[Any], surface: str) -> list[Head]:
    if isinstance(space, Pixel):
        return [Head("screen", space.size**2, (0,), surface, space.size)]
    ranges: list[tuple[int, int]] = []
    for _, part in list(leaves_of(space, ())) or [((), space)]:
        if isinstance(part, spaces.MultiBinary):
            ranges += [(0, 2)] * int(np.prod(part.shape))
        elif isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
            ranges += _ranges(part)
        else:
            advice = " For continuous ones, wrap it in gymnasium.wrappers.DiscretizeAction."
            raise UsageError(
                f"The environment takes {part} as an action, but these algorithms choose among "
                "discrete ones: Discrete, MultiDiscrete or MultiBinary, or a Tuple or Dict of "
                f"those.{advice if isinstance(part, spaces.Box) else ''}"
            )
    heads = [
        Head(f"action_{column}", count, (column,), start=start)
        for column, (start, count) in enumerate(ranges)
    ]
    if isinstance(space, Point):
        x = len(heads) - 2
        heads[x:] = [Head("screen", space.size**2, (x, x + 1), surface, space.size)]
    return heads
