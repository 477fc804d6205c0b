"""Imitation of a scripted player (DAgger, Ross et al. 2011), and then the handover to RL."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sc2agents.envs.environments import game_settings
from sc2agents.learner import Learner
from sc2agents.rollout import Inputs
from sc2agents.runners.collector import Collector, Decider, Decision, Plan
from sc2agents.runners.runner import Report, Runner
from sc2gym import scripted, spec
from sc2gym.errors import UsageError

_GUIDED_SHARE = 0.5  # of the lessons, over which the student takes over all the games


class LessonRunner:
    """The teacher plays some games and the student the rest. The teacher labels every state, so
    that the student also learns its way out of its own mistakes."""

    restarts = 0

    def __init__(self, student: Learner[Any], plan: Plan) -> None:
        self.student, self.interface = student, plan.interface
        self.rollout = plan.empty_rollout()
        self.decider = Decider(student.network, plan.seed)
        self.collector = Collector(plan)
        settings = game_settings(self.collector.envs)
        assert settings is not None
        self.teacher = scripted.player_for(settings)
        self.guided = torch.ones(plan.games, dtype=torch.bool)  # the games that the teacher plays
        self.helped = self.guided.clone()  # the games whose present episode it has played in
        self.labels: list[Tensor] = []  # for each step so far, [N, heads]
        self.helped_steps: list[Tensor] = []

    def advance(self, progress: float) -> list[Report]:
        rollout, games = self.rollout, len(self.guided)
        self.guided = (torch.arange(games) + 0.5) / games < 1 - progress / _GUIDED_SHARE
        self.labels, self.helped_steps = [], []
        self.collector.fill(rollout, self._decide)
        rollout.actions.copy_(torch.stack(self.labels))
        # A learning curve shows what the student can do alone.
        for returns in (rollout.scores, rollout.shaped_returns):
            returns.masked_fill_(torch.stack(self.helped_steps), torch.nan)
        statistics = self.student.update(rollout.to(self.student.network.device), progress)
        return [Report.of(rollout, statistics | {"teacher_share": self.guided.float().mean()})]

    def _decide(self, inputs: Inputs, state: Tensor, first: Tensor) -> Decision:
        self.helped = self.guided | (self.helped & ~first)
        self.helped_steps.append(self.helped)
        self.labels.append(label := self._label())
        own = self.decider(inputs, state, first)
        return own._replace(actions=label.where(self.guided[:, None], own.actions.cpu()))

    def _label(self) -> Tensor:
        actions = self.teacher.act(self.collector.observations)
        actions = np.pad(actions, ((0, 0), (0, self.interface.action_shape[0] - actions.shape[1])))
        choices = self.interface.from_env(actions)
        if (lost := (self.interface.to_env(choices) != actions).any(0)).any():
            raise UsageError(
                f"The teacher sets {spec.Column(int(np.argmax(lost))).name.lower()}, which this "
                "agent cannot. Start a new run without that argument in fixed_arguments."
            )
        return torch.from_numpy(choices)

    def close(self) -> None:
        self.collector.close()


@dataclasses.dataclass
class HandoverRunner:
    """One runner for the first `share` of training and another after, each with its own progress
    from 0 to 1. Only the one that is needed is started."""

    start_first: Callable[[], Runner]
    start_second: Callable[[], Runner]
    share: float
    _runner: Runner | None = None
    _is_second: bool = False

    @property
    def restarts(self) -> int:
        return self._runner.restarts if self._runner else 0

    def advance(self, progress: float) -> list[Report]:
        is_second = progress >= self.share
        if self._runner is None or is_second != self._is_second:
            self.close()
            self._runner = self.start_second() if is_second else self.start_first()
            self._is_second = is_second
        own = (progress - self.share) / (1 - self.share) if is_second else progress / self.share
        return self._runner.advance(own)

    def close(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            runner.close()
