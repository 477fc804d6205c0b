"""Makes an environment repeatable though it draws from `random` or `np.random`."""

import random
from typing import Any

import gymnasium as gym
import numpy as np

VectorEnv = gym.vector.VectorEnv[Any, Any, Any]
States = tuple[Any, Any]


def seed_globals(seed: int) -> None:
    random.seed(int(seed))
    np.random.seed(divmod(seed, 2**32))


def global_states() -> States:
    return random.getstate(), np.random.get_state()


def restore_globals(states: States) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])


class Seeded(gym.vector.VectorWrapper):
    """Its seed reaches the global generators. Closing it gives them back as they were `before`, so
    that a score along the way changes nothing in training, or in the user's own program."""

    def __init__(self, envs: VectorEnv, before: States) -> None:
        super().__init__(envs)
        self._before: States | None = before

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        seeds = seed if isinstance(seed, list | tuple) else [seed]
        if (first := next((each for each in seeds if each is not None), None)) is not None:
            seed_globals(first)
        return self.env.reset(seed=seed, options=options)

    def close(self, **arguments: Any) -> None:
        self.env.close(**arguments)
        if self._before:
            restore_globals(self._before)
        self._before = None
