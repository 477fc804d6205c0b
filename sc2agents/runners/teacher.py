"""Imitation of a teacher (DAgger, Ross et al. 2011), and then the handover to RL."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from sc2agents.envs.interface import Interface
from sc2agents.envs.unit_features import SURFACES
from sc2agents.learner import Learner
from sc2agents.networks import prior
from sc2agents.networks.units import described_in
from sc2agents.rollout import Inputs
from sc2agents.runners.collector import Collector, Decider, Decision, Plan
from sc2agents.runners.rotation import Rotation
from sc2agents.runners.runner import Report, Runner
from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.errors import UsageError

_GUIDED_SHARE = 0.5  # of the lessons, over which the student takes over all the games
_LEAST_PRIOR = -1.0  # of a click on a row, for that to be what a teacher is taken to mean


class Tutor(Protocol):
    """See training/tutor.py."""

    def advise(self, first: Array) -> Any: ...
    def note(self, actions: Any) -> None: ...
    def pixel_width(self, surface: str) -> float: ...


class LessonRunner:
    """The teacher plays some games and the student the rest. The teacher labels every state, so
    that the student also learns its way out of its own mistakes."""

    restarts = 0

    def __init__(
        self,
        student: Learner[Any],
        plan: Plan,
        teachers: Sequence[Callable[[Collector, int], Tutor]],
    ) -> None:
        """There is one of `teachers` for each map."""
        self.student, self.interface = student, plan.interface
        self.rollout = plan.empty_rollout()
        self.decider = Decider(student.network, plan.seed)
        self.collector = Rotation(plan, student.network)
        with contextlib.ExitStack() as on_refusal:
            on_refusal.callback(self.close)
            pairs = zip(teachers, self.collector.collectors, strict=True)
            self.tutors = [teacher(collector, plan.seed) for teacher, collector in pairs]
            on_refusal.pop_all()
        self.suits = prior.over_targets(plan.interface.functions) >= _LEAST_PRIOR
        self.guided = torch.ones(plan.games, dtype=torch.bool)  # the games that the teacher plays
        # [maps, N]: the games whose present episode it has played in
        self.helped = self.guided.repeat(len(teachers), 1)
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
        index = self.student.network.return_scale.map_index
        self.helped[index] = helped = self.guided | (self.helped[index] & ~first)
        self.helped_steps.append(helped)
        tutor = self.tutors[index]
        label = _choices(self.interface, tutor.advise(first.numpy()))
        self.labels.append(label := self._aimed_at_rows(label, inputs, tutor))
        own = self.decider(inputs, state, first)
        actions = label.where(self.guided[:, None], own.actions.cpu())
        tutor.note(self.interface.to_env(actions.numpy()))
        return own._replace(actions=actions)

    def _aimed_at_rows(self, label: Tensor, inputs: Inputs, tutor: Tutor) -> Tensor:
        """A teacher with other inputs may place a unit one of its pixels from where the student
        does. As it stands, its click would teach the student to aim at the ground there."""
        lists = self.interface.inputs_of("units") if self.interface.functions else []
        for units in (described_in(inputs, item) for item in lists):
            suits = self.suits[label[:, 0]].gather(1, units.roles)  # [N, U]
            for index, head in enumerate(self.interface.heads):
                if head.name in SURFACES:
                    kinds, pixels = units.targets[:, SURFACES.index(head.name)].unbind(1)
                    click, side = label[:, index, None], head.side
                    across, down = pixels % side - click % side, pixels // side - click // side
                    misses = (across**2 + down**2).where(suits & (kinds > 0), 2 * side**2)
                    miss, row = misses.min(1, keepdim=True)
                    is_beside = miss <= 2 * max(tutor.pixel_width(head.name), 1) ** 2
                    label[:, index] = pixels.gather(1, row).where(is_beside, click)[:, 0]
        return label

    def close(self) -> None:
        self.collector.close()


def _choices(interface: Interface, actions: Any) -> Tensor:
    """[N, heads], from an environment's actions."""
    form = interface.action_form
    choices = interface.from_env(form.flat(actions) if form else actions)
    if interface.functions:
        heads = {head.name for head in interface.heads}
        for function in np.unique(choices[:, 0]):
            given = actions[choices[:, 0] == function]
            for name in set(spec.function_named(interface.functions[function]).arguments) - heads:
                if given[:, spec.ARGUMENTS[name].column].any():
                    raise UsageError(
                        f"The teacher sets {name}, which this agent cannot. Start a new run "
                        "without that argument in fixed_arguments."
                    )
    return torch.from_numpy(choices)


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
