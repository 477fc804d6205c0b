"""How fast training is, and where its time goes. Run it on a quiet machine.

python benchmarks/speed.py [PART ...]

The parts `same-network` and `race` need `pip install stable-baselines3`.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from harness import rate_of, started

import sc2agents
from sc2agents.agents import TrainedAgent
from sc2agents.machine import devices

TARGET = 25
# The best of each algorithm in benchmarks/stable_baselines.py.
RIVALS = ("A2C CNN 0.002", "PPO MLP 0.002")


def seconds_each(rounds: int, *jobs: Callable[[], Any]) -> list[float]:
    """The median time of each job. They take turns, so that any drift touches all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            began = time.perf_counter()
            job()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken) for taken in times]


def where_time_goes() -> None:
    for env in ("MoveToBeacon", "CollectMineralShards"):
        _profile(env)


def _profile(env: str) -> None:
    with started(env=env, algo="a2c", device="cpu", threads=1) as (trainer, runner):
        for _ in range(20):
            runner.advance(0.0)
        network, rollout = trainer.run.learner.network, runner.rollout
        envs = trainer.plan.source.make_vec(trainer.plan.games)
        envs.reset(seed=0)

        def simulate() -> None:
            for choices in rollout.actions.numpy():
                envs.step(network.interface.to_env(choices))

        @torch.inference_mode()
        def act() -> None:
            for t in range(len(rollout.actions)):
                network({name: part[t] for name, part in rollout.inputs.items()}).policy.sample()

        def learn() -> None:
            network.zero_grad()
            now = network.replay(rollout)
            (now.log_probs + now.entropies + now.values).sum().backward()

        times = seconds_each(60, simulate, act, learn, lambda: runner.advance(0.0))
    simulating, acting, learning, whole = (1e6 * taken / rollout.live.numel() for taken in times)
    print(
        f"{env}, A2C, microseconds a step on one thread: simulator {simulating:.1f}, acting pass "
        f"{acting:.1f}, learning pass {learning:.1f}, whole loop {whole:.1f}. "
        f"The loop keeps {(acting + learning) / whole:.0%} of the bare network's rate."
    )


def networks() -> None:
    options = {"env": "CollectMineralShards", "device": "cpu"}
    compact, units = (rate_of(8, network=name, **options) for name in ("compact", "units"))
    print(
        f"CollectMineralShards, steps/s with its recipe: compact {compact:,.0f}, "
        f"units {units:,.0f}: {units / compact:.1f} times"
    )


def settings() -> None:
    print(f"Steps/s of A2C; native bf16: {devices.has_fast_bf16(torch.device('cpu'))}")
    for env in ("MoveToBeacon", "CollectMineralShards"):
        for trial in ({"threads": 1}, {"threads": 2}, {"threads": 2, "bf16": True}):
            print(
                f"  {env:21} {rate_of(4, env=env, algo='a2c', device='cpu', **trial):7,.0f} {trial}"
            )


def same_network() -> None:
    import stable_baselines

    options = {"env": "SC2MoveToBeacon-v0", "algo": "a2c", "screen_size": 32, "device": "cpu"}
    with started(**options) as (trainer, runner):
        plan, twin = trainer.plan, trainer.run.learner.network.copy_for_cpu()
        model = stable_baselines.a2c_with(twin, plan.games, plan.unroll, size=32)
        steps = 10 * plan.games * plan.unroll
        ours, theirs = seconds_each(
            15,
            lambda: [runner.advance(0.0) for _ in range(10)],
            lambda: model.learn(steps, reset_num_timesteps=False),
        )
    print(
        f"A2C with the same network, games and threads, steps/s: ours {steps / ours:,.0f}, "
        f"Stable-Baselines3 {steps / theirs:,.0f}: {theirs / ours:.2f} times"
    )


def _time_to_target(seed: int) -> tuple[float, int]:
    """Processor seconds and steps of the default recipe, checked every 10,000 steps."""
    with started(seed=seed, device="cpu", threads=1) as (trainer, runner):
        seconds, steps, total = 0.0, 0, trainer.run.config.run.steps
        for check in range(10_000, total + 1, 10_000):
            began = time.process_time()
            while steps < check:
                steps += runner.advance(steps / total)[0].steps
            seconds += time.process_time() - began
            if sc2agents.evaluate(TrainedAgent("ours", trainer.run.checkpoint())).mean >= TARGET:
                return seconds, steps
    raise SystemExit(f"Seed {seed} did not reach {TARGET}.")


def race() -> None:
    import stable_baselines

    results = sorted(_time_to_target(seed) for seed in range(3))
    ours = results[1][0]
    print(f"To {TARGET} on MoveToBeacon (sim), on one thread:")
    print("  ours, three seeds:", ", ".join(f"{s:.1f} s ({steps:,} steps)" for s, steps in results))
    for name in RIVALS:
        with devices.computing_with(1):
            seconds, steps, best = stable_baselines.race(name, TARGET, limit=10 * ours)
        print(
            f"  Stable-Baselines3 {name}: {best:.1f} after {seconds:.0f} s ({steps:,} steps), "
            f"which is {seconds / ours:.1f} times our median"
        )


def start_up() -> None:
    def command(*arguments: str) -> None:
        subprocess.run(
            [sys.executable, "-m", "sc2agents", *arguments], check=True, capture_output=True
        )

    def train(*flags: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            command("train", f"--out={folder}", *flags)

    helping, starting = seconds_each(
        3, lambda: command("--help"), lambda: train("--steps=1", "--set=eval_episodes=0")
    )
    print(
        f"Seconds with the simulator already compiled: --help {helping:.2f}, a run of one update "
        f"{starting:.1f}, the default run {seconds_each(1, train)[0]:.1f}"
    )


PARTS = {
    "profile": where_time_goes,
    "networks": networks,
    "settings": settings,
    "same-network": same_network,
    "race": race,
    "start-up": start_up,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default, all")
    print(f"{devices.usable_cores()} cores, torch {torch.__version__}, backend sim")
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main()
