"""A3C's runner: each process learns by itself and steps the shared weights without a lock."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch

from sc2agents.learner import Learner
from sc2agents.machine.pool import Line, Pool
from sc2agents.machine.sharing import copy_weights, share
from sc2agents.networks.network import Network
from sc2agents.optimiser import Optimiser
from sc2agents.runners.collector import Collector, Decider, Plan
from sc2agents.runners.runner import Report

MakeLearner = Callable[[Network, Optimiser], Learner[Any]]


class HogwildWorker:
    """One actor-learner of the A3C paper's Algorithm S3."""

    def __init__(
        self,
        make_learner: MakeLearner,
        plan: Plan,
        index: int,
        life: int,
        shared: Optimiser,
        line: Line,
    ) -> None:
        plan = plan.for_actor(index, life)
        assert isinstance(shared.network, Network)
        self.shared_network = shared.network
        self.network = copy.deepcopy(shared.network)
        self.network.return_scale = shared.network.return_scale
        # Gradients come from the local network; the step goes to the shared weights and moments.
        optimiser = copy.copy(shared)
        optimiser.network = self.network
        self.learner = make_learner(self.network, optimiser)
        self.rollout = plan.empty_rollout()
        self.decider = Decider(self.network, plan.seed)
        self.collector = Collector(plan, line.beat)

    def handle(self, progress: float) -> Report:
        copy_weights(self.shared_network.parameters(), self.network.parameters())
        self.collector.fill(self.rollout, self.decider)
        return Report.of(self.rollout, self.learner.update(self.rollout, progress))

    def close(self) -> None:
        self.collector.close()


def share_optimiser(optimiser: Optimiser) -> None:
    """Put the weights, and the optimiser's running moments too, in shared memory."""
    if not optimiser.rule.state:
        # torch makes the moments on the first step, too late to share. This step moves nothing.
        for parameter in optimiser.parameters:
            parameter.grad = torch.zeros_like(parameter)
        optimiser.rule.step()
        for moments in optimiser.rule.state.values():
            moments["step"].zero_()
    optimiser.rule.zero_grad()
    moments = [tensor for state in optimiser.rule.state.values() for tensor in state.values()]
    share([*optimiser.network.state_dict().values(), *moments])


class HogwildRunner:
    def __init__(self, learner: Learner[Any], plan: Plan, actors: int, timeout: float) -> None:
        share_optimiser(learner.optimiser)
        make_learner = functools.partial(type(learner), options=learner.options)
        build = functools.partial(HogwildWorker, make_learner, plan)
        self.pool = Pool(build, [learner.optimiser] * actors, timeout)

    @property
    def restarts(self) -> int:
        return self.pool.losses.count

    def advance(self, progress: float) -> list[Report]:
        # With a second request in hand, a worker never waits for this process.
        self.pool.request(progress, depth=2)
        reports = self.pool.receive()
        for index, _ in reports:
            self.pool.done(index)
        return [report for _, report in reports]

    def close(self) -> None:
        self.pool.close()
