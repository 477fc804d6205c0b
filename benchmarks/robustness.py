"""Scores the shipped agents with the simulator's uncertain rules at the ends of their ranges (sim).

python benchmarks/robustness.py [MAP ...] [--episodes 200]
python benchmarks/robustness.py --train FLAGS ...

The rules are compiled in, so each variant is an edit to a temporary copy of the simulator, and
takes a minute to compile. The exit status is 1 if an agent loses more than a quarter of its score.

--train is `sc2agents train` with targets kept in range in every second game. The scores that it
prints are of that mixture.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import sc2gym
from sc2gym.sim.state import UNIT
from sc2gym.spec import MINIGAMES

FIGHTS = ("FindAndDefeatZerglings", "DefeatRoaches", "DefeatZerglingsAndBanelings")
ECONOMIES = ("CollectMineralsAndGas", "BuildMarines")
LEAST_KEPT = 0.75
_ACT = "            kernels.act.run(games, picked, calls[rows], outcomes.rejection[rows])\n"
_ADVANCE = "            self._advance(share, mask, {})\n"


class Variant(NamedTuple):
    maps: tuple[str, ...]
    file: str  # in sc2gym/sim
    edits: dict[str, str]

    def applied_to(self, source: str) -> str:
        for old, new in self.edits.items():
            if source.count(old) != 1:
                raise ValueError(f"{self.file} must hold this exactly once: {old!r}")
            source = source.replace(old, new)
        return source


def keeping_targets(condition: str) -> Variant:
    """In the games that meet the condition, a scan does not replace a target that is in range."""
    scan = "    if (is_lost or is_scanning(game, unit))"
    keep = (
        f"    if {condition} and unit.target != NOBODY:\n"
        "        if gap_between(unit, unit_at(game, unit.target)) <= data.range:\n"
        "            return True\n"
    )
    return Variant(FIGHTS, "combat.py", {scan: keep + scan})


AS_IT_IS = Variant(tuple(MINIGAMES), "batch.py", {})
# The games' tables lie end to end, so an address tells odd games from even.
MIXED = keeping_targets(f"game.table // (game.capacity * {UNIT.size}) % 2")
VARIANTS = {
    "quick wind-up": Variant(FIGHTS, "combat.py", {"SWING_LOOPS = 2": "SWING_LOOPS = 0"}),
    "slow wind-up": Variant(FIGHTS, "combat.py", {"SWING_LOOPS = 2": "SWING_LOOPS = 3"}),
    "targets kept in range": keeping_targets("True"),
    "quick scans": Variant(FIGHTS, "state.py", {"SCAN_LOOPS = 8": "SCAN_LOOPS = 4"}),
    "soft pushing": Variant(
        FIGHTS, "movement.py", {"BERTH = 0.8": "BERTH = 0.6", "SQUEEZE = 0.3": "SQUEEZE = 0.1"}
    ),
    "hard pushing": Variant(
        FIGHTS, "movement.py", {"BERTH = 0.8": "BERTH = 1.0", "SQUEEZE = 0.3": "SQUEEZE = 1.0"}
    ),
    "quick mining": Variant(ECONOMIES, "harvest.py", {"_LOOPS = 47, 6": "_LOOPS = 45, 6"}),
    "slow mining": Variant(ECONOMIES, "harvest.py", {"_LOOPS = 47, 6": "_LOOPS = 49, 8"}),
    "late orders": Variant(
        tuple(MINIGAMES),
        "batch.py",
        {
            _ACT + _ADVANCE.format("loops"): (
                _ADVANCE.format(1) + _ACT + _ADVANCE.format("loops - 1")
            )
        },
    ),
}
Scores = dict[str, dict[str, float]]  # by map, and then by agent


def score(maps: list[str], episodes: int) -> Scores:
    """On whichever simulator was imported. The economies' scores vary little, and take long."""
    from sc2agents.pretrained import NAMES

    import sc2agents
    from sc2agents.agents.pretrained import NAMES
    from sc2agents.machine import devices

    def mean(agent: str, name: str) -> float:
        count = max(episodes // 10, 1) if name in ECONOMIES else episodes
        return sc2agents.evaluate(agent, count, seed=2000, env=name).mean

    with devices.computing_with(1):
        return {name: {agent: mean(agent, name) for agent in NAMES} for name in maps}


@contextlib.contextmanager
def simulator_with(variant: Variant) -> Iterator[dict[str, str]]:
    """The environment for a process that is to import an edited copy of the simulator."""
    with tempfile.TemporaryDirectory() as folder:
        copy, unwanted = Path(folder) / "sc2gym", shutil.ignore_patterns("*.pyc")
        shutil.copytree(Path(sc2gym.__file__).parent, copy, ignore=unwanted)
        file = copy / "sim" / variant.file
        file.write_text(variant.applied_to(file.read_text()))
        yield os.environ | {"PYTHONPATH": folder}


def score_with(variant: Variant, maps: list[str], episodes: int) -> Scores:
    if not (maps := [name for name in maps if name in variant.maps]):
        return {}
    command = [sys.executable, __file__, "--once", f"--episodes={episodes}", *maps]
    with simulator_with(variant) as env:
        answer = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True)
    print(answer.stdout.decode(), end="", file=sys.stderr)
    return json.loads(answer.stdout)


def report(usual: Scores, varied: dict[str, Scores]) -> bool:
    """Prints a table, and returns whether every agent kept enough of its score."""
    print("| Map (sim) | Agent | Score | Range | Worst with |\n" + "|---" * 5 + "|")
    kept = []
    for name, agents in usual.items():
        for agent, mean in agents.items():
            means = {why: scores[name][agent] for why, scores in varied.items() if name in scores}
            least, most = min(means.values()), max(means.values())
            worst = min(means, key=means.__getitem__)
            print(f"| {name} | {agent} | {mean:,.1f} | {least:,.1f} to {most:,.1f} | {worst} |")
            kept.append(least >= LEAST_KEPT * mean)
    return all(kept)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("maps", nargs="*", metavar="MAP", default=list(MINIGAMES))
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--train", nargs=argparse.REMAINDER, metavar="FLAGS")
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.once:
        print(json.dumps(score(given.maps, given.episodes)))
        return
    if given.train:
        # Without -P, the simulator in the working folder would come before the copy.
        command = [sys.executable, "-P", "-m", "sc2agents", "train", *given.train]
        with simulator_with(MIXED) as env:
            sys.exit(subprocess.run(command, env=env, check=False).returncode)
    usual = score_with(AS_IT_IS, given.maps, given.episodes)
    varied = {why: score_with(each, given.maps, given.episodes) for why, each in VARIANTS.items()}
    sys.exit(not report(usual, varied))


if __name__ == "__main__":
    main()
