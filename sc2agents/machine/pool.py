"""Actor processes that answer requests, and are replaced when they die or hang."""

import collections
import contextlib
import dataclasses
import logging
import pickle
import sys
import time
import traceback
from collections.abc import Callable
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from typing import Any, Protocol

import torch

from sc2agents import registry
from sc2agents.errors import Diverged, RunFailed, is_out_of_memory
from sc2agents.machine.child import SPAWN, START_SECONDS, start_child
from sc2agents.machine.devices import computing_with
from sc2agents.machine.sharing import Parcel, allow_open_files, shared_copies
from sc2gym.errors import UsageError

POLL_SECONDS = 0.2
_MOST_LOSSES, _LOSS_WINDOW_SECONDS = 3, 600
_READY = "ready"
_FILES_PER_ACTOR = 3  # our pipe, and the two by which each process sees the other end
_MOST_PIPES_ON_WINDOWS = 60  # in one wait; before Python 3.13 it refuses more than 63
_log = logging.getLogger(__name__)


class Losses:
    """Counts lost processes, and gives up on a run that keeps losing the same one."""

    def __init__(self) -> None:
        self.count = 0
        self._times: dict[str, list[float]] = collections.defaultdict(list)

    def record(self, who: str, cause: str) -> None:
        now = time.monotonic()
        recent = [then for then in self._times[who] if now - then < _LOSS_WINDOW_SECONDS]
        self._times[who] = [*recent, now]
        if len(recent) >= _MOST_LOSSES:
            raise RunFailed(f"Lost {who} {len(recent) + 1} times. Last time: {cause}")
        self.count += 1
        _log.warning("Replacing %s: %s", who, cause.strip().splitlines()[-1])


class Worker(Protocol):
    """What runs in an actor's process."""

    def handle(self, request: Any) -> Any: ...
    def close(self) -> None: ...


@dataclasses.dataclass
class Failure:
    cause: str
    fatal: Exception | None = None  # an error that a new process would only meet again

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        fatal: Exception | None = error if type(error) in (UsageError, Diverged) else None
        if is_out_of_memory(error):
            fatal = MemoryError(str(error))
        return cls("".join(traceback.format_exception(error)), fatal)

    @classmethod
    def of_process(cls, process: BaseProcess) -> "Failure":
        return cls(f"its process ended with exit code {process.exitcode}.")


def _serve(build: bytes, index: int, life: int, shared: Parcel, pipe: Any, heartbeat: Any) -> None:
    beats = heartbeat.numpy()
    try:
        worker = pickle.loads(build)(index, life, shared.open(), lambda: beats.__iadd__(1))
        with contextlib.closing(worker), computing_with(threads=1):
            pipe.send(_READY)
            while (request := pipe.recv()) is not None:
                pipe.send(worker.handle(request))
    except Exception as error:
        with contextlib.suppress(OSError):  # the pool has hung up, which may be the error itself
            pipe.send(Failure.of(error))


@dataclasses.dataclass
class _Actor:
    process: BaseProcess
    pipe: Any
    heartbeat: torch.Tensor
    life: int
    ready: bool = False
    pending: int = 0  # requests not yet done
    beats: int = 0
    last_sign: float = dataclasses.field(default_factory=time.monotonic)


