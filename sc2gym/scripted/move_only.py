"""The player of the move-only ids, which show a screen and take a pixel to walk to."""

from typing import Any

import gymnasium as gym
import numpy as np

from sc2gym.batch import Array, Settings
from sc2gym.errors import UsageError
from sc2gym.scripted.sight import least, mean
from sc2gym.spaces import Pixel
from sc2gym.spec import Owner


class MoveOnlyPlayer:
    """Sends the Marines, as one, to the beacon's middle or to the nearest shard."""

    def __init__(self, settings: Settings, action_space: gym.Space[Any]) -> None:
        if settings.map_name not in ("MoveToBeacon", "CollectMineralShards"):
            raise UsageError(f"Moves alone cannot play {settings.map_name}. Use SC2Game-v0.")
        if "player_relative" not in settings.screen_layers:
            raise UsageError("The scripted player needs player_relative among the screen_layers.")
        self.settings, self._space = settings, action_space

    def act(self, screens: Array) -> Array:
        """A batch of actions for a batch of screens, in either layout."""
        layers, size = self.settings.screen_layers, self.settings.screen_size
        if np.ndim(screens) != 4 or screens.shape[2] != size:
            raise UsageError(f"This scripted player takes a batch of screens of {size} pixels.")
        layer_axis = 1 if screens.shape[1:] == (len(layers), size, size) else 3
        owners = screens.take(layers.index("player_relative"), layer_axis).reshape(-1, size**2)
        y, x = np.divmod(np.arange(size**2), size)
        pixels, neutral = x + 1j * y, owners == Owner.NEUTRAL
        near = neutral if self.settings.map_name == "MoveToBeacon" else owners == Owner.SELF
        goal = least(np.abs(pixels - mean(pixels, near)[:, None]), neutral)
        if isinstance(self._space, Pixel):
            return goal
        if isinstance(self._space, gym.spaces.Discrete):  # flat_order="xy"
            return x[goal] * size + y[goal]
        actions = np.zeros((len(goal), *(self._space.shape or ())), np.int64)
        actions[:, -2], actions[:, -1] = x[goal], y[goal]
        return actions
