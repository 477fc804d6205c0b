"""Actor processes: that they learn, and what happens when they fail."""

import functools
import os
import resource
import signal
import time
import types
from multiprocessing.connection import Connection

import psutil
import pytest
import torch
from toys import QUIET, Counter, Recall, trainer

import sc2agents
from sc2agents.machine import pool, sharing
from sc2agents.runners import processes
from sc2agents.runs.metrics import read_metrics

TINY = QUIET | {"eval_episodes": 0}


class RecallOnOneThread(Recall):
    def step(self, action):
        assert torch.get_num_threads() == 1
        return super().step(action)


@pytest.mark.parametrize(
    "options",
    [
        {"algo": "a3c", "learning_rate": 0.002},
        {"algo": "impala", "learning_rate": 0.005, "games_per_actor": 8},
    ],
)
def test_asynchronous_actors_learn_a_task_that_needs_memory(tmp_path, monkeypatch, options):
    monkeypatch.delenv("OMP_NUM_THREADS")
    torch.ones(1, requires_grad=True).sum().backward()  # after this, a forked child would hang
    agent = sc2agents.train(
        RecallOnOneThread, actors=2, steps=15_000, recurrent=True, out=tmp_path, **TINY | options
    )
    assert sc2agents.evaluate(agent, 100, env=Recall).mean > 0.9
    if options["algo"] == "impala":
        assert 0 < max(row["policy_lag"] for row in read_metrics(tmp_path)) <= 4


class FailsOnce(Counter):
    """The first copy to reach its fifth episode sends itself a signal."""

    def __init__(self, marker, signal_number):
        super().__init__()
        self.marker, self.signal_number = marker, signal_number

    def step(self, action):
        if self.episode == 5 and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), self.signal_number)
        return super().step(action)


@pytest.mark.parametrize(
    ("signal_number", "options"),
    [
        (signal.SIGKILL, {"algo": "a3c"}),
        (signal.SIGSTOP, {"algo": "impala", "actor_timeout": 3}),
    ],
)
def test_a_dead_or_hung_actor_is_replaced_and_counted(tmp_path, signal_number, options):
    env = functools.partial(FailsOnce, tmp_path / "marker", signal_number)
    sc2agents.train(env, actors=1, steps=2000, out=tmp_path / "run", **TINY | options)
    last = read_metrics(tmp_path / "run")[-1]
    assert last["actor_restarts"] == 1 and last["steps"] >= 2000


class Raises(Counter):
    def step(self, action):
        raise ZeroDivisionError("the actor's own error")


def test_repeated_deaths_stop_the_run_with_the_actors_own_error(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_MOST_LOSSES", 1)
    with pytest.raises(sc2agents.RunFailed, match="ZeroDivisionError: the actor's own error"):
        sc2agents.train(Raises, "impala", actors=1, out=tmp_path, **TINY)


def test_losses_long_ago_are_forgiven(monkeypatch):
    losses = pool.Losses()
    for hour in range(10):
        monkeypatch.setattr(time, "monotonic", lambda hour=hour: 3600.0 * hour)
        losses.record("actor 0", "killed")
    assert losses.count == 10


@pytest.fixture
def no_processes(monkeypatch):
    """Actors that have died before they began, and whose ends of the pipes are still open."""
    ends = []

    def start_child(serve, *arguments):
        ends.append(os.dup(arguments[-2].fileno()))
        methods = dict.fromkeys(("is_alive", "join", "kill"), lambda *_: False)
        return types.SimpleNamespace(exitcode=1, **methods)

    monkeypatch.setattr(pool, "start_child", start_child)
    yield
    for end in ends:
        os.close(end)


def test_shared_memory_holds_no_more_files_for_more_actors(no_processes):
    built, files = trainer("CartPole-v1"), []
    for count in (1, 65):
        before = psutil.Process().num_fds()
        actors = processes.ProcessActors(built.run.learner.network, built.plan, count, 9, True)
        files.append(psutil.Process().num_fds() - before)
        actors.close()
        del actors
    assert files[1] - files[0] <= 64 * 2  # the two ends of each pipe


def test_the_limit_on_open_files_is_raised_or_named():
    _, hard = limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 5, hard))
        sharing.share(tensors := [torch.zeros(1) for _ in range(40)])
        assert all(tensor.is_shared() for tensor in tensors)
        with pytest.raises(sc2agents.UsageError, match=r"open files.*--actors"):
            sharing.allow_open_files(2**31)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_on_windows_many_actors_are_heard_and_a_dead_ones_pipe_is_not_polled(
    no_processes, monkeypatch
):
    def poll(pipe, timeout=0):
        raise BrokenPipeError

    def wait(pipes, timeout, wait=pool.connection.wait):
        assert len(pipes) <= 63
        return wait(pipes, timeout)

    actors = pool.Pool(print, [None] * 64, timeout=9)
    monkeypatch.setattr(Connection, "poll", poll)
    monkeypatch.setattr(pool.connection, "wait", wait)
    monkeypatch.setattr(pool, "sys", types.SimpleNamespace(platform="win32"))
    assert actors.receive() == [] and actors.losses.count == 64
    actors.close()
