"""A reward of your own: the nearer the Marine is to the beacon, the more it gets.

    sc2agents train --import=reward --set wrap=bonus

Training sees the bonus, and logs that return as `shaped_return`. Every score stays the map's own.
"""

import gymnasium as gym
import numpy as np

import sc2agents

OWN, NEUTRAL = 1, 3  # in the player_relative layer
WEIGHT = 0.1


def centres(pixels):
    """[N, 2]: the mean (y, x) of each game's true `pixels` [N, H, W], or NaN if it has none."""
    game, y, x = np.unravel_index(np.flatnonzero(pixels), pixels.shape)
    count, *sums = (np.bincount(game, weights, len(pixels)) for weights in (None, y, x))
    return (sums / np.where(count, count, np.nan)).T


@sc2agents.register_wrapper("bonus")
class DistanceBonus(gym.vector.VectorWrapper):
    """It works on all N games at once. A Python loop over them would cost most of the speed."""

    def __init__(self, envs):
        super().__init__(envs)
        screen = envs.single_observation_space["screen"]
        self.channel = [layer.name for layer in screen.layers].index("player_relative")
        self.channel_axis = screen.layout.index("C")

    def step(self, actions):
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        layer = np.moveaxis(observations["screen"], self.channel_axis, 0)[self.channel]  # [N, H, W]
        distance = np.hypot(*(centres(layer == OWN) - centres(layer == NEUTRAL)).T)
        distance = np.nan_to_num(distance) / layer.shape[1]  # in screens; 0 where one is hidden
        return observations, rewards - WEIGHT * distance, terminated, truncated, info
