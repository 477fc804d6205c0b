"""Starting a process that is safe to own: it uses one thread and never outlives its parent."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import types
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from typing import Any
from unittest import mock

START_SECONDS = 600  # a process may have to compile the simulator or launch a game
_PR_SET_PDEATHSIG = 1
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# Forking would copy locks that torch's threads hold, and the child would hang.
SPAWN = multiprocessing.get_context("spawn")


def start_child(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    process = SPAWN.Process(target=_main, args=(target, arguments))
    with _as_the_child_should_start():
        process.start()
    return process


@contextlib.contextmanager
def _as_the_child_should_start() -> Iterator[None]:
    """A spawned child inherits the environment and blocked signals, and reruns `__main__`.

    Hiding `__main__` lets a script train without the `if __name__` guard. What a child needs from
    the script goes by cloudpickle.
    """
    with contextlib.ExitStack() as undo:
        undo.enter_context(mock.patch.dict(os.environ, _ONE_THREAD))
        undo.callback(sys.modules.__setitem__, "__main__", sys.modules["__main__"])
        sys.modules["__main__"] = types.ModuleType("__main__")
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # now, because starting it unblocks SIGINT
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, blocked)
        yield


def _main(target: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    # Ctrl-C reaches the whole process group, and it is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    if sys.platform == "linux":  # unlike the thread below, this also ends a frozen process
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    target(*arguments)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
