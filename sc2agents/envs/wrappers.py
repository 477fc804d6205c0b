"""The user's wrappers, and how the environment's own reward gets past them.

Training sees the reward that a wrapper gives. Scores come from `info["own_reward"]`, which is
there only if something may have changed the reward.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from sc2agents.envs.shaping import SupplyBonus
from sc2agents.registry import Registry
from sc2gym.batch import Array
from sc2gym.envs import SC2Env
from sc2gym.errors import UsageError

VectorEnv = gym.vector.VectorEnv[Any, Any, Any]
Wrap = Callable[[VectorEnv], VectorEnv]
WrapT = TypeVar("WrapT", bound=Wrap)
Step = tuple[Any, Any, Any, Any, dict[str, Any]]
OWN_REWARD = "own_reward"
WRAPPERS: Registry[Wrap] = Registry("wrapper", {"supply_bonus": SupplyBonus})
_ADDED_BY_MAKE = gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker
_KEEP_REWARDS = (
    *_ADDED_BY_MAKE,
    *(gym.ObservationWrapper, gym.ActionWrapper, gym.wrappers.FrameStackObservation),
    *(gym.wrappers.TimeLimit, gym.wrappers.RecordEpisodeStatistics, gym.wrappers.RecordVideo),
)


def register_wrapper(name: str) -> Callable[[WrapT], WrapT]:
    """Offer a function or class from VectorEnv to VectorEnv as `--set wrap=NAME`."""
    WRAPPERS.check_name(name)

    def register(wrap: WrapT) -> WrapT:
        WRAPPERS.add(name, wrap, wrap)
        return wrap

    return register


def own_rewards(info: dict[str, Any], rewards: Array) -> Array:
    """[N]: what a step of a vector environment added to the scores."""
    return info.get(OWN_REWARD, rewards)  # type: ignore[no-any-return]


def layers_of(env: Any) -> Iterator[Any]:
    """The wrappers of an environment or a batch, the outermost first."""
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield env
        env = env.env


class Wrapped(gym.vector.VectorWrapper):
    """`envs` inside the user's wrappers, the first innermost."""

    def __init__(self, envs: VectorEnv, wraps: Sequence[tuple[str, Wrap]]) -> None:
        self._tally = envs = _Tally(envs)
        for name, wrap in wraps:
            envs = wrap(envs)
            if not isinstance(envs, gym.vector.VectorEnv):
                raise UsageError(
                    f"The wrapper {name} must return a gymnasium.vector.VectorEnv, not {envs!r}. "
                    "To wrap single games, pass a function that makes one as env."
                )
        super().__init__(envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        self._tally.resetting = (options or {}).get("reset_mask")
        answer = self.env.reset(seed=seed, options=options)
        self._tally.resetting = None
        return answer

    def step(self, actions: Any) -> Step:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if np.shape(rewards) != (self.num_envs,):
            raise UsageError(
                f"A wrapper must give one reward for each game, of shape ({self.num_envs},), but "
                f"{type(self.env).__name__} gave the shape {np.shape(rewards)}."
            )
        earned, self._tally.earned = self._tally.earned, np.zeros(self.num_envs)
        return observations, rewards, terminated, truncated, info | {OWN_REWARD: earned}


class _Tally(gym.vector.VectorWrapper):
    """Adds up the rewards beneath the user's wrappers, which may step any number of times."""

    def __init__(self, envs: VectorEnv) -> None:
        super().__init__(envs)
        self.earned = np.zeros(self.num_envs)
        self.resetting: Array | None = None

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        if self.resetting is not None:  # RecordEpisodeStatistics, for one, takes the mask out
            options = (options or {}) | {"reset_mask": self.resetting}
        self.earned[(options or {}).get("reset_mask", slice(None))] = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Step:
        step = self.env.step(actions)
        self.earned += own_rewards(step[4], step[1])
        return step

    def __getattr__(self, name: str) -> Any:
        """So that a wrapper finds `settings` and the like on the batch that it is given."""
        return getattr(self.__dict__.get("env"), name)


def scored(env: gym.Env[Any, Any], is_registered: bool) -> gym.Env[Any, Any]:
    """`env`, telling its own reward if its wrappers may change that.

    The environment itself is what its id makes, or else what lies beneath all wrappers. A game's
    wrappers, and NormalizeReward, are never part of it.
    """
    layers = [*layers_of(env), env.unwrapped]
    made = (at for at, layer in enumerate(layers) if isinstance(layer, _ADDED_BY_MAKE))
    depth = 0 if is_registered else next(made, len(layers) - 1)
    for at, layer in enumerate(layers):
        if isinstance(layer, SC2Env | gym.wrappers.NormalizeReward):
            depth = max(depth, min(at + 1, len(layers) - 1))
    if all(isinstance(layer, _KEEP_REWARDS) for layer in layers[:depth]):
        return env
    return _Scored(env, layers[depth])


class _Scored(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], own: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        # A wrapper in between would hide the attributes of `own` from the one around it.
        self._own_step, own.step = own.step, self._tallied  # type: ignore[method-assign]
        self._earned = 0.0

    def _tallied(self, action: Any) -> Any:
        step = self._own_step(action)
        self._earned += float(step[1])
        return step

    def step(self, action: Any) -> Step:
        self._earned = 0.0
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, info | {OWN_REWARD: self._earned}


class Batch(gym.vector.SyncVectorEnv):
    """Gymnasium's, but an entry of `info` may differ from game to game in its type or shape."""

    def _add_info(self, infos: dict[str, Any], info: dict[str, Any], game: int) -> dict[str, Any]:
        for key, value in info.items():
            try:
                super()._add_info(infos, {key: value}, game)
            except (AttributeError, OverflowError, TypeError, ValueError):
                earlier = infos.get(key)
                rows = earlier if isinstance(earlier, np.ndarray) else [None] * self.num_envs
                infos[key] = np.fromiter(rows, object)
                infos[key][game] = value
                infos.setdefault(f"_{key}", np.zeros(self.num_envs, bool))[game] = True
        return infos


class OnlyGame(gym.Env[Any, Any]):
    """A batch of one as a plain environment, so that it can have wrappers made for batches."""

    def __init__(self, envs: VectorEnv, game: Any) -> None:
        self._envs, self._game = envs, game
        self.observation_space = envs.single_observation_space
        self.action_space = envs.single_action_space
        self.metadata, self.render_mode = envs.metadata, envs.render_mode

    @property
    def unwrapped(self) -> Any:
        return self._game

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observations, info = self._envs.reset(seed=seed, options=options)
        return next(iterate(self._envs.observation_space, observations)), _first(info)

    def step(self, action: Any) -> Step:
        actions = stacked(self.action_space, [action])
        observations, rewards, terminated, truncated, info = self._envs.step(actions)
        observation = next(iterate(self._envs.observation_space, observations))
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), _first(info)

    def render(self) -> Any:
        return (self._envs.render() or [None])[0]

    def close(self) -> None:
        self._envs.close()


def stacked(space: gym.Space[Any], items: Sequence[Any]) -> Any:
    """Items of `space` as one batch."""
    batch: Any = create_empty_array(space, len(items))
    return concatenate(space, items, batch)


def _first(info: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _first(values) if isinstance(values, dict) else values[0]
        for key, values in info.items()
        if not key.startswith("_")
    }
