"""The running statistics of Gymnasium's NormalizeObservation, which are part of an agent.

They travel as one float64 vector of moments: for each such wrapper its count, its mean and its mean
square. So the average of several games' vectors is that of all that they saw.
"""

import functools
from collections.abc import Sequence, Sized
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from sc2agents.envs.wrappers import VectorEnv, layers_of
from sc2gym.batch import Array
from sc2gym.errors import UsageError

_KINDS = wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation


class Normalisers:
    """Those of a batch, or of one environment."""

    def __init__(self, envs: VectorEnv | gym.Env[Any, Any]) -> None:
        batch = envs.unwrapped
        games = batch.envs if isinstance(batch, gym.vector.SyncVectorEnv) else [None]
        self._of_games = [
            [layer for layer in (*layers_of(game), *layers_of(envs)) if isinstance(layer, _KINDS)]
            for game in games
        ]

    def __bool__(self) -> bool:
        return bool(self._of_games[0])

    def moments(self) -> Array:
        """[K], with K = 0 if nothing is normalised."""
        if not self:
            return np.zeros(0)
        games = [np.concatenate([_moments(each) for each in layers]) for layers in self._of_games]
        return np.mean(games, axis=0)  # type: ignore[no-any-return]

    def start_from(self, moments: Sequence[float], frozen: bool, name: str) -> None:
        check_fit(moments, self.moments(), name)
        for layers in self._of_games:
            ends = np.cumsum([1 + 2 * layer.obs_rms.mean.size for layer in layers])
            for layer, own in zip(layers, np.split(np.array(moments), ends[:-1]), strict=True):
                running, layer.update_running_mean = layer.obs_rms, not frozen
                mean, square = own[1:].reshape(2, *running.mean.shape).copy()
                running.count, running.mean = float(own[0]), mean
                running.var = np.maximum(square - mean**2, 0)

    def allow_partial_resets(self) -> None:
        """Gymnasium refuses them, though they merely count some observations twice."""
        for layer in self._of_games[0]:
            if isinstance(layer, gym.vector.VectorObservationWrapper):
                reset = functools.partial(gym.vector.VectorObservationWrapper.reset, layer)
                layer.reset = reset  # type: ignore[method-assign]


def check_fit(learned: Sized, found: Sized, name: str) -> None:
    if len(learned) != len(found):
        raise UsageError(
            f"This agent learned inside NormalizeObservation, and {name} is not wrapped in the "
            "same way. Give the environment that it was trained on."
        )


def _moments(layer: Any) -> Array:
    mean = layer.obs_rms.mean.astype(float).ravel()
    return np.concatenate([[layer.obs_rms.count], mean, layer.obs_rms.var.ravel() + mean**2])
