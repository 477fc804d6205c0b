"""One real Ray cluster for all these tests: a head and a second node, with a CPU each."""

import contextlib
import secrets
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from sc2agents.cluster.nodes import own_node

ROOT = Path(__file__).resolve().parents[2]
_NODE = {"num_cpus": 1, "resources": {"TPU": 0}, "object_store_memory": 80 * 2**20}
# By default a head takes 15 s or more to declare a node dead, and workers yield to other tests.
_SYSTEM = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200, "worker_niceness": 0}


def wait_until(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)


class TwoNodes:
    """Only the head has the stand-in for the game. Neither the second node nor the driver does."""

    def __init__(self, game):
        from ray.cluster_utils import Cluster

        self.cluster, self.second, self.guards = Cluster(), None, contextlib.ExitStack()
        self._add(include_dashboard=False, _system_config=_SYSTEM, env_vars={"SC2PATH": game})
        self.address = self.cluster.address

    def add_second(self):
        self.second = self.second or self._add()

    def remove_second(self):
        """As a power cut would: the node and its workers die without a word."""
        if self.second:
            [raylet] = self.second.all_processes["raylet"]
            processes = psutil.Process(raylet.process.pid).children(recursive=True)
            self.cluster.remove_node(self.second, allow_graceful=False)
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            self.second = None

    def wait_for_nodes(self):
        def alive():
            return sum(node["Alive"] for node in self.cluster.global_state.node_table())

        wait_until(lambda: alive() == 1 + bool(self.second), "the head knows its nodes")

    def _add(self, **options):
        start = own_node(lambda: self.cluster.add_node(wait=False, **_NODE | options))
        return self.guards.enter_context(start)


@pytest.fixture(scope="package")
def ray_environment():
    """Keeps these clusters' files and token apart from the user's own. Sockets need short paths."""
    pytest.importorskip("ray")
    with tempfile.TemporaryDirectory(prefix="ray") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_TQDM_PATCH_PRINT", "0")  # as `connected` does, for tests that bypass it
        patch.setenv("TMPDIR", folder)  # a removed node leaves its runs' folders behind
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        patch.setenv("SC2PATH", str(Path(folder, "no game")))
        patch.setenv("PYTHONPATH", str(ROOT), prepend=":")
        patch.delenv("RAY_ADDRESS", raising=False)
        yield Path(folder)


@pytest.fixture(scope="package")
def _nodes(ray_environment):
    from sc2gym.standin.folder import install

    nodes = TwoNodes(str(install(ray_environment / "game")))
    with nodes.guards:
        yield nodes
        nodes.cluster.shutdown()


@pytest.fixture
def cluster(_nodes):
    _nodes.add_second()
    _nodes.wait_for_nodes()
    return _nodes


@pytest.fixture(name="wait_until")
def _wait_until():
    return wait_until
