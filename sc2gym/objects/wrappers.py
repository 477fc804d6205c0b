"""The adapter as Gymnasium wrappers, for one game and for a batch."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from sc2gym.batch import Array, Settings

if TYPE_CHECKING:
    from sc2gym.objects.reader import Reader

Observation = dict[str, Array]


def _reader(seen: Any, calls: Any, rows: int, games: int, game: Any) -> "Reader":
    from sc2gym.objects.reader import Reader  # loads Numba, which `columns` does not need

    return Reader(seen, calls, rows, games, getattr(game, "settings", Settings).step_mul)


class Objects(gym.Wrapper[Observation, Any, Observation, Any], gym.utils.RecordConstructorArgs):
    """Shows `objects`, [rows, columns], in place of the screen and the minimap."""

    def __init__(self, env: gym.Env[Observation, Any], rows: int = 64) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, rows=rows)
        gym.Wrapper.__init__(self, env)
        self._reader = _reader(env.observation_space, env.action_space, rows, 1, env.unwrapped)
        self.observation_space = self._reader.space
        self._only_game = np.ones(1, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._reader.forget(self._only_game)
        return self._read(observation), info

    def step(self, action: Any) -> tuple[Observation, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._reader.note(np.asarray(action)[None])
        return self._read(observation), reward, terminated, truncated, info

    def _read(self, observation: Observation) -> Observation:
        batch = {key: np.asarray(part)[None] for key, part in observation.items()}
        return {key: part[0] for key, part in self._reader.read(batch, self._only_game).items()}


class VectorObjects(gym.vector.VectorWrapper):
    """`Objects` for a vector environment, in any autoreset mode."""

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any], rows: int = 64) -> None:
        super().__init__(envs)
        game = getattr(envs.unwrapped, "envs", [envs])[0].unwrapped
        spaces = envs.single_observation_space, envs.single_action_space
        self._reader = _reader(*spaces, rows, envs.num_envs, game)
        self.single_observation_space = self._reader.space
        self.observation_space = batch_space(self._reader.space, envs.num_envs)
        self._mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._every_game = np.ones(envs.num_envs, bool)
        self._ended = np.zeros(envs.num_envs, bool)  # the next step only resets these games

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        games = (options or {}).get("reset_mask", self._every_game)  # Gymnasium takes it out
        observations, info = self.env.reset(seed=seed, options=options)
        games = np.asarray(games)
        self._reader.forget(games)
        self._ended &= ~games
        return self._reader.read(observations, games), info

    def step(self, actions: Any) -> tuple[Observation, Array, Array, Array, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        self._reader.note(actions)
        ended = terminated | truncated  # a fault truncates
        if self._mode != AutoresetMode.SAME_STEP:
            self._reader.forget(self._ended)
            self._ended = ended
        elif np.count_nonzero(ended):
            self._read_final(observations, info["final_obs"], ended)
            self._reader.forget(ended)
        objects = self._reader.read(observations, self._every_game)
        return objects, rewards, terminated, truncated, info

    def _read_final(self, observations: Observation, final: Array, ended: Array) -> None:
        """Replace the layers in the `final` observations of the games that `ended`."""
        batch = {key: part.copy() for key, part in observations.items()}
        for key, part in batch.items():
            part[ended] = [observation[key] for observation in final[ended]]
        read = self._reader.read(batch, ended)
        for game in np.flatnonzero(ended):
            final[game] = {key: part[game] for key, part in read.items()}
