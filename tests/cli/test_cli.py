import json
import runpy
import subprocess
import sys
import tempfile

import pytest

import sc2agents
from sc2agents.cli import COMMANDS
from sc2agents.runs.folder import RunFolder


def test_help_needs_no_heavy_import():
    code = (
        "import sys, atexit, sc2agents.cli as cli;"
        "atexit.register(lambda: print({'torch', 'numpy', 'numba'} & set(sys.modules)));"
        "cli.main(['train', '--help'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--resume" in printed and printed.endswith("set()\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert command in cli("--help")[1]
    assert cli(command, "--help")[1].startswith(f"usage: sc2agents {command}")


def test_train_then_eval(cli, tmp_path):
    config, run = tmp_path / "mine.yaml", tmp_path / "my run"
    config.write_text("games: 4\nseed: 5\ngamma: 0.7\n")
    flags = "--steps=0.5k", "--seed", 6, "--set", "eval_episodes=3", "--set=gamma=0.8"
    status, printed = cli("train", f"--config={config}", f"--out={run}", *flags)
    assert status == 0
    for expected in ("not a StarCraft II score", "grandmaster 28", f"'{run}'"):
        assert expected in printed
    resolved = RunFolder(run).read_config()
    assert (resolved.learner.games, resolved.run.seed, resolved.learner.gamma) == (4, 6, 0.8)

    assert cli("eval", run, "--episodes=3", "--greedy", f"--json={tmp_path}/out/eval.json")[0] == 0
    result = json.loads((tmp_path / "out/eval.json").read_text())
    assert result["min"] <= result["mean"] <= result["max"] and len(result["scores"]) == 3
    assert result["ci95"][0] <= result["mean"] <= result["ci95"][1] and result["std"] >= 0
    assert (result["env"], result["backend"], result["teacher"]) == ("MoveToBeacon", "sim", None)
    assert result["train_steps"] >= 500


@pytest.mark.parametrize("name", ["random", "pretrained"])
def test_a_run_with_the_name_of_a_built_in_agent_is_ambiguous(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()  # no run, only a folder
    assert sc2agents.load(name).config.run.env == "MoveToBeacon"
    sc2agents.train("CartPole-v1", out=name, steps=8, games=1, eval_episodes=0, progress=False)
    status, printed = cli("eval", name)
    assert status == 2 and f"./{name} for yours, or builtin:{name} for" in printed
    assert sc2agents.load(f"./{name}").config.run.env == "CartPole-v1"
    assert sc2agents.load(f"builtin:{name}").config.run.env == "MoveToBeacon"


def test_a_disk_with_no_room_gives_one_line(cli, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(tempfile, "_candidate_tempdir_list", list)
    status, printed = cli("watch", "random")
    assert (status, printed.count("\n")) == (2, 1) and "Make room" in printed


@pytest.mark.parametrize("algo", ["a2c", "a3c", "dqn"])
def test_the_modules_train_with_their_algorithm(algo, monkeypatch):
    calls = []
    monkeypatch.setattr("sc2agents.cli.main", calls.append)
    monkeypatch.setattr(sys, "argv", ["module", "--steps=5"])
    runpy.run_module(f"sc2agents.train_{algo}", run_name="__main__")
    assert calls == [["train", f"--algo={algo}", "--steps=5"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train --stesp=5", "Did you mean '--steps'"),
        ("train --steps", "--steps: expected one argument"),
        ("train --steps=-5", "steps cannot be"),
        ("train --seed=one", "seed cannot be"),
        ("train MoveToBeacon", "no place for 'MoveToBeacon'"),
        ("train --env=DefeatRoach", "Did you mean 'DefeatRoaches'"),
        ("train --env=CartPole-v1 --backend=sc2", "applies to the minigames"),
        ("train --env=CartPole-v1 --set env_options.colour=red", "colour"),
        ("train --algo=sac", "Choose from: a2c"),
        ("train --device=tpu", "auto, cpu, cuda"),
        ("train --set gamma", "KEY=VALUE"),
        ("train --set progress=3", "cannot set progress"),
        ("train --set screen_layers=selected,creap", "Did you mean 'creep'"),
        ("train --set functions=Move_scren", "Did you mean 'Move_screen'"),
        ("train --set hidden_inputs=playr", "Did you mean 'player'"),
        ("train --set screen_size=4096", "from 16 to 128"),
        ("train --set games=60000 --set unroll=10000", "GB of memory"),
        ("train --algo=dqn --set replay_size=9000M", "Lower replay_size"),
        ("train --algo=dqn --set replay_size=10", "replay_size must hold"),
        ("train --config=missing.yaml", "Cannot read the config"),
        ("train --resume=missing", "not a run folder"),
        ("eval", "required: AGENT"),
        ("eval randon", "Did you mean 'random'"),
        ("eval .", "holds no checkpoint"),
        ("eval random --episodes=0", "episodes must be"),
        ("eval random --episodes=many", "episodes"),
    ],
)
def test_a_mistake_gives_status_2_and_one_message(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, printed = cli(*arguments.split())
    assert status == 2
    assert message in printed and len(printed.splitlines()) == 1
    assert not list(tmp_path.iterdir())
