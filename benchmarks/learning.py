"""Trains recipes on several seeds and prints each final score beside its target.

python benchmarks/learning.py [--seeds 0 1 2] [CASE ...]
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import sc2agents

ALGORITHMS = ("a2c", "a3c", "ppo", "impala", "dqn")
CASES: dict[str, tuple[float, dict[str, Any]]] = {
    **{algo: (25, {"algo": algo}) for algo in ALGORITHMS[:4]},
    "dqn": (23, {"algo": "dqn"}),
    **{f"dqn-v{v}": (23, {"algo": "dqn", "env": f"SC2MoveToBeacon-v{v}"}) for v in (0, 1)},
    **{f"cartpole-{algo}": (400, {"algo": algo, "env": "CartPole-v1"}) for algo in ALGORITHMS},
    "fullyconv": (24, {"network": "fullyconv", "screen_size": 16, "steps": "100k"}),
    "units": (25, {"network": "units"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default, all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    for name in arguments.cases or CASES:
        target, options = CASES[name]
        for seed in arguments.seeds:
            with tempfile.TemporaryDirectory() as folder:
                began = time.perf_counter()
                agent = sc2agents.train(
                    seed=seed, out=Path(folder), eval_episodes=0, progress=False, **options
                )
                seconds = time.perf_counter() - began
            result = sc2agents.evaluate(agent, episodes=100)
            print(
                f"{name:16} seed {seed}: {result.mean:6.2f} on {result.env} ({result.backend}) "
                f"after {result.train_steps:,} steps, {seconds:.0f} s"
                f"{'' if result.mean >= target else f'   MISSES {target}'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
