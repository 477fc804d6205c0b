"""Runs whole jobs side by side, each in a process, so that even a crash costs only that one."""

import contextlib
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from sc2agents import registry
from sc2agents.machine.child import SPAWN, start_child

Job = Any  # a dataclass with `folder`, `options`, `cores` and `run()`
SECONDS_TO_SAVE = 60


class JobProcess:
    """A process that calls `work`, which returns why it failed, or None."""

    def __init__(self, work: Callable[[], str | None]) -> None:
        self._pipe, theirs = SPAWN.Pipe()
        with theirs:
            self.process = start_child(_main, registry.pickled(work), theirs)

    def ask_to_stop(self) -> None:
        """On which a run saves. On Windows, terminate() would kill it outright."""
        with contextlib.suppress(OSError):  # it has ended already
            self._pipe.send(None)

    def failure(self) -> str | None:
        """Waits for the end."""
        self.process.join()
        # The pipe of a dead process gives EOFError, or on Windows BrokenPipeError.
        with self._pipe, contextlib.suppress(EOFError, OSError):
            if self._pipe.poll():
                return self._pipe.recv()  # type: ignore[no-any-return]
        return f"Its process died with exit code {self.process.exitcode}."


def _main(work: bytes, pipe: Connection) -> None:
    threading.Thread(target=_stop_when_asked, args=(pipe,), daemon=True).start()
    failure = pickle.loads(work)()
    pipe.send(failure and failure[:1000])  # short enough not to wait for a reader


def _stop_when_asked(pipe: Connection) -> None:
    with contextlib.suppress(EOFError, OSError):
        pipe.recv()
        signal.raise_signal(signal.SIGTERM)


class OnThisMachine:
    """Starts each job as soon as there are cores for it."""

    def __init__(self, cores: int) -> None:
        self.cores = cores
        self.running: dict[Any, tuple[Job, JobProcess]] = {}  # by its sentinel

    def launch(self, jobs: Sequence[Job]) -> Generator[tuple[Job, str | None], None, None]:
        waiting = list(jobs)
        try:
            while waiting or self.running:
                waiting = [job for job in waiting if not self._start_if_it_fits(job)]
                for sentinel in wait(list(self.running)):
                    job, child = self.running.pop(sentinel)
                    yield job, child.failure()
        finally:
            self._stop()

    def _start_if_it_fits(self, job: Job) -> bool:
        """One that needs more cores than there are runs alone."""
        busy = sum(other.cores for other, _ in self.running.values())
        if busy and busy + job.cores > self.cores:
            return False
        child = JobProcess(job.run)
        self.running[child.process.sentinel] = job, child
        return True

    def _stop(self) -> None:
        children = [child for _, child in self.running.values()]
        try:
            for child in children:
                child.ask_to_stop()
            for child in children:
                child.process.join(SECONDS_TO_SAVE)
        finally:
            for child in children:
                child.process.kill()
                child.process.join()
