"""How fast training is, and where its time goes.

python benchmarks/speed.py [PART ...] [--released=CHECKOUT]

`released` needs a checkout of the first release: git worktree add ../released e6c4b7e
`pufferlib` and `race` need the libraries that peers.py names.
Parts on one thread count processor seconds. The others need a quiet machine.
"""

import argparse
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
import paced
import peers
import torch
from harness import rate_of, started
from torch import Tensor, nn

import sc2agents
from sc2agents.agents import TrainedAgent
from sc2agents.machine import devices

TARGET = 25
ONE_THREAD = {"device": "cpu", "threads": 1}
_CHECKS = [round(6_000 * 1.2**power) for power in range(35)]  # steps at which a racer is scored


def seconds_each(rounds: int, *jobs: Callable[[], Any]) -> list[float]:
    """The median processor time of each job. They take turns, so that drift touches all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            began = time.process_time()
            job()
            taken.append(time.process_time() - began)
    return [statistics.median(taken) for taken in times]


def against_release(checkout: Path, steps: int, seed: int) -> None:
    """Both checkouts train the same recipe, an update each in turn."""
    here = Path(__file__).resolve().parent
    runs = {
        name: subprocess.Popen(
            [sys.executable, here / "roaches.py", str(steps), str(seed)],
            env=os.environ | {"PYTHONPATH": str(root)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for name, root in {"released": checkout.resolve(), "now": here.parent}.items()
    }
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in runs}
    while runs:
        for name, run in list(runs.items()):
            assert run.stdin and run.stdout
            print(file=run.stdin, flush=True)
            rows[name].append(json.loads(run.stdout.readline()))
            if "score" in rows[name][-1]:
                runs.pop(name).wait()
    print(f"DefeatRoaches, the first release's PPO recipe for {steps:,} steps, on one thread:")
    rates = {}
    for name, (_, *updates, last) in rows.items():  # the first update loads compiled code
        rates[name] = sum(row["steps"] for row in updates) / sum(row["seconds"] for row in updates)
        print(
            f"  {name:9}{rates[name]:7,.0f} steps/s, score {last['score']:.1f} "
            f"({last['ci95'][0]:.1f} to {last['ci95'][1]:.1f}); to act, {last['operations']} "
            f"operations, {last['uploads']} uploads and {last['downloads']} downloads"
        )
    print(f"  {rates['now'] / rates['released']:.2f} times the steps/s (target 2)")


class PeersMLP(nn.Module):
    """The first layer of the peers' network, which our heads' own layer follows."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layer = nn.Linear(peers.INPUTS, 128)

    def forward(self, planes: Tensor) -> Tensor:
        return self.layer(planes.flatten(1)).relu()  # type: ignore[no-any-return]


def peers_planes(envs: Any) -> Any:
    """The same two planes that the peers are given."""
    space = gym.spaces.Box(0, 1, (2, peers.SIZE, peers.SIZE), np.uint8)
    return gym.wrappers.vector.TransformObservation(
        envs,
        lambda layers: peers.one_hot(layers).reshape(-1, *space.shape),
        single_observation_space=space,
    )


def beside_pufferlib() -> None:
    sc2agents.register_wrapper("peers-planes")(peers_planes)
    sc2agents.register_network("peers-mlp")(PeersMLP)
    for games, unroll in ((64, 8), (1024, 16)):
        ours, theirs = _rates_with_one_mlp(games, unroll)
        print(
            f"The same MLP, {games:,} games x {unroll} steps: ours {ours:,.0f} steps/s, PufferLib "
            f"{theirs:,.0f}: {ours / theirs:.2f} times (target 1.3)"
        )


