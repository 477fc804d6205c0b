"""How fast training and evaluation are, each beside its yardstick in the same run.

python benchmarks/speed.py [PART ...] [--earlier=CHECKOUT]

`cores` and `eval` need Linux, two idle cores and a checkout of an earlier release:
git worktree add ../released f480647. `pufferlib` and `race` need what peers.py names.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import peers
import torch
from harness import built, rate_of, started
from torch import Tensor, nn

import sc2agents
from sc2agents.machine import devices

HERE = Path(__file__).resolve().parents[1]
MAPS = ["DefeatZerglingsAndBanelings", "CollectMineralShards", "BuildMarines"]
ONE_CORE = {"device": "cpu", "threads": 1, "learners": 1}
RACE_SCORE, RACE_EPISODES, RACE_SECONDS, TUNING_SECONDS = 104, 128, 120, 45
# The best that `tune` found.
PUFFER = {"unroll": 16, "learning_rate": 0.015, "gamma": 0.95, "gae_lambda": 0.9, "ent_coef": 0.01}

# These use public names alone, so that they run in either checkout.
TRAIN = """
import json, sys, sc2agents
rows = []
def has_enough(row, agent):
    rows.append(row)
    return len(rows) == 3
options = json.loads(sys.argv[1]) | {"steps": "4M", "eval_episodes": 0, "device": "cpu"}
sc2agents.train(recipe="unmasked", out="run", progress=False, callbacks=[has_enough], **options)
print((rows[-1]["steps"] - rows[0]["steps"]) / (rows[-1]["seconds"] - rows[0]["seconds"]))
"""
EVAL = """
import json, sys, time, sc2agents
agent = sc2agents.load(json.loads(sys.argv[1]))
sc2agents.evaluate(agent, 2)
began = time.perf_counter()
sc2agents.evaluate(agent, 1000)
print(1000 / (time.perf_counter() - began))
"""


def run_in(checkout: Path, cores: int, script: str, argument: Any) -> float:
    """The number that `script` prints, in a process that is kept to that many cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    env = os.environ | {"PYTHONPATH": str(checkout.resolve()), "OMP_NUM_THREADS": str(cores)}
    command = ["taskset", "-c", ",".join(map(str, allowed)), sys.executable, "-c", script]
    with tempfile.TemporaryDirectory() as folder:
        return float(subprocess.check_output([*command, json.dumps(argument)], env=env, cwd=folder))


def on_cores(earlier: Path, maps: list[str]) -> None:
    print("Decisions/s of `unmasked`, from 20k to 60k")
    for name in maps:
        runs = (earlier, 1), (HERE, 1), (HERE, 2)
        before, one, two = (run_in(*where, TRAIN, {"env": name}) for where in runs)
        print(
            f"  {name:28} earlier {before:6,.0f}; one core {one:6,.0f} ({one / before:.2f} times); "
            f"two {two:6,.0f} ({two / one:.2f} times one)"
        )


def evaluation(earlier: Path, maps: list[str]) -> None:
    print("Episodes/s of 1,000, on two cores, by the earlier release's agent from layers")
    for name in maps:
        agent = str(next(earlier.resolve().rglob(f"{name}-layers.pt")))
        before, now = (run_in(checkout, 2, EVAL, agent) for checkout in (earlier, HERE))
        print(f"  {name:28} earlier {before:6.1f}; now {now:6.1f} ({now / before:.2f} times)")


