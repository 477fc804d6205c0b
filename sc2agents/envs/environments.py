"""Finds the environment that a user means, and makes as many copies as are needed."""

import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from sc2gym import spec
from sc2gym.batch import Settings
from sc2gym.errors import UsageError, unknown

EnvFunction = Callable[[], gym.Env[Any, Any]]
VectorEnv = gym.vector.VectorEnv[Any, Any, Any]
_GAME_ID = "SC2Game-v0"


@dataclasses.dataclass(frozen=True)
class EnvSource:
    """A way to make an environment, which can be sent to another process."""

    name: str
    maker: EnvSpec | EnvFunction
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    objects: int = 0  # above 0, a list of this many objects stands in for the feature layers

    @classmethod
    def find(cls, env: str | EnvFunction, backend: str = "sim") -> "EnvSource":
        """`env` is a map, a Gymnasium id, or a function that makes an environment."""
        if callable(env):
            return cls(function_name(env), env)
        if not isinstance(env, str):
            raise UsageError(
                f"env must be a map's name, a Gymnasium id or a function that makes an "
                f"environment, not a {type(env).__name__}. Try env=lambda: gym.make(...)."
            )
        module, _, env_id = env.rpartition(":")
        if module:
            try:
                importlib.import_module(module)
            except (ImportError, TypeError) as error:
                raise UsageError(f"Cannot import {module!r} for {env!r}: {error}.") from error
        if env_id in gym.registry:
            return cls(env, gym.registry[env_id])
        if env in spec.MINIGAMES or backend == "sc2":
            return cls(env, gym.registry[_GAME_ID], {"map_name": env})
        raise unknown("map or environment", env, [*spec.MINIGAMES, *gym.registry])

    @property
    def is_game(self) -> bool:
        """Whether this is one of sc2gym's ids, and so takes its options."""
        return isinstance(self.maker, EnvSpec) and self.maker.entry_point == "sc2gym.envs:SC2Env"

    @property
    def is_move_only(self) -> bool:
        return isinstance(self.maker, EnvSpec) and "move_only" in self.maker.kwargs

    @property
    def map_name(self) -> str | None:
        if not isinstance(self.maker, EnvSpec) or not self.is_game:
            return None
        return str((self.maker.kwargs | self.options).get("map_name", Settings.map_name))

    def with_options(self, **options: Any) -> "EnvSource":
        return dataclasses.replace(self, options=self.options | options)

    def make(self, **options: Any) -> gym.Env[Any, Any]:
        env = self._make_bare(self.options | options)
        if not self.objects:
            return env
        from sc2gym.objects import Objects  # loads Numba

        return Objects(env, rows=self.objects)

    def _make_bare(self, options: dict[str, Any]) -> gym.Env[Any, Any]:
        if isinstance(self.maker, EnvSpec):
            try:
                return gym.make(self.maker, **options)
            except (TypeError, gym.error.DependencyNotInstalled) as error:
                raise UsageError(f"Cannot make {self.name}: {error}") from error
        env = self.maker(**options)
        if not isinstance(env, gym.Env):
            raise UsageError(f"{self.name} must return one Gymnasium environment, not {env!r}.")
        return env

    def make_vec(self, count: int) -> VectorEnv:
        """A vector environment that resets on the step after an episode's last."""
        if not (isinstance(self.maker, EnvSpec) and self.is_game):
            return gym.vector.SyncVectorEnv([self.make] * count)
        envs = gym.make_vec(self.maker, count, **self.options)
        if not self.objects:
            return envs
        from sc2gym.objects import VectorObjects

        return VectorObjects(envs, rows=self.objects)


def function_name(function: EnvFunction) -> str:
    """What stands for a function in a config. Code is never stored."""
    while isinstance(function, functools.partial):
        function = function.func
    return f"<function {getattr(function, '__name__', type(function).__name__)}>"


def innermost(envs: VectorEnv) -> Any:
    return envs.envs[0].unwrapped if isinstance(envs, gym.vector.SyncVectorEnv) else envs.unwrapped


def game_settings(envs: VectorEnv) -> Settings | None:
    """The settings of the game inside, however it is wrapped; None for other environments."""
    settings = getattr(innermost(envs), "settings", None)
    return settings if isinstance(settings, Settings) else None


def backend_of(envs: VectorEnv) -> str:
    """Whose scores these are: "sim", "sc2", "standin", or "gymnasium" for anything else."""
    return innermost(envs).backend if game_settings(envs) else "gymnasium"


def episode_loops(envs: VectorEnv) -> int | None:
    """How long the minigame inside lasts, if there is one."""
    settings = game_settings(envs)
    minigame = spec.MINIGAMES.get(settings.map_name) if settings else None
    return minigame.loops if minigame else None
