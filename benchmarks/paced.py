"""One IMPALA learner, fed by 64 actors that each give the real game's 200 steps a second.

A small machine cannot hold 64 networks at that pace, so each actor waits as long as the game would
take and then hands in a recorded rollout. The learner, and the way to it, are the real ones.
"""

import contextlib
import functools
import heapq
import select
import statistics
import time
from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

ACTORS, STEPS_PER_SECOND = 64, 200


class Served(NamedTuple):
    steps_per_second: float
    microseconds: float  # of the learner's process, for each step
    lag: float  # in updates


class RecordedPlayer:
    """Takes the place of the player in a Ray actor, which then need not import torch."""

    def __init__(self, packed: Any, version_at: int, seconds: float, *_: Any) -> None:
        self.packed, self.version_at, self.seconds = packed.copy(), version_at, seconds

    def play(self, weights: Any, version: int, epsilon: None, count: int) -> Any:
        time.sleep(count * self.seconds)
        np.ndarray(count, np.int64, self.packed.data, self.version_at)[:] = version
        return self.packed

    def close(self) -> None:
        """It holds nothing open."""


def _serve_all(seats: list[tuple[Any, Any]], recorded: Any, seconds: float) -> None:
    """One process answers on every local actor's pipe, through that actor's shared memory."""
    slots = {pipe: parcel.open() for parcel, pipe in seats}
    for pipe, slot in slots.items():
        for target, source in zip(slot.rollout.tensors(), recorded.tensors(), strict=True):
            target.copy_(source)
        pipe.send("ready")
    due: list[tuple[float, int, Any]] = []
    with contextlib.suppress(EOFError, OSError):
        while True:
            wait = max(due[0][0] - time.monotonic(), 0) if due else None
            for pipe in select.select(list(slots), [], [], wait)[0]:
                pipe.recv()
                slots[pipe].rollout.version.fill_(slots[pipe].version)
                heapq.heappush(due, (time.monotonic() + seconds, pipe.fileno(), pipe))
            while due and due[0][0] <= time.monotonic():
                heapq.heappop(due)[2].send("filled")


@contextlib.contextmanager
def _in_shared_memory(trainer: Any, recorded: Any, seconds: float) -> Iterator[Any]:
    import os
    from multiprocessing.connection import Connection

    from sc2agents.machine import child, pool

    seats = []

    def take_seat(serve: Any, build: Any, index: int, life: int, *own: Any) -> Any:
        seats.append((own[0], Connection(os.dup(own[1].fileno()))))
        return mock.Mock()

    with mock.patch.object(pool, "start_child", take_seat):
        runner = trainer.topology.start(trainer.run.learner, trainer.plan, "actor")
    child.start_child(_serve_all, seats, recorded, seconds)
    with contextlib.closing(runner):
        yield runner


@contextlib.contextmanager
def _on_ray(trainer: Any, recorded: Any, seconds: float) -> Iterator[Any]:
    import dataclasses
    import sys

    import cloudpickle
    import ray

    from sc2agents.cluster import actors
    from sc2agents.cluster.connection import connected
    from sc2agents.rollout import Rollout

    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    without_cpu = actors.RemoteSeat.options(num_cpus=0)
    with connected("local"), mock.patch.object(actors, "RemoteSeat", without_cpu):
        topology = dataclasses.replace(trainer.topology, ray="local", timeout=600)
        runner = topology.start(trainer.run.learner, trainer.plan, "actor")
        answer = Rollout.join([recorded] * runner.actors.rollouts_per_call)
        tensors = answer.tensors()
        place = next(index for index, tensor in enumerate(tensors) if tensor is answer.version)
        version_at = sum(tensor.nbytes for tensor in tensors[:place])
        player = functools.partial(RecordedPlayer, actors.pack(tensors), version_at, seconds)
        runner.actors.build = ray.put(cloudpickle.dumps(player))
        while any(actor.stage != "idle" for actor in runner.actors.actors):
            runner.actors.gather()
        with contextlib.closing(runner):
            yield runner


def serve(where: str, seconds: float = 6.0, **options: Any) -> Served:
    """`where` is "shared memory" or "Ray"."""
    from harness import built

    from sc2agents.machine import devices
    from sc2agents.runners.collector import Collector, Decider

    machine = {"actors": ACTORS, "games_per_actor": 1, "device": "cpu", "threads": 1}
    with mock.patch("sc2agents.training.topology.check_memory"):  # for 64 whole actors
        trainer = built(algo="impala", games=ACTORS, **machine | options)
    plan, collector = trainer.plan, Collector(trainer.plan)
    for _ in range(3):
        recorded = collector.fill(plan.empty_rollout(), Decider(trainer.run.learner.network, 0))
    start = _on_ray if where == "Ray" else _in_shared_memory
    with start(trainer, recorded, plan.unroll / STEPS_PER_SECOND) as runner:
        with devices.computing_with(1):
            while not runner.advance(0.0):
                pass
            for duration in (2.0, seconds):  # the first is to warm up
                reports, began, cpu = [], time.monotonic(), time.process_time()
                while time.monotonic() - began < duration:
                    reports += runner.advance(0.0)
        steps = sum(report.steps for report in reports)
        return Served(
            steps / (time.monotonic() - began),
            1e6 * (time.process_time() - cpu) / steps,
            statistics.fmean(float(report.statistics["policy_lag"]) for report in reports),
        )
