"""A report names a winner only where chance cannot explain it, and says what was not equal."""

import itertools
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up_runs import write_run, write_seeds
from scipy import stats

from sc2agents.compare import compare, table, winners

FALSE_WINNERS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/false_winners.py"))
LOW, HIGH = [1, 2, 3, 4, 5], [6, 7, 8, 9, 10]
TWO_MAPS = "MoveToBeacon", "DefeatRoaches"


def opening(*paths):
    return compare(*paths).split("\n\n")[0].replace("\n", " ")


@pytest.mark.parametrize("seed", range(8))
def test_p_is_that_of_dealing_the_scores_out_in_every_way(seed):
    random = np.random.default_rng(seed)
    maps = [(random.integers(1, 4), random.integers(4, size=6)) for _ in range(1 + seed % 2)]

    def pairs_won(scores, ours):
        return (1 + np.sign(scores[[*ours], None] - np.delete(scores, ours))).sum() / 2

    deals = [[pairs_won(s, ours) for ours in itertools.combinations(range(6), n)] for n, s in maps]
    totals = np.array([*map(sum, itertools.product(*deals))])  # the first is the one that happened
    duel = winners.duel([s[:n] for n, s in maps], [s[n:] for n, s in maps])
    tail = min((totals >= totals[0]).mean(), (totals <= totals[0]).mean())
    assert (duel.won, duel.p) == pytest.approx((totals[0], min(2 * tail, 1)))


def test_very_many_seeds_take_the_normal_curve():
    ours, theirs = np.random.default_rng(0).integers(9, size=(2, 500))
    wanted = stats.mannwhitneyu(ours, theirs, use_continuity=False).pvalue
    assert winners.duel([ours], [theirs]).p == pytest.approx(wanted)
    assert winners.duel([np.ones(99)], [np.ones(99)]).p == 1


def test_hochbergs_procedure_by_hand():
    assert winners.upheld([0.04, 0.04, 0.04]) == [True] * 3
    assert winners.upheld([0.03, 0.6, 0.01]) == [False, False, True]


@pytest.mark.parametrize(
    ("seeds", "maps", "agents", "trials"),
    [(2, 2, 2, 200), (3, 7, 2, 150), (5, 1, 2, 600), (10, 2, 2, 300), (5, 3, 5, 60)],
)
def test_identical_agents_seldom_have_a_winner(seeds, maps, agents, trials):
    assert FALSE_WINNERS["rate"](seeds, maps, agents, trials) <= 0.05


@pytest.mark.parametrize("maps", [1, 2, 7])
def test_five_clearly_better_seeds_win(maps):
    scores = np.random.default_rng(0).random((maps, 5, 5))
    scores[:, 3] += 1
    assert FALSE_WINNERS["names_a_winner"](scores)


@pytest.mark.parametrize(
    ("a2c", "ppo", "verdict"),
    [
        (LOW, HIGH, r"ppo won, .* 8.00 against 3.00 for a2c, ahead in 25 of 25 .*p=0.0079\)\.$"),
        (LOW, [2, 3, 4, 5, 6], "no clear winner: ppo comes first, with 4.00 against 3.00 .* 17 of"),
        ([9] * 3, [500] * 3, r"no clear winner.*\(p=0.1\). So few seeds"),
        (LOW, LOW, "no winner: a2c and ppo tie at 3.00"),
        ([0.091], [0.094], "0.094 against 0.091"),
        (LOW, [], "a2c has no rival. It scored 3.00, from 5 seeds"),
    ],
)
def test_it_opens_with_who_won_and_how_surely(tmp_path, a2c, ppo, verdict):
    write_seeds(tmp_path, a2c, "a2c")
    write_seeds(tmp_path, ppo, "ppo")
    assert re.search(verdict, opening(tmp_path)) and "not StarCraft II" in opening(tmp_path)


@pytest.mark.parametrize(("seeds", "wins"), [(2, 0), (5, 3)])
def test_the_same_test_decides_across_maps(tmp_path, seeds, wins):
    for env in TWO_MAPS:
        write_seeds(tmp_path, LOW[:seeds], "a2c", env=env)
        write_seeds(tmp_path, HIGH[:seeds], "ppo", env=env)
    assert opening(tmp_path).startswith("Across 2 maps on sim")
    assert len(re.findall(r"ppo\swon", compare(tmp_path))) == wins


