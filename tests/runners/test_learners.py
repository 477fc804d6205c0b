"""Several learners: that they learn what one would, and what happens when they fail."""

import concurrent.futures
import contextlib
import copy
import functools
import os
import signal
import time

import psutil
import pytest
import torch
from torch.testing import assert_close
from toys import QUIET, Counter, Recall, collect, shake, trainer

import sc2agents
from sc2agents import group
from sc2agents.machine import devices, link, pool
from sc2agents.machine.watchdog import Watchdog
from sc2agents.runners.runner import learn_from
from sc2agents.runs import migrations
from sc2agents.runs.config import Config
from sc2agents.runs.metrics import read_metrics
from sc2agents.training.topology import Topology

TINY = QUIET | {"eval_episodes": 0}


def in_threads(work, count):
    """What `work(link)` returns in each of `count` linked learners."""
    store = link.open_store(link.LOOPBACK)

    def one(rank):
        found = link.find_store(link.LOOPBACK, store.port)
        return work(link.Link(found, rank, count, link.LOOPBACK, seconds=30))

    with concurrent.futures.ThreadPoolExecutor(count) as threads:
        return list(threads.map(one, range(count)))


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("DefeatRoaches", {"algo": "a2c", "standardise_advantages": True, "least_value_loss": 9}),
        (
            "CartPole-v1",
            {"algo": "a2c", "recurrent": True, "hidden_size": 256, "optimiser": "muon"},
        ),  # a ring's worth
        ("CartPole-v1", {"algo": "ppo", "minibatches": 1, "epochs": 2}),
    ],
)
def test_the_averaged_gradient_is_that_of_the_joined_batch(env, options):
    built = trainer(env, games=7, unroll=6, max_grad_norm=1e9, **{"optimiser": "rmsprop"} | options)
    alone = built.run.learner
    shake(alone.network)
    rollout = collect(built, rollouts=3)
    rollout.live[2:, 0] = rollout.live[1, 5] = False  # the shares differ in games and in live steps
    learners = [copy.deepcopy(alone) for _ in range(3)]

    def update(own):
        share = rollout.of_games(torch.arange(own.rank, 7, 3))
        with group.learning_in(own):
            return learn_from(learners[own.rank], share, 0.5).statistics

    statistics, expected = in_threads(update, 3), learn_from(alone, rollout, 0.5).statistics
    # The figures of a run's health are each share's own, until the log averages them.
    for name in ("policy_loss", "value_loss", "entropy", "gradient_norm"):
        assert statistics[0][name] == pytest.approx(expected[name], rel=1e-3, abs=1e-5)
    ours, others = learners[0], learners[1:]
    for found, wanted in zip(ours.optimiser.parameters, alone.optimiser.parameters, strict=True):
        assert_close(found.grad, wanted.grad, rtol=1e-3, atol=1e-5 * expected["gradient_norm"])
    assert_close(ours.network.weights(), alone.network.weights(), rtol=1e-3, atol=1e-3)
    for other in others:
        assert_close(other.network.weights(), ours.network.weights(), rtol=0, atol=0)


def test_messages_of_any_length_reach_everyone():
    def talk(own):
        return [own.swap([own.rank] * length * own.rank) for length in (1, 5000, 2)]

    expected = [[[rank] * length * rank for rank in range(3)] for length in (1, 5000, 2)]
    assert in_threads(talk, 3) == [expected] * 3


def test_learners_learn_on_loopback_and_resume_as_any_number(tmp_path):
    hosts = set()

    def look(row, agent):
        for process in (psutil.Process(), *psutil.Process().children()) if not hosts else ():
            hosts.update(each.laddr.ip for each in process.net_connections("tcp"))

    options = {"recurrent": True, "learning_rate": 0.005, "unroll": 16, "callbacks": [look]} | TINY
    sc2agents.train(Recall, "ppo", learners=2, steps=4000, out=tmp_path, **options)
    agent = sc2agents.train(Recall, resume=tmp_path, learners=1, steps=8000, **TINY)
    assert sc2agents.evaluate(agent, 100).mean > 0.9
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
    last = read_metrics(tmp_path)[-1]
    assert last["steps"] == 3 * last["episodes"] == 12 * 16 * last["updates"]


