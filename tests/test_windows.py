"""The commands under Windows' rules, as windows/sitecustomize.py emulates them on Linux."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the emulation reads /proc")


@pytest.fixture
def on_windows(tmp_path, pytestconfig):
    def run(script):
        paths = Path(__file__).with_name("windows"), pytestconfig.rootpath
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "PYTHONWARNDEFAULTENCODING": "1",
            "WINDOWS_DRIVE": str(tmp_path.resolve()),
        }
        result = subprocess.run(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=500,
        )
        assert result.returncode == 0 and "Traceback" not in result.stdout, result.stdout
        return result.stdout

    return run


POSIX_HABITS = """
import multiprocessing, os, signal, sys

reader, writer = multiprocessing.Pipe()
writer.close()
held, _ = open("held", "wb"), open("new", "wb").close()
for habit in (
    "import fcntl", "os.sched_getaffinity(0)", "signal.SIGKILL", "reader.poll()",
    "multiprocessing.get_context('fork').Process().start()", "os.replace('new', 'held')",
    "os.remove('held')", "open('new')", "open('a:b', 'wb')",
):
    try:
        exec(habit)
        print(habit)
    except (ImportError, AttributeError, OSError, EncodingWarning):
        pass
held.close()
os.replace("new", "held")
print(sys.platform)
"""


def test_the_emulation_refuses_what_windows_does(on_windows):
    assert on_windows(POSIX_HABITS) == "win32\n"


SESSION = """
import glob
from sc2agents import files
from sc2agents.cli import main

def run(*arguments):
    try:
        main(list(arguments))
    except SystemExit as stop:
        assert not stop.code, arguments

quick = "--steps=150", "--set=games=2", "--set=eval_episodes=2"
run("train", "--env=MoveToBeacon", "--algo=a3c", "--actors=1", "--out=my run", *quick)

files._SECONDS_FOR_A_READER = 0.2  # this one never lets go
reader = [open(path, "rb") for path in glob.glob("my run/checkpoints/*.pt")]
run("train", "--resume=my run", "--steps=400")

run("sweep", "--env=CartPole-v1", "--algos=a2c", "--seeds=2", "--out=my sweep", *quick)
run("compare", "my sweep", "--out=table.csv")
"""


def test_it_trains_resumes_sweeps_and_compares(on_windows, tmp_path):
    assert "is in use, so it is kept" in on_windows(SESSION)
    folder = RunFolder(tmp_path / "my run")
    steps = [row["steps"] for row in read_metrics(folder.path)]
    assert steps == sorted(set(steps)) and steps[0] < 400 <= steps[-1]
    assert folder.read_status()["status"] == "finished"
    assert folder.latest().counters.steps == steps[-1]
    runs = [json.loads(path.read_bytes()) for path in tmp_path.glob("my sweep/*/run.json")]
    assert [run["evaluation"]["episodes"] for run in runs] == [2, 2]
    assert "CartPole-v1" in (tmp_path / "table.csv").read_text("utf-8")
    assert not list(tmp_path.rglob("*.partial*"))
