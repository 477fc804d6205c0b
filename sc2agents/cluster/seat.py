"""The Ray actor in which a player or a learner sits.

It imports no torch until it is started. So it answers as soon as it has a CPU, and the driver can
tell a slow start from a full cluster.
"""

import contextlib
import pickle
import socket
import threading
import time
from typing import Any

import ray
from ray.exceptions import RayError

from sc2agents.cluster import tasks
from sc2gym.version import VERSION

PLACING_SECONDS = 30  # for Ray to find a CPU and start a worker on it
# Ray restarts nothing itself: a new life must be counted, and must play new games.
_OPTIONS: dict[str, Any] = {"num_cpus": 1, "max_restarts": 0, "concurrency_groups": {"pulse": 1}}


class Seat:
    def node(self) -> str:
        return f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"

    def start(self, build: bytes, index: int, life: int, drivers_version: str) -> None:
        """Unpickled, `build(index, life, on_step)` makes the player."""
        tasks.check_version(VERSION, drivers_version)  # its node may have joined late
        self._note_step()
        self.player = pickle.loads(build)(index, life, self._note_step)

    def follow(self, work: bytes, rank: int, drivers_version: str) -> None:
        """The whole life of a learner. It ends only by a fault of its own, or when dismissed."""
        tasks.check_version(VERSION, drivers_version)
        pickle.loads(work)(rank, ray.util.get_node_ip_address())
        threading.Event().wait()

    def play(self, *request: Any) -> Any:
        self._note_step()
        return self.player.play(*request)

    @ray.method(concurrency_group="pulse")  # its own thread, so that it answers during `play`
    def seconds_since_step(self) -> float:
        return time.monotonic() - self.stepped_at

    def close(self) -> None:
        self.player.close()

    def _note_step(self) -> None:
        self.stepped_at = time.monotonic()


RemoteSeat: Any = ray.remote(**_OPTIONS)(Seat)


def dismiss(seat: Any) -> None:
    with contextlib.suppress(RayError):
        ray.kill(seat)
