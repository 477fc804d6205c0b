import os
import signal
import time

import gymnasium as gym
import numpy as np
import pytest
import torch

import sc2agents
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import MetricsLog, read_metrics
from sc2gym.errors import UsageError

ray = pytest.importorskip("ray")

from sc2agents.cluster import actors as ray_actors  # noqa: E402
from sc2agents.rollout import Rollout  # noqa: E402

EPISODE = 5


def five_steps(mishaps=None):
    """Each step pays 1. Each file in the folder `mishaps` names one thing to go wrong, once."""

    class FiveSteps(gym.Env):
        observation_space = gym.spaces.Box(0, EPISODE, (1,))
        action_space = gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.steps = 0
            return np.zeros(1, np.float32), {}

        def step(self, action):
            for path in mishaps.iterdir() if mishaps else ():
                try:
                    path.unlink()
                except FileNotFoundError:
                    continue
                if path.name == "raise":
                    raise OSError("the game fell over")
                if path.name == "freeze":
                    os.kill(os.getpid(), signal.SIGSTOP)
                time.sleep(3600)
            self.steps += 1
            return np.full(1, self.steps, np.float32), 1.0, self.steps == EPISODE, False, {}

    return FiveSteps


@pytest.fixture
def after_each_update(monkeypatch):
    def install(callback):
        def add(log, report, *details, add=MetricsLog.add):
            add(log, report, *details)
            callback(log.counters, report)

        monkeypatch.setattr(MetricsLog, "add", add)

    return install


def train(env, algo, cluster, out, **options):
    options = {"ray": cluster.address, "eval_episodes": 0, "threads": 1} | options
    return sc2agents.train(env, algo, out=out, progress=False, **options)


def test_impala_outlives_a_node_and_counts_every_step_once(
    cluster, tmp_path, after_each_update, monkeypatch
):
    arrived, reports, at_removal = [], [], []

    def gather(actors, gather=ray_actors.RayActors.gather):
        rollouts = gather(actors)
        arrived.extend((actor, rollout.map(torch.clone)) for actor, rollout in rollouts)
        return rollouts

    def request(actors, epsilon, request=ray_actors.RayActors.request):
        # However unevenly the two start, both have played before the budget is spent.
        if all(actor.stage in ("idle", "playing") for actor in actors.actors) or arrived:
            request(actors, epsilon)

    def remove_node(counters, report):
        reports.append(report)
        if not at_removal and len({actor for actor, _ in arrived}) == 2:
            cluster.remove_second()
            cluster.wait_for_nodes()
            at_removal.append(len(arrived))

    monkeypatch.setattr(ray_actors.RayActors, "gather", gather)
    monkeypatch.setattr(ray_actors.RayActors, "request", request)
    after_each_update(remove_node)
    options = {"actors": 2, "games": 8, "unroll": 8, "steps": 6000}
    agent = train("MoveToBeacon", "impala", cluster, tmp_path, **options)

    last = read_metrics(tmp_path)[-1]
    learned = Rollout.join([rollout for _, rollout in arrived[: last["updates"]]])
    assert RunFolder(tmp_path).read_status()["status"] == "finished"
    assert last["actor_restarts"] == 1
    assert len({actor for actor, _ in arrived[at_removal[0] + 1 :]}) == 1
    played = ~learned.first[1:]
    assert last["steps"] == agent.train_steps == played.sum() > learned.live.sum()  # by detours
    assert 6000 <= last["steps"] < 6000 + 8 * 8
    assert last["game_loops"] == 8 * learned.waits[played].sum()
    assert last["episodes"] == (~learned.scores.isnan()).sum()
    assert len(arrived) - last["updates"] <= 2  # the queue is bounded
    versions = learned.version[0, ::8]
    lags = [report.statistics["policy_lag"] for report in reports]
    assert lags == (torch.arange(last["updates"]) - versions).tolist()
    assert min(lags) >= 0 and versions[-1] >= last["updates"] - 3


def test_ppo_on_ray_learns_the_very_weights_that_local_learners_do(cluster, tmp_path):
    options = {"learners": 2, "games": 4, "minibatches": 2, "steps": 200, "recurrent": True}
    on_ray = train("DefeatRoaches", "ppo", cluster, tmp_path / "ray", **options)
    local = train("DefeatRoaches", "ppo", cluster, tmp_path / "local", **options, ray="none")
    torch.testing.assert_close(on_ray.network.weights(), local.network.weights(), rtol=0, atol=0)
    assert not ray.is_initialized()


