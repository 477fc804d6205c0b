"""What every agent offers: it turns an environment's observations into its actions."""

import abc
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from sc2agents.envs.environments import (
    EnvFunction,
    EnvSource,
    VectorEnv,
    bare_id,
)
from sc2agents.registry import suggesting
from sc2agents.runs.config import Config
from sc2agents.runs.groups import GameOptions
from sc2gym.batch import Array
from sc2gym.games import SC2_OPTIONS


class Agent(abc.ABC):
    """Plays one game, or a batch of them."""

    train_steps = 0
    maps: tuple[str, ...] = ()  # if it learned several; it plays the first until it is moved
    plays_batches = True  # whether it can keep several games apart
    _streams: Sequence[np.random.Generator] = ()  # one for each game, after `seed_games`

    def __init__(self, name: str, config: Config, function: EnvFunction | None = None) -> None:
        self.name, self.config, self._function = name, config, function

    @abc.abstractmethod
    def act(self, observation: Any, greedy: bool = False) -> Any:
        """An action for `env.step`. A batch of observations gives a batch of actions."""

    def mask_for(self, envs: VectorEnv, info: dict[str, Any]) -> Array | None:
        """The action mask that `envs` gave beside its observations, if this agent obeys one."""
        return None

    def act_within(self, mask: Array | None, observations: Any, greedy: bool) -> Any:
        """`act`, with what `mask_for` gave. Only an agent that obeys masks takes one."""
        given: dict[str, Any] = {} if mask is None else {"action_mask": mask}
        return self.act(observations, greedy, **given)

    def reset(self, games: Array | None = None) -> None:  # noqa: B027
        """Call this when an episode begins. `games` ([N] bool) picks some games of a batch."""

    def seed(self, seed: int) -> None:  # noqa: B027
        """Make the agent's random choices repeatable."""

    def seed_games(self, seeds: Sequence[int | None]) -> None:
        """From now on each game of a batch has random choices of its own, which the others and
        their number cannot change. None leaves a game as it is."""
        self._streams = [
            # The 1 keeps it apart from an environment that has the same seed.
            self._streams[game] if seed is None else np.random.default_rng([seed, 1])
            for game, seed in enumerate(seeds)
        ]

    def _roll(self, count: int) -> Array:
        """[games, count] in [0, 1), from the games' own streams."""
        return np.array([stream.random(count, np.float32) for stream in self._streams])

    def make_env(self, **options: Any) -> gym.Env[Any, Any]:
        """The environment that this agent plays. `options`, such as render_mode, go to it."""
        return self.source().make(**options)

    def for_pysc2(self, greedy: bool = False, ignore_wrappers: bool = False) -> Any:
        """This agent as a pysc2 `BaseAgent`, with the `interface_format` that `SC2Env` needs."""
        from sc2agents.agents.pysc2_player import Pysc2Player  # pysc2 is slow to import

        return Pysc2Player(self, greedy, ignore_wrappers)

    def source(self) -> EnvSource:
        """The way to make what it plays, singly or in batches."""
        return self.config.source(self._function)

    def check_fits(self, envs: VectorEnv) -> None:  # noqa: B027
        """Refuse an environment that this agent cannot play."""

    def move_to(self, env: str | EnvFunction | None, backend: str | None) -> None:
        """Play `env` on `backend` from now on, with the same settings where they apply."""
        changes: dict[str, Any] = {"backend": backend} if backend else {}
        if env is not None:
            with suggesting(self.config.run.modules):
                source = EnvSource.find(env, backend or self.config.run.backend)
            self._function = env if callable(env) else None
            changes["env"] = source.name
            if bare_id(source.name) != bare_id(self.config.run.env):
                changes["env_options"] = {}
            if not source.is_game:
                changes = dict.fromkeys(GameOptions.model_fields) | {"backend": "sim"} | changes
        if backend == "sc2" or (env is not None and not source.is_game):
            changes["rules"] = {}  # only the simulator's can be changed
        if backend == "sim" and self.config.run.backend == "sc2":
            kept = changes.get("env_options", self.config.interface.env_options)
            changes["env_options"] = {k: v for k, v in kept.items() if k not in SC2_OPTIONS}
        self.config = self.config.changed(**changes)


def batch_shape(space: gym.Space[Any], observation: Any) -> tuple[int, ...]:
    """() for one observation from `space`, and (N,) for a batch."""
    while isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        key: Any = next(iter(space.keys())) if isinstance(space, gym.spaces.Dict) else 0
        space, observation = space[key], observation[key]
    return np.shape(observation)[: np.ndim(observation) - len(space.shape or ())]


def row_of(observations: Any, game: int) -> Any:
    if isinstance(observations, dict):
        return {key: row_of(part, game) for key, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(row_of(part, game) for part in observations)
    return observations[game]
