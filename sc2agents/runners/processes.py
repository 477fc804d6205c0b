"""Actors in local processes. Rollouts and weights lie in shared memory; pipes carry signals."""

import copy
import dataclasses
import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from sc2agents.machine.pool import Line, Pool
from sc2agents.machine.sharing import copy_weights, share, shared_copies
from sc2agents.networks.network import Network
from sc2agents.rollout import Inputs, Rollout
from sc2agents.runners.collector import Collector, Decider, Decision, Plan

_DECIDE, _FILLED = "decide", "filled"


@dataclasses.dataclass
class Slot:
    """The memory that one actor shares with the learner."""

    rollout: Rollout
    version: Tensor  # of the weights
    weights: Network | None  # for an actor that decides for itself
    question: Rollout | None  # for one that asks: a single step, which the learner completes


class ActorWorker:
    def __init__(self, plan: Plan, index: int, life: int, slot: Slot, line: Line) -> None:
        plan = plan.for_actor(index, life)
        self.slot, self.line = slot, line
        self.decider = Decider(copy.deepcopy(slot.weights), plan.seed) if slot.weights else None
        self.collector = Collector(plan, line.beat)

    def handle(self, request: dict[str, float | None]) -> str:
        slot = self.slot
        slot.rollout.version.fill_(slot.version)
        if self.decider and slot.weights:
            # An update may land in mid-copy. That is harmless, since a rollout records the
            # probabilities of whichever weights acted.
            copy_weights(slot.weights.weights(), self.decider.network.weights())
            self.decider.epsilon = request["epsilon"]
        self.collector.fill(slot.rollout, self.decider or self._ask_learner)
        return _FILLED

    def _ask_learner(self, inputs: Inputs, state: Tensor, first: Tensor) -> Decision:
        step = self.slot.question
        assert step is not None
        for name, values in inputs.items():
            step.inputs[name][0] = values
        step.state[0], step.first[0] = state, first
        if self.line.ask(_DECIDE) is None:
            raise EOFError("The learner has stopped.")
        return Decision(step.actions[0], step.log_probs[0], step.values[0], step.state[1])

    def close(self) -> None:
        self.collector.close()


def _shared_rollouts(plan: Plan, count: int) -> list[Rollout]:
    empty = plan.empty_rollout()
    return [empty.with_tensors(iter(tensors)) for tensors in shared_copies(empty.tensors(), count)]


class ProcessActors:
    def __init__(
        self,
        network: Network,
        plan: Plan,
        count: int,
        timeout: float,
        learner_decides: bool,
        in_step: bool,
    ) -> None:
        """With `learner_decides`, actors only step games, and their observations go through the
        learner's network in one batch. `in_step` has that batch wait for every actor."""
        self.network, self.in_step = network, in_step
        self.decider = Decider(network, plan.seed)
        self.version = torch.zeros((), dtype=torch.int64)
        self.weights = None if learner_decides else network.copy_for_cpu()
        questions: Sequence[Rollout | None] = [None] * count
        if learner_decides:
            questions = _shared_rollouts(dataclasses.replace(plan, unroll=1), count)
        self.slots = [
            Slot(rollout, self.version, self.weights, question)
            for rollout, question in zip(_shared_rollouts(plan, count), questions, strict=True)
        ]
        share([self.version, *(self.weights.weights() if self.weights else [])])
        self.asking: set[int] = set()
        self.pool = Pool(functools.partial(ActorWorker, plan), self.slots, timeout)

    @property
    def restarts(self) -> int:
        return self.pool.losses.count

    @property
    def is_busy(self) -> bool:
        return bool(self.pool.busy())

    def publish(self, version: int) -> None:
        if self.weights:
            copy_weights(self.network.weights(), self.weights.weights())
        self.version.fill_(version)

    def request(self, epsilon: float | None) -> None:
        self.decider.epsilon = epsilon
        if not (self.in_step and self.pool.is_starting):
            self.pool.request({"epsilon": epsilon})

    def gather(self) -> list[tuple[int, Rollout]]:
        for index in self.asking:
            self.pool.excuse(index)
        filled = []
        for index, message in self.pool.receive():
            if message == _DECIDE:
                self.asking.add(index)
            else:
                self.pool.done(index)
                filled.append((index, self.slots[index].rollout))
        busy = self.pool.busy()
        self.asking &= busy  # one may have been lost while it waited
        if self.asking and (self.asking == busy or not self.in_step):
            self._decide_for(sorted(self.asking))
            self.asking.clear()
        return filled

    def _decide_for(self, actors: list[int]) -> None:
        steps = [step for index in actors if (step := self.slots[index].question)]
        inputs = {name: torch.cat([s.inputs[name][0] for s in steps]) for name in steps[0].inputs}
        state, first = (
            torch.cat([s.state[0] for s in steps]),
            torch.cat([s.first[0] for s in steps]),
        )
        shares = zip(
            *(part.cpu().chunk(len(steps)) for part in self.decider(inputs, state, first)),
            strict=True,
        )
        for index, step, decision in zip(actors, steps, shares, strict=True):
            step.actions[0], step.log_probs[0], step.values[0], step.state[1] = decision
            self.pool.answer(index, True)

    def close(self) -> None:
        self.pool.close()