def test_one_lead_among_many_maps_may_be_chance(tmp_path):
    for env, scores in zip(TWO_MAPS, (HIGH, [0, 0, 3, 3]), strict=True):
        write_seeds(tmp_path, LOW[:4], "a2c", env=env)
        write_seeds(tmp_path, scores[:4], "ppo", env=env)
    rows = table(tmp_path)
    assert not any(row["won"] for row in rows)
    assert "(p=0.029). Among 3 verdicts, such a lead can come by chance" in rows[-1]["verdict"]


def test_a_copy_of_a_sweep_is_no_new_evidence(tmp_path):
    write_seeds(tmp_path / "sweep", LOW[:2], "a2c")
    write_seeds(tmp_path / "sweep", HIGH[:2], "ppo")
    shutil.copytree(tmp_path / "sweep", tmp_path / "copy")
    assert opening(tmp_path / "sweep", tmp_path / "copy") == opening(tmp_path / "sweep")
    assert [row["status"] for row in table(tmp_path)] == ["finished"] * 2 + ["repeated"] * 4


def test_a_run_that_was_stopped_early_is_not_pooled(tmp_path):
    write_seeds(tmp_path, LOW, steps=4000)
    write_run(tmp_path / "early", 1, steps=4000, taken=495, seed=9)
    rows = [(row["agent"], row["seeds"], row["budget"]) for row in table(tmp_path)]
    assert rows == [("a2c", 5, 4000), ("a2c stopped_early=True", 1, 495)]
    assert "differ in budget" in opening(tmp_path) and "495 of 4,000" in compare(tmp_path)


def test_a_budget_that_an_earlier_version_lowered_is_read_from_the_log(tmp_path):
    write_run(tmp_path / "run", 1, steps=300, taken=4000)
    assert table(tmp_path)[0]["budget"] == 4000


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"eval_max_steps": 50}, "scoring (eval_max_steps)"),
        ({"backend": "sc2"}, "backend"),
        ({"scored": {"game_version": "5.0"}}, "rules (game_version)"),
        ({"rules_version": 1}, "rules (game_version, rules_version)"),
        ({"rules": {"Roach": {"hp": 300}}}, "rules (rules.Roach.hp)"),
    ],
)
def test_scores_of_different_things_are_neither_pooled_nor_ranked(tmp_path, change, named):
    write_seeds(tmp_path, LOW)
    for seed, score in enumerate(HIGH, 5):
        write_run(tmp_path / str(seed), score, seed=seed, **change)
    assert [(row["seeds"], row["won"]) for row in table(tmp_path)] == [(5, False)] * 2
    assert re.search(f"no winner is named.*{re.escape(named)}", opening(tmp_path))


def test_runs_from_before_a_change_of_rules_are_named_so(tmp_path):
    write_run(tmp_path / "old", 1, rules_version=1)
    write_run(tmp_path / "new", 2, vary_rules=True, scored={"game_version": "rules 2"})
    assert "with rules 1 and rules 2" in opening(tmp_path)
    assert table(tmp_path)[1]["agent"] == "a2c rules_version=1"


def test_a_report_that_mixes_backends_names_each_scores_own(tmp_path):
    for env, backend in itertools.product(TWO_MAPS, ("sim", "sc2")):
        write_seeds(tmp_path, HIGH if backend == "sim" else LOW, env=env, backend=backend)
    text = compare(tmp_path, out=tmp_path / "a.tex")
    assert not re.search(r"\bwon\b", text) and "sc2 (the real game) and sim (our simulator" in text
    assert {(row["agent"], row["backend"]) for row in table(tmp_path)} == {
        (f"a2c backend={backend}", backend) for backend in ("sim", "sc2")
    }
    assert "a2c backend=sc2" in (tmp_path / "a.tex").read_text()


def test_a_blind_rival_is_named_in_every_verdict(tmp_path):
    for env in TWO_MAPS:
        write_seeds(tmp_path, LOW, "a2c", env=env, screen_layers="selected", hidden_size=8)
        write_seeds(tmp_path, HIGH, "ppo", env=env)
    row = table(tmp_path)[0]
    for verdict in (row["verdict"], row["verdict_across_maps"]):
        assert re.search(r"ppo won.*, but .*\(hidden_size\) and inputs \(screen_layers\)", verdict)
