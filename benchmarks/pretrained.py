"""Rebuilds `pretrained`, the one network for all seven maps. It needs a git clone.

python benchmarks/pretrained.py [--folder runs/pretrained] [--ship]

A run that was stopped is resumed.
"""

import argparse
import contextlib
import subprocess
from pathlib import Path

from results import ship_run

import sc2agents
from sc2agents.agents import pretrained
from sc2agents.cli.evaluate import summarise
from sc2agents.runs.folder import RunFolder

ROOT = Path(__file__).resolve().parents[1]
# The best players of two maps are an earlier release's, which read the unit list.
RELEASE, FROM_RELEASE = "f480647", ("CollectMineralShards", "DefeatRoaches")
TEACHERS = {
    **{name: f"unit-list/{name}.pt" for name in FROM_RELEASE},
    "DefeatZerglingsAndBanelings": pretrained.LAYERS_NAME,
    "other": "scripted",
}
LESSONS = {"screen_size": 64, "width": 64, "hidden_size": 192, "depth": 2}


def fetch_teachers() -> None:
    for name in FROM_RELEASE:
        if not (path := Path(TEACHERS[name])).exists():
            stored = f"{RELEASE}:sc2agents/pretrained/{name}.pt"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(subprocess.check_output(["git", "show", stored], cwd=ROOT))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--folder", type=Path, default=Path("runs/pretrained"))
    parser.add_argument("--steps", default="9M")
    parser.add_argument("--games", type=int, default=128)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--learners", type=int)
    parser.add_argument("--ship", action="store_true", help="replace the package's file with it")
    given = parser.parse_args()
    machine, run = {"device": given.device, "learners": given.learners}, RunFolder("lessons")
    given.folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(given.folder):  # so that the agent holds no path of this machine
        fetch_teachers()
        if run.path.exists():
            sc2agents.train(resume=run.path, **machine)
        else:
            options = (
                LESSONS
                | machine
                | {"teacher": TEACHERS, "steps": given.steps, "games": given.games}
            )
            sc2agents.train("all", out=run.path, eval_episodes=20, **options)
        print(summarise(run.read_status()["evaluation"]))
        if given.ship:
            ship_run(run, pretrained.file_for(None))


if __name__ == "__main__":
    main()
