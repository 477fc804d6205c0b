"""How often `compare` names a winner among identical agents, in any sentence of a report."""

import argparse

import numpy as np

from sc2agents.compare.comparison import Comparison
from sc2agents.compare.results import RunResult
from sc2gym.spec import MINIGAMES

SCORES = {
    "No ties": lambda random, size: random.normal(size=size),
    "Some ties": lambda random, size: random.normal(size=size).round(1),
    "Two values": lambda random, size: random.integers(2, size=size),
}
SEEDS, MAPS, AGENTS = range(2, 11), range(1, 8), range(2, 6)


def names_a_winner(scores):
    """`scores` is [maps, agents, seeds]."""
    maps = list(MINIGAMES)
    runs = [
        RunResult("", maps[place], seed, float(score), {"algo": str(agent), "backend": "sim"})
        for (place, agent, seed), score in np.ndenumerate(scores)
    ]
    return any(contest.is_won for contest in Comparison(runs, [], 0).claims)


def rate(seeds, maps, agents, trials):
    """The kinds of scores take turns."""
    random, draws = np.random.default_rng([seeds, maps, agents]), list(SCORES.values())
    size = maps, agents, seeds
    return np.mean([names_a_winner(draws[i % len(draws)](random, size)) for i in range(trials)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    text = "For each number of seeds, with two agents on one map. Larger reports get fewer."
    parser.add_argument("--trials", type=int, default=600, help=text)
    most = parser.parse_args().trials
    print(f"| Maps | {' | '.join(map(str, MAPS))} |\n{'|---' * (len(MAPS) + 1)}|")
    for agents in AGENTS:
        print(f"| {agents} agents |", end="")
        for maps in MAPS:
            trials = max(most // (maps * (agents - 1)), most // 20)
            rates = [rate(seeds, maps, agents, trials) for seeds in SEEDS]
            print(f" {np.mean(rates):.1%} |", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
