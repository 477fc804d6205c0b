import socket
import sys
import threading
import types

import gymnasium as gym
import pytest

import sc2agents
from sc2agents.cluster.connection import connected
from sc2gym.errors import UsageError


@pytest.fixture
def refused(tmp_path):
    def check(message, env="CartPole-v1", algo="impala", **options):
        with pytest.raises(UsageError, match=message):
            sc2agents.train(env, algo, out=tmp_path / "run", **options)
        assert not (tmp_path / "run").exists()

    return check


def test_without_the_extra(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    refused(r"pip install 'sc2agents\[ray\]'", ray="local")


def test_options_that_need_one_machine(refused):
    refused("use --algo=impala", algo="a3c", ray="local")
    refused("--actors=1 or more", actors=0, ray="local")
    refused("--learners=2 or more", algo="a2c", learners=1, ray="local")
    refused("only on the real game", algo="dqn", ray="local")
    refused("on the driver", "MoveToBeacon", teacher="scripted", backend="sc2", ray="127.0.0.1:1")


@pytest.mark.parametrize(
    "address", ["", "127.0.0.1", "127.0.0.1:port", "127.0.0.1:99999", "ray://127.0.0.1:1", "[::1"]
)
def test_a_malformed_address(ray_environment, refused, address):
    refused("HOST:PORT, auto or local", ray=address)


def test_a_closed_port(ray_environment, refused):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        refused(f"No Ray cluster answers at {address}", ray=address)


def test_a_port_that_is_not_rays(ray_environment, refused):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        refused("does not answer as a Ray head", ray=f"127.0.0.1:{silent.getsockname()[1]}")


def test_a_driver_that_is_not_a_node(cluster, refused, monkeypatch):
    monkeypatch.setattr("ray._private.services.find_node_ids", set)
    refused(f"ray start --address={cluster.address} --num-cpus=0", ray=cluster.address)


def test_what_a_cluster_cannot_do(cluster, refused, monkeypatch):
    lock, only_here = threading.Lock(), types.ModuleType("only_on_the_driver")
    monkeypatch.setitem(sys.modules, only_here.__name__, only_here)

    def differs_by_node():
        import os

        return gym.make("CartPole-v1" if os.path.isdir(os.environ["SC2PATH"]) else "Acrobot-v1")

    with connected(cluster.address):
        refused("3 actors need a CPU each, but the Ray cluster has 2", ray="auto", actors=3)
        refused("3 learners need a CPU each", algo="a2c", ray="auto", learners=4)
        refused("already connected", ray="local")
        refused("cannot be sent to Ray's nodes", lambda: lock, ray="auto")
        refused("Ray node .* No module named 'only_on_the_driver'", lambda: only_here, ray="auto")
        refused("nodes .* differ in", differs_by_node, ray="auto")
        monkeypatch.setattr("sc2agents.cluster.tasks.VERSION", "0.0.1")
        refused(f"node .* has sc2agents {sc2agents.__version__}, but .* 0.0.1", ray="auto")
