"""Holds episodes out of training, and chooses the checkpoint by them."""

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sc2agents.algorithms.logged import LoggedLearner
from sc2agents.datasets.dataset import Dataset
from sc2agents.rollout import Rollout
from sc2agents.runners.dataset import DatasetRunner, stretches
from sc2agents.runners.runner import Report
from sc2gym.batch import Array

_CHECKS = 40  # in a run
_MOST_ROWS = 4096  # in a check
_BATCH = 512


class Split(NamedTuple):
    """Episode numbers. Neighbouring steps are nearly alike, so a split by row would flatter."""

    training: Array
    validation: Array

    @classmethod
    def of(cls, data: Dataset, validation_share: float, seed: int) -> "Split":
        """Training keeps an episode with each action, or the agent could never pick that one."""
        order = np.random.default_rng(seed).permutation(data.episodes)
        rows, episodes = data.rows_of(order[::-1]), order[::-1].repeat(data.lengths[order[::-1]])
        is_needed = np.zeros(data.episodes, bool)
        heads = zip(data.interface.heads, data.actions[rows].T, data.uses(rows).T, strict=True)
        for head, values, used in heads:
            if not head.side:
                is_needed[episodes[used][np.unique(values[used], return_index=True)[1]]] = True
        count = min(round(validation_share * data.episodes), data.episodes - 1)
        held_out = np.sort(order[~is_needed[order]][:count])
        return cls(np.setdiff1d(np.arange(data.episodes), held_out, assume_unique=True), held_out)


def batches(data: Dataset, rows: Array, steps: int, device: torch.device) -> Iterator[Rollout]:
    for start in range(0, len(rows), _BATCH):
        yield stretches(data, rows[start : start + _BATCH], steps).to(device)


class Choice(NamedTuple):
    """The best weights so far. With none, the latest count as the best."""

    loss: float = math.inf
    steps: int = 0
    weights: dict[str, Tensor] | None = None


class ValidatingRunner(DatasetRunner):
    """Trains on one part of a split, and now and then measures the loss on the other."""

    def __init__(
        self, learner: LoggedLearner[Any], data: Dataset, split: Split, seed: int, total: int
    ) -> None:
        shape = learner.options.n_step, learner.options.batch_size
        super().__init__(learner, data, data.rows_of(split.training), shape, seed)
        held_out = np.random.default_rng(seed).permutation(data.rows_of(split.validation))
        self.held_out, self.judge, self.total = held_out[:_MOST_ROWS], learner, total
        self.choice = Choice()

    def advance(self, progress: float) -> list[Report]:
        (report,) = super().advance(progress)
        is_due = (self.total - self.updates) % math.ceil(self.total / _CHECKS) == 0
        if is_due and len(self.held_out):
            loss = report.statistics["validation_loss"] = self._validation_loss()
            if self.judge.validation_chooses and loss < self.choice.loss:
                weights = copy.deepcopy(self.learner.network.state_dict())
                self.choice = Choice(loss, self.updates, weights)
        return [report]

    @torch.no_grad()
    def _validation_loss(self) -> float:
        parts = batches(self.data, self.held_out, self.shape[0], self.learner.network.device)
        return torch.cat([self.judge.validation_losses(part) for part in parts]).mean().item()
