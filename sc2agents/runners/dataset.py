"""Experience from a log, in place of games."""

from typing import Any

import numpy as np
import torch

from sc2agents.datasets.dataset import Dataset
from sc2agents.learner import Learner
from sc2agents.rollout import Rollout
from sc2agents.runners.runner import Report
from sc2gym.batch import Array


def stretches(data: Dataset, rows: Array, steps: int) -> Rollout:
    """The `steps` steps from each of N rows on, side by side, for a network without memory."""
    seen = np.minimum(rows + np.arange(steps + 1)[:, None], len(data.live) - 1)  # [T + 1, N]
    taken, zeros = seen[:-1], torch.zeros(steps, len(rows))
    return Rollout(
        inputs={name: torch.from_numpy(array[seen]) for name, array in data.inputs.items()},
        first=torch.from_numpy(~data.live[seen - 1]),
        state=torch.zeros(2, len(rows), 0),
        actions=torch.from_numpy(data.actions[taken]),
        log_probs=zeros,
        values=zeros,
        rewards=torch.from_numpy(data.rewards[taken]),
        waits=torch.from_numpy(data.waits[taken]),
        terminated=torch.from_numpy(data.terminated[taken]),
        live=torch.from_numpy(data.live[taken]),
        scores=zeros + torch.nan,
        shaped_returns=zeros + torch.nan,
        faults=zeros.bool(),
        refused=zeros.bool(),
        version=zeros[:1].long(),
        map_index=zeros[:1].long(),
        haste=zeros[:1] + 1,
        moments=torch.zeros(1, len(rows), 0, dtype=torch.float64),
    )


class DatasetRunner:
    """Each update draws `shape` = (steps, stretches) from the live `rows`, and counts as one step.

    A batch depends only on the seed and the update's number, so a resumed run draws the same ones.
    """

    restarts = 0

    def __init__(
        self,
        learner: Learner[Any],
        data: Dataset,
        rows: Array,
        shape: tuple[int, int],
        seed: int,
        updates: int = 0,
    ) -> None:
        self.learner, self.data, self.rows, self.shape = learner, data, rows, shape
        self.seed, self.updates = seed, updates

    def advance(self, progress: float) -> list[Report]:
        steps, count = self.shape
        rows = np.random.default_rng([self.seed, self.updates]).choice(self.rows, count)
        rollout = stretches(self.data, rows, steps).to(self.learner.network.device)
        statistics = self.learner.update(rollout, progress)
        self.updates += 1
        return [Report(1, [], 0, {name: value.item() for name, value in statistics.items()})]

    def close(self) -> None:
        """It holds nothing open."""
