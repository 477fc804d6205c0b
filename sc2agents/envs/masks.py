"""Finds an environment's action mask, wherever the ecosystem's libraries put one.

Whatever its form, a mask comes down to one flag for each value of each entry of an action.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from sc2gym.batch import Array
from sc2gym.envs import SC2Env, SC2VectorEnv
from sc2gym.errors import UsageError

_KEYS = ("action_mask", "action_masks")
_WAY_OUT = "To play without it, set obey_mask=false."


def mask_in(observation: Any) -> Any:
    """RLlib's, PettingZoo's and TorchRL's `action_mask`, at any depth, or Tianshou's `mask`."""
    if isinstance(observation, Mapping):
        for key in (*_KEYS, "mask") if "obs" in observation else _KEYS:
            if key in observation:
                return observation[key]
        observation = tuple(observation.values())
    inner = map(mask_in, observation if isinstance(observation, tuple) else ())
    return next((mask for mask in inner if mask is not None), None)


def mask_beside(envs: Any, info: dict[str, Any]) -> Any:
    """Gymnasium's `info["action_mask"]`, or what sb3-contrib's `action_masks()` gives."""
    for key in _KEYS:
        if key in info:
            return info[key]
    while isinstance(envs, gym.vector.VectorWrapper) and not hasattr(envs, "action_masks"):
        envs = envs.env
    if not isinstance(envs, gym.vector.SyncVectorEnv):
        return envs.action_masks() if _is_the_users(getattr(envs, "action_masks", None)) else None
    env = envs.envs[0]
    if env.has_wrapper_attr("action_masks") and _is_the_users(env.get_wrapper_attr("action_masks")):
        return np.fromiter(envs.call("action_masks"), object)
    return None


def _is_the_users(method: Any) -> bool:
    """The game's own only repeats `available`, and knows nothing of the wrappers around it."""
    owner = getattr(method, "__self__", None)
    return method is not None and not isinstance(owner, SC2Env | SC2VectorEnv)


def after_reset(before: Array | None, now: Array | None, games: Array) -> Array | None:
    """A reset of some `games` ([N] bool) tells nothing of the others, so theirs stand."""
    return now if before is None or now is None else np.where(games[:, None], now, before)


def flags(mask: Any, sizes: Sequence[int], keys: Sequence[Any], games: int | None) -> Array:
    """[B, sum(sizes)] bool, for a batch of `games` or a lone action whose entries have `sizes`
    values. A mask that is a dictionary is read in the order of `keys`, the action space's."""
    if games is None:
        mask = np.fromiter([mask], object)
    if isinstance(mask, np.ndarray) and mask.dtype == object:  # game by game
        rows = [np.ones(sum(sizes)) if own is None else _joined(own, keys, 0) for own in mask]
        return np.concatenate([_checked(row[None], sizes) for row in rows])
    mask = _joined(mask, keys, 1)
    if mask.shape[:1] != (games,):
        raise UsageError(f"The action mask has shape {mask.shape}, for {games} observations.")
    return _checked(mask, sizes)


def _joined(mask: Any, keys: Sequence[Any], batch_axes: int) -> Array:
    """The parts of a mask, end to end."""
    if isinstance(mask, Mapping):
        if not (own := [key for key in dict.fromkeys(keys) if key in mask]):
            raise UsageError(f"The action mask has the keys {list(mask)}, unlike the actions.")
        mask = tuple(mask[key] for key in own)
    is_list = isinstance(mask, list) and not batch_axes and not all(map(np.isscalar, mask[:1]))
    if isinstance(mask, tuple) or is_list:
        parts = [_joined(part, keys, batch_axes) for part in mask]
        return np.concatenate([p.reshape(*p.shape[:batch_axes], -1) for p in parts], batch_axes)
    return np.asarray(mask)


def _checked(mask: Array, sizes: Sequence[int]) -> Array:
    total = sum(sizes)
    if mask.ndim > 2 and mask[0, 0].size == total:
        mask = mask[:, -1]  # the newest of stacked frames
    if mask[0].size != total:
        raise UsageError(
            f"The action mask has shape {mask.shape[1:]}, but must have {total} flags: one for "
            f"each value of each entry of an action, which have {list(sizes)} values. {_WAY_OUT}"
        )
    if mask.dtype != bool and not ((mask == 0) | (mask == 1)).all():
        raise UsageError(
            f"The action mask holds {mask[(mask != 0) & (mask != 1)][0]}, but must be 1 for what "
            f"is allowed and 0 for the rest. {_WAY_OUT}"
        )
    return mask.reshape(len(mask), total).astype(bool)
