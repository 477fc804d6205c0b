"""Reads an environment's Gymnasium spaces into an `Interface`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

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
}
_SMALLEST_GREY_IMAGE = 8  # anything narrower with two axes is a stack of vectors
_LONGEST_EPISODE = 2**19


def describe(
    observation_space: spaces.Space[Any],
    action_space: spaces.Space[Any],
    *,
    layout: str | None = None,
    functions: Sequence[str] | None = None,
    fixed_arguments: Sequence[str] = (),
    hidden_inputs: Sequence[str] = (),
    episode_loops: int | None = None,
) -> Interface:
    """`functions` limits the game's functions (no_op is always kept), `fixed_arguments` stay 0,
    and the network never sees `hidden_inputs`."""
    is_game = isinstance(action_space, FunctionCalls)
    leaves = {
        "/".join(map(str, path)) or "observation": (path, space)
        for path, space in leaves_of(observation_space, ())
    }
    for name in hidden_inputs:
        check_choice("input", name, leaves)
    inputs = []
    for name, (path, space) in leaves.items():
        if name in hidden_inputs:
            continue
        if is_game and name in _GAME_INPUTS and len(space.shape or ()) == 1:
            kind = _GAME_INPUTS[name]
            dtype = "bool" if kind == "available" else "int32"
            scale = (episode_loops or _LONGEST_EPISODE) if kind == "clock" else 1.0
            inputs.append(Input(name, kind, space.shape or (), dtype, path, scale=scale))
        else:
            inputs.append(_input(name, path, space, layout))
    if not inputs:
        raise UsageError("The agent would see nothing. Take an input out of hidden_inputs.")

    names: tuple[str, ...] = ()
    if isinstance(action_space, FunctionCalls):
        names = tuple(dict.fromkeys(("no_op", *(functions or spec.FUNCTION_IDS))))
        heads = _function_heads(action_space, names, fixed_arguments)
    else:
        heads = _plain_heads(action_space, surface=inputs[0].name)
    shape, dtype = action_space.shape or (), str(action_space.dtype)
    return Interface(tuple(inputs), tuple(heads), shape, dtype, names)


def leaves_of(space: spaces.Space[Any], path: Path) -> Iterator[tuple[Path, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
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
            f"The input {name!r} is a {space}, which no network here reads. Wrap the environment "
            "to give Box (up to 4 axes), Discrete, MultiDiscrete or MultiBinary observations."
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
    return heads


def _plain_heads(space: spaces.Space[Any], surface: str) -> list[Head]:
    if isinstance(space, Pixel):
        return [Head("screen", space.size**2, (0,), surface, space.size)]
    if isinstance(space, spaces.MultiBinary):
        ranges = ((0, 2),) * int(np.prod(space.shape))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        ranges = _ranges(space)
    else:
        raise UsageError(
            f"The action space is {space}, but these algorithms choose among discrete actions: "
            "Discrete, MultiDiscrete or MultiBinary. For continuous actions, wrap the environment "
            "in gymnasium.wrappers.DiscretizeAction."
        )
    heads = [
        Head(f"action_{column}", count, (column,), start=start)
        for column, (start, count) in enumerate(ranges)
    ]
    if isinstance(space, Point):
        x = len(heads) - 2
        heads[x:] = [Head("screen", space.size**2, (x, x + 1), surface, space.size)]
    return heads