def _rates_with_one_mlp(games: int, unroll: int) -> list[float]:
    options = {"env": peers.ENV, "screen_size": peers.SIZE, "games": games, "unroll": unroll}
    options |= {"algo": "ppo", "epochs": 1, "minibatches": peers.MINIBATCHES, "optimiser": "adam"}
    options |= {"wrap": "peers-planes", "layout": "NCHW"}
    with (
        started(network="peers-mlp", hidden_size=128, **options | ONE_THREAD) as (_, runner),
        peers.pufferlib_trainer(games, unroll, (128, 128)) as rival,
    ):
        jobs = (lambda: runner.advance(0.0)), (lambda: (rival.evaluate(), rival.train()))
        seconds_each(240 // unroll, *jobs)  # until our games are staggered
        return [games * unroll / taken for taken in seconds_each(15 + 4096 // games, *jobs)]


class Stopwatch:
    """Processor seconds since the first step, with scoring off the clock."""

    def __init__(self) -> None:
        self.seconds, self.steps, self.score = 0.0, 0, 0.0
        self._resumed: float | None = None

    def has_finished(self, steps: int, score: Callable[[], float]) -> bool:
        self.seconds += time.process_time() - (self._resumed or time.process_time())
        if any(self.steps < check <= steps for check in _CHECKS):
            self.score = score()
        self.steps, self._resumed = steps, time.process_time()
        return self.score >= TARGET


def _our_race(seed: int, **options: Any) -> Stopwatch:
    watch, steps = Stopwatch(), 0
    with started(seed=seed, **options | ONE_THREAD) as (trainer, runner):

        def score() -> float:
            agent = TrainedAgent("ours", trainer.run.checkpoint())
            return _better(lambda greedy: sc2agents.evaluate(agent, greedy=greedy).mean)

        total = trainer.run.config.run.steps
        while not watch.has_finished(steps, score) and steps < total:
            steps += runner.advance(steps / total)[0].steps
    return watch


def _peers_race(race: Callable[[int, peers.Watch], None], seed: int) -> Stopwatch:
    watch = Stopwatch()

    def has_finished(steps: int, logits: peers.Logits) -> bool:
        return watch.has_finished(steps, lambda: _better(lambda g: peers.score(logits, g)))

    with devices.computing_with(1):
        race(seed, has_finished)
    return watch


def _better(score: Callable[[bool], float]) -> float:
    """Of sampling and, if that comes near, of always taking the likeliest action."""
    sampled = score(False)
    return max(sampled, score(True)) if 0.7 * TARGET < sampled < TARGET else sampled


def race(seeds: list[int]) -> None:
    racers: dict[str, Callable[[int], Stopwatch]] = {
        "ours, the default run": _our_race,
        "ours, on their view": lambda seed: _our_race(seed, env=peers.ENV, screen_size=peers.SIZE),
        "PufferLib": lambda seed: _peers_race(peers.race_pufferlib, seed),
        "Sample Factory": lambda seed: _peers_race(peers.race_sample_factory, seed),
    }
    print(f"To {TARGET} on MoveToBeacon, on one thread (target: a fifth of the better peer's time)")
    for seed in seeds:
        for name, racer in racers.items():
            end = racer(seed)
            print(f"  {name:22} seed {seed}: {end.score:.1f}, {end.seconds:.1f} s, {end.steps:,}")


def real_games() -> None:
    offered = paced.ACTORS * paced.STEPS_PER_SECOND
    print(f"IMPALA on MoveToBeacon, offered {offered:,} recorded steps/s by {paced.ACTORS} actors:")
    for where in ("shared memory", "Ray"):
        served = paced.serve(where)
        print(
            f"  {where:14}{served.steps_per_second:7,.0f} steps/s, {served.microseconds:.0f} "
            f"processor microseconds a step, policy lag {served.lag:.1f} updates"
        )


def actors() -> None:
    print("Steps/s on MoveToBeacon, by the number of actors (None is the default)")
    for algo, counts in {"a2c": (None, 2), "impala": (0, None), "a3c": (1, None)}.items():
        for count in counts:
            rate = rate_of(5, algo=algo, actors=count, device="cpu")
            print(f"  {algo:7}{count!s:5}{rate:8,.0f}", flush=True)


def default_run() -> None:
    def seconds(*arguments: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            command = [sys.executable, "-m", "sc2agents", "train", f"--out={folder}", *arguments]
            subprocess.run(command, check=True, capture_output=True)
            return time.perf_counter() - began

    starting = min(seconds("--steps=1", "--set=eval_episodes=0") for _ in range(2))
    print(f"Seconds, once compiled: one update {starting:.1f}, the default run {seconds():.1f}")


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "released": lambda: against_release(given.released, given.steps, given.seeds[0]),
        "pufferlib": beside_pufferlib,
        "race": lambda: race(given.seeds),
        "real-games": real_games,
        "actors": actors,
        "default-run": default_run,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default, all")
    parser.add_argument("--released", type=Path, default=Path("../released"))
    parser.add_argument("--steps", type=int, default=300_000, help="of each run in `released`")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    print(f"{devices.usable_cores()} cores, torch {torch.__version__}, backend sim")
    for name in given.parts or parts:
        parts[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main()
