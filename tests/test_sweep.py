import collections
import errno
import json
import multiprocessing.connection
import os
import pickle
import re
import shutil
import signal
import socket
import time
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import pytest
import torch
from released.store import NARROW, SHORT

import sc2agents
from sc2agents import UsageError
from sc2agents import sweep as sweeping
from sc2agents.compare import compare, conditions
from sc2agents.errors import Interrupted
from sc2agents.machine import jobs as processes
from sc2agents.methods import METHODS
from sc2agents.runs.config_file import read_options
from sc2agents.runs.metrics import read_metrics
from sc2agents.sweep import Job, sweep
from sc2gym.spec import MINIGAMES

QUICK = {"steps": 64, "games": 2, "eval_episodes": 2}


@pytest.fixture
def launched(monkeypatch):
    """Puts a launcher that only notes its jobs in the place of the processes."""
    jobs = []

    def launch(self, waiting):
        jobs.extend(waiting)
        yield from ((job, None) for job in waiting)

    monkeypatch.setattr(processes.OnThisMachine, "launch", launch)
    return jobs


def status_of(folder):
    return json.loads((folder / "run.json").read_text())


@pytest.fixture
def in_this_process(monkeypatch):
    def launch(self, jobs):
        yield from ((job, job.run()) for job in jobs)

    monkeypatch.setattr(processes.OnThisMachine, "launch", launch)


def test_a_failed_run_stops_no_other_and_only_it_is_run_again(tmp_path, in_this_process):
    sweep("CartPole-v1", "a2c", [0], out=tmp_path, **QUICK)
    first, blocked, last = (tmp_path / f"CartPole-v1-a2c-seed{seed}" for seed in range(3))
    blocked.write_text("in the way")
    written = (first / "run.json").stat().st_mtime_ns

    errors = sweep("CartPole-v1", "a2c", 3, out=tmp_path, **QUICK)
    assert errors[first] is None and errors[last] is None and "not an empty" in errors[blocked]
    assert status_of(last)["evaluation"]["episodes"] == 2

    blocked.unlink()
    # Stopped between the end of training and the end of its evaluation.
    (last / "run.json").write_text(json.dumps(status_of(last) | {"evaluation": None}))
    assert not any(sweep("CartPole-v1", "a2c", 3, out=tmp_path, **QUICK).values())
    assert status_of(blocked)["evaluation"] and status_of(last)["evaluation"]
    assert (first / "run.json").stat().st_mtime_ns == written


def test_sigterm_saves_the_run_in_its_process(tmp_path, monkeypatch):
    folder = tmp_path / "CartPole-v1-a2c-seed0"

    def stop_once_it_trains(pipes):
        deadline = time.monotonic() + 120
        while not (folder / "checkpoints").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(10)

    monkeypatch.setattr(processes, "wait", stop_once_it_trains)
    monkeypatch.setattr(BaseProcess, "terminate", BaseProcess.kill)  # as on Windows
    with pytest.raises(Interrupted, match="0 of 2 runs") as stop:
        sweep("CartPole-v1", "a2c", 2, out=tmp_path, steps="1b", cores=1)
    assert stop.value.signal_number == signal.SIGTERM
    assert status_of(folder)["status"] == "interrupted"
    assert read_options(folder / "config.yaml")["threads"] == 1
    assert not (tmp_path / "CartPole-v1-a2c-seed1").exists()


