import csv
import json
import re
import shutil
import subprocess

import markdown
import pytest
from browser import browser, open_page  # noqa: F401
from made_up_runs import write_run, write_seeds
from PIL import Image

import sc2agents
from sc2agents import UsageError
from sc2agents.cli import main
from sc2agents.compare import compare

NAMES = ["=1+1", "<img src=x> & \"q\" 'q'", "a|b *c* [d](e) `f` _g_ $x^$", "日本語 العربية"]


def csv_rows(*paths, folder, **options):
    compare(*paths, out=folder / "table.csv", **options)
    with (folder / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def warnings_in(text):
    return re.findall(r"^Warning: (.*)", text, re.MULTILINE)


def test_a_fair_comparison_worked_by_hand(tmp_path):
    write_seeds(tmp_path / "runs", [0, 9, 18, 27, 90], "a2c")
    write_seeds(tmp_path / "runs", [1, 2, 3, 9, 27], "ppo")
    a2c, ppo = csv_rows(tmp_path / "runs", folder=tmp_path, threshold=9)
    assert [float(a2c[key]) for key in ("iqm", "iqm_low", "iqm_high", "mean")] == [18, 0, 90, 28.8]
    # The curves rise by a ninth of the score a row: to 9 at rows 2, 4, 6, 10 and never.
    assert (a2c["reached"], a2c["steps_to_threshold"]) == ("4", "600.0")
    assert a2c["seconds_to_threshold"] == "6.0"
    assert (ppo["reached"], ppo["steps_to_threshold"]) == ("2", "")

    text = compare(tmp_path / "runs", tmp_path / "runs" / "a2c-0")  # which counts only once
    assert re.search(r"a2c +- +0\.68 ", text)  # (0 + 3.5 + 4 + 4.5 + 5) / 25
    assert not warnings_in(text)
    ours, published = text.split("published on the real game")
    assert "grandmaster" in published and "grandmaster" not in ours and "a2c" not in published


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"backend": "sc2"}, "backend (sim; sc2)"),
        ({"env": "DefeatRoaches"}, "map (MoveToBeacon, DefeatRoaches)"),
        ({"screen_size": 64}, "resolution (32; 64)"),
        ({"step_mul": 16}, "step_mul (8; 16)"),
        ({"steps": 2000}, "budget (1,000; 2,000)"),
        ({"teacher": "scripted"}, "teacher (none; scripted)"),
    ],
)
def test_unlike_runs_are_flagged_and_never_pooled(tmp_path, change, name):
    runs = write_run(tmp_path / "a", 20), write_run(tmp_path / "b", 10, seed=1, **change)
    assert any(f"differ in {name}" in warning for warning in warnings_in(compare(*runs)))
    assert [row["seeds"] for row in csv_rows(*runs, folder=tmp_path)] == ["1", "1"]


def test_a_group_is_named_after_what_sets_it_apart(tmp_path):
    write_run(tmp_path / "a", 3, gamma=0.9)
    write_run(tmp_path / "b", 3, gamma=0.9, threads=2)
    write_run(tmp_path / "c", 2, gamma=0.5)
    write_run(tmp_path / "d", 1, algo="ppo")
    rows = csv_rows(tmp_path, folder=tmp_path)
    assert [row["agent"] for row in rows] == ["a2c gamma=0.9", "a2c gamma=0.5", "ppo"]
    for warning in ("gamma=0.9 repeats a seed", "at most 50% of", "One gives no interval"):
        assert warning in rows[0]["notes"]


def test_algorithms_whose_recipes_took_other_networks_say_so(tmp_path):
    write_run(tmp_path / "a", 2, algo="ppo", network="relations")
    write_run(tmp_path / "b", 1, network="compact", scored={"cut": 3})
    ppo, a2c = csv_rows(tmp_path, folder=tmp_path)
    assert (ppo["agent"], a2c["agent"]) == ("ppo network=relations", "a2c network=compact")
    assert "cut 3 of its scored episodes" in a2c["notes"]


