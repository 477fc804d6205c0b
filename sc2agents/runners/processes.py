"""Actors in local processes. Rollouts and weights lie in shared memory; pipes carry signals."""

import copy
import dataclasses
import functools
from collections.abc import Callable

import torch
from torch import Tensor

from sc2agents.machine.pool import Pool
from sc2agents.machine.sharing import copy_weights, share, shared_copies
from sc2agents.networks.network import Network
from sc2agents.rollout import Rollout
from sc2agents.runners.collector import Decider, Plan
from sc2agents.runners.rotation import Rotation


@dataclasses.dataclass
class Slot:
    """The memory that one actor shares with the learner."""

    rollout: Rollout
    network: Network
    version: Tensor  # of its weights


class ActorWorker:
    def __init__(
        self, plan: Plan, index: int, life: int, slot: Slot, beat: Callable[[], None]
    ) -> None:
        plan = plan.for_actor(index, life)
        self.slot, self.decider = slot, Decider(copy.deepcopy(slot.network), plan.seed)
        self.collector = Rotation(plan, self.decider.network, beat)

    def handle(self, request: dict[str, float | None]) -> str:
        slot = self.slot
        slot.rollout.version.fill_(slot.version)
        # An update may land in mid-copy. That is harmless, since a rollout records the
        # probabilities of whichever weights acted.
        copy_weights(slot.network.weights(), self.decider.network.weights())
        self.decider.epsilon = request["epsilon"]
        self.collector.fill(slot.rollout, self.decider)
        return "filled"

    def close(self) -> None:
        self.collector.close()


class ProcessActors:
    def __init__(
        self, network: Network, plan: Plan, count: int, timeout: float, in_step: bool
    ) -> None:
        """`in_step` has the first update wait for every actor, so that a seed gives one result."""
        self.network, self.in_step = network, in_step
        self.shared, self.version = network.copy_for_cpu(), torch.zeros((), dtype=torch.int64)
        empty = plan.empty_rollout()
        self.slots = [
            Slot(empty.with_tensors(iter(tensors)), self.shared, self.version)
            for tensors in shared_copies(empty.tensors(), count)
        ]
        share([self.version, *self.shared.weights()])
        self.pool = Pool(functools.partial(ActorWorker, plan), self.slots, timeout)

    @property
    def restarts(self) -> int:
        return self.pool.losses.count

    @property
    def is_busy(self) -> bool:
        return self.pool.is_busy

    def publish(self, version: int) -> None:
        copy_weights(self.network.weights(), self.shared.weights())
        self.version.fill_(version)

    def request(self, epsilon: float | None) -> None:
        if not (self.in_step and self.pool.is_starting):
            self.pool.request({"epsilon": epsilon})

    def gather(self) -> list[tuple[int, Rollout]]:
        return [(index, self.slots[index].rollout) for index, _ in self.pool.receive()]

    def close(self) -> None:
        self.pool.close()
