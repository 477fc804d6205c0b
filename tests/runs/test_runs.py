"""Run folders, checkpoints, agents and evaluation."""

import errno
import functools
import json
import os
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close
from toys import QUIET, Counter, Recall, trainer

import sc2agents
from sc2agents import RunFailed, UsageError
from sc2agents.evaluation import Result
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics

FIXTURES = Path(__file__).parents[1] / "fixtures"
TINY = QUIET | {"eval_episodes": 0}


@pytest.fixture(scope="module")
def beacon_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("beacon")
    options = {"recipe": "layers", "games": 8, "layout": "NHWC", "checkpoint_seconds": 0}
    sc2agents.train(steps=2000, out=out, **options, **TINY)
    return out


@pytest.fixture
def run(beacon_run, tmp_path):
    return shutil.copytree(beacon_run, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_run_folder_says_what_was_done(run):
    last = read_metrics(run)[-1]
    assert 2000 <= last["steps"] < 2064 and last["game_loops"] == 8 * last["steps"]
    assert last["episodes"] == 1 and last["updates"] == 32 and last["seconds"] > 0
    assert json.loads((run / "run.json").read_text())["backend"] == "sim"
    assert len(RunFolder(run).checkpoints()) == 3
    assert EventAccumulator(str(run)).Reload().Scalars("entropy")[-1].step == last["steps"]


def test_a_checkpoint_alone_gives_an_agent_and_its_environment(run, tmp_path):
    agent = sc2agents.load(shutil.copy(RunFolder(run).checkpoints()[0], tmp_path / "agent.pt"))
    env = agent.make_env()
    obs, _ = env.reset(seed=0)
    assert obs["screen"].shape == (32, 32, 2)
    assert agent.act(obs) in env.action_space
    batch = {key: np.stack([value] * 3) for key, value in obs.items()}
    assert np.array_equal(agent.act(batch, greedy=True), [agent.act(obs, greedy=True)] * 3)
    with pytest.raises(
        UsageError, match=r"\(2, 32, 32\), but this agent takes \(32, 32, 2\) in NHWC"
    ):
        agent.act(obs | {"screen": obs["screen"].transpose(2, 0, 1)})
    with pytest.raises(UsageError, match="observation alone"):
        agent.act(env.reset())


def test_format_1_opens_and_resumes(tmp_path):
    run = shutil.copytree(FIXTURES / "run_v1", tmp_path / "run")
    agent, rows = sc2agents.load(run), read_metrics(run)
    assert sc2agents.evaluate(agent, 10).mean > 15  # it scored 19 when saved; random play, 1
    assert RunFolder(run).read_config().run.env == "MoveToBeacon"
    assert RunFolder(run).read_status()["status"] == "finished"
    resumed = sc2agents.train(resume=run, steps=agent.train_steps + 1, **TINY)
    assert resumed.train_steps > agent.train_steps
    assert read_metrics(run)[: len(rows)] == rows


@torch.inference_mode()
def test_a_stored_feature_layer_agent_still_decides_as_it_did():
    agent = sc2agents.load(FIXTURES / "compact_v1.pt")
    _, choices, output = agent.decide(agent.make_env().reset(seed=0)[0], greedy=True)
    assert output.value.item() == pytest.approx(-0.08105, abs=1e-4)
    screen = [head.name for head in agent.network.interface.heads].index("screen")
    assert output.policy.heads(choices)[screen].mode() == 118


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "foreign", "code", "newer"])
def test_a_bad_checkpoint_is_refused_and_runs_nothing(run, tmp_path, damage):
    path = RunFolder(run).checkpoints()[0]
    data, middle = bytearray(path.read_bytes()), path.stat().st_size // 2
    whole = torch.load(path)
    data[middle] ^= 1
    path.write_bytes({"empty": b"", "cut": data[:middle]}.get(damage, data))
    saved = {
        "foreign": {"weight": torch.ones(2)},
        "code": whole | {"learner": MakesAFolder(tmp_path / "made")},
        "newer": whole | {"format": 99},
    }
    if damage in saved:
        torch.save(saved[damage], path)
    with pytest.raises(UsageError, match="Upgrade" if damage == "newer" else "corrupt"):
        sc2agents.load(run)
    assert not (tmp_path / "made").exists()


