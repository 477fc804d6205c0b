"""Trains the recipes behind docs/results.md, prints its tables, and refreshes the shipped agents.

python benchmarks/results.py train [MAP ...] [--kinds a2c unmasked] [--seeds 1 2]
python benchmarks/results.py table      the runs' scores
python benchmarks/results.py ship       replaces files in sc2agents/agents/pretrained
python benchmarks/results.py shipped    the shipped agents' scores

A run takes one core, or two for A3C. Finished runs are skipped, and others are resumed.
"""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sc2agents
from sc2agents.agents import pretrained
from sc2agents.runs.folder import RunFolder
from sc2gym.spec import MINIGAMES

KINDS: dict[str, dict[str, Any]] = {
    "a2c": {"algo": "a2c"},
    "a3c": {"algo": "a3c", "actors": 2},
    "unmasked": {"recipe": "unmasked"},
    "objects": {"network": "objects"},  # which is `a2c`, but on MoveToBeacon
    "scratch": {},
    "teacher": {"teacher": "scripted"},
    "long": {"recipe": "long"},
}
CANDIDATES = {
    pretrained.LAYERS_NAME: ("a2c", "a3c", "unmasked", "objects"),
    pretrained.NAME: ("scratch", "teacher", "long"),
}


def train(root: Path, maps: list[str], kinds: list[str], seeds: list[int]) -> None:
    for seed in seeds:
        for kind in kinds:
            for name in maps:
                out = root / f"{kind}-{name}-{seed}"
                if not out.exists():
                    sc2agents.train(name, seed=seed, out=out, threads=1, **KINDS[kind])
                elif not RunFolder(out).read_status().get("evaluation"):
                    sc2agents.train(resume=out)


def finished(root: Path, kind: str, name: str) -> Iterator[tuple[RunFolder, dict[str, Any]]]:
    """Each seed's run, and its final evaluation."""
    for folder in map(RunFolder, sorted(root.glob(f"{kind}-{name}-*"))):
        if evaluation := folder.read_status().get("evaluation"):
            yield folder, evaluation


def interval(evaluation: dict[str, Any]) -> str:
    mean = evaluation["mean"]
    decimals = 1 if mean < 1000 else 0
    return f"{mean:,.{decimals}f} ± {evaluation['ci95'][1] - mean:.{decimals}f}"


def table(root: Path) -> None:
    print("| Kind | Map (sim) | Seeds | Score of each seed | Steps | Minutes |")
    print("|---" * 6 + "|")
    for kind in KINDS:
        for name in MINIGAMES:
            if runs := list(finished(root, kind, name)):
                ends = [folder.latest() for folder, _ in runs]
                seeds = ", ".join(str(end.config.run.seed) for end in ends)
                scores = ", ".join(interval(evaluation) for _, evaluation in runs)
                minutes = max(end.counters.seconds for end in ends) / 60
                steps = ends[0].config.run.steps / 1e6
                print(f"| {kind} | {name} | {seeds} | {scores} | {steps:g}M | {minutes:.1f} |")


def shipped(maps: list[str], agents: list[str], episodes: int) -> None:
    """The usual episodes helped to pick each shipped agent, so these are others."""
    for name in maps:
        results = (sc2agents.evaluate(agent, episodes, seed=2000, env=name) for agent in agents)
        print(f"| {name} (sim) |", " | ".join(interval(each.to_dict()) for each in results), "|")


def ship(root: Path, maps: list[str]) -> None:
    """The best run of each map, less its optimiser."""
    for agent_name, kinds in CANDIDATES.items():
        for name in maps:
            if runs := [run for kind in kinds for run in finished(root, kind, name)]:
                folder, evaluation = max(runs, key=lambda run: run[1]["mean"])
                agent = dataclasses.replace(folder.latest(), learner={}, metrics_bytes=0)
                agent.config = agent.config.changed(threads=None, actors=None)
                agent.save(file := pretrained.file_for(name, agent_name))
                size = file.stat().st_size
                print(f"{folder.path.name}: {interval(evaluation)} (sim), {size:,} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["train", "table", "ship", "shipped"])
    parser.add_argument("maps", nargs="*", metavar="MAP", default=list(MINIGAMES))
    parser.add_argument("--folder", type=Path, default=Path("runs/results"))
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=["a2c"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--agents", nargs="+", default=list(pretrained.NAMES))
    parser.add_argument("--episodes", type=int, default=1000)
    given = parser.parse_args()
    steps = {
        "train": lambda: train(given.folder, given.maps, given.kinds, given.seeds),
        "table": lambda: table(given.folder),
        "ship": lambda: ship(given.folder, given.maps),
        "shipped": lambda: shipped(given.maps, given.agents, given.episodes),
    }
    steps[given.step]()


if __name__ == "__main__":
    main()
