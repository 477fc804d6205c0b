"""What users stored with a release opens whole, acts as it did, and resumes."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from released.store import NARROW, SHORT, Behaviour

import sc2agents
from sc2agents.compare import compare
from sc2agents.envs.environments import EnvSource
from sc2agents.envs.identity import traits_of
from sc2agents.options import Options
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics
from sc2agents.sweep import sweep

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUNS = sorted(path.with_suffix("") for path in FIXTURES.glob("format_*/*.npz"))
SWEEPS = sorted(FIXTURES.glob("format_*/sweep"))
EPISODES = sorted(FIXTURES.glob("format_*/episodes/*/*.npz"))


def each(paths):
    ids = [path.relative_to(FIXTURES).as_posix() for path in paths]
    return pytest.mark.parametrize("stored", paths, ids=ids)


def acts_as_it_did(run):
    agent, stored = sc2agents.load(run), Behaviour(dict(np.load(run.with_suffix(".npz"))))
    assert stored.actions(agent, greedy=True).tolist() == stored.arrays["greedy"].tolist()
    assert stored.actions(agent).tolist() == stored.arrays["sampled"].tolist()


@each(RUNS)
def test_a_stored_agent_acts_as_it_did(stored):
    acts_as_it_did(stored)


def test_no_default_reaches_a_stored_run(monkeypatch):
    """If this fails, a new option needs the value that old files implied, in migrations.py."""
    configs = [RunFolder(run).read_config() for run in RUNS]
    make = Options.__init__

    def with_other_defaults(self, **options):
        make(self, **options)
        for name in type(self).model_fields.keys() - options.keys():
            vars(self)[name] = "another default"

    monkeypatch.setattr(Options, "__init__", with_other_defaults)
    for run, config in zip(RUNS, configs, strict=True):
        assert RunFolder(run).read_config() == config == RunFolder(run).latest().config, run
        acts_as_it_did(run)


@each(RUNS)
def test_a_stored_run_resumes(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    rows, steps = read_metrics(run), sc2agents.load(run).train_steps
    options = {"resume": run, "steps": steps + 10, "eval_episodes": 0, "progress": False}
    if stored.name.startswith("offline"):
        agent = sc2agents.train_offline(stored.parent / "log.csv", **options)
    else:
        agent = sc2agents.train(**options)
    assert agent.train_steps >= steps + 10
    assert read_metrics(run)[: len(rows)] == rows
    assert RunFolder(run).read_status()["status"] == "finished"


def test_a_minigame_from_a_function_is_still_the_environment_that_it_was():
    played = EnvSource.find(lambda: gym.make("SC2DefeatRoaches-v0"))
    assert RunFolder(FIXTURES / "format_2/from_a_function").read_traits() == traits_of(played)


@each(SWEEPS)
def test_a_stored_sweep_compares_and_is_known_to_be_finished(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "sweep")
    table = compare(folder)
    assert "a2c" in table and "ppo" in table
    before = {path: path.read_bytes() for path in folder.rglob("*.pt")}
    errors = sweep("CartPole-v1", ["a2c", "ppo"], 2, out=folder, cores=1, **SHORT | NARROW)
    assert list(errors.values()) == [None] * 4
    assert {path: path.read_bytes() for path in folder.rglob("*.pt")} == before


@each(EPISODES)
def test_a_stored_episode_opens_and_exports(stored, tmp_path):
    episode = sc2agents.Episode(stored)
    actions, seen = episode["actions"], episode.observations()
    seen = seen["player"] if isinstance(seen, dict) else seen
    assert len(seen) == len(actions) + 1 == episode.steps + 1
    assert episode.score == episode["rewards"].sum()
    sc2agents.export(stored, tmp_path / "page.html")
    assert episode.meta.env in (tmp_path / "page.html").read_text(encoding="utf-8")
