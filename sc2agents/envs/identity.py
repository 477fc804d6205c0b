"""Tells environments apart where their names do not: two lambdas, or one id registered two ways."""

import contextlib
import dataclasses
import itertools
import re
import types
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec

from sc2agents.envs.environments import EnvSource
from sc2agents.envs.wrappers import layers_of
from sc2gym.batch import Settings

Traits = dict[str, str]  # "name", and whatever else makes an environment what it is

_ONLOOKERS = (
    *(wrappers.PassiveEnvChecker, wrappers.OrderEnforcing, wrappers.RecordEpisodeStatistics),
    *(wrappers.RecordVideo, wrappers.RenderCollection, wrappers.HumanRendering),
)
_INCIDENTAL = re.compile("seed|render_|metadata|saved_kwargs")  # in the name of an attribute
_DEEPEST, _MOST_ITEMS, _LONGEST = 4, 1000, 40


def traits_of(source: EnvSource) -> Traits:
    """An id's are its registration. A function's are the attributes of what it makes."""
    if isinstance(spec := source.maker, EnvSpec):
        facts = {"entry_point": spec.entry_point, "max_episode_steps": spec.max_episode_steps}
        return {k: _short(v) for k, v in _essential(facts | spec.kwargs)} | {"name": spec.id}
    source = dataclasses.replace(source, wraps=(), objects=0)  # those are options of the run
    first, second = _of_a_copy(source), _of_a_copy(source)
    # What differs between two copies is chance, or a clock.
    return {name: text for name, text in first.items() if second.get(name) == text}


def _of_a_copy(source: EnvSource) -> Traits:
    with contextlib.closing(source.make()) as env:
        inner = env.unwrapped
        settings = getattr(inner, "settings", None)
        own = vars(settings if isinstance(settings, Settings) else inner)
        facts = {"backend": getattr(inner, "backend", None)} | own
        facts["wrappers"] = "+".join(type(layer).__name__ for layer in _wrappers(env))
        for layer in _wrappers(env):
            for name, value in vars(layer).items():
                key = f"{type(layer).__name__}.{name.strip('_')}"
                facts[key] = [facts[key], value] if key in facts else value
        name = inner.spec.id if inner.spec else type(inner).__name__
        return {key: _short(value) for key, value in _essential(facts)} | {"name": name}


def _wrappers(env: gym.Env[Any, Any]) -> list[gym.Env[Any, Any]]:
    return [layer for layer in layers_of(env) if not isinstance(layer, _ONLOOKERS)]


def _essential(facts: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    for name, value in itertools.islice(facts.items(), _MOST_ITEMS):
        is_incidental = _INCIDENTAL.search(str(name))
        if not (is_incidental or value is None or isinstance(value, gym.Env | EnvSpec)):
            yield name, value


def _short(value: Any) -> str:
    text = _text(value, _DEEPEST)
    return text if len(text) <= _LONGEST else f"#{zlib.crc32(ascii(text).encode()):08x}"


def _text(value: Any, depth: int) -> str:
    """The same in every process: no address, and no order that hashing decides."""
    if isinstance(value, str | bytes | int | float | np.generic | gym.Space):
        return str(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"#{zlib.crc32(value.tobytes()):08x}"
    if isinstance(value, type | types.ModuleType | types.BuiltinFunctionType | np.ufunc):
        return value.__name__
    if not depth or isinstance(value, gym.Env):
        return type(value).__name__
    if isinstance(value, types.FunctionType):
        code, cells = value.__code__, []
        with contextlib.suppress(ValueError):  # a variable that is not yet assigned
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
        used = [value.__globals__.get(name) for name in code.co_names]
        value = [code.co_code, code.co_consts, code.co_names, value.__defaults__, cells, used]
    elif isinstance(value, partial):
        value = [value.func, value.args, value.keywords]
    elif isinstance(value, set | frozenset):
        value = sorted(_text(item, depth - 1) for item in value)
    if isinstance(value, list | tuple):
        return f"[{','.join(_text(item, depth - 1) for item in value[:_MOST_ITEMS])}]"
    facts = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    parts = (f"{_text(k, 1)}={_text(v, depth - 1)}" for k, v in _essential(facts))
    return f"{type(value).__name__}({','.join(sorted(parts))})"