def test_scores_across_maps_are_normalised(tmp_path):
    write_seeds(tmp_path, [28, 28], env="MoveToBeacon")  # the grandmaster's
    write_seeds(tmp_path, [97, 97], env="CollectMineralShards")  # halfway from 17 to 177
    write_seeds(tmp_path, [1, 1], "ppo", env="MoveToBeacon")
    text = compare(tmp_path)
    assert re.search(r"a2c +sim +0\.50 +1\.00 +0\.75 +0\.75 to 0\.75", text)
    assert re.search(r"ppo +sim +- +0\.00 +- +-", text)


def test_broken_runs_are_listed_and_the_rest_compared(tmp_path):
    runs = tmp_path / "runs"
    write_run(runs / "good", 5)
    (write_run(runs / "no curve", 7, seed=1) / "metrics.jsonl").write_text('{"steps": "x"}\n')
    (write_run(runs / "cut", 1) / "run.json").write_text('{"format": 1, "sta')
    (write_run(runs / "foreign", 1) / "config.yaml").write_text("name: another tool")
    write_run(runs / "nan", float("nan"))
    write_run(runs / "stopped", 1, status="interrupted")
    write_run(runs / "killed", 1, status="running")
    noted = {"killed": "Its process died.", "refused": "No such network.", "waiting": None}
    (runs / "sweep.json").write_text(json.dumps({"format": 1, "options": {}, "runs": noted}))

    first, *rest = csv_rows(runs, tmp_path / "typo", folder=tmp_path)
    assert first["iqm"] == "6.0" and "no curve has no learning curve" in first["notes"]
    assert {row["runs"]: row["status"] for row in rest} == {
        **dict.fromkeys(["cut", "foreign", "nan", str(tmp_path / "typo")], "broken"),
        "stopped": "unfinished",
        "killed": "failed",
        "refused": "failed",
        "waiting": "not started",
    }
    with pytest.raises(UsageError, match=r"no finished run(?s:.*)stopped \(unfinished\)"):
        compare(runs / "stopped")


@pytest.mark.parametrize(("facts", "remedy"), [({}, "--resume"), ({"chosen_steps": 9}, "offline")])
def test_a_run_with_no_score_gets_the_remedy_that_fits(tmp_path, facts, remedy):
    status = {"format": 1, "status": "finished", "evaluation": None} | facts
    (write_run(tmp_path / "run", 1) / "run.json").write_text(json.dumps(status))
    with pytest.raises(UsageError, match=f"not evaluated.*{remedy}"):
        compare(tmp_path)


def test_names_stay_text_in_csv_markdown_and_the_terminal(tmp_path):
    runs = [write_run(tmp_path / name, i, init=name) for i, name in enumerate(NAMES)]
    cells = [row["runs"] for row in csv_rows(*runs, folder=tmp_path)]
    assert cells[::-1] == ["'=1+1", *NAMES[1:]]

    text = compare(*runs, write_run(tmp_path / "x", 1, init="\x1b[2J\n"), out=tmp_path / "a.md")
    assert "\x1b" not in text and "init=\\x1b[2J\\n" in text
    html = markdown.markdown((tmp_path / "a.md").read_text("utf-8"), extensions=["tables"])
    assert not re.search("<(img|a|em|code)\\b", html)
    assert "<td>a|b *c* [d](e) `f` _g_ " in html


