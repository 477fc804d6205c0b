"""Names what a user's environment gets wrong, before NumPy stumbles over it."""

import numbers
import reprlib
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sc2agents.envs.seeding import seed_globals
from sc2gym.envs import SC2Env
from sc2gym.errors import UsageError

_OLD_GYM = (
    "follows the old Gym interface. In Gymnasium, reset(seed=None, options=None) returns "
    "(observation, info), and step returns (observation, reward, terminated, truncated, info)."
)


class Checked(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], name: str) -> None:
        super().__init__(env)
        self._name, self._space = name, env.observation_space
        self._is_game = isinstance(env.unwrapped, SC2Env)

    def reset(self, **arguments: Any) -> Any:
        if (seed := arguments.get("seed")) is not None:
            seed_globals(seed)
            self.unwrapped.action_space.seed(seed)
        try:
            answer = self.env.reset(**arguments)
        except (TypeError, ValueError, gym.error.Error) as error:
            self._blame_old_gym(error, "keyword argument 'seed'", "keyword argument 'options'")
            raise
        if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)):
            raise UsageError(f"{self._name}, whose reset gave {reprlib.repr(answer)}, {_OLD_GYM}")
        self._check_observation(answer[0], self._space, "an observation")
        return answer

    def step(self, action: Any) -> Any:
        try:
            observation, reward, terminated, truncated, info = self.env.step(action)
        except ValueError as error:  # which may come from a wrapper further in
            self._blame_old_gym(error, "(expected 5, got 4)")
            raise
        if not (type(reward) is float and type(terminated) is type(truncated) is bool):
            self._check_scalars(reward=reward, terminated=terminated, truncated=truncated)
        if not isinstance(info, dict):
            raise UsageError(f"{self._name} gave {reprlib.repr(info)} as info, not a dictionary.")
        if "fault" in info and not self._is_game:  # which would read as a game that broke down
            info = {key: value for key, value in info.items() if key != "fault"}
        self._check_observation(observation, self._space, "an observation")
        return observation, reward, terminated, truncated, info

    def _blame_old_gym(self, error: Exception, *signs: str) -> None:
        if any(sign in str(error) for sign in signs):
            raise UsageError(f"{self._name} {_OLD_GYM}") from error

    def _check_scalars(self, **values: Any) -> None:
        for name, value in values.items():
            if not (isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()):
                found = f"of shape {np.shape(value)}" if np.ndim(value) else reprlib.repr(value)
                kind = "float" if name == "reward" else "bool"
                raise UsageError(
                    f"In a step of {self._name}, {name} is {found}. It must be one {kind}."
                )

    def _check_observation(self, value: Any, space: gym.Space[Any], what: str) -> None:
        if (shape := space.shape) is not None:
            if getattr(value, "shape", None) != shape and np.shape(value) != shape:
                raise UsageError(
                    f"{self._name} gave {what} of shape {np.shape(value)}, but its "
                    f"observation_space says {shape}."
                )
        elif isinstance(space, spaces.Dict | spaces.Tuple):
            for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
                try:
                    item = value[key]
                except (LookupError, TypeError):
                    raise UsageError(
                        f"{self._name} gave {what} without the part {key!r} that its "
                        "observation_space has."
                    ) from None
                self._check_observation(item, part, f"the observation {key!r}")
