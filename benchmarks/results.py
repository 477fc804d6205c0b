"""Trains the recipes behind docs/results.md, prints its tables, and refreshes the shipped agents.

python benchmarks/results.py train FOLDER [MAP ...] [--kinds scratch teacher] [--seeds 0 1]
python benchmarks/results.py table FOLDER
python benchmarks/results.py ship FOLDER

Each run takes one thread. Finished runs are skipped, so give each core its own maps or seeds.
"""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sc2agents
from sc2agents import pretrained
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.recipes import RECIPES
from sc2gym.spec import MINIGAMES

# Each kind of run, and its options for each map.
KINDS: dict[str, dict[str, dict[str, Any]]] = {
    "scratch": {name: {} for name in MINIGAMES},
    "teacher": {name: {"teacher": "scripted"} for name in MINIGAMES},
    "layers": {  # MoveToBeacon's recipe from scratch reads feature layers already
        "CollectMineralShards": {"config": RECIPES / "layers_shards.yaml"},
        "DefeatRoaches": {"config": RECIPES / "layers_roaches.yaml"},
    },
}


def train(root: Path, maps: list[str], kinds: list[str], seeds: list[int]) -> None:
    for seed in seeds:
        for kind in kinds:
            for name in maps:
                out = root / f"{kind}-{name}-{seed}"
                if name not in KINDS[kind]:
                    continue
                if not out.exists():
                    sc2agents.train(name, seed=seed, out=out, threads=1, **KINDS[kind][name])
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
    return f"{mean:.{decimals}f} ± {evaluation['ci95'][1] - mean:.{decimals}f}"


def table(root: Path) -> None:
    for kind in KINDS:
        print(f"\n{kind} (sim)\n\n| Map | Seeds | Score of each seed | Steps | Minutes |")
        print("|---" * 5 + "|")
        for name in MINIGAMES:
            if runs := list(finished(root, kind, name)):
                ends = [folder.latest() for folder, _ in runs]
                seeds = ", ".join(str(end.config.run.seed) for end in ends)
                scores = ", ".join(interval(evaluation) for _, evaluation in runs)
                minutes = max(end.counters.seconds for end in ends) / 60
                steps = ends[0].config.run.steps / 1e6
                print(f"| {name} | {seeds} | {scores} | {steps:g}M | {minutes:.1f} |")
    print("\n| Map (sim) | Random | Scripted | Shipped | Shipped, 1,000 other episodes |")
    print("|---" * 5 + "|")
    for name in MINIGAMES:
        results = [
            sc2agents.evaluate(agent, env=name) for agent in ("random", "scripted", "pretrained")
        ]
        # The shipped agent was picked by the usual episodes, which flatters it a little.
        results.append(sc2agents.evaluate("pretrained", 1000, seed=2000, env=name))
        print(f"| {name} |", " | ".join(interval(result.to_dict()) for result in results), "|")


def ship(root: Path) -> None:
    """The best run of each map, less its optimiser."""
    for name in MINIGAMES:
        if runs := [run for kind in KINDS for run in finished(root, kind, name)]:
            folder, evaluation = max(runs, key=lambda run: run[1]["mean"])
            agent = dataclasses.replace(folder.latest(), learner={}, metrics_bytes=0)
            agent.config = agent.config.changed(threads=None)
            agent.save(file := pretrained.file_for(name))
            print(
                f"{folder.path.name}: {interval(evaluation)} (sim), {file.stat().st_size:,} bytes"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=["train", "table", "ship"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("maps", nargs="*", metavar="MAP", default=list(MINIGAMES))
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    arguments = parser.parse_args()
    if arguments.step == "train":
        train(arguments.folder, arguments.maps, arguments.kinds, arguments.seeds)
    else:
        {"table": table, "ship": ship}[arguments.step](arguments.folder)


if __name__ == "__main__":
    main()