def test_cores_are_shared_out_and_a_crash_costs_one_run(tmp_path, monkeypatch):
    @dataclass
    class Brief:
        folder: Path
        cores: int
        gpu_bytes = 0

        def run(self):
            self.folder.write_text(str(os.getpid()))
            if self.folder.name == "crash":
                os._exit(9)

    def poll_as_on_windows(pipe):
        with socket.fromfd(pipe.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as peek:
            if not peek.recv(1, socket.MSG_PEEK):
                raise BrokenPipeError(errno.EPIPE, "The pipe has been ended")
        return True

    def wait(pipes):
        loads.append([job.cores for job, _ in machine.running.values()])
        return multiprocessing.connection.wait(pipes)

    machine, loads = processes.OnThisMachine(cores=3), []
    monkeypatch.setattr(processes, "wait", wait)
    monkeypatch.setattr(Connection, "poll", poll_as_on_windows)
    needs = {"a": 2, "b": 2, "crash": 1, "huge": 8}
    ended = machine.launch([Brief(tmp_path / name, cores) for name, cores in needs.items()])
    errors = {job.folder.name: error for job, error in ended}
    assert errors == dict.fromkeys(needs) | {"crash": "Its process died with exit code 9."}
    assert loads[0] == [2, 1] and [8] in loads
    assert all(sum(load) <= 3 for load in loads if load != [8])
    assert len({path.read_text() for path in tmp_path.iterdir()}) == 2  # one process did three
    assert not multiprocessing.active_children()


def test_a_gpu_gets_no_more_runs_than_fit(monkeypatch):
    machine, starts = processes.OnThisMachine(cores=99), []

    def start(main, work, reply, stays):
        job = pickle.loads(work).__self__
        starts.append((job.folder.name, job.options.get("device"), len(machine.running)))
        is_crowded = job.folder.name == "b" and job.gpu_bytes == 4
        reply.send("OutOfMemoryError: CUDA out of memory." if is_crowded else None)
        return SimpleNamespace(join=lambda *seconds: None, kill=lambda: None)

    monkeypatch.setattr(processes, "start_child", start)
    monkeypatch.setattr(processes, "wait", lambda pipes: pipes)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(processes, "_free_bytes", [10, 0, 5].__getitem__)
    needs = {"a": 4, "b": 4, "c": 4, "d": 4, "cpu": 0}
    ended = list(machine.launch([Job(Path(name), {}, 1, need) for name, need in needs.items()]))
    assert [failure for _, failure in ended] == [None] * 5
    assert starts == [
        *[("a", None, 0), ("b", "cuda:2", 1), ("c", None, 2), ("cpu", None, 3)],
        *[("d", None, 0), ("b", "cuda:2", 1)],
    ]


def test_actors_and_learners_count_against_the_cores(tmp_path, launched):
    sweep("CartPole-v1", "a2c,a3c,impala,dqn", 1, out=tmp_path, actors=3, learners=2)
    assert [job.cores for job in launched] == [2, 3, 4, 1]


def test_every_algorithm_gets_the_same_problem(tmp_path, launched):
    sweep([*MINIGAMES, "CartPole-v1"], list(METHODS), 1, out=tmp_path)
    problems = collections.defaultdict(list)
    for job in launched:
        settings = conditions.settings_of(sweeping.recipes.resolve(job.options).flat())
        kept = {k: v for k, v in settings.items() if conditions.kind_of(k) or k == "gamma"}
        problems[job.options["env"]].append(kept)
    assert len(problems) == 8 and {"screen_layers", "functions", "wrap", "network"} < kept.keys()
    assert all(each == [each[0]] * len(METHODS) for each in problems.values())


def test_one_budget_and_each_algorithm_its_own_options(tmp_path, launched):
    sweep("CartPole-v1", "a2c,ppo", 1, out=tmp_path, epochs=2, steps=300)
    sweep("CartPole-v1", "ppo,dqn", [1], out=tmp_path, epochs=2)
    assert [job.options["steps"] for job in launched] == [300] * 4
    assert ["epochs" in job.options for job in launched] == [False, True, True, False]


@pytest.mark.parametrize("change", [{"steps": "3k"}, {"gamma": 0.5}, {"gamma": None}, {"width": 8}])
def test_a_sweep_never_mixes_options(tmp_path, launched, change):
    options = {"out": tmp_path, "steps": "2k", "gamma": 0.9}
    sweep("CartPole-v1", "a2c", 1, **options)
    sweep("CartPole-v1", "a2c", 2, **options | {"steps": 2000, "device": "cpu"})
    with pytest.raises(UsageError, match=f"for {next(iter(change))}, not"):
        sweep("CartPole-v1", "a2c", 3, **options | change)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"algos": "a2c,pop"}, "Did you mean 'ppo'"),
        ({"algos": ""}, "one name or more"),
        ({"env": "MoveToBacon"}, "Did you mean 'MoveToBeacon'"),
        ({"seeds": 0}, "seeds must be"),
        ({"seed": 3}, "Use --seeds"),
        ({"grid": {"seed": [1, 2]}}, "Use --seeds"),
        ({"grid": {"gama": [0.5]}}, "Did you mean 'gamma'"),
        ({"grid": {"gamma": [0.5, 7]}}, "gamma cannot be 7"),
        ({"grid": {"gamma": 0.5}}, "grid lists values"),
        ({"grid": {"gamma": [0.5]}, "gamma": 0.9}, "both one value and a grid"),
        ({"grid": dict.fromkeys("abc", range(1000))}, "size of the grid"),
        ({"epochs": 2}, "option of ppo"),
        ({"algos": "a3c", "actors": 0}, "A3C needs"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, mistake, message):
    with pytest.raises(UsageError, match=message):
        sweep(**{"env": "CartPole-v1", "algos": "a2c", "out": tmp_path / "out"} | mistake)
    assert not (tmp_path / "out" / "sweep.json").exists()