def seconds_each(rounds: int, *jobs: Callable[[], Any]) -> list[float]:
    """The mean processor time of each job. They take turns, so that drift touches all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            began = time.process_time()
            job()
            taken.append(time.process_time() - began)
    return [statistics.fmean(taken) for taken in times]


def costs(name: str) -> None:
    """What an estimate for more cores rests on."""
    print(f"Milliseconds of one learner's update on {name}, by its games")
    for games in (512, 128, 64, 32, 16):
        with started(env=name, games=games, **ONE_CORE) as (trainer, runner):
            jobs = functools.partial(runner.advance, 0.0), trainer.run.learner.optimiser.rule.step
            seconds_each(10, jobs[0])
            whole, step = seconds_each(15, *jobs)
        print(f"  {games:4}: {1e3 * whole:5.1f}, of which {1e3 * step:.1f} is the optimiser's step")

    with started(env=name, device="cpu", learners=2) as (_, runner):
        while not runner.advance(0.0):
            pass
        seconds_each(10, functools.partial(runner.advance, 0.0))
        link, began = runner.link, time.perf_counter()
        link.exchanges, link.seconds_waited = 0, 0.0
        seconds_each(100, functools.partial(runner.advance, 0.0))
        print(
            f"Two learners: {10 * (time.perf_counter() - began):.1f}, of which "
            f"{10 * link.seconds_waited:.1f} is waiting, in {link.exchanges / 100:.0f} exchanges"
        )


def agreement() -> None:
    print(f"Scores on {MAPS[1]} after 80k decisions, on three seeds")
    for learners in (1, 2):
        scores = []
        for seed in range(3):
            options = ONE_CORE | {"learners": learners, "seed": seed, "eval_episodes": 0}
            with tempfile.TemporaryDirectory() as out:
                agent = sc2agents.train(MAPS[1], steps="80k", out=out, progress=False, **options)
            scores.append(sc2agents.evaluate(agent, 50).mean)
        print(f"  {learners} learners: {np.round(scores, 1)}", flush=True)


def on_gpu(name: str) -> None:
    print(f"Decisions/s on {name}, by device, games and learners")
    cores = devices.usable_cores()
    on_cpu = [("cpu", 128, learners) for learners in (1, 2, 4, 8) if learners <= cores]
    large = [
        ("cpu", 128 * cores, cores),
        ("cuda", 128 * cores, cores),
        ("cuda", 1024 * cores, cores),
    ]
    for device, games, learners in (*on_cpu, ("cuda", 128, 1), ("cuda", 2048, 1), *large):
        rate = rate_of(4.0, env=name, device=device, games=games, learners=learners)
        print(f"  {device:4} {games:6,} {learners:2}: {rate:9,.0f}", flush=True)


class PeersMLP(nn.Module):
    """The first layer of PufferLib's network, which our heads' own layer follows."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layer = nn.Linear(peers.INPUTS, 128)

    def forward(self, planes: Tensor) -> Tensor:
        return self.layer(planes.flatten(1)).relu()  # type: ignore[no-any-return]


def peers_planes(envs: Any) -> Any:
    """The same two planes that PufferLib is given."""
    space = gym.spaces.Box(0, 1, (2, peers.SIZE, peers.SIZE), np.uint8)
    return gym.wrappers.vector.TransformObservation(
        envs,
        lambda layers: peers.one_hot(layers).reshape(-1, *space.shape),
        single_observation_space=space,
    )


def beside_pufferlib() -> None:
    sc2agents.register_wrapper("peers-planes")(peers_planes)
    sc2agents.register_network("peers-mlp")(PeersMLP)
    print("Steps/s of PPO with the same MLP, on one core")
    for games, unroll in ((64, 8), (1024, 16)):
        ours, theirs = _rates_with_one_mlp(games, unroll)
        ratio = f"{ours / theirs:.2f} times"
        print(f"  {games:5,} games: PufferLib {theirs:7,.0f}; ours {ours:7,.0f} ({ratio})")


