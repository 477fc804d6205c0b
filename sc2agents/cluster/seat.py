"""The Ray actor in which a player sits.

It imports no torch until it is started. So it answers as soon as it has a CPU, and the driver can
tell a slow start from a full cluster.
"""

import pickle
import socket
import time
from typing import Any

import ray

from sc2agents.cluster import tasks
from sc2gym.version import VERSION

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
