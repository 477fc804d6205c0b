"""Finds the environment that a user means, and makes as many copies as are needed."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from sc2agents.envs.checks import Checked
from sc2agents.envs.normalisers import Normalisers
from sc2agents.envs.seeding import Seeded, global_states, restore_globals, seed_globals
from sc2agents.envs.wrappers import Batch, OnlyGame, Wrap, Wrapped, layers_of, scored
from sc2agents.registry import import_module
from sc2gym import spec
from sc2gym.adapters import FullView
from sc2gym.batch import Settings
from sc2gym.errors import UsageError, check_choice, unknown
from sc2gym.objects import Objects, VectorObjects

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
    wraps: tuple[tuple[str, Wrap], ...] = ()  # the user's wrappers, each after its name
    user_map: Any = None  # the map, if the user registered it: another process has not
    user_units: tuple[Any, ...] = ()  # and so for the types of unit
    # Where NormalizeObservation starts, and whether it stays there. See normalisers.py.
    moments: Sequence[float] = ()
    is_frozen: bool = False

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
        if maps_in(env):
            raise UsageError(f"This plays one map at a time, so choose one of {env!r}.")
        module, _, env_id = env.rpartition(":")
        if env_id in gym.registry:
            return cls(env, gym.registry[env_id])
        if module:
            raise UsageError(
                f"{env_id} is not registered, and a stored file never imports code. If you trust "
                f"the module {module!r}, pass --import={module}, or in Python import it first."
            )
        if env in spec.MINIGAMES or env in user_maps() or backend == "sc2":
            return cls(env, gym.registry[_GAME_ID], {"map_name": env})
        raise unknown("map or environment", env, [*spec.MINIGAMES, *user_maps(), *gym.registry])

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

    def full_view(self) -> FullView:
        """What one of sc2gym's ids shows, before any objects or wrappers."""
        options = getattr(self.maker, "kwargs", {}) | self.options
        names = options.keys() & {field.name for field in dataclasses.fields(Settings)}
        settings = Settings(**{name: options[name] for name in names})
        return FullView(settings, options.get("layout", "NCHW"))

    def with_options(self, **options: Any) -> "EnvSource":
        return dataclasses.replace(self, options=self.options | options)

    def normalised_by(self, moments: Sequence[float], frozen: bool = False) -> "EnvSource":
        return dataclasses.replace(self, moments=tuple(moments), is_frozen=frozen)

    def make(self, **options: Any) -> gym.Env[Any, Any]:
        source = self.with_options(**options)
        if self.wraps:
            envs = source.make_vec(1)
            return OnlyGame(envs, innermost(envs))
        env = source._one()
        if self.moments:
            Normalisers(env).start_from(self.moments, self.is_frozen, self.name)
        return Objects(env, rows=self.objects) if self.objects else env

    def make_vec(self, count: int, seed: int = 0) -> VectorEnv:
        """A vector environment that resets on the step after an episode's last. `seed` is for
        whatever the user's code draws as it is made.

        Objects are read last, so that the user's wrappers see layers whatever the network.
        """
        register_if_new(self.user_map, self.user_units)
        with contextlib.ExitStack() as on_refusal:
            if is_the_users := bool(self.wraps) or not self.is_game:
                on_refusal.callback(restore_globals, before := global_states())
                seed_globals(seed)
            if isinstance(self.maker, EnvSpec) and self.is_game:
                envs = gym.make_vec(self.maker, count, **self.options)
            else:
                envs = Batch([self._one_of_a_batch] * count)
            on_refusal.callback(envs.close)
            if self.wraps:
                envs = Wrapped(envs, self.wraps)
            if is_the_users:
                envs = Seeded(envs, before)
            Normalisers(envs).allow_partial_resets()
            if self.moments:
                Normalisers(envs).start_from(self.moments, self.is_frozen, self.name)
            if self.objects:
                envs = VectorObjects(envs, rows=self.objects)
            on_refusal.pop_all()
        return envs

    def _one(self) -> gym.Env[Any, Any]:
        register_if_new(self.user_map, self.user_units)
        if isinstance(self.maker, EnvSpec):
            try:
                return gym.make(self.maker, **self.options)
            except (TypeError, gym.error.DependencyNotInstalled) as error:
                raise UsageError(f"Cannot make {self.name}: {error}") from error
        env = self.maker(**self.options)
        if not isinstance(env, gym.Env):
            raise UsageError(f"{self.name} must return one Gymnasium environment, not {env!r}.")
        return env

    def _one_of_a_batch(self) -> gym.Env[Any, Any]:
        return Checked(scored(self._one(), isinstance(self.maker, EnvSpec)), self.name)


