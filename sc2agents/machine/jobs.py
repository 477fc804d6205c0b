"""Runs whole jobs side by side, in processes apart, so that even a crash costs only one."""

import contextlib
import dataclasses
import pickle
import queue
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from sc2agents import registry
from sc2agents.machine import devices
from sc2agents.machine.child import SPAWN, start_child

Job = Any  # a dataclass with `folder`, `options`, `cores`, `gpu_bytes` and `run()`
Work = Callable[[], str | None]
SECONDS_TO_SAVE = 60
_WHOLE_GPU = 2**60  # bytes, for the second try of a job whose estimate was too low


class JobProcess:
    """A process that calls `work`, which returns why it failed, or None.

    One that `stays` waits for more work unless it failed: starting takes as long as a short run.
    """

    def __init__(self, work: Work, stays: bool = False) -> None:
        self.pipe, theirs = SPAWN.Pipe()
        self.stays = stays
        with theirs:
            self.process = start_child(_main, registry.pickled(work), theirs, stays)

    def go_on_with(self, work: Work) -> None:
        with contextlib.suppress(OSError):  # it has died, as `failure` will say
            self.pipe.send(registry.pickled(work))

    def ask_to_stop(self) -> None:
        """On which a run saves. On Windows, terminate() would kill it outright."""
        with contextlib.suppress(OSError):  # it has ended already
            self.pipe.send(None)

    def failure(self) -> str | None:
        """Once the work is over: when the pipe can be read, or the process has ended."""
        failure: str | None = ""
        # The pipe of a dead process gives EOFError, or on Windows BrokenPipeError.
        with contextlib.suppress(EOFError, OSError):
            if self.pipe.poll():
                failure = self.pipe.recv()
        if failure is not None or not self.stays:
            self.process.join()
            self.pipe.close()
        if failure == "":
            return f"Its process died with exit code {self.process.exitcode}."
        return failure


def _main(work: bytes, pipe: Connection, stays: bool) -> None:
    more: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, more), daemon=True).start()
    while True:
        failure = pickle.loads(work)()
        pipe.send(failure and failure[:1000])  # short enough not to wait for a reader
        if failure or not stays or not (work := more.get()):
            return


def _listen(pipe: Connection, more: queue.SimpleQueue[bytes]) -> None:
    with contextlib.suppress(EOFError, OSError):
        while work := pipe.recv():
            more.put(work)
        signal.raise_signal(signal.SIGTERM)
    more.put(b"")


def _free_bytes(gpu: int) -> int:
    """0 for a GPU that this torch cannot drive."""
    with contextlib.suppress(RuntimeError, AssertionError):  # the second without CUDA built in
        return 0 if devices.gpu_problem(f"cuda:{gpu}") else torch.cuda.mem_get_info(gpu)[0]
    return 0


class OnThisMachine:
    """Starts each job as soon as there are cores for it, and room on a GPU if it takes one."""

    def __init__(self, cores: int) -> None:
        self.cores = cores
        self.running: dict[Any, tuple[Job, JobProcess]] = {}  # by its pipe
        self._idle: list[JobProcess] = []
        self._gpu_of: dict[Any, int] = {}  # by a job's folder
        self._free_bytes: list[int] = []  # on each GPU, before any job

    def launch(self, jobs: Sequence[Job]) -> Generator[tuple[Job, str | None], None, None]:
        waiting = list(jobs)
        if any(job.gpu_bytes for job in jobs):
            self._free_bytes = [_free_bytes(gpu) for gpu in range(torch.cuda.device_count())]
        try:
            while waiting or self.running:
                waiting = [job for job in waiting if not self._start_if_it_fits(job)]
                for pipe in wait(list(self.running)):
                    job, child = self.running.pop(pipe)
                    failure = child.failure()
                    self._idle += [child] * (not pipe.closed)  # type: ignore[union-attr]
                    if 0 < job.gpu_bytes < _WHOLE_GPU and "out of memory" in (failure or ""):
                        waiting.append(dataclasses.replace(job, gpu_bytes=_WHOLE_GPU))
                    else:
                        yield job, failure
        finally:
            self._stop()

    def _start_if_it_fits(self, job: Job) -> bool:
        """One that needs more cores or memory than there is runs alone."""
        busy = sum(other.cores for other, _ in self.running.values())
        if busy and busy + job.cores > self.cores:
            return False
        placed = job
        if job.gpu_bytes:
            if (gpu := self._gpu_with_room(job)) is None:
                return False
            self._gpu_of[job.folder] = gpu
            if gpu:
                placed = dataclasses.replace(job, options=job.options | {"device": f"cuda:{gpu}"})
        if self._idle and not job.gpu_bytes:
            (child := self._idle.pop()).go_on_with(placed.run)
        else:  # only the end of a process gives back all that it held on a GPU
            child = JobProcess(placed.run, stays=not job.gpu_bytes)
        self.running[child.pipe] = job, child
        return True

    def _gpu_with_room(self, job: Job) -> int | None:
        """The least loaded of those that the job may take."""
        loads = [0] * len(self._free_bytes)
        for other, _ in self.running.values():
            if other.gpu_bytes:
                loads[self._gpu_of[other.folder]] += other.gpu_bytes
        named = str(job.options.get("device")).partition(":")[2]
        usable = [gpu for gpu, free in enumerate(self._free_bytes) if free] or [0]
        able = [
            gpu
            for gpu in ([int(named)] if named else usable)
            if not loads[gpu] or loads[gpu] + job.gpu_bytes <= self._free_bytes[gpu]
        ]
        return min(able, key=loads.__getitem__, default=None)

    def _stop(self) -> None:
        children = [child for _, child in self.running.values()] + self._idle
        try:
            for child in self._idle:
                child.pipe.close()  # on which it ends in good order
            for child in children:
                child.ask_to_stop()
            for child in children:
                child.process.join(SECONDS_TO_SAVE)
        finally:
            for child in children:
                child.process.kill()
                child.process.join()
