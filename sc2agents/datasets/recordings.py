"""Reads episodes that `sc2agents record` saved into a `Dataset`."""

import contextlib
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sc2agents.datasets.dataset import Dataset
from sc2agents.datasets.episodes import Episode, episode_paths
from sc2agents.envs.interface import LEGAL, Interface
from sc2agents.envs.masks import mask_in
from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.errors import UsageError
from sc2gym.games import check_memory


def open_episodes(path: str | Path) -> list[Episode]:
    """The episodes of a folder, which must all be of one environment."""
    first, *others = episodes = [Episode(file) for file in episode_paths(path)]
    for episode in others:
        for name in ("env", "backend", "settings", "observations"):
            if getattr(episode.meta, name) != getattr(first.meta, name):
                raise UsageError(
                    f"{episode.path} and {first.path.name} differ in their {name}. "
                    "Keep each environment's episodes in a folder of their own."
                )
    return episodes


def functions_called(episodes: Sequence[Episode]) -> list[str]:
    """The pysc2 functions in episodes of the game's full interface."""
    calls = {int(call) for e in episodes for call in e["actions"][:, spec.Column.FUNCTION]}
    return [function.name for function in spec.FUNCTIONS if function.id in calls]


def read_episodes(episodes: Sequence[Episode], interface: Interface) -> Dataset:
    """Only the arrays that `interface` shows to the network are unpacked."""
    starts = np.cumsum([0, *(episode.steps + 1 for episode in episodes)])
    rows, shapes = int(starts[-1]), interface.packed_shapes()
    check_memory(
        rows * sum(math.prod(shape) * dtype.itemsize for shape, dtype in shapes.values()),
        f"A dataset of {rows:,} observations",
        "Use fewer episodes, or list an input in hidden_inputs.",
    )
    has_probabilities = all("log_probs" in episode for episode in episodes)
    meta = episodes[0].meta
    data = Dataset(
        interface=interface,
        inputs={name: np.zeros((rows, *shape), dtype) for name, (shape, dtype) in shapes.items()},
        actions=np.zeros((rows, len(interface.heads)), np.int64),
        rewards=np.zeros(rows, np.float32),
        waits=np.ones(rows, np.float32),
        terminated=np.zeros(rows, bool),
        live=~np.isin(np.arange(rows), starts - 1),
        probabilities=np.ones(rows) if has_probabilities else None,
        starts=starts,
        returns=np.array([episode.score for episode in episodes]),
        notes=(f"Recorded on {meta.env!r}, backend {meta.backend!r}",),
    )
    for episode, start in zip(episodes, starts, strict=False):
        try:
            _copy(episode, data, int(start))
        except UsageError as error:
            raise UsageError(f"{episode.path}: {error}") from None
    return data


def _copy(episode: Episode, data: Dataset, start: int) -> None:
    interface, end = data.interface, start + episode.steps
    names = {part.path: name for name, part in episode.meta.observations.items()}
    for item in interface.inputs:
        array = item.newest(episode[names[item.path]]) if item.path in names else np.zeros(0)
        if array.shape[1:] != item.shape:
            raise UsageError(f"It has no input {item.name!r} of shape {item.shape}. Check --env.")
        for name, packed in interface.pack_input(item, array).items():
            data.inputs[name][start : end + 1] = packed
    data.actions[start:end] = _choices(episode["actions"], interface)
    if interface.is_masked:
        # Only a mask in the observations was recorded. Whatever was done counts as allowed.
        legal = data.inputs[LEGAL][start : end + 1]
        legal[:] = interface.legal(mask_in(episode.observations()), len(legal))
        offsets = np.cumsum([0, *(head.size for head in interface.heads[:-1])])
        np.put_along_axis(legal[:-1], data.actions[start:end] + offsets, True, 1)
    data.rewards[start:end] = episode["rewards"]
    if interface.has_waits and episode.meta.settings:  # the episode's end cuts the last one short
        steps = np.ceil(np.diff(episode["scene/game_loop"]) / episode.meta.settings["step_mul"])
        data.waits[start:end] = np.clip(steps, 1, interface.waits_in(data.actions[start:end]))
    if interface.functions and "available" in data.inputs:
        # The game treats a call that is not on offer as no_op, which is function 0 and its wait.
        steps = np.arange(start, end)
        refused = steps[~data.inputs["available"][steps, data.actions[steps, 0]]]
        data.actions[refused] *= interface.uses[0] & (np.arange(len(interface.heads)) > 0)
    # As in online training, an agent that sees the clock knows that nothing follows the deadline.
    is_deadline = bool(interface.inputs_of("clock")) and not episode.is_cut_short
    data.terminated[end - 1] = episode["terminated"][-1] or is_deadline
    if data.probabilities is not None:
        data.probabilities[start:end] = np.exp(episode["log_probs"].astype(float))
    numbers = (array[start : end + 1] for array in (data.rewards, *data.inputs.values()))
    if not all(np.isfinite(array).all() for array in numbers if array.dtype.kind == "f"):
        raise UsageError("It holds a NaN or an infinity. Take it out of the folder.")


def _choices(actions: Array, interface: Interface) -> Array:
    with contextlib.suppress(IndexError):  # a function that does not exist
        if actions.shape[1:] == interface.action_shape:
            choices = interface.from_env(actions)
            if ((choices >= 0) & (choices < [head.size for head in interface.heads])).all():
                return choices
    raise UsageError("Its actions are not those of this environment. Check --env.")
