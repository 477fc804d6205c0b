"""How many steps `--init=pretrained` saves on a map that it never saw: examples/map.py's (sim).

python benchmarks/transfer.py [--score 20] [--seeds 1 2 3]
"""

import argparse
import importlib
import math
import sys
import tempfile
from pathlib import Path

import sc2agents
from sc2agents.agents import Agent
from sc2agents.runs.metrics import Row

BUDGET, EPISODES = "400k", 32


def steps_to(score: float, seed: int, init: str | None) -> float:
    """Until the last episodes of training average the score; inf if they never do."""
    scores: list[float] = []

    def is_reached(row: Row, agent: Agent) -> bool:
        scores.extend([row["score"]] * (row["episodes"] - len(scores)))
        return sum(scores[-EPISODES:]) >= score * EPISODES

    options = {"steps": BUDGET, "seed": seed, "init": init, "learners": 1, "eval_episodes": 0}
    with tempfile.TemporaryDirectory() as out:
        agent = sc2agents.train("Hunt", out=out, progress=False, callbacks=[is_reached], **options)
    return agent.train_steps if sum(scores[-EPISODES:]) >= score * EPISODES else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--score", type=float, default=20)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    given = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))
    importlib.import_module("map")
    for init in (None, "pretrained"):
        steps = [f"{steps_to(given.score, seed, init):,}" for seed in given.seeds]
        print(f"{init or 'fresh':10} {'; '.join(steps)} steps to {given.score:g}", flush=True)


if __name__ == "__main__":
    main()
