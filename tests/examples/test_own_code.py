"""The examples of a user's own code go through every command, from a folder of the user's."""

import json
import shutil
from pathlib import Path

import pytest

import sc2agents
from sc2agents.runs.metrics import read_metrics

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = [f"--set={option}" for option in ("screen_size=16", "games=2", "eval_episodes=2")]
IMPORTS = ["--import=algorithm", "--import=map", "--import=reward"]
OWN = ["--env=Hunt", "--set=wrap=bonus", "--set=imitation_weight=0.2", *IMPORTS, *SMALL]


@pytest.fixture(autouse=True)
def in_the_users_folder(tmp_path, monkeypatch, forget_own_code):
    for name in ("algorithm", "map", "reward"):
        shutil.copy(EXAMPLES / f"{name}.py", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_an_algorithm_a_reward_and_a_map_go_through_every_command(cli, forget_own_code):
    def run(*arguments):
        status, printed = cli(*arguments)
        assert status == 0, printed
        return printed

    printed = run("train", "--algo=imitate", "--learners=2", "--steps=300", "--out=run", *OWN)
    assert "sc2agents watch run --import=algorithm --import=map --import=reward" in printed
    run("train", "--resume=run", "--steps=320", "--learners=1", *IMPORTS)
    rows = read_metrics(Path("run"))
    assert all("imitation_loss" in row for row in rows) and rows[-1]["steps"] >= 320
    assert any("shaped_return" in row for row in rows)
    assert "Hunt: mean score" in run("eval", "run", "--episodes=2", *IMPORTS)
    run("record", "run", "--out=episodes", *IMPORTS)
    assert all(word in run("list", *IMPORTS) for word in ("Hunt", "imitate", "bonus"))
    run("sweep", "--algos=imitate", "--seeds=1", "--steps=16", "--out=sweep", *OWN)
    assert json.loads(Path("sweep/sweep.json").read_text())["runs"].popitem()[1] is None

    forget_own_code()
    (episode,) = Path("episodes").glob("*.npz")
    assert sc2agents.Episode(episode).score.is_integer()  # the map's, with no part of a bonus
    run("replay", episode, "--out=page.html")
    assert "imitate" in run("compare", "sweep")
    for command in (
        ["eval", "run"],
        ["train", "--resume=run"],
        ["train", "--config=run/config.yaml"],
    ):
        status, printed = cli(*command)
        assert status == 2 and " ".join(IMPORTS) in printed, printed


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("rewards", "No module named 'rewards'"),
        ("reward.py", "such as mine for ./mine.py"),
        ("random", "Python already has a module named random"),
    ],
)
def test_a_wrong_import_is_named(cli, module, message):
    Path("random.py").touch()
    status, printed = cli("list", f"--import={module}")
    assert status == 2 and message in printed
