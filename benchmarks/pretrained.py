"""Rebuilds `pretrained`, the one network for all seven maps. It needs a git clone.

python benchmarks/pretrained.py [STAGE ...] [--folder runs/pretrained] [--device cuda] [--ship]

Finished stages are skipped, and others are resumed.
"""

import argparse
import contextlib
import subprocess
from pathlib import Path
from typing import Any

from results import ship_run, train_or_resume

from sc2agents.agents import pretrained
from sc2agents.runs.folder import RunFolder

ROOT = Path(__file__).resolve().parents[1]
SHARDS, ZERGLINGS = "CollectMineralShards", "FindAndDefeatZerglings"
ROACHES, BANELINGS = "DefeatRoaches", "DefeatZerglingsAndBanelings"

# The best players of three maps are an earlier release's, which read the unit list.
RELEASE = "f480647"
RELEASED = {name: f"unit-list/{name}.pt" for name in (SHARDS, ROACHES, BANELINGS)}
# The two that fight must first learn today's rules.
RETRAINING = {"algo": "ppo", "recipe": "units", "steps": "1500k", "games": 256, "epochs": 1}
RETRAINING |= {"learning_rate": 0.001, "entropy_weight": 0.003, "detours": 0, "device": "cpu"}
TEACHERS = {
    SHARDS: RELEASED[SHARDS],
    ROACHES: "unit-list/roaches",
    BANELINGS: "unit-list/banelings",
    "other": "scripted",
}
NETWORK = {"screen_size": 64, "width": 64, "hidden_size": 192, "depth": 2}
# RL on all maps at once undoes more than it gains. So it is done on one, and taught back.
PRACTICE = {"init": "lessons", "steps": "1M", "learning_rate": 0.0002}
# A student that cannot follow its teacher exactly hedges, and loses by its own unlikely actions.
# It can follow itself, so on most maps its likeliest actions are its last teacher.
REVISION = {
    "init": "lessons",
    "steps": "2M",
    "teacher_learning_rate": 0.001,
    "teacher_greedy": True,
}
REVISERS = {ZERGLINGS: "zerglings", "other": "lessons"}
REVISERS |= dict.fromkeys(("CollectMineralsAndGas", "BuildMarines"), "scripted")

# Each is a run, in a folder of that name.
STAGES: dict[str, dict[str, Any]] = {
    "unit-list/roaches": {"env": ROACHES, "init": RELEASED[ROACHES], **RETRAINING},
    "unit-list/banelings": {"env": BANELINGS, "init": RELEASED[BANELINGS], **RETRAINING},
    "lessons": {"env": "all", "teacher": TEACHERS, "steps": "9M", **NETWORK},
    "zerglings": {"env": ZERGLINGS, **PRACTICE},
    "revision": {"env": "all", "teacher": REVISERS, **REVISION},
}


def fetch_released() -> None:
    for name, file in RELEASED.items():
        if not (path := Path(file)).exists():
            stored = f"{RELEASE}:sc2agents/pretrained/{name}.pt"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(subprocess.check_output(["git", "show", stored], cwd=ROOT))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", default=list(STAGES))
    parser.add_argument("--folder", type=Path, default=Path("runs/pretrained"))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--learners", type=int)
    parser.add_argument("--ship", action="store_true", help="replace the package's file with it")
    given = parser.parse_args()
    machine = {"device": given.device, "learners": given.learners, "eval_episodes": 0}
    given.folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(given.folder):  # so that the agent holds no path of this machine
        fetch_released()
        for stage in given.stages:
            train_or_resume(RunFolder(stage), machine | STAGES[stage], machine)
        if given.ship:
            ship_run(RunFolder([*STAGES][-1]), pretrained.file_for(None))


if __name__ == "__main__":
    main()
