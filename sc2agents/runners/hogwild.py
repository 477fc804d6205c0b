"""A3C's processes and shared memory. What each process does is in algorithms/a3c.py."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from sc2agents.algorithms.a3c import ActorLearner, MakeLearner
from sc2agents.learner import Learner
from sc2agents.machine.pool import Pool
from sc2agents.machine.sharing import share
from sc2agents.optimiser import Optimiser
from sc2agents.runners.collector import Decider, Plan
from sc2agents.runners.rotation import Rotation
from sc2agents.runners.runner import Report, learn_from


class HogwildWorker:
    """An `ActorLearner` and its games."""

    def __init__(
        self,
        make_learner: MakeLearner,
        plan: Plan,
        index: int,
        life: int,
        shared: Optimiser,
        beat: Callable[[], None],
    ) -> None:
        plan = plan.for_actor(index, life)
        self.local = ActorLearner(shared, make_learner)
        self.rollout = plan.empty_rollout()
        self.decider = Decider(self.local.own, plan.seed)
        self.collector = Rotation(plan, self.local.own, beat)

    def handle(self, progress: float) -> Report:
        return self.local.take_turn(
            play=lambda: self.collector.fill(self.rollout, self.decider),
            learn=lambda rollout: learn_from(self.local.learner, rollout, progress),
        )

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
    optimiser.network.zero_grad()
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
        return [report for _, report in self.pool.receive()]

    def close(self) -> None:
        self.pool.close()
