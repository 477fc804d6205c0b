"""Real trainers, stopped at random moments."""

import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
from torch.testing import assert_close
from toys import QUIET

import sc2agents
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
ENDLESS = "--env=CartPole-v1", "--steps=100M", "--device=cpu", "--set=eval_episodes=0"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def steps_of(run):
    rows = read_metrics(run) if (run / "metrics.jsonl").exists() else []
    return rows[-1]["steps"] if rows else 0


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def start(tmp_path):
    """Starts a trainer that saves after every update, and waits until it is under way."""
    started = []

    def start(*flags):
        before = steps_of(tmp_path)
        command = [sys.executable, "-m", "sc2agents", "train", "--set=checkpoint_seconds=0", *flags]
        trainer = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
        started.append(trainer)
        wait_for(lambda: steps_of(tmp_path) > before + 500 or trainer.poll() is not None)
        assert trainer.poll() is None, trainer.stderr.read()
        return trainer

    yield start
    for trainer in started:
        if trainer.poll() is None:
            trainer.kill()
        trainer.communicate()


def check_resumes(run, actors=0):
    saved = sc2agents.load(run).train_steps
    agent = sc2agents.train(resume=run, steps=saved + 300, actors=actors, **QUIET)
    rows = read_metrics(run)
    steps = [row["steps"] for row in rows]
    assert steps == sorted(set(steps)) and saved in steps and steps[-1] == agent.train_steps
    assert not list(run.rglob("*.partial"))
    return rows


@pytest.mark.parametrize("algo", ["a3c", "impala"])
def test_killing_an_actor_and_then_the_parent_at_random_moments(start, tmp_path, algo):
    moments = random.Random(algo)
    shared_memory = set(os.listdir("/dev/shm")) if sys.platform == "linux" else set()
    trainer = start(*ENDLESS, f"--algo={algo}", "--actors=2", f"--out={tmp_path}")
    time.sleep(moments.uniform(0, 0.3))
    moments.choice([c for c in trainer.children() if "spawn_main" in " ".join(c.cmdline())]).kill()
    wait_for(
        lambda: RunFolder(tmp_path).checkpoints() and read_metrics(tmp_path)[-1]["actor_restarts"]
    )
    time.sleep(moments.uniform(0.5, 0.8))
    children = trainer.children(recursive=True)
    trainer.kill()
    wait_for(lambda: all(map(is_gone, [trainer, *children])))
    if sys.platform == "linux":
        left = set(os.listdir("/dev/shm")) - shared_memory
        assert not [name for name in left if name.startswith(f"torch_{trainer.pid}_")]
    assert check_resumes(tmp_path, actors=int(algo == "a3c"))[-1]["actor_restarts"] == 1


def test_killing_a_checkpoint_write(start, tmp_path):
    trainer = start(*ENDLESS, "--set=hidden_size=1024", f"--out={tmp_path}")

    def is_frozen_in_mid_write():
        if not list(tmp_path.glob("checkpoints/.*.partial")):
            return False
        trainer.suspend()
        wait_for(lambda: trainer.status() == psutil.STATUS_STOPPED)
        return list(tmp_path.glob("checkpoints/.*.partial")) or trainer.resume()

    wait_for(is_frozen_in_mid_write)
    with pytest.raises(sc2agents.UsageError, match="Another trainer"):
        sc2agents.train(resume=tmp_path)
    trainer.kill()
    trainer.wait()
    check_resumes(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_saves_and_exits(start, tmp_path, number):
    trainer = start(*ENDLESS, "--learners=2", f"--out={tmp_path}")
    children = trainer.children(recursive=True)
    os.killpg(trainer.pid, number)
    printed = trainer.communicate(timeout=120)[1]
    assert trainer.returncode == 128 + number
    assert "--resume" in printed and "Traceback" not in printed and "Replacing" not in printed
    assert sc2agents.load(tmp_path).train_steps == steps_of(tmp_path)
    assert RunFolder(tmp_path).read_status()["status"] == "interrupted"
    wait_for(lambda: all(map(is_gone, children)))


def test_two_processes_give_equal_weights(tmp_path):
    options = {"steps": 2500, "games": 8, "screen_size": 16, "seed": 3, "eval_episodes": 0} | QUIET
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, sc2agents\n"
        "for algo in ('a2c', 'ppo', 'dqn'):\n"
        f"    sc2agents.train(algo=algo, out=sys.argv[1] + algo, **{options})\n"
    )
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, script, tmp_path / "other_"], check=True, env=os.environ | path)
    for algo in ("a2c", "ppo", "dqn"):
        ours = sc2agents.train(algo=algo, out=tmp_path / algo, **options).network
        theirs = sc2agents.load(tmp_path / f"other_{algo}").network
        assert_close(ours.weights(), theirs.weights(), atol=0, rtol=0)
