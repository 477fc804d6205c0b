"""Starting a Ray node that is safe to own: it keeps to loopback, and ends with this process."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar
from unittest import mock

import psutil

T = TypeVar("T")

# Kills the processes that it is given once its standard input ends, as it does with its owner.
_GUARD = """
import contextlib, sys, psutil
processes = [psutil.Process(int(pid)) for pid in sys.argv[1:] if psutil.pid_exists(int(pid))]
sys.stdin.read()
for process in processes:
    with contextlib.suppress(psutil.Error):
        process.kill()
"""


@contextlib.contextmanager
def own_node(start: Callable[[], T]) -> Iterator[T]:
    """Gives the result of `start`, which starts a node. The caller stops that before it leaves.

    Ray ends its servers with their owner, but a raylet's helpers would spend another minute trying
    to tell the head about it.
    """
    us = psutil.Process()
    earlier = us.children()
    with keeping_to_loopback():
        started = start()
    raylets = [child for child in us.children() if child not in earlier and _is_raylet(child)]
    helpers = [str(helper.pid) for raylet in raylets for helper in raylet.children()]
    command = [sys.executable, "-P", "-c", _GUARD, *helpers]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield started


def _is_raylet(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.name().startswith("raylet")
    return False


@contextlib.contextmanager
def keeping_to_loopback() -> Iterator[None]:
    """In here, Ray looks up no outside address, and a node that it starts listens on loopback only.

    Ray has no public switch for either. Should a release rename what is patched here, the patch
    fails and nothing starts.
    """
    from ray._private import node, ray_constants

    # Without the first, Ray finds its own address by routing to a public DNS server, even when it
    # is given 127.0.0.1, and then listens on every interface.
    variables = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, variables),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Under `uv run`, Ray would upload the working folder and install packages for each worker.
        mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # With the dashboard and usage reports both off, this server would still start and ask the
        # clouds' metadata services where it is.
        mock.patch.object(node.Node, "start_api_server"),
        mock.patch.object(node.Node, "start_monitor"),  # the autoscaler and its metrics server
        _keeping_sigterm(),
    ):
        yield


@contextlib.contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray installs a handler of its own, and never removes it."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