def test_a_grid_tries_every_combination_once(tmp_path, launched, cli):
    flags = ["sweep", "--env=CartPole-v1", "--seeds=1", "--steps=2k", f"--out={tmp_path}"]
    assert cli(*flags, "--grid", "gamma=0.9,9e-1,0.5", "--grid=epochs=1,2")[0] == 0
    assert [job.folder.name.removeprefix("CartPole-v1-") for job in launched] == [
        *(f"a2c-gamma={gamma}-seed0" for gamma in (0.9, 0.5)),
        *(f"ppo-epochs={n}-gamma={gamma}-seed0" for n in (1, 2) for gamma in (0.9, 0.5)),
    ]
    assert [launched[-1].options[name] for name in ("epochs", "gamma", "steps")] == [2, 0.5, 2000]
    assert cli(*flags, "--grid=epochs=3", "--grid=gamma=0.1")[0] == 0
    status, said = cli(*flags, "--grid=gamma=0.1")
    assert status == 2 and "has epochs gamma for grid, not gamma" in said


def test_a_grid_over_one_entry_of_a_mapping_and_over_awkward_values(tmp_path, launched):
    values = ["a/b", "a:b", "A-b", "a-b", "../" * 200]
    for texts in (values, ["more"]):
        grid = {"env_options.text": texts}
        sweep("CartPole-v1", "a2c", 1, out=tmp_path, grid=grid, env_options={"size": 1})
    assert launched[0].options["env_options"] == {"size": 1, "text": "a/b"}
    assert len({job.folder.name.lower() for job in launched}) == 6
    assert all(job.folder.parent == tmp_path and len(job.folder.name) < 99 for job in launched)


def test_a_grid_over_a_rule(tmp_path, launched):
    sweep("DefeatRoaches", "a2c", 1, out=tmp_path, grid={"rules.Roach.hp": [100, 300]})
    assert launched[1].folder.name == "DefeatRoaches-a2c-rules.Roach.hp=300-seed0"
    assert launched[1].options["rules"] == {"Roach": {"hp": 300}}


def test_a_seed_added_to_a_released_sweep_is_pooled_with_the_others(tmp_path, in_this_process):
    out = shutil.copytree(Path(__file__).parent / "fixtures/format_1/sweep", tmp_path / "sweep")
    assert not any(sweep("CartPole-v1", "ppo", 3, out=out, **SHORT | NARROW).values())
    assert re.search(r"\n  ppo +gymnasium +3 ", compare(out))


def test_a_worker_gets_what_a_script_registered(tmp_path, monkeypatch, forget_own_code):
    def doubled(envs):
        return gym.wrappers.vector.TransformReward(envs, lambda reward: 2 * reward)

    class Mine(sc2agents.A2C):
        def update(self, rollout, progress):
            return super().update(rollout, progress) | {"mine": 1.0}

    monkeypatch.setitem(gym.registry, "Mine-v0", replace(gym.spec("CartPole-v1"), id="Mine-v0"))
    ((folder, error),) = sweep(
        "Mine-v0", Mine, 1, out=tmp_path, grid={"wrap": [doubled]}, **QUICK
    ).items()
    assert error is None and folder.name == "Mine-v0-Mine-wrap=doubled-seed0"
    assert read_metrics(folder)[-1]["mine"] == 1
