"""Scores agents with each of the simulator's uncertain rules at either end of its range (sim).

    python benchmarks/robustness.py [MAP ...] [--agents NAME ...] [--episodes 200]

The ranges are those that `vary_rules` draws from. The exit status is 1 if an agent keeps less than
80% of its score.
"""

import argparse
import sys

import sc2agents
from sc2agents.agents.pretrained import NAMES
from sc2agents.machine import devices
from sc2gym.sim.mechanics import MECHANICS
from sc2gym.sim.rulebook import GAME
from sc2gym.spec import MINIGAMES

LEAST_KEPT = 0.8
MINING = ("mining_loops", "pause_loops")
FIGHTING = tuple(name for name in MECHANICS if name not in MINING)
# The rules that can matter on each map. Where there is no enemy, only two about walking do.
WALKING = ("formation_span", "squeeze")
AT_STAKE = dict.fromkeys(MINIGAMES, FIGHTING) | {
    "MoveToBeacon": (),
    "CollectMineralShards": WALKING,
    "CollectMineralsAndGas": (*WALKING, *MINING),
    "BuildMarines": (*WALKING, *MINING),
}


def score(agent_name: str, map_name: str, episodes: int, **mechanics: float) -> float:
    agent = sc2agents.load(agent_name, env=map_name)
    agent.config = agent.config.changed(rules={GAME: mechanics})
    return sc2agents.evaluate(agent, episodes, seed=2000).mean


def check(agent: str, map_name: str, episodes: int) -> bool:
    """Prints a row of the table, and returns whether the agent kept enough of its score."""
    if MINING[0] in AT_STAKE[map_name]:  # the economies' scores vary little, and take long
        episodes = max(episodes // 10, 1)
    usual = score(agent, map_name, episodes)
    means = {
        f"{name}={end}": score(agent, map_name, episodes, **{name: end})
        for name in AT_STAKE[map_name]
        for end in sorted({MECHANICS[name].least, MECHANICS[name].most} - {MECHANICS[name].usual})
    } | {"none": usual}
    worst = min(means, key=means.__getitem__)
    spread = f"{means[worst]:,.1f} to {max(means.values()):,.1f}"
    print(f"| {map_name} | {agent} | {usual:,.1f} | {spread} | {worst} |", flush=True)
    return usual - means[worst] <= (1 - LEAST_KEPT) * abs(usual)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("maps", nargs="*", metavar="MAP", default=list(MINIGAMES))
    parser.add_argument("--agents", nargs="+", default=list(NAMES))
    parser.add_argument("--episodes", type=int, default=200)
    given = parser.parse_args()
    if unknown := set(given.maps) - set(MINIGAMES):
        parser.error(f"There is no map {unknown.pop()!r}. Choose from {', '.join(MINIGAMES)}.")
    print("| Map (sim) | Agent | Score | Range | Worst with |\n" + "|---" * 5 + "|")
    with devices.computing_with(1):
        kept = [check(agent, name, given.episodes) for name in given.maps for agent in given.agents]
    sys.exit(not all(kept))


if __name__ == "__main__":
    main()