def test_resume_passes_over_a_damaged_checkpoint_and_a_torn_row(run):
    newest = RunFolder(run).checkpoints()[0]
    newest.write_bytes(newest.read_bytes()[:100])
    with (run / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"steps": 99')
    sc2agents.train(resume=run, steps=2200, **TINY)
    updates = [row["updates"] for row in read_metrics(run)]
    assert updates == list(range(1, len(updates) + 1))
    assert sc2agents.load(run).train_steps >= 2200


@pytest.mark.parametrize("algo", ["a2c", "dqn"])
def test_resume_restores_everything_and_the_schedule_goes_on(tmp_path, algo):
    sc2agents.train("CartPole-v1", algo, steps=3000, out=tmp_path, **TINY)
    saved = RunFolder(tmp_path).latest()
    again = trainer("CartPole-v1", algo=algo, seed=1, steps=3000)
    again.restore(saved)
    assert_close(again.run.checkpoint().weights, saved.weights)
    assert_close(again.run.checkpoint().learner, saved.learner)
    assert saved.weights["return_scale.values"] > 1 and saved.learner["optimiser"][0]["step"] > 1

    rows = len(read_metrics(tmp_path))
    sc2agents.train(resume=tmp_path, steps=100, **TINY)  # a smaller total: nothing is left to do
    assert RunFolder(tmp_path).read_config().run.steps > 100
    assert len(read_metrics(tmp_path)) == rows
    sc2agents.train(resume=tmp_path, steps=4000, **TINY)
    after = read_metrics(tmp_path)[rows]
    assert (
        after["updates"] == saved.counters.updates + 1 and after["seconds"] > saved.counters.seconds
    )
    assert algo != "dqn" or after["epsilon"] == pytest.approx(0.02)


def test_nothing_is_overwritten_by_a_second_run_or_a_changed_resume(run):
    before = contents(run)
    with pytest.raises(UsageError, match=r"already holds a run.*--resume"):
        sc2agents.train(out=run)
    with pytest.raises(UsageError, match="not an empty folder"):
        sc2agents.train(out=run / "checkpoints")
    with pytest.raises(UsageError, match="screen_size=32"):
        sc2agents.train(resume=run, screen_size=64)
    with RunFolder(run).locked(), pytest.raises(UsageError, match="Another trainer"):
        sc2agents.train(resume=run, steps=9000)
    assert contents(run) == before


def test_init_starts_from_the_weights_and_a_mismatch_names_the_field(run, tmp_path):
    agent = sc2agents.train(init=run, steps=1, learning_rate=1e-9, out=tmp_path / "new", **TINY)
    assert_close(*(list(each.network.body.parameters()) for each in (agent, sc2agents.load(run))))
    with pytest.raises(UsageError, match="its width is 16, not 8"):
        sc2agents.train(init=run, width=8, out=tmp_path / "other")
    with pytest.raises(UsageError, match="cannot play CartPole-v1: its inputs are"):
        sc2agents.evaluate(run, env="CartPole-v1")


def test_a_full_disk_stops_the_run_and_it_resumes(run, monkeypatch):
    calls = iter(range(99))

    def fills_up(descriptor):
        if next(calls) >= 9:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(RunFailed, match=r"No space.*--resume"):
        patch.setattr(os, "fsync", fills_up)
        sc2agents.train(resume=run, steps=3000, **TINY)
    assert 2000 < sc2agents.load(run).train_steps < 3000
    sc2agents.train(resume=run, **TINY)
    updates = [row["updates"] for row in read_metrics(run)]
    assert updates == list(range(1, 49))


class GoesWrong(Counter):
    def step(self, action):
        self.reward = np.nan if self.episode == 20 else 1.0
        return super().step(action)


def test_a_nan_stops_the_run_and_spares_the_last_checkpoint(tmp_path):
    with pytest.raises(RunFailed, match="NaN"):
        sc2agents.train(GoesWrong, out=tmp_path, checkpoint_seconds=0, **TINY)
    checkpoint = Checkpoint.load(RunFolder(tmp_path).checkpoints()[0])
    assert checkpoint.counters.steps > 0
    assert all(weight.isfinite().all() for weight in checkpoint.weights.values())
    assert RunFolder(tmp_path).read_status()["status"] == "failed"


def test_an_agent_from_a_function_asks_for_that_function(tmp_path):
    sc2agents.train(Recall, steps=100, recurrent=True, out=tmp_path, **TINY)
    with pytest.raises(UsageError, match="env="):
        sc2agents.evaluate(tmp_path)
    assert len(sc2agents.evaluate(tmp_path, 5, env=Recall).scores) == 5
    assert sc2agents.train(Recall, resume=tmp_path, steps=300, **TINY).train_steps >= 300


def test_evaluation_gives_each_game_a_quota_so_short_episodes_are_not_favoured():
    lengths = iter([[1], [50]] * 8)
    result = sc2agents.evaluate("random", 32, env=lambda: Counter(next(lengths)), games=16)
    assert sorted(result.scores) == [1] * 16 + [50] * 16
    assert result.backend == "gymnasium"


def test_evaluation_is_repeatable_and_wipes_memory_between_episodes(run, tmp_path):
    assert sc2agents.evaluate(run, 5, seed=3) == sc2agents.evaluate(run, 5, seed=3)
    blind = functools.partial(Counter, lengths=[2], blind=True)
    agent = sc2agents.train(blind, steps=100, recurrent=True, out=tmp_path / "memory", **TINY)
    states = []
    agent.network.register_forward_pre_hook(lambda _, given: states.append(bool(given[1].any())))
    sc2agents.evaluate(agent, 32)
    assert states == [False, True, False, True]  # two rounds of episodes


def test_the_interval_by_hand():
    result = Result([1.0, 2.0, 3.0], "", "", "", None, None, 0, None, 0, False, 0)
    assert (result.mean, result.std) == (2, 1)
    assert result.ci95 == pytest.approx((2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-4)


def test_the_random_agent_is_uniform_over_available_functions():
    agent = sc2agents.load("random", env="DefeatRoaches")
    agent.seed(0)
    obs, _ = gym.make_vec("SC2DefeatRoaches-v0", 1).reset(seed=0)
    actions = agent.act({key: value.repeat(3000, 0) for key, value in obs.items()})
    functions, counts = np.unique(actions[:, 0], return_counts=True)
    assert functions.tolist() == [0, 1, 2, 3, 4, 7]
    assert counts.min() > 430 and actions[:, 1].max() == 63