class Pool:
    def __init__(
        self,
        build: Callable[[int, int, Any, Callable[[], Any]], Worker],
        shared: list[Any],
        timeout: float,
    ) -> None:
        """Starts one actor for each item of `shared`, whose tensors must be in shared memory.

        Each runs `build(index, life, shared[index], beat)`. One that owes a reply and does not
        call `beat` for `timeout` seconds is taken to have hung.
        """
        try:
            self._build, self._shared = registry.pickled(build), list(map(Parcel, shared))
        except Exception as error:
            raise UsageError(
                f"The environment or network cannot be sent to actor processes: {error}. Make "
                "everything it needs inside the env function, or train with --actors=0."
            ) from error
        self._timeout, self._checked_at = timeout, 0.0
        self._heartbeats = shared_copies([torch.zeros((), dtype=torch.int64)], len(shared))
        allow_open_files(_FILES_PER_ACTOR * len(shared))
        self.losses = Losses()
        self._actors: list[_Actor] = []
        try:
            self._actors.extend(self._start(index, life=0) for index in range(len(shared)))
        except BaseException:
            self.close()
            raise

    @property
    def is_starting(self) -> bool:
        """Whether any of the first actors has yet to report for work."""
        return any(not actor.ready and actor.life == 0 for actor in self._actors)

    @property
    def is_busy(self) -> bool:
        return any(actor.pending for actor in self._actors)

    def request(self, request: Any, depth: int = 1) -> None:
        """Send `request` to each actor until it has `depth` of them to do."""
        for index, actor in enumerate(self._actors):
            while actor.ready and actor.pending < depth:
                actor.pending += 1
                self._send(index, request)

    def _send(self, index: int, message: Any) -> None:
        actor = self._actors[index]
        actor.last_sign = time.monotonic()
        with contextlib.suppress(OSError):  # `receive` will find it dead
            actor.pipe.send(message)

    def receive(self) -> list[tuple[int, Any]]:
        """(actor, reply) pairs, after a short wait at most. A lost actor's requests lapse."""
        readable = _readable([actor.pipe for actor in self._actors])
        # Asking after each silent actor at every message would cost more than the messages do.
        if is_check_due := time.monotonic() - self._checked_at >= POLL_SECONDS:
            self._checked_at = time.monotonic()
        messages = []
        for index, actor in enumerate(self._actors):
            if actor.pipe not in readable and not is_check_due:
                continue
            message = self._read(actor) if actor.pipe in readable else self._check(actor)
            if isinstance(message, Failure):
                self._replace(index, message)
            elif message == _READY:
                actor.ready = True
            elif message is not None:
                actor.pending -= 1
                messages.append((index, message))
        return messages

    def close(self) -> None:
        for index, actor in enumerate(self._actors):
            self._send(index, None)
            actor.pipe.close()
        deadline = time.monotonic() + 3  # time enough to close games in good order
        for actor in self._actors:
            actor.process.join(max(deadline - time.monotonic(), 0) if actor.ready else 0)
            _end(actor)
        self._actors = []

    def _start(self, index: int, life: int) -> _Actor:
        ours, theirs = SPAWN.Pipe()
        [heartbeat] = self._heartbeats[index]
        with theirs:
            arguments = self._build, index, life, self._shared[index], theirs, heartbeat
            return _Actor(start_child(_serve, *arguments), ours, heartbeat, life)

    def _read(self, actor: _Actor) -> Any:
        actor.last_sign = time.monotonic()
        try:
            return actor.pipe.recv()
        except (EOFError, OSError):
            actor.process.join(1)
            return Failure.of_process(actor.process)

    def _check(self, actor: _Actor) -> Failure | None:
        now, beats = time.monotonic(), int(actor.heartbeat)
        if beats != actor.beats or (actor.ready and not actor.pending):
            actor.beats, actor.last_sign = beats, now
        # Unlike `poll`, `wait` does not raise on Windows when the pipe has just broken.
        if not actor.process.is_alive() and not connection.wait([actor.pipe], 0):
            return Failure.of_process(actor.process)  # and a child of its own holds the pipe open
        limit = self._timeout if actor.ready else max(self._timeout, START_SECONDS)
        if now - actor.last_sign > limit:
            return Failure(f"it hung for {limit:g} s. If it was only slow, raise actor_timeout.")
        return None

    def _replace(self, index: int, failure: Failure) -> None:
        if failure.fatal:
            raise failure.fatal
        _end(self._actors[index])
        self.losses.record(f"actor {index}", failure.cause)
        self._actors[index] = self._start(index, self._actors[index].life + 1)


def _readable(pipes: list[Any]) -> set[Any]:
    most = _MOST_PIPES_ON_WINDOWS
    if sys.platform == "win32" and len(pipes) > most:
        groups = (pipes[start : start + most] for start in range(0, len(pipes), most))
        return {pipe for group in groups for pipe in connection.wait(group, 0.001)}
    return set(connection.wait(pipes, POLL_SECONDS))


def _end(actor: _Actor) -> None:
    actor.process.kill()
    actor.process.join()
    actor.pipe.close()
