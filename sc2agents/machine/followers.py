"""Learners in processes of this machine."""

import contextlib
import os
import pickle
import signal
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from typing import Any

from sc2agents.machine.child import SPAWN, start_child
from sc2agents.machine.link import LOOPBACK
from sc2agents.machine.pool import Failure


class LocalFollowers:
    host = LOOPBACK

    def __init__(self) -> None:
        self._processes: dict[Any, BaseProcess] = {}  # by the pipe on which each says why it ended
        self._failure: Failure | None = None

    def start(self, work: bytes, count: int) -> None:
        for rank in range(1, count + 1):
            ours, theirs = SPAWN.Pipe()
            with theirs:
                self._processes[ours] = start_child(_main, rank, theirs)
        for pipe in self._processes:  # afterwards, since it waits for each to have imported torch
            with contextlib.suppress(OSError):
                pipe.send_bytes(work)

    def failure(self, seconds: float) -> Failure | None:
        pipe: Any
        for pipe in () if self._failure else connection.wait(list(self._processes), seconds):
            try:
                self._failure = pipe.recv()
            except (EOFError, OSError):
                self._processes[pipe].join(1)
                self._failure = Failure.of_process(self._processes[pipe])
        return self._failure

    def stop(self) -> None:
        for pipe, process in self._processes.items():
            process.kill()
            process.join()
            pipe.close()
        self._processes, self._failure = {}, None


def _main(rank: int, pipe: Any) -> None:
    # A scheduler stops a job by signalling all its processes, and the leader has an update to end.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        pickle.loads(pipe.recv_bytes())(rank, LOOPBACK)
    except Exception as error:
        with contextlib.suppress(OSError):
            pipe.send(Failure.of(error))
        os._exit(1)
    with contextlib.suppress(EOFError, OSError):
        pipe.recv()  # its link broke through another's fault, so it must not be the first to end
