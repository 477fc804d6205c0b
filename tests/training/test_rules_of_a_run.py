"""The simulator's rules on their way through a run."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sc2agents
from sc2agents.datasets.recordings import open_episodes
from sc2agents.runs.folder import RunFolder
from sc2agents.training.trainer import Trainer, planned
from sc2gym.errors import UsageError

ROOT = Path(__file__).parents[2]
SMALL = {"recipe": "layers", "screen_size": 16, "steps": 64, "games": 2, "unroll": 4}


@pytest.mark.parametrize(("given", "note"), [({}, ", varied"), ({"vary_rules": False}, "")])
def test_rules_hold_everywhere_and_vary_in_training_alone(tmp_path, given, note):
    options = SMALL | given | {"rules": {"Roach": {"hp": 300}}, "eval_episodes": 1}
    agent = sc2agents.train("DefeatRoaches", out=tmp_path / "run", progress=False, **options)
    named = "rules 2, Roach.hp=300"
    played = Trainer(agent.config, RunFolder(tmp_path / "other"), None).plan.source
    assert played.make().unwrapped.game_version == named + note
    agent = sc2agents.load(tmp_path / "run")
    assert agent.make_env().unwrapped.game_version == named
    assert RunFolder(tmp_path / "run").read_status()["evaluation"]["game_version"] == named
    sc2agents.record(agent, episodes=1, out=tmp_path / "episodes")
    assert open_episodes(tmp_path / "episodes")[0].meta.game_version == named
    agent.move_to(None, "sc2")
    assert agent.config.run.rules == {}


def test_a_new_run_notes_the_rules_of_today_whatever_its_config_says(tmp_path):
    (tmp_path / "old.yaml").write_text(
        "{format: 2, env: MoveToBeacon, backend: sim, screen_size: 16}"
    )
    run = planned(config=tmp_path / "old.yaml", recipe="layers").run
    assert (run.rules_version, run.vary_rules) == (2, False)
    assert planned(env="CartPole-v1").run.rules_version is None
    for option in ({"rules": {"Roach": {"hp": 1}}}, {"vary_rules": True}):
        with pytest.raises(UsageError, match="rules applies"):
            planned(env="CartPole-v1", **option)
        with pytest.raises(UsageError, match="rules applies"):
            planned(env="DefeatRoaches", backend="sc2", **option)


def test_a_registered_unit_and_its_spawn_reach_actors(tmp_path):
    shutil.copy(ROOT / "examples/curriculum.py", tmp_path)
    options = SMALL | {"eval_episodes": 1, "rules.Stalker.hp": 50, "rules.Stalker.armor": 0}
    command = ["train", "--import=curriculum", "--env=Stalkers-v0", "--algo=impala", "--out=run"]
    command += ["--actors=1", *(f"--set={name}={value}" for name, value in options.items())]
    subprocess.run([sys.executable, "-m", "sc2agents", *command], cwd=tmp_path, check=True)
    assert RunFolder(tmp_path / "run").read_status()["evaluation"]["game_version"] == (
        "rules 2, Stalker.armor=0, Stalker.hp=50, a custom spawn"
    )
