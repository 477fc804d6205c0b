"""What users stored with a release opens whole, acts as it did, and resumes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from released.store import NARROW, OFFLINE, ONLINE, SHORT, Behaviour

import sc2agents
from sc2agents.compare import compare
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics
from sc2agents.sweep import sweep

STORED = Path(__file__).parents[1] / "fixtures" / "format_1"


@pytest.mark.parametrize("name", [*ONLINE, *OFFLINE])
def test_a_stored_agent_acts_as_it_did(name):
    agent, stored = sc2agents.load(STORED / name), Behaviour(dict(np.load(STORED / f"{name}.npz")))
    assert stored.actions(agent, greedy=True).tolist() == stored.arrays["greedy"].tolist()
    assert stored.actions(agent).tolist() == stored.arrays["sampled"].tolist()


@pytest.mark.parametrize("name", [*ONLINE, *OFFLINE])
def test_a_stored_run_resumes(name, tmp_path):
    run = shutil.copytree(STORED / name, tmp_path / name)
    rows, steps = read_metrics(run), sc2agents.load(run).train_steps
    options = {"resume": run, "steps": steps + 10, "eval_episodes": 0, "progress": False}
    if name in OFFLINE:
        agent = sc2agents.train_offline(STORED / "log.csv", **options)
    else:
        agent = sc2agents.train(**options)
    assert agent.train_steps >= steps + 10
    assert read_metrics(run)[: len(rows)] == rows
    assert RunFolder(run).read_status()["status"] == "finished"


def test_a_stored_sweep_compares_and_is_known_to_be_finished(tmp_path):
    folder = shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    table = compare(folder)
    assert "a2c" in table and "ppo" in table
    before = {path: path.read_bytes() for path in folder.rglob("*.pt")}
    errors = sweep("CartPole-v1", ["a2c", "ppo"], 2, out=folder, cores=1, **SHORT | NARROW)
    assert list(errors.values()) == [None] * 4
    assert {path: path.read_bytes() for path in folder.rglob("*.pt")} == before


@pytest.mark.parametrize("name", ["cartpole", "move_only"])
def test_a_stored_episode_opens_and_exports(name, tmp_path):
    (path,) = (STORED / "episodes" / name).glob("*.npz")
    episode = sc2agents.Episode(path)
    assert len(episode.observations()) == len(episode["actions"]) + 1 == episode.steps + 1
    assert episode.score == episode["rewards"].sum()
    sc2agents.export(path, tmp_path / "page.html")
    assert episode.meta.env in (tmp_path / "page.html").read_text(encoding="utf-8")
