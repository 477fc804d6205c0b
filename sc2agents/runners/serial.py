"""Acting and learning by turns in one process: the simplest runner, and the one to debug with."""

from typing import Any

from sc2agents.learner import Learner
from sc2agents.runners.collector import Decider, Plan
from sc2agents.runners.rotation import Rotation
from sc2agents.runners.runner import Report, learn_from


class SerialRunner:
    restarts = 0

    def __init__(self, learner: Learner[Any], plan: Plan) -> None:
        plan = plan.for_actor(0, 0)
        self.learner = learner
        self.rollout = plan.empty_rollout()
        self.decider = Decider(learner.network, plan.seed)
        self.collector = Rotation(plan, learner.network)

    def advance(self, progress: float) -> list[Report]:
        self.decider.epsilon = self.learner.epsilon(progress)
        self.decider.sent = []  # so that a GPU need not be sent the observations twice
        self.collector.fill(self.rollout, self.decider)
        return [learn_from(self.learner, self.rollout, progress, self.decider.sent)]

    def close(self) -> None:
        self.collector.close()