def maps_in(env: object) -> tuple[str, ...]:
    """Those of "all" or of "A,B". One environment's name holds none."""
    if env == "all":
        return tuple(spec.MINIGAMES)
    return tuple(env.replace(",", " ").split()) if isinstance(env, str) and "," in env else ()


def bare_id(env: object) -> str:
    """A "module:Id" less its module."""
    return str(env).rpartition(":")[2]


def import_typed(env: object) -> None:
    """Import the module of a "module:Id". Only for what the user has typed, never a file's."""
    if isinstance(env, str) and ":" in env:
        module, _, env_id = env.rpartition(":")
        import_module(module)
        check_choice("environment", env_id, gym.registry)


def user_maps() -> dict[str, Any]:
    """Whoever registered one has loaded the simulator. Nobody else need wait for Numba."""
    maps = sys.modules.get("sc2gym.sim.maps")
    return maps.registered_maps() if maps else {}  # type: ignore[no-any-return]


def user_units() -> tuple[Any, ...]:
    rulebook = sys.modules.get("sc2gym.sim.rulebook")
    return rulebook.registered_units() if rulebook else ()


def register_if_new(user_map: Any, units: tuple[Any, ...]) -> None:
    for unit in units:
        from sc2gym.sim import register_unit

        register_unit(unit.name, unit.like, type_id=unit.type_id, **unit.stats)
    if user_map is not None and user_maps().get(user_map.name) is not user_map:
        from sc2gym.sim import register_map

        register_map(user_map)


def function_name(function: Callable[..., Any]) -> str:
    """What stands for a function in a config. Code is never stored."""
    while isinstance(function, functools.partial):
        function = function.func
    return f"<function {getattr(function, '__name__', type(function).__name__)}>"


def innermost(envs: VectorEnv) -> Any:
    batch = envs.unwrapped
    return batch.envs[0].unwrapped if isinstance(batch, gym.vector.SyncVectorEnv) else batch


def bare_observation_space(envs: VectorEnv) -> gym.Space[Any] | None:
    """Of one game, under all its wrappers."""
    inner = innermost(envs)
    name = "single_observation_space" if inner is envs.unwrapped else "observation_space"
    return getattr(inner, name, None)


def game_settings(envs: VectorEnv) -> Settings | None:
    """The settings of the game inside, however it is wrapped; None for other environments."""
    settings = getattr(innermost(envs), "settings", None)
    return settings if isinstance(settings, Settings) else None


def backend_of(envs: VectorEnv) -> str:
    """Whose scores these are: "sim", "sc2", "standin", or "gymnasium" for anything else."""
    return innermost(envs).backend if game_settings(envs) else "gymnasium"


def game_version(envs: VectorEnv) -> str | None:
    return innermost(envs).game_version if game_settings(envs) else None


def episode_loops(envs: VectorEnv) -> int | None:
    """How long the map inside lasts, if it is a minigame or one that the user registered."""
    settings = game_settings(envs)
    known = spec.MINIGAMES | (user_maps() if backend_of(envs) == "sim" else {})
    return known[settings.map_name].loops if settings and settings.map_name in known else None


def time_limit(envs: VectorEnv) -> int | None:
    """The steps after which a `TimeLimit` cuts an episode short."""
    batch = envs.unwrapped
    layers = layers_of(batch.envs[0]) if isinstance(batch, gym.vector.SyncVectorEnv) else ()
    limits = (env._max_episode_steps for env in layers if isinstance(env, gym.wrappers.TimeLimit))
    return min(limits, default=None)


def has_time_limit(envs: VectorEnv) -> bool:
    """Whether every episode is known to end."""
    return time_limit(envs) is not None or episode_loops(envs) is not None
