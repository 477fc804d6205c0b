"""Training and evaluation with --backend=sc2, through the stand-in."""

import contextlib
import json
import signal
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from fake_game import games_under, wait_for

import sc2agents
from sc2agents import UsageError, cli
from sc2gym.adapters import FullView
from sc2gym.batch import Settings


@pytest.mark.usefixtures("package_on_path")
def test_a_run_finishes_though_a_game_is_killed_and_another_frozen(standin_folder, tmp_path):
    metrics = tmp_path / "run/metrics.jsonl"
    command = [sys.executable, "-m", "sc2agents", "train", "--backend=sc2", "--actors=2"]
    command += ["--algo=a2c", "--steps=600", f"--out={metrics.parent}"]
    command += ["--set=env_options.timeout=4", "--set=eval_episodes=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as trainer:
        try:
            wait_for(lambda: metrics.exists() and metrics.stat().st_size)
            killed, frozen = (p for p in games_under(standin_folder) if "-listen" in p.cmdline())
            killed.kill()
            frozen.send_signal(signal.SIGSTOP)
            log = trainer.communicate(timeout=300)[1]
        finally:
            trainer.kill()
    assert trainer.returncode == 0 and "(standin)" in log, log
    last = json.loads(metrics.read_text().splitlines()[-1])
    assert last["steps"] >= 600 and (last["faults"], last["actor_restarts"]) == (2, 0)


def test_a_checkpoint_from_the_simulator_scores_the_same(serve_standin, tmp_path):
    options = {"steps": 500, "step_mul": 32, "eval_episodes": 0}
    agent = sc2agents.train(env="CollectMineralShards", out=tmp_path / "run", **options)
    on_sim, on_standin = (sc2agents.evaluate(agent, 1, backend=name) for name in ("sim", "sc2"))
    assert (on_sim.backend, on_standin.backend) == ("sim", "standin")
    assert on_sim.scores == on_standin.scores and on_sim.mean > 0


@pytest.mark.parametrize("name", ["DefeatZerglingsAndBanelings", "FindAndDefeatZerglings"])
def test_a_layers_agent_plays_the_same_episode(serve_standin, name):
    agent = sc2agents.load("pretrained-layers", env=name)
    on_sim, on_standin = (sc2agents.evaluate(agent, 1, backend=each) for each in ("sim", "sc2"))
    assert on_standin.backend == "standin"
    assert on_sim.scores == on_standin.scores and on_sim.mean > 20


def test_without_the_game_nothing_is_trained_or_written(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SC2PATH", str(tmp_path / "game"))
    with pytest.raises(SystemExit, match="2"):
        cli.main(["train", "--backend=sc2", f"--out={tmp_path / 'run'}"])
    assert "set SC2PATH" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_second_view_is_the_simulators_and_only_of_the_size_that_is_drawn(serve_standin):
    layers = {"screen_layers": ("unit_type",), "minimap_layers": (), "unit_list": 16}
    view = FullView(Settings("DefeatRoaches", screen_size=32, **layers), "NHWC")
    seen = []
    for backend in ("sim", "sc2"):
        envs = gym.make_vec("SC2DefeatRoaches-v0", 1, screen_size=32, backend=backend)
        with contextlib.closing(envs):
            envs.reset(seed=1)
            seen.append(envs.observe_as(view))
            if backend == "sc2":
                with pytest.raises(UsageError, match="at one size, here 32"):
                    envs.observe_as(FullView(Settings(screen_size=16), "NCHW"))
    assert seen[0]["units"].any() and seen[0]["screen"].shape == (1, 32, 32, 1)
    np.testing.assert_equal(*seen)