class Watched(sc2agents.A2C):
    def update(self, rollout, progress):
        own = sum(tensor.detach().sum() for tensor in self.network.weights())
        difference = (group.total(own) - 2 * own).abs()
        return super().update(rollout, progress) | {"difference": difference}


class FailsInFollowers(Counter):
    """Each file in `folder` names a signal, which a follower's game sends itself once."""

    def __init__(self, folder, leader):
        super().__init__()
        self.folder, self.leader = folder, leader

    def step(self, action):
        if os.getpid() != self.leader and self.episode == 5:
            for path in sorted(self.folder.glob("SIG*"))[:1]:
                path.unlink()
                os.kill(os.getpid(), signal.Signals[path.name])
        return super().step(action)


def test_learners_stay_alike_through_a_death_a_hang_and_a_callbacks_edit(
    tmp_path, caplog, forget_own_code
):
    for name in ("SIGKILL", "SIGSTOP"):
        (tmp_path / name).touch()
    env = functools.partial(FailsInFollowers, tmp_path, os.getpid())
    options = {"callbacks": [lambda row, agent: shake(agent.network)], "actor_timeout": 3} | TINY
    sc2agents.train(env, Watched, learners=2, steps=1000, out=tmp_path / "run", **options)
    rows = read_metrics(tmp_path / "run")
    assert rows[-1]["actor_restarts"] == 2 and {row["difference"] for row in rows} == {0}
    assert "exit code -9" in caplog.text and "it hung" in caplog.text


def test_a_leader_that_hangs_ends_the_run():
    with contextlib.closing(Watchdog("it hung")) as watchdog:
        with watchdog.allowing(0):
            pass
        time.sleep(0.6)  # between updates it may take its time
        with pytest.raises(sc2agents.RunFailed, match="it hung"), watchdog.allowing(0):
            time.sleep(60)


def test_a_followers_own_error_ends_the_run(tmp_path, monkeypatch):
    leader = os.getpid()

    def env():
        return Counter(reward=1 / (os.getpid() == leader))

    monkeypatch.setattr(pool, "_MOST_LOSSES", 0)
    with pytest.raises(sc2agents.RunFailed, match=r"(?s)Lost a learner.*ZeroDivisionError"):
        sc2agents.train(env, learners=2, out=tmp_path, **TINY)


@pytest.mark.parametrize(
    ("options", "learners"),
    [
        ({}, 4),
        ({"algo": "ppo", "games": 1024}, 6),
        ({"threads": 3}, 2),
        ({"games": 16}, 1),
        ({"steps": 5000}, 1),
        ({"algo": "impala"}, 1),
        ({"algo": Watched}, 1),
    ],
)
def test_the_default_is_as_many_as_help(monkeypatch, forget_own_code, options, learners):
    monkeypatch.setattr(devices, "usable_cores", lambda: 6)
    if options.get("algo") is Watched:
        options = {"algo": sc2agents.methods.algorithm_name(Watched)}
    built = trainer("MoveToBeacon", **{"games": 64, "steps": "1M", "screen_size": 16} | options)
    assert built.topology.learners == learners


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algo": "dqn"}, "for a2c and ppo"),
        ({"algo": "a3c"}, "for a2c and ppo"),
        ({"algo": "ppo", "games": 5, "minibatches": 2}, "enough for 2 learners"),
        ({"actors": 2}, "only on the real game. Use --learners"),
    ],
)
def test_what_cannot_be_shared_is_refused(options, message):
    with pytest.raises(sc2agents.UsageError, match=message):
        trainer("CartPole-v1", learners=3, **options)


@pytest.mark.parametrize(
    ("stored", "games"), [({"actors": 3}, 18), ({"actors": 2, "games_per_actor": 5}, 10), ({}, 16)]
)
def test_a_stored_run_with_actors_in_step_keeps_its_batch(stored, games):
    options = {"env": "CartPole-v1", "algo": "a2c", "games": 16, "inference": "learner"} | stored
    config = Config.of(migrations.upgraded(options, 2, migrations.CONFIG, "config.yaml"))
    topology = Topology.of(config)
    assert (topology.actors, topology.games_per_learner) == (0, games)
