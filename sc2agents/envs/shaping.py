"""Rewards that the recipes add in training. No score counts them."""

from typing import Any

import gymnasium as gym
import numpy as np

from sc2gym.batch import Array
from sc2gym.errors import UsageError
from sc2gym.spec import Player

_WORKER_WORTH = 150  # about what an SCV mines in half an episode of CollectMineralsAndGas


class SupplyBonus(gym.vector.VectorWrapper):
    """Pays for an SCV as its training starts. The map pays so much later that an agent may settle
    on leaving its first twelve to mine."""

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        super().__init__(envs)
        if "player" not in getattr(envs.single_observation_space, "spaces", ()):
            raise UsageError("The wrapper supply_bonus needs a minigame's `player` observation.")
        self._used = np.zeros(self.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        observations, info = self.env.reset(seed=seed, options=options)
        self._growth(observations)
        return observations, info

    def step(self, actions: Any) -> Any:
        observations, rewards, *rest = self.env.step(actions)
        return observations, rewards + _WORKER_WORTH * self._growth(observations), *rest

    def _growth(self, observations: dict[str, Array]) -> Array:
        """[N]: of the supply in use, since the last observation."""
        before, self._used = self._used, observations["player"][:, Player.FOOD_USED].astype(float)
        return self._used - before
