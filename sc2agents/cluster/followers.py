"""Learners on a Ray cluster. Ray only places them: they talk to one another directly."""

import time
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from sc2agents.cluster import tasks
from sc2agents.cluster.seat import PLACING_SECONDS, RemoteSeat, dismiss
from sc2agents.errors import RunFailed
from sc2agents.machine.pool import Failure
from sc2gym.version import VERSION


class RayFollowers:
    def __init__(self, cpus: int, gpus: int) -> None:
        """Each takes that many CPUs and GPUs."""
        self.host: str = ray.util.get_node_ip_address()
        self._seat = RemoteSeat.options(num_cpus=cpus, num_gpus=gpus)
        self._seats: list[Any] = []

    def start(self, work: bytes, count: int) -> None:
        self._seats = [self._seat.remote() for _ in range(count)]
        self._nodes = [seat.node.remote() for seat in self._seats]
        stored = ray.put(work)
        self._lives = [
            seat.follow.remote(stored, rank, VERSION) for rank, seat in enumerate(self._seats, 1)
        ]
        self._started_at = time.monotonic()

    def failure(self, seconds: float) -> Failure | None:
        _, unplaced = ray.wait(self._nodes, num_returns=len(self._nodes), timeout=0)
        if unplaced and time.monotonic() - self._started_at > PLACING_SECONDS:
            raise RunFailed(
                f"The Ray cluster has had no room for {len(unplaced)} of the learners for "
                f"{PLACING_SECONDS} s. Add a node, or go on with --resume and fewer --learners."
            )
        for life in ray.wait(self._lives, timeout=seconds)[0]:
            node = "unknown"
            try:
                node = ray.get(self._nodes[self._lives.index(life)])
                with tasks.naming(node):
                    ray.get(life)
            except RayTaskError as error:
                return Failure(str(error))
            except RayError as error:
                return Failure(f"{error}\nit was lost on the Ray node {node}.")
        return None

    def stop(self) -> None:
        for seat in self._seats:
            dismiss(seat)
        self._seats = []
