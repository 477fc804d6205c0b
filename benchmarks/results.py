"""Trains the runs behind docs/results.md, prints their table, and refreshes the shipped agents.

python benchmarks/results.py train [MAP ...] [--kinds a2c no-waits] [--seeds 1 2] [--steps 1M]
python benchmarks/results.py table      the runs' scores
python benchmarks/results.py ship       makes each map's best a2c or a3c run its `pretrained-layers`

Finished runs are skipped, and others are resumed.
"""

import argparse
import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import sc2agents
from sc2agents.agents import pretrained
from sc2agents.algorithms import actor_critic
from sc2agents.networks import prior
from sc2agents.runs.folder import RunFolder
from sc2gym.spec import MINIGAMES

KINDS: dict[str, dict[str, Any]] = {
    **{algo: {"algo": algo} for algo in ("a2c", "a3c", "ppo", "impala", "dqn")},
    # The recipe with one ingredient left out.
    "no-waits": {"waits": False},
    "no-centring": {"learners": 1},
    "no-prior": {"learners": 1},
    "no-detours": {"detours": 0},
    "no-refusals": {"refusal_weight": 0},
    "fixed-critic": {"least_value_loss": 0},
    "fixed-horizon": {"gamma": 0.99},
    "adam": {"optimiser": "adam", "learning_rate": 0.001},
}
# These have no option. A patch holds in this process alone, and so only the run's own score counts.
PATCHES: dict[str, Any] = {
    "no-centring": mock.patch.object(actor_critic, "on_pace", lambda rewards, *_: rewards),
    "no-prior": mock.patch.multiple(
        prior,
        _FUNCTIONS={"*": 0.0},
        _TARGETS={"*": (0.0,) * 5},
        _WAITS={"*": 0.0},
        _AFTER_SELECTING=0.0,
        _UNUSUAL_ARGUMENT=0.0,
    ),
}


def train_or_resume(folder: RunFolder, options: dict[str, Any], machine: dict[str, Any]) -> None:
    if folder.path.exists():
        sc2agents.train(resume=folder.path, **machine)  # a finished run has nothing left to do
    else:
        sc2agents.train(out=folder.path, **options)


def train(given: argparse.Namespace) -> None:
    for seed, kind, name in itertools.product(given.seeds, given.kinds, given.maps):
        out = given.folder / "-".join(filter(None, [kind, name, str(seed), given.steps]))
        options = {"env": name, "seed": seed, "steps": given.steps, "learners": given.learners}
        with PATCHES.get(kind, contextlib.nullcontext()):
            train_or_resume(RunFolder(out), options | KINDS[kind], {})


def finished(root: Path, kind: str, name: str) -> Iterator[tuple[RunFolder, dict[str, Any]]]:
    """Each seed's run, and its final evaluation."""
    for folder in map(RunFolder, sorted(root.glob(f"{kind}-{name}-*"))):
        if evaluation := folder.read_status().get("evaluation"):
            yield folder, evaluation


def interval(evaluation: dict[str, Any]) -> str:
    mean = evaluation["mean"]
    decimals = 1 if mean < 1000 else 0
    return f"{mean:,.{decimals}f} ± {evaluation['ci95'][1] - mean:.{decimals}f}"


def table(root: Path, maps: list[str]) -> None:
    print("| Kind | Map (sim) | Seed | Score | Decisions | Game loops | Minutes |")
    print("|---" * 7 + "|")
    for kind in KINDS:
        for name in maps:
            for folder, evaluation in finished(root, kind, name):
                end = folder.latest()
                steps, loops = end.counters.steps / 1e6, end.counters.game_loops / 1e6
                cells = kind, name, end.config.run.seed, interval(evaluation)
                cells += f"{steps:.1f}M", f"{loops:.0f}M", f"{end.counters.seconds / 60:.1f}"
                print("|", " | ".join(map(str, cells)), "|")


def ship(root: Path, maps: list[str]) -> None:
    """The usual episodes choose each, so score it with `eval --seed=2000`."""
    for name in maps:
        if runs := [*finished(root, "a2c", name), *finished(root, "a3c", name)]:
            folder, evaluation = max(runs, key=lambda run: run[1]["mean"])
            print(f"{folder.path.name}: {interval(evaluation)} (sim)")
            ship_run(folder, pretrained.file_for(name, pretrained.LAYERS_NAME))


def ship_run(folder: RunFolder, file: Path) -> None:
    """Its last agent, less the optimiser and whatever was chosen for the machine."""
    agent = dataclasses.replace(folder.latest(), learner={}, metrics_bytes=0)
    agent.config = agent.config.changed(device="auto", threads=None, learners=None, actors=None)
    agent.save(file)
    print(f"{file.name}: {file.stat().st_size:,} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["train", "table", "ship"])
    parser.add_argument("maps", nargs="*", metavar="MAP", default=list(MINIGAMES))
    parser.add_argument("--folder", type=Path, default=Path("runs/results"))
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=["a2c"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--steps", help="by default, the recipe's")
    parser.add_argument("--learners", type=int)
    given = parser.parse_args()
    if given.step == "train":
        train(given)
    else:
        {"table": table, "ship": ship}[given.step](given.folder, given.maps)


if __name__ == "__main__":
    main()
