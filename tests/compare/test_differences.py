"""Every difference between runs is shown, and an agent keeps its name from map to map."""

import contextlib
import html
import re

import pytest
from made_up_runs import write_run, write_seeds

from sc2agents import UsageError
from sc2agents.compare import compare, conditions, plots, table
from sc2agents.methods import METHODS
from sc2agents.runs import recipes
from sc2agents.runs.config import Config

VALUES = (True, False, 7, 0.37, "scripted", "sc2", "NHWC", "rmsprop", "actor", ["x"], {"x": 3})
VALUES += ({"Roach": {"hp": 300}}, 1, 2)
OWNERS = {name: algo for algo in METHODS for name in Config.of({"algo": algo}).flat()}
NO_AGENTS_OWN = {"seed", "env", "algo", "modules", "data"}


def another_value(algo, option):
    usual = Config.of({"algo": algo}).flat()[option]
    for value in VALUES:
        with contextlib.suppress(UsageError):
            if Config.of({"algo": algo, option: value}).flat()[option] != usual:
                return value
    raise AssertionError(f"Add a value that {option} can take.")


@pytest.mark.parametrize("option", sorted(OWNERS.keys() - NO_AGENTS_OWN))
def test_any_option_that_differs_is_in_every_format(option, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "render_singly", lambda drawn: ([{"svg": b""}] * len(drawn), b""))
    algo = OWNERS[option]
    write_run(tmp_path / "a", 1, algo=algo)
    write_run(tmp_path / "b", 2, algo=algo, seed=1, **{option: another_value(algo, option)})
    files = [tmp_path / f"report.{suffix}" for suffix in ("html", "md", "tex", "csv")]
    compare(tmp_path, out=files)
    for file in files:
        text = html.unescape(re.sub(r"<wbr>|\\allowbreak{}|\\", "", file.read_text("utf-8")))
        listed = text.partition("Options in which")[2] if file.suffix != ".csv" else text
        assert re.search(rf"\b{option}\b", listed), file.suffix
    rows = table(tmp_path)
    assert len(rows) == (1 if option in conditions.INCIDENTAL else 2)
    if len(rows) == 2 and conditions.kind_of(option) not in (None, "network"):
        assert option in rows[0]["verdict"].partition("the runs differ in")[2]


def test_the_table_says_who_has_which_value(tmp_path):
    write_run(tmp_path / "a", 3, gamma=0.9)
    write_run(tmp_path / "b", 3, gamma=0.9, threads=2, seed=1)
    write_run(tmp_path / "c", 2, gamma=0.5)
    write_run(tmp_path / "d", 1, algo="ppo", gamma=0.5, epochs=3)
    assert [row["agent"] for row in table(tmp_path)] == ["a2c gamma=0.9", "a2c gamma=0.5", "ppo"]
    text = re.sub(" +", " ", compare(tmp_path))
    for row in ("gamma 0.5 a2c gamma=0.5 and ppo", "epochs 3 ppo", "threads 2 a2c gamma=0.9"):
        assert f"\n {row}\n" in f"{text}\n"


def test_a_grid_names_its_agents(tmp_path):
    for score, size, rate in ((2, 16, 0.1), (1, 32, 0.2)):
        for threads in (1, 2):
            options = {"hidden_size": size, "learning_rate": rate, "threads": threads}
            write_run(tmp_path / f"{size}{threads}", score, **options)
    (tmp_path / "sweep.json").write_text('{"options": {"grid": "hidden_size threads"}}')
    rows = table(tmp_path)
    assert [row["agent"] for row in rows] == [
        f"a2c hidden_size={size} threads={count}" for size in (16, 32) for count in (1, 2)
    ]
    assert [row["options.learning_rate"] for row in rows] == [0.1, 0.1, 0.2, 0.2]
    assert "not equal" not in rows[0]["verdict"]


@pytest.mark.parametrize("follows_the_map", [False, True])
def test_an_extra_variant_on_one_map_renames_no_agent(tmp_path, follows_the_map):
    usual = recipes.resolve({"env": "BuildMarines", "algo": "a2c"}).learner.gamma
    gammas = {"BuildMarines": usual, "MoveToBeacon": 0.7} if follows_the_map else {}
    for env in ("BuildMarines", "MoveToBeacon"):
        write_seeds(tmp_path, [1, 2], env=env, gamma=gammas.get(env, 0.7))
        write_seeds(tmp_path, [3, 4], "ppo", env=env)
    write_seeds(tmp_path, [0, 1], env="BuildMarines", gamma=0.5)
    rows = table(tmp_path)
    assert [row["agent"] for row in rows] == ["ppo", "a2c", "a2c gamma=0.5", "ppo", "a2c"]
    assert re.search(
        "ppo comes first.*missing a map: a2c gamma=0.5", rows[0]["verdict_across_maps"]
    )


def test_a_report_says_why_it_has_no_verdict_across_maps(tmp_path):
    write_run(tmp_path / "a", 1)
    write_run(tmp_path / "b", 1, algo="ppo", env="DefeatRoaches")
    assert "fewer than two agents played them all" in compare(tmp_path)