def test_actors_that_raise_hang_or_freeze_are_replaced(
    cluster, tmp_path, after_each_update, caplog
):
    mishaps, waiting, scores = tmp_path / "mishaps", ["raise", "hang", "freeze"], set()
    mishaps.mkdir()

    def cause_the_next(counters, report):
        scores.update(report.scores)
        if waiting:
            (mishaps / waiting.pop(0)).touch()

    after_each_update(cause_the_next)
    # One actor, or the other could finish the run before a hang is noticed.
    options = {"actors": 1, "games": 2, "steps": 160, "actor_timeout": 2}
    train(five_steps(mishaps), "impala", cluster, tmp_path / "run", **options)
    assert read_metrics(tmp_path / "run")[-1]["actor_restarts"] >= 3
    assert scores == {EPISODE}
    assert "the game fell over" in caplog.text and caplog.text.count("it hung") >= 2


def test_learners_outlive_a_node_while_there_is_room(cluster, tmp_path, monkeypatch):
    """Two followers need both nodes."""

    def lose_a_node(row, agent):
        if row["updates"] == 2 + 2 * row["actor_restarts"]:
            cluster.remove_second()
            cluster.wait_for_nodes()
            if row["actor_restarts"]:
                monkeypatch.setattr("sc2agents.cluster.followers.PLACING_SECONDS", 0)
            else:
                cluster.add_second()

    with pytest.raises(sc2agents.RunFailed, match=r"no room for .* fewer --learners"):
        train(
            five_steps(), "a2c", cluster, tmp_path, learners=3, steps=2000, callbacks=[lose_a_node]
        )
    assert read_metrics(tmp_path)[-1]["actor_restarts"] == 1


def test_only_the_nodes_that_play_need_the_game(cluster, tmp_path):
    options = {"backend": "sc2", "steps": 30, "step_mul": 64, "eval_episodes": 1}
    with pytest.raises(UsageError, match=r"Ray node .*127\.0\.0\.1.*StarCraft II was not found"):
        train("MoveToBeacon", "a2c", cluster, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()

    cluster.remove_second()
    cluster.wait_for_nodes()
    agent = train("MoveToBeacon", "a2c", cluster, tmp_path / "run", **options)
    status = RunFolder(tmp_path / "run").read_status()
    assert status["backend"] == status["evaluation"]["backend"] == "standin"
    assert status["steps"] >= 30
    with pytest.raises(UsageError, match="StarCraft II was not found"):
        agent.make_env()


def test_a_run_that_gets_no_cpu_stops_and_can_be_resumed(cluster, tmp_path, monkeypatch):
    from sc2agents.cluster.connection import connected

    monkeypatch.setattr(ray_actors, "PLACING_SECONDS", 0)
    with connected(cluster.address):
        others_work = ray.util.placement_group([{"CPU": 1}] * 2)
        assert others_work.wait(60)
        with pytest.raises(sc2agents.RunFailed, match=r"no free CPU.*--resume"):
            train(five_steps(), "impala", cluster, tmp_path, steps=50, actor_timeout=0.5)
        assert ray.is_initialized()  # the caller's connection is the caller's to close
    agent = sc2agents.train(five_steps(), resume=tmp_path, ray="none", actors=0, progress=False)
    assert agent.train_steps >= 50


def test_an_error_in_a_call_is_not_taken_for_a_lost_node(cluster):
    from sc2agents.cluster import connection, tasks

    with connection.connected(cluster.address), pytest.raises(ZeroDivisionError):
        tasks.on_any_node(lambda: 1 / 0)


def test_packing_keeps_every_type_and_extreme():
    tensors = [
        torch.tensor([True, False, True]),
        torch.tensor([[-(2**63), 2**63 - 1]]),  # lands on an odd byte
        torch.zeros(2, 3, 0),
        torch.tensor([torch.nan, -torch.inf, 1e-45]),
        torch.tensor([0, 10_000], dtype=torch.uint16),
        torch.tensor(7.0, requires_grad=True),
        torch.arange(24.0).reshape(1, 2, 3, 4).to(memory_format=torch.channels_last),
    ]
    packed, copies = ray_actors.pack(tensors), [torch.zeros_like(tensor) for tensor in tensors]
    ray_actors.unpack(packed, copies)
    assert packed.nbytes == sum(tensor.nbytes for tensor in tensors)
    torch.testing.assert_close(copies, tensors, rtol=0, atol=0, equal_nan=True)