def _rates_with_one_mlp(games: int, unroll: int) -> list[float]:
    options = {"env": peers.ENV, "screen_size": peers.SIZE, "games": games, "unroll": unroll}
    options |= {"algo": "ppo", "epochs": 1, "minibatches": peers.MINIBATCHES, "optimiser": "adam"}
    options |= {"wrap": "peers-planes", "layout": "NCHW"}
    with (
        started(network="peers-mlp", hidden_size=128, **options | ONE_CORE) as (_, runner),
        peers.pufferlib_trainer(peers.Beacon(games), peers.MLP, unroll) as rival,
    ):
        jobs = (lambda: runner.advance(0.0)), (lambda: (rival.evaluate(), rival.train()))
        seconds_each(240 // unroll, *jobs)  # until our games are staggered
        return [games * unroll / taken for taken in seconds_each(15 + 4096 // games, *jobs)]


def _race(update: Callable[[int], int], scores: list[float], limit: float) -> tuple[float, float]:
    """Processor seconds until the last episodes of training average the score, or else `limit`;
    and how far short of the score they are."""
    steps, began = update(0), time.process_time()  # the first loads compiled code
    while True:
        short = max(RACE_SCORE - sum(scores[-RACE_EPISODES:]) / RACE_EPISODES, 0)
        if (seconds := time.process_time() - began) >= limit or not short:
            return round(min(seconds, limit), 1), round(short, 1)
        steps += update(steps)


def _our_race(seed: int, limit: float) -> tuple[float, float]:
    with started(env=MAPS[1], seed=seed, **ONE_CORE) as (trainer, runner):
        scores: list[float] = []

        def update(steps: int) -> int:
            [report] = runner.advance(steps / trainer.run.config.run.steps)
            scores.extend(report.scores)
            return report.steps

        return _race(update, scores, limit)


def _pufferlibs_race(seed: int, limit: float, wait: int = 1, **options: Any) -> tuple[float, float]:
    plan = built(env=MAPS[1], **ONE_CORE).plan
    task = peers.Shards(plan, plan.games, wait)
    policy = functools.partial(peers.Pointer, task.observation_space.shape[-1])
    with (
        devices.computing_with(1),
        peers.pufferlib_trainer(task, policy, seed=seed, **options) as it,
    ):

        def update(steps: int) -> int:
            it.evaluate()
            it.train()
            return int(it.global_step - steps)

        return _race(update, task.scores, limit)


def race() -> None:
    print(f"Seconds of one core to {RACE_SCORE} on {MAPS[1]}, and points short, on three seeds")
    racers = {"PufferLib": functools.partial(_pufferlibs_race, **PUFFER), "ours": _our_race}
    for name, racer in racers.items():
        print(f"  {name:10}{sorted(racer(seed, RACE_SECONDS) for seed in range(3))}", flush=True)


def tune() -> None:
    """One option at a time, on a seed that the race does not use."""
    tries = {
        "learning_rate": (0.015,),
        "gamma": (0.9, 0.98),
        "ent_coef": (0.001, 0.03),
        "unroll": (8,),
        "wait": (2,),
        "update_epochs": (2,),
    }
    best, least = PUFFER, _pufferlibs_race(9, TUNING_SECONDS, **PUFFER)
    for options in ({name: value} for name, values in tries.items() for value in values):
        if (result := _pufferlibs_race(9, TUNING_SECONDS, **best | options)) < least:
            best, least = best | options, result
        print(f"  {options}: {result}; the best is {least} with {best}", flush=True)


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "cores": lambda: on_cores(given.earlier, given.maps),
        "eval": lambda: evaluation(given.earlier, given.maps),
        "costs": lambda: costs(given.maps[0]),
        "agreement": agreement,
        "pufferlib": beside_pufferlib,
        "race": race,
    }
    on_request = {"tune": tune, "gpu": lambda: on_gpu(given.maps[0])}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"by default {', '.join(parts)}; also tune, gpu")
    parser.add_argument("--earlier", type=Path, default=Path("../released"))
    parser.add_argument("--maps", nargs="+", default=MAPS)
    given = parser.parse_args()
    print(f"{devices.usable_cores()} cores, torch {torch.__version__}, backend sim")
    for name in given.parts or parts:
        (parts | on_request)[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main()
