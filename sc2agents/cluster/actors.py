"""Actors on a Ray cluster. Weights go out and rollouts come back through the object store."""

import dataclasses
import functools
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import ray
import torch
from ray.exceptions import RayError, RayTaskError
from torch import Tensor

from sc2agents.cluster import tasks
from sc2agents.cluster.seat import PLACING_SECONDS, RemoteSeat, dismiss
from sc2agents.errors import RunFailed
from sc2agents.machine import devices
from sc2agents.machine.child import START_SECONDS
from sc2agents.machine.pool import POLL_SECONDS, Losses
from sc2agents.networks.network import Network
from sc2agents.rollout import Rollout
from sc2agents.runners.collector import Decider, Plan
from sc2agents.runners.rotation import Rotation
from sc2gym.batch import Array
from sc2gym.version import VERSION

_CLOSE_SECONDS = 3
_log = logging.getLogger(__name__)


def pack(tensors: Sequence[Tensor]) -> Array:
    """[bytes] uint8: the tensors end to end. Ray moves one array far faster than many small."""
    parts = [tensor.detach().reshape(-1).view(torch.uint8) for tensor in tensors if tensor.numel()]
    return torch.cat(parts).cpu().numpy()


def unpack(packed: Array, tensors: Sequence[Tensor]) -> None:
    """The inverse of `pack`, into CPU tensors of the same shapes and types."""
    start = 0
    for tensor in tensors:
        target = tensor.detach().numpy()
        target[...] = np.ndarray(target.shape, target.dtype, packed.data, start)
        start += target.nbytes


class Player:
    """What runs in a Ray actor."""

    def __init__(
        self, plan: Plan, network: Network, index: int, life: int, on_step: Callable[[], None]
    ) -> None:
        plan = plan.for_actor(index, life)
        network.bf16 = network.bf16 and devices.has_fast_bf16(network.device)
        self.decider, self.rollout = Decider(network, plan.seed), plan.empty_rollout()
        self.collector = Rotation(plan, network, on_step)

    def play(self, weights: Array, version: int, epsilon: float | None, count: int) -> Array:
        """`count` rollouts, played one after another and sent side by side."""
        unpack(weights, self.decider.network.weights())
        self.decider.epsilon = epsilon
        self.rollout.version.fill_(version)
        with devices.computing_with(threads=1):
            played = [
                self.collector.fill(self.rollout, self.decider).map(torch.clone)
                for _ in range(count)
            ]
        return pack(Rollout.join(played).tensors())

    def close(self) -> None:
        self.collector.close()


@dataclasses.dataclass
class _Actor:
    handle: Any
    life: int
    call: Any  # the one call under way, which bounds what the object store holds; None if idle
    stage: Literal["unplaced", "starting", "idle", "playing"] = "unplaced"
    node: str = "unknown"
    last_sign: float = dataclasses.field(default_factory=time.monotonic)
    pulse: Any = None  # a question to an actor whose rollout is overdue

    def enter(self, stage: Literal["starting", "idle", "playing"], call: Any = None) -> None:
        self.stage, self.call, self.last_sign, self.pulse = stage, call, time.monotonic(), None

    @property
    def silence(self) -> float:
        return time.monotonic() - self.last_sign


