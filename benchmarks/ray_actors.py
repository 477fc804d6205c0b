"""IMPALA on Ray against local actors, and how many real games one learner could serve.

    python benchmarks/ray_actors.py [--actors=1] [--seed=0] [--device=cpu]

Everything is played on the simulator, on a Ray that keeps to this machine. It takes under two
minutes, and the speeds mean something only if the machine is otherwise idle.
"""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import torch

import sc2agents
from sc2agents.cluster.actors import RayActors, pack
from sc2agents.cluster.connection import connected
from sc2agents.machine import devices
from sc2agents.rollout import Rollout
from sc2agents.runs import recipes
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics
from sc2agents.training.trainer import Trainer

REAL_STEPS_PER_SECOND = 200  # of one instance, as published
TARGET_SCORE, TARGET_SHARE = 25, 0.7
UPDATES, LONG_UNROLL = 6, 64


def train(folder: Path, **options: object) -> tuple[float, dict]:
    """Steps a second once the actors are up, and the final evaluation."""
    sc2agents.train("MoveToBeacon", "impala", out=folder, progress=False, **options)
    rows = read_metrics(folder)
    first, last = rows[len(rows) // 20], rows[-1]
    rate = (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])
    return rate, RunFolder(folder).read_status()["evaluation"]


def capacity(env: str, device: str, folder: Path) -> dict[str, str]:
    """What the driver spends on actors that play one game each, as those of the real game do."""
    config = recipes.resolve({"env": env, "algo": "impala", "device": device, "games_per_actor": 1})
    trainer = Trainer(config, RunFolder(folder), None)
    learner, games, unroll = trainer.run.learner, config.learner.games, config.learner.unroll
    devices.tune(learner.network, config.machine.bf16, compiled=False)
    rollouts: list[Rollout] = []

    def collect(count: int) -> None:
        while len(rollouts) < count:
            actors.request(None)
            rollouts.extend(rollout.map(torch.clone) for _, rollout in actors.gather())

    def update(version: int) -> None:
        batch = Rollout.join(rollouts[version * games : (version + 1) * games])
        learner.update(batch.to(learner.network.device), 0.0).popitem()[1].item()

    actors = RayActors(learner.network, trainer.plan, 1, timeout=60, in_step=False)
    with contextlib.closing(actors), devices.computing_with(threads=1):
        collect(games)
        update(0)
        began = time.process_time()  # which leaves out the wait for the actor
        for version in range(1, UPDATES + 1):
            actors.publish(version)
            collect((version + 1) * games)
        receiving = (time.process_time() - began) / (UPDATES * games * unroll)
        began = time.process_time()
        for version in range(1, UPDATES + 1):
            update(version)
        learning = (time.process_time() - began) / (UPDATES * games * unroll)

    step_bytes = pack(rollouts[0].tensors()).nbytes / unroll
    rate = 1 / (learning + receiving)
    long_rate = 1 / (learning + receiving * unroll / LONG_UNROLL)
    return {
        "Recipe": f"{env}, {config.game.screen_size} px, {games} x {unroll} steps an update",
        "Bytes a step": f"{step_bytes:,.0f}",
        "Bytes of weights": f"{pack(learner.network.weights()).nbytes:,}",
        f"Learning on {learner.network.device}, CPU µs a step": f"{learning * 1e6:,.0f}",
        "Receiving, CPU µs a step": f"{receiving * 1e6:,.0f}",
        "Steps a second that the driver can take": f"{rate:,.0f}",
        "Estimate: real-game actors": f"{rate / REAL_STEPS_PER_SECOND:,.0f}",
        "Estimate: Mbit/s into the driver": f"{rate * step_bytes * 8 / 1e6:,.0f}",
        f"Estimate: actors with unroll={LONG_UNROLL}": f"{long_rate / REAL_STEPS_PER_SECOND:,.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--actors", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        local = train(Path(scratch, "local"), **options)
        remote = train(Path(scratch, "ray"), ray="local", **options)
        print("| Runner | Steps a second | Score (sim), 95% interval |\n|---|---|---|")
        for name, (rate, result) in {"Shared memory": local, "Ray": remote}.items():
            low, high = result["ci95"]
            print(f"| {name} | {rate:,.0f} | {result['mean']:.1f} ({low:.1f} to {high:.1f}) |")
        print(f"\nRay keeps {remote[0] / local[0]:.0%} of the speed (target {TARGET_SHARE:.0%})")
        print(f"and scores {remote[1]['mean']:.1f} (target {TARGET_SCORE}).\n", flush=True)
        with connected("local"):
            envs = ("MoveToBeacon", "DefeatRoaches")
            columns = [capacity(env, options["device"], Path(scratch, env)) for env in envs]
    for row, name in enumerate(columns[0]):
        print(f"| {name} | {' | '.join(column[name] for column in columns)} |")
        if row == 0:
            print("|---|---|---|")


if __name__ == "__main__":
    main()