def test_the_report_in_a_browser(open_page, tmp_path):  # noqa: F811
    runs = [write_run(tmp_path / name, i, init=name) for i, name in enumerate(NAMES)]
    compare(*runs, out=tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert set(NAMES) <= set(page.locator("td").all_inner_texts())
    assert "too few seeds" in page.inner_text("#warnings")
    assert (
        page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 3
    )
    for name, signature in (("SVG", b"<?xml"), ("PNG", b"\x89PNG"), ("PDF", b"%PDF")):
        with page.expect_download() as download:
            page.click(f"text={name}")
        assert download.value.suggested_filename == f"MoveToBeacon-steps.{name.lower()}"
        assert download.value.path().read_bytes().startswith(signature)


def test_the_command_on_a_real_run(tmp_path, capsys):
    run, plot = tmp_path / "run", tmp_path / "plot.png"
    sc2agents.train("CartPole-v1", out=run, steps=1000, games=4, eval_episodes=3, progress=False)
    with pytest.raises(SystemExit, match="0"):
        main(["compare", str(run), f"--out={plot}", "--threshold=1"])
    score = json.loads((run / "run.json").read_text())["evaluation"]["mean"]
    assert re.search(rf"a2c +gymnasium +1 +1,000 +{score:.2f} +- +1 of 1", capsys.readouterr().out)
    assert Image.open(plot).width > 1000
    with pytest.raises(SystemExit, match="2"):
        main(["compare", str(run), f"--out={tmp_path}/table.xlsx"])


def test_a_grid_names_its_rows_and_a_table_gives_what_followed_from_it(tmp_path):
    for score, network, rate in ((2, "compact", 0.1), (1, "atari", 0.2)):
        for threads in (1, 2):
            options = {"network": network, "learning_rate": rate, "threads": threads}
            write_run(tmp_path / f"{network}{threads}", score, **options)
    (tmp_path / "sweep.json").write_text('{"options": {"grid": "network threads"}}')
    assert [row["agent"] for row in csv_rows(tmp_path, folder=tmp_path)] == [
        f"a2c network={name} threads={count}" for name in ("compact", "atari") for count in (1, 2)
    ]
    assert re.search(r"learning_rate +0.1 +0.1 +0.2 +0.2", compare(tmp_path))


def test_builds_of_the_game_are_named_and_never_pooled(tmp_path):
    for seed, build in enumerate(["4.10", "5.0"]):
        write_run(tmp_path / build, 1, backend="sc2", scored={"game_version": build}, seed=seed)
    assert "sc2 (the real game), build 4.10 and 5.0" in compare(tmp_path)
    assert [row["seeds"] for row in csv_rows(tmp_path, folder=tmp_path)] == ["1", "1"]


@pytest.mark.parametrize(
    ("ppo", "verdict"),
    [
        ([6, 7, 8, 9, 10], "ppo won, .* 8.00 against 3.00 for a2c, ahead in 100% .*p=0.0079"),
        ([2, 3, 4, 5, 6], "no clear winner. ppo comes first, with 4.00 against 3.00 .* 68%"),
        ([9, 10], "no clear winner. ppo comes first.* So few seeds"),
        ([], "a2c has no rival. It scored 3.00, from 5 seeds"),
    ],
)
def test_it_opens_with_who_won_and_how_surely(tmp_path, ppo, verdict):
    write_seeds(tmp_path, [1, 2, 3, 4, 5], "a2c")
    write_seeds(tmp_path, ppo, "ppo")
    opening = compare(tmp_path).split("\n\n")[0].replace("\n", " ")
    assert re.search(verdict, opening) and "not StarCraft II" in opening


def test_latex_shows_names_as_they_are(tmp_path):
    name = r"[x] \input{y} 5% a_b & $c^~# <--> |"
    runs = write_run(tmp_path / "a", -2, init=name), write_run(tmp_path / "b", 1, init="\nz")
    compare(*runs, out=tmp_path / "table.tex")
    text = (tmp_path / "table.tex").read_text("utf-8")
    assert r"a2c init={[}x{]} \textbackslash{}input\{y\} 5\% a\_b \& \$c" in text
    assert r"& 1 & 1,000 & $-$2.00 & - \\" in text and "not StarCraft II" in text
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("LaTeX is not installed")
    paper = r"\documentclass{article}\begin{document}\input{table}\end{document}"
    subprocess.run(["pdflatex", "-halt-on-error", "-jobname=p", paper], cwd=tmp_path, check=True)
    shown = subprocess.check_output(["pdftotext", "p.pdf", "-"], cwd=tmp_path, text=True)
    assert r"init=[x] \input{y} 5%" in shown and "<--> |" in shown


def test_a_narrow_report_cuts_nothing_and_explains_its_dots(open_page, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sc2agents.compare.plots.FORMATS", ["svg"])
    for algo in ("a2c", "a3c", "ppo", "impala", "dqn"):
        write_seeds(tmp_path, [100, 200], algo, curve=[5.0], steps=10**7)
    write_run(tmp_path / ("long" * 30), 1, init="x" * 80)
    compare(tmp_path, out=tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.inner_text("h1 + *").startswith("In MoveToBeacon on sim")
    caption = page.inner_text(".caption")
    assert "finished as few as 20" in caption and "band" not in caption
    for width in (360, 680, 901, 1280):
        page.set_viewport_size({"width": width, "height": 760})
        overflows = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length"
        assert page.eval_on_selector_all("html, .scroll", overflows) == 0, width