class RayActors:
    """A lost actor is replaced as soon as a CPU is free, and done without until then."""

    def __init__(
        self,
        network: Network,
        plan: Plan,
        count: int,
        timeout: float,
        in_step: bool,
        rollouts_per_call: int = 1,
    ) -> None:
        self.rollouts_per_call = rollouts_per_call
        self.network, self.timeout, self.in_step = network, timeout, in_step
        build = functools.partial(Player, plan, network.copy_for_cpu())
        self.build = ray.put(tasks.pickled(build))
        self.rollouts = [
            Rollout.join([plan.empty_rollout()] * rollouts_per_call) for _ in range(count)
        ]
        self.losses = Losses()
        self.publish(0)
        self.actors = [_new_actor(life=0) for _ in range(count)]
        self.manned_at = time.monotonic()  # when any actor last had a CPU
        self.reported_unplaced = 0

    @property
    def restarts(self) -> int:
        return self.losses.count

    @property
    def is_busy(self) -> bool:
        return any(actor.stage == "playing" for actor in self.actors)

    def publish(self, version: int) -> None:
        self.version = version
        self.weights: Any = None  # stored when first asked for: some versions never are

    def request(self, epsilon: float | None) -> None:
        # In step, the first update waits for every actor, so that a seed gives one result.
        if self.in_step and self.version == 0 and any(map(self._is_expected, self.actors)):
            return
        for actor in self.actors:
            if actor.stage == "idle":
                if self.weights is None:
                    self.weights = ray.put(pack(self.network.weights()))
                request = self.weights, self.version, epsilon, self.rollouts_per_call
                actor.enter("playing", actor.handle.play.remote(*request))

    def gather(self) -> list[tuple[int, Rollout]]:
        calls = [actor.call for actor in self.actors if actor.call is not None]
        answered, arrived = _answered(calls), []
        for index, actor in enumerate(self.actors):
            try:
                if actor.call in answered:
                    arrived += self._take_answer(index)
                elif self._has_hung(actor):
                    self._replace(index, "it hung. If it was only slow, raise actor_timeout.")
            except RayTaskError as error:
                self._replace(index, str(error))
            except RayError as error:
                self._replace(index, f"{error}\nit was lost on the Ray node {actor.node}.")
        self._check_placement()
        return arrived

    def close(self) -> None:
        started = [actor for actor in self.actors if actor.stage in ("idle", "playing")]
        if calls := [actor.handle.close.remote() for actor in started]:
            ray.wait(calls, num_returns=len(calls), timeout=_CLOSE_SECONDS)
        for actor in self.actors:
            dismiss(actor.handle)
        self.actors = []

    def _take_answer(self, index: int) -> list[tuple[int, Rollout]]:
        actor = self.actors[index]
        with tasks.naming(actor.node):
            answer = ray.get(actor.call)
        if actor.stage == "unplaced":
            actor.node = answer
            call = actor.handle.start.remote(self.build, index, actor.life, VERSION)
            actor.enter("starting", call)
            return []
        actor.enter("idle")
        if answer is None:  # to `start`
            return []
        unpack(answer, self.rollouts[index].tensors())
        return [(index, self.rollouts[index])]

    def _is_expected(self, actor: _Actor) -> bool:
        is_due = actor.stage == "unplaced" and actor.silence < self._placing_seconds
        return is_due or actor.stage == "starting"

    @property
    def _placing_seconds(self) -> float:
        return max(self.timeout, PLACING_SECONDS)

    def _has_hung(self, actor: _Actor) -> bool:
        """As with local actors, the timeout is for one step, however long the rollout."""
        if actor.stage == "starting":
            return actor.silence > max(self.timeout, START_SECONDS)
        if actor.stage != "playing":
            return False
        if actor.pulse is not None and ray.wait([actor.pulse], timeout=0)[0]:
            since_step = ray.get(actor.pulse)
            actor.enter("playing", actor.call)
            return bool(since_step > self.timeout)
        if actor.pulse is None and actor.silence > self.timeout / 2:
            actor.pulse, actor.last_sign = (
                actor.handle.seconds_since_step.remote(),
                time.monotonic(),
            )
        return actor.silence > self.timeout

    def _replace(self, index: int, cause: str) -> None:
        dismiss(self.actors[index].handle)
        self.losses.record(f"actor {index}", cause)
        self.actors[index] = _new_actor(self.actors[index].life + 1)

    def _check_placement(self) -> None:
        unplaced = [actor for actor in self.actors if actor.stage == "unplaced"]
        overdue = sum(actor.silence > self._placing_seconds for actor in unplaced)
        if len(unplaced) < len(self.actors):
            self.manned_at = time.monotonic()
        elif (waited := time.monotonic() - self.manned_at) > self._placing_seconds:
            raise RunFailed(
                f"The Ray cluster has had no free CPU for any actor for {waited:.0f} s. Add a node "
                "or stop other work on it, then go on with --resume."
            )
        if overdue > self.reported_unplaced:
            _log.warning("%d of %d actors wait for a free CPU.", overdue, len(self.actors))
        self.reported_unplaced = overdue


def _new_actor(life: int) -> _Actor:
    handle = RemoteSeat.remote()
    return _Actor(handle, life, handle.node.remote())


def _answered(calls: list[Any]) -> set[Any]:
    """All that have an answer on this node, after a short wait for the first."""
    if not calls:
        return set()
    answered, others = ray.wait(calls, timeout=POLL_SECONDS)
    if answered and others:
        answered += ray.wait(others, num_returns=len(others), timeout=0)[0]
    return set(answered)
