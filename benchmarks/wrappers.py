"""What a reward wrapper costs: the training rate with examples/reward.py, over that without.

    python benchmarks/wrappers.py [RECIPE...]

The two runs take turns in one process, and are timed by its CPU time.
"""

import sys
import time
from pathlib import Path

from harness import started

from sc2agents.registry import import_module

ROUNDS, UPDATES = 10, 20
TARGET = 0.9


def compare(recipe: str) -> None:
    options = {"env": "MoveToBeacon", "recipe": recipe, "device": "cpu", "threads": 1}
    with started(**options) as (_, bare), started(**options, wrap="bonus") as (_, wrapped):
        steps, seconds = {bare: 0, wrapped: 0}, {bare: 0.0, wrapped: 0.0}
        for is_timed in (False, *[True] * ROUNDS):
            for runner in (bare, wrapped):
                began = time.process_time()
                played = sum(report.steps for _ in range(UPDATES) for report in runner.advance(0))
                steps[runner] += is_timed * played
                seconds[runner] += is_timed * (time.process_time() - began)
    without, with_it = (steps[runner] / seconds[runner] for runner in (bare, wrapped))
    print(
        f"{recipe} (sim): {without:,.0f} steps/s bare, {with_it:,.0f} wrapped: "
        f"{with_it / without:.0%}, against a target of {TARGET:.0%}"
    )


if __name__ == "__main__":
    import_module("reward", str(Path(__file__).parents[1] / "examples"))
    for name in sys.argv[1:] or ["a2c"]:
        compare(name)
