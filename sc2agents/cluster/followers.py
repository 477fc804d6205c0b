"""Learners on a Ray cluster. Ray only places them: they talk to one another directly."""

import time
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from sc2agents.cluster import tasks
from sc2agents.cluster.seat import PLACING_SECONDS, RemoteSeat, dismiss
from sc2agents.errors import RunFailed
from sc2agents.machine.pool import Failure
from sc2gym.version import VERSION


class RayFollowers:
    def __init__(self, cpus: int, gpus: int) -> None:
        """Each takes that many CPUs and GPUs."""
        self.host: str = ray.util.get_node_ip_address()
        self._needs = {"CPU": cpus} | ({"GPU": gpus} if gpus else {})
        self._options = {"num_cpus": cpus, "num_gpus": gpus}
        self._seats: list[Any] = []

    def start(self, work: bytes, count: int) -> None:
        # All or none, so that two runs never each hold half of what they need.
        self._room = ray.util.placement_group([self._needs] * count)
        inside = PlacementGroupSchedulingStrategy(self._room)
        seat = RemoteSeat.options(scheduling_strategy=inside, **self._options)
        self._seats = [seat.remote() for _ in range(count)]
        self._nodes = [seat.node.remote() for seat in self._seats]
        stored = ray.put(work)
        self._lives = [
            seat.follow.remote(stored, rank, VERSION) for rank, seat in enumerate(self._seats, 1)
        ]
        self._started_at = time.monotonic()

    def failure(self, seconds: float) -> Failure | None:
        is_placed = ray.util.placement_group_table(self._room)["state"] != "PENDING"
        if not is_placed and time.monotonic() - self._started_at > PLACING_SECONDS:
            raise RunFailed(
                f"The Ray cluster has had no room for the learners for {PLACING_SECONDS} s. "
                "Add a node, or go on with --resume and fewer --learners."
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
        if self._seats:
            ray.util.remove_placement_group(self._room)
        self._seats = []
