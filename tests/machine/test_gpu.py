"""The GPU path. Tests marked `cuda` run on a real GPU, and everywhere on tests/gpu/fake_gpu.py."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from toys import collect, shake, trainer

import sc2agents
from sc2agents.errors import Diverged
from sc2agents.machine import devices
from sc2agents.runners.serial import SerialRunner
from sc2agents.runs.folder import RunFolder
from sc2agents.sweep import _plans

ROOT = Path(__file__).resolve().parents[2]
fake_gpu = sys.modules.get("fake_gpu")
GPU = fake_gpu.NAME if fake_gpu else "cuda"
SMALL = {"games": 4, "unroll": 2, "screen_size": 20}
QUICK = {"eval_episodes": 0, "progress": False, "threads": 1}
NETWORKS = [{}, {"network": "compact", "recurrent": True}, {"network": "fullyconv_lstm"}]


def on_gpu(test):
    is_missing = not getattr(torch, GPU).is_available()
    return pytest.mark.cuda(pytest.mark.skipif(is_missing, reason="there is no GPU")(test))


def test_all_of_this_on_the_emulated_gpu():
    path = os.pathsep.join(map(str, [ROOT / "tests" / "gpu", ROOT]))
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-m",
        "cuda",
        "-p",
        "no:cacheprovider",
        __file__,
    ]
    env = os.environ | {"PYTHONPATH": path}
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr


@on_gpu
@pytest.mark.parametrize("options", NETWORKS)
def test_an_update_gives_the_gradient_that_the_cpu_does(options):
    options = SMALL | options | {"algo": "a2c", "bf16": False}
    cpu, gpu = (trainer("DefeatRoaches", **options, device=name) for name in ("cpu", GPU))
    gpu.run.learner.network.load_state_dict(shake(cpu.run.learner.network).state_dict())
    rollout, gradients = collect(cpu), []
    for learner in (cpu.run.learner, gpu.run.learner):
        learner.update(rollout.to(learner.network.device), 0.5)
        gradients.append([each.grad.cpu() for each in learner.optimiser.parameters])
    assert gpu.run.learner.network.device.type == GPU
    assert_close(*gradients, atol=2e-3, rtol=0.02)  # a real GPU convolves in TF32


@on_gpu
@pytest.mark.parametrize(
    "options",
    [
        {"env": "MoveToBeacon,DefeatRoaches", "learners": 2, "teacher": "scripted"},
        {"algo": "ppo", "network": "fullyconv_lstm", "optimiser": "adam", "epochs": 1},
        {"algo": "impala", "actors": 1, "network": "atari", "optimiser": "rmsprop"},
        {"algo": "dqn", "network": "compact", "warm_up": 4, "batch_size": 64},
    ],
)
def test_a_run_moves_between_gpu_and_cpu(tmp_path, options):
    sc2agents.train(steps=24, out=tmp_path, device=GPU, **SMALL | QUICK | options)
    for steps, device in ((40, "cpu"), (56, GPU)):
        sc2agents.train(resume=tmp_path, steps=steps, device=device, learners=1, actors=0, **QUICK)
    agent = sc2agents.load(tmp_path, device=GPU)
    assert agent.train_steps >= 56 and sc2agents.load(tmp_path).network.device.type == "cpu"
    assert len(sc2agents.evaluate(agent, 2, max_steps=2).scores) == 2


@on_gpu
@pytest.mark.parametrize("algo", ["bc", "dqn", "bcq"])
def test_offline_learning(tmp_path, algo):
    rows = [f"{step // 5},{step % 7},{step % 2},{step % 3}" for step in range(100)]
    (log := tmp_path / "log.csv").write_text(
        "\n".join(["episode_id,state_feature_0,action,reward", *rows])
    )
    agent = sc2agents.train_offline(
        log, algo, steps=3, out=tmp_path / "run", device=GPU, progress=False
    )
    assert agent.train_steps == 3


@on_gpu
@pytest.mark.parametrize("algo", ["a2c", "ppo"])
def test_the_host_waits_for_the_gpu_only_to_fetch_each_steps_actions(algo):
    if not fake_gpu:
        pytest.skip("only the emulated GPU counts")
    built = trainer("DefeatRoaches", algo=algo, device=GPU, **SMALL)
    runner = SerialRunner(built.run.learner, built.plan)
    runner.advance(0.0)
    fake_gpu.waits.clear()
    runner.advance(0.0)
    assert fake_gpu.waits.total() <= SMALL["unroll"] + 2, fake_gpu.waits  # and the memory, twice


@on_gpu
def test_a_nan_is_found_before_anything_is_saved():
    learner = trainer("CartPole-v1", device=GPU).run.learner
    learner.optimiser.minimise(torch.nan * learner.network.critic.bias.sum(), 0)
    with pytest.raises(Diverged):
        learner.state_dict()
    replay = trainer("CartPole-v1", algo="dqn", device=GPU).run.learner.replay
    with pytest.raises(Diverged):
        replay.prioritise(torch.arange(1), torch.full((1,), torch.nan, device=GPU))


@on_gpu
@pytest.mark.parametrize("faster", ["cpu", GPU])
def test_auto_takes_the_device_that_was_faster_and_leaves_no_trace(monkeypatch, faster):
    def seconds_for(job, device):
        job()
        return 1 if device.type == faster else 2

    monkeypatch.setattr(devices, "seconds_for", seconds_for)
    named = trainer("CartPole-v1", device=faster).run.learner.network
    state = torch.get_rng_state()
    network = trainer("CartPole-v1", device="auto").run.learner.network
    assert network.device.type == faster and torch.equal(state, torch.get_rng_state())
    assert_close(devices.on_cpu(network.state_dict()), devices.on_cpu(named.state_dict()))
    assert devices.device_for("auto", network, 8).type == faster
    [plan] = _plans(["CartPole-v1"], ["a2c"], {}, {})
    assert plan.options["device"] == faster and (plan.gpu_bytes > 2**27) == (faster == GPU)


@on_gpu
def test_a_batch_too_large_for_the_gpu_is_refused_and_passed_over(monkeypatch, caplog):
    large = {"network": "fullyconv", "games": 1024, "unroll": 40, "screen_size": 64}
    monkeypatch.setattr(getattr(torch, GPU), "mem_get_info", lambda *_: (2**20, 2**33))
    with pytest.raises(sc2agents.UsageError, match=r"GPU would run out of memory.*Lower games"):
        trainer("MoveToBeacon", device=GPU, **large)
    assert trainer("CartPole-v1", device="auto").topology.device.type == "cpu"
    assert "Using the CPU. The GPU would run out" in caplog.text


@pytest.mark.parametrize(
    "fail",
    [lambda: torch.empty(2**60, dtype=torch.uint8), lambda: bytearray(2**60)],
)
def test_running_out_of_memory_says_what_to_do(tmp_path, fail):
    with pytest.raises(sc2agents.RunFailed, match=r"ran out of memory.*fewer games"):
        sc2agents.train("CartPole-v1", out=tmp_path, callbacks=[lambda *_: fail()], **QUICK)
    assert RunFolder(tmp_path).read_status()["status"] == "failed"


@pytest.mark.parametrize("optimiser", ["adam", "rmsprop", "muon"])
def test_a_step_on_the_cpu_never_asks_after_a_gpu(monkeypatch, optimiser):
    """Asking for its stream would take a CUDA context, and fail on a GPU that is full."""
    built = trainer("CartPole-v1", optimiser=optimiser)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "current_stream", lambda: pytest.fail("it asked"))
    assert built.run.learner.update(collect(built), 0)["gradient_norm"] > 0
