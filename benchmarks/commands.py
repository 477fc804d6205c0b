"""Times sweep and compare on small and large inputs, beside another checkout if given.

python benchmarks/commands.py [CASE ...] [--against CHECKOUT]

Each figure is the processor time of a whole command, with its child processes.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_SWEEP = "sweep --env=CartPole-v1 --algos=a2c,ppo --out=sweep"
CASES = {
    "sweep-small": f"{_SWEEP} --seeds=3 --steps=2k",
    "sweep-large": f"{_SWEEP} --seeds=2 --steps=50k",
    "compare-10": "compare runs/MoveToBeacon/a2c runs/MoveToBeacon/ppo --out=report.html",
    "compare-175": "compare runs --out=report.html",
}
_MAKE_RUNS = """
import numpy, pathlib, sc2gym.spec
from made_up_runs import write_run
random = numpy.random.default_rng(0)
for env in sc2gym.spec.MINIGAMES:
    for algo in ("a2c", "a3c", "ppo", "impala", "dqn"):
        for seed in range(5):
            curve = random.random(200).cumsum().tolist()
            path = pathlib.Path("runs", env, algo, str(seed))
            write_run(path, curve[-1], curve, env=env, algo=algo, seed=seed)
"""


def seconds(checkout, folder, *arguments):
    paths = os.pathsep.join([str(checkout), str(checkout / "tests")])
    began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths},
        check=True,
        capture_output=True,
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began


def timed(checkout, case):
    with tempfile.TemporaryDirectory() as folder:
        if case.startswith("compare"):
            seconds(checkout, folder, "-c", _MAKE_RUNS)
        return seconds(checkout, folder, "-m", "sc2agents", *CASES[case].split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--against", type=Path)
    arguments = parser.parse_args()
    checkouts = [ROOT, arguments.against.resolve()] if arguments.against else [ROOT]
    for case in arguments.cases:
        ours, *others = (timed(each, case) for each in checkouts)
        rest = "".join(f", against {theirs:.1f} s: {theirs / ours:.2f} x" for theirs in others)
        print(f"{case}: {ours:.1f} s{rest}", flush=True)


if __name__ == "__main__":
    main()
