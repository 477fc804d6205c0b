"""Asynchronous advantage actor-critic: Algorithm S3 of Mnih et al. 2016.

Several processes each repeat `ActorLearner.take_turn`, and none waits for another. They share the
weights and the optimiser's running moments, and write to them without a lock. The update is A2C's.
runners/hogwild.py starts the processes and gives them their games.
"""

import copy
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import torch
from pydantic import Field
from torch import Tensor

from sc2agents.algorithms.a2c import A2COptions
from sc2agents.learner import Learner
from sc2agents.networks.network import Network
from sc2agents.optimiser import Optimiser
from sc2agents.rollout import Rollout

MakeLearner = Callable[[Network, Optimiser], Learner[Any]]
ReportT = TypeVar("ReportT")


class A3COptions(A2COptions):
    optimiser: Literal["adam", "rmsprop", "muon"] = "rmsprop"
    learning_rate: float = Field(1e-3, gt=0)


class ActorLearner:
    """One of those processes. The paper calls the shared weights theta, and its own theta'."""

    def __init__(self, optimiser: Optimiser, make_learner: MakeLearner) -> None:
        assert isinstance(optimiser.network, Network)
        self.shared, self.own = optimiser.network, copy.deepcopy(optimiser.network)
        # Gradients are taken at theta', and the step goes to theta.
        self.learner = make_learner(self.own, optimiser.fed_by(self.own))
        # So does a change of the returns' scale. This critic keeps the scale it was copied with.
        self.own.return_scale.track_in(self.shared.return_scale)

    def take_turn(
        self, play: Callable[[], Rollout], learn: Callable[[Rollout], ReportT]
    ) -> ReportT:
        """`play` acts with `self.own`, and `learn` calls `self.learner.update`."""
        # Synchronise: theta' = theta.
        _copy(self.shared.weights(), self.own.weights())
        # Act with theta' for t_max steps. Meanwhile the others move theta on.
        rollout = play()
        # Take the gradient at theta', and apply it to whatever theta has become.
        report = learn(rollout)
        # Running means, which have no gradient, go back as they are.
        _copy(self.own.statistics(), self.shared.statistics())
        return report


@torch.no_grad()
def _copy(sources: list[Tensor], targets: list[Tensor]) -> None:
    if sources:
        torch._foreach_copy_(targets, sources)
