"""One learner's connection to the others, through torch.distributed's Gloo.

It sets up no default process group, so the user's own use of torch.distributed is left alone. What
a GPU sends goes by way of the CPU: the gradients are small, and learners may share one GPU.
"""

import contextlib
import datetime
import functools
import json
import os
import socket
import sys
import time
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, distributed

from sc2agents.machine.child import START_SECONDS

LOOPBACK = "127.0.0.1"
_LONGEST_SECONDS = 2e6  # within the 2**31 ms that a system's waits can hold
_MOMENT = datetime.timedelta(seconds=0.5)
_AWAKE_SECONDS = 0.02
_give_way = getattr(os, "sched_yield", functools.partial(time.sleep, 0))  # the second on Windows
_LARGEST_SHOUT = 2**19  # bytes sent in all, up to which one round beats a ring's 2 (N - 1)


class LinkBroken(Exception):
    """Another learner has died, or has kept this one waiting too long."""


def open_store(host: str) -> distributed.TCPStore:
    """Where the learners meet. Given no socket, torch would listen on every interface."""
    listener = socket.create_server((host, 0), family=socket.getaddrinfo(host, 0)[0][0])
    port = listener.getsockname()[1]
    return distributed.TCPStore(
        host,
        port,
        is_master=True,
        wait_for_workers=False,
        master_listen_fd=listener.detach(),
        use_libuv=False,  # which torch for Windows is built without
    )


def find_store(host: str, port: int) -> distributed.TCPStore:
    timeout = datetime.timedelta(seconds=START_SECONDS)
    return distributed.TCPStore(host, port, timeout=timeout, use_libuv=False)


class Link:
    def __init__(
        self, store: distributed.Store, rank: int, size: int, host: str, seconds: float
    ) -> None:
        """Waits that many `seconds` for all `size` learners. This one listens on `host` alone."""
        self.rank, self.size = rank, size
        self.exchanges, self.seconds_waited = 0, 0.0
        self._room = 1024  # bytes for each learner's message
        gloo: Any = distributed.ProcessGroupGloo  # type: ignore[attr-defined]
        options = gloo._Options()
        options._threads, options._timeout = 1, _duration(seconds)
        store.set_timeout(options._timeout)
        with _noting_breaks(), _starting_patient_threads():
            options._devices = [gloo.create_device(hostname=host)]
            self._gloo = gloo(store, rank, size, options)

    def wait_at_most(self, seconds: float) -> None:
        """In each exchange from now on."""
        self._gloo.set_timeout(_duration(seconds))

    def total(self, part: Tensor) -> Tensor:
        own = part.detach().cpu()
        if own.nbytes * (self.size - 1) <= _LARGEST_SHOUT:
            return self._each(own).sum(0, dtype=own.dtype).to(part.device)
        self._wait(self._gloo.allreduce([own := own.clone()]))
        return own.to(part.device)

    def leaders(self, tensor: Tensor) -> Tensor:
        """On the CPU, what learner 0 gave."""
        self._wait(self._gloo.broadcast([own := tensor.detach().to("cpu", copy=True).contiguous()]))
        return own

    def swap(self, message: Any) -> list[Any]:
        """Every learner's message. They go as JSON, so that nothing on the wire can run code."""
        text = json.dumps(message).encode()
        while True:  # once, unless a message is longer than any before
            packet = len(text).to_bytes(8) + text[: self._room].ljust(self._room)
            rows = self._each(torch.frombuffer(bytearray(packet), dtype=torch.uint8)).numpy()
            longest = max(int.from_bytes(row[:8]) for row in rows)
            if longest <= self._room:
                return [json.loads(row[8:].tobytes()) for row in rows]
            self._room = 2 * longest

    def _each(self, own: Tensor) -> Tensor:
        """[learners, ...]: an all-gather in one round. Gloo's own goes round a ring."""
        sent = own.expand(self.size, *own.shape).contiguous()
        self._wait(self._gloo.alltoall_base(received := torch.empty_like(sent), sent, [], []))
        return received

    def _wait(self, work: Any) -> None:
        began = time.perf_counter()
        # A process that slept would get its core back only after another program's time slice.
        while not work.is_completed() and time.perf_counter() - began < _AWAKE_SECONDS:
            _give_way()
        while not work.is_completed():  # a moment at a time, so that Ctrl-C is heard
            with contextlib.suppress(RuntimeError):
                work.wait(_MOMENT)
        with _noting_breaks():
            work.wait()
        self.exchanges += 1
        self.seconds_waited += time.perf_counter() - began


def _duration(seconds: float) -> datetime.timedelta:
    return datetime.timedelta(seconds=min(seconds, _LONGEST_SECONDS))


@contextlib.contextmanager
def _noting_breaks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LinkBroken(str(error)) from None


@contextlib.contextmanager
def _starting_patient_threads() -> Iterator[None]:
    """Threads started in here do not take the core from another when they wake.

    Gloo's reader spins on a lock that its writer holds. With every core busy, a reader that had
    displaced the writer would spin for a whole time slice: 4 ms, for an exchange of 0.1 ms.
    """
    with contextlib.ExitStack() as undo:
        if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
            with contextlib.suppress(OSError):  # a sandbox may forbid it
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                undo.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield
