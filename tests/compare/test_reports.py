import csv
import itertools
import json
import re
import shutil
import subprocess

import markdown
import pytest
from browser import browser, open_page  # noqa: F401
from made_up_runs import write_run, write_seeds
from matplotlib.figure import Figure
from PIL import Image

import sc2agents
from sc2agents import UsageError
from sc2agents.cli import main
from sc2agents.compare import compare, plots

NAMES = ["=1+1", "<img src=x> & \"q\" 'q'", "a|b *c* [d](e) `f` _g_ $x^$", "日本語 العربية"]
OVERFLOWS = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length"
BROKEN_WORDS = """(boxes) => boxes.flatMap((box) => [...box.childNodes]).flatMap((node) =>
  [...node.textContent.matchAll(/[\\w.]+/g)].filter((word) => {
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map((word) => word[0]))"""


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
    assert "grandmaster" in published and "grandmaster" not in ours
    assert "a2c" not in published.split("\n\n")[0]


def test_the_table_for_a_notebook_is_the_csv(tmp_path):
    write_seeds(tmp_path / "runs", [1, 2], gamma=0.9, wait=4)
    write_run(tmp_path / "runs" / "alone", 3, gamma=0.5, scored={"cut": 3})
    write_run(tmp_path / "runs" / "stopped", 1, status="interrupted")
    rows = sc2agents.compare.table(tmp_path / "runs")
    as_text = [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
    assert as_text == csv_rows(tmp_path / "runs", folder=tmp_path)
    assert [(row["options.gamma"], row["game_loops"]) for row in rows[:2]] == [
        (0.5, 8e3),
        (0.9, 32e3),
    ]
    assert rows[0]["iqm_low"] is None
    for warning in ("at most 50% of", "One gives no interval", "cut 3 of a2c gamma=0.5's"):
        assert warning in rows[0]["notes"]


def test_ready_made_agents_stand_as_lines_and_never_compete(tmp_path):
    write_run(tmp_path / "a", 5, eval_episodes=2, eval_max_steps=30)
    write_run(tmp_path / "b", 5, env="CartPole-v1", eval_episodes=2, backend="gymnasium")
    names = "scripted", "pretrained", "random"
    rows = csv_rows(tmp_path, *names, folder=tmp_path)
    lines = {(r["env"], r["agent"]): float(r["mean"]) for r in rows if r["status"] == "reference"}
    assert set(lines) == {("CartPole-v1", "random"), *(("MoveToBeacon", name) for name in names)}
    assert lines["MoveToBeacon", "scripted"] == sc2agents.evaluate("scripted", 2, max_steps=30).mean
    text = compare(tmp_path, "scripted", out=tmp_path / "a.svg")
    assert "a2c has no rival" in text and "CartPole-v1 has no line for scripted" in text
    assert "scripted, for reference" in (tmp_path / "a.svg").read_text("utf-8")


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


def test_a_run_with_no_score_gets_its_remedy(tmp_path):
    status = {"format": 1, "status": "finished", "evaluation": None}
    (write_run(tmp_path / "run", 1) / "run.json").write_text(json.dumps(status))
    with pytest.raises(UsageError, match=r"not evaluated.*--resume"):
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
        stem = "plots" if name == "PDF" else "MoveToBeacon-steps"
        assert download.value.suggested_filename == f"{stem}.{name.lower()}"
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


def compiled(folder):
    """The text of table.tex on pages of the article class, which it must fit."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("LaTeX is not installed")
    paper = r"\documentclass{article}\begin{document}\input{table}\end{document}"
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "-jobname=p", paper], cwd=folder)
    assert not re.search(b"Overfull|too large", log)
    shown = subprocess.check_output(["pdftotext", "-raw", "p.pdf", "-"], cwd=folder, text=True)
    return " ".join(shown.split())


def test_latex_shows_names_as_they_are(tmp_path):
    name = r"[x] \input{y} 5% a_b & $c^~# <--> |"
    runs = write_run(tmp_path / "a", -2, init=name), write_run(tmp_path / "b", 1, init="\nz")
    compare(*runs, out=tmp_path / "table.tex")
    text = (tmp_path / "table.tex").read_text("utf-8")
    assert r"a2c init={[}x{]} \textbackslash{}input\{y\} 5\% a\_b \& \$c" in text
    assert "$-$2.00" in text and "not StarCraft II" in text
    shown = compiled(tmp_path)
    assert r"init=[x] \input{y} 5%" in shown and "<--> |" in shown


def test_sixteen_agents_are_legible_and_their_table_fits_a_page(open_page, tmp_path, monkeypatch):  # noqa: F811
    grid = {"gamma": (0.9, 0.99), "hidden_size": (32, 128), "learning_rate": (3e-4, 1e-3)}
    grid["steps"] = (10**6, 10**7)
    for score, values in enumerate(itertools.product(*grid.values())):
        write_seeds(tmp_path, [score, score + 2], "ppo", **dict(zip(grid, values, strict=True)))
    manifest = {"options": {"grid": " ".join(grid)}, "runs": {"lost": "Its process died."}}
    (tmp_path / "sweep.json").write_text(json.dumps(manifest))

    figures = []
    monkeypatch.setattr(plots, "Figure", lambda size: figures.append(Figure(size)) or figures[-1])
    compare(tmp_path, out=[tmp_path / "report.html", tmp_path / "table.tex"])
    for figure in figures:
        figure.draw_without_rendering()
        (axes,), legend = figure.axes, figure.axes[0].get_legend()
        names = [text.get_window_extent() for text in (legend or axes).texts]
        boxes = [*names, axes.xaxis.get_tightbbox(), *([axes.bbox] if legend else [])]
        assert len(names) == 16 and all(figure.bbox.count_contains(b.corners()) == 4 for b in names)
        assert not any(a.overlaps(b) for a in names for b in boxes if a is not b)

    page = open_page(tmp_path / "report.html")
    for width in (390, 1101, 1280):
        page.set_viewport_size({"width": width, "height": 760})
        assert page.eval_on_selector_all("html, .scroll", OVERFLOWS) == 0, width
        assert page.eval_on_selector_all("td, .verdict", BROKEN_WORDS) == [], width

    shown = compiled(tmp_path)
    for caveat in ("differ in budget", "too few seeds", "1 failed", "lost failed Its process died"):
        assert caveat in shown


def test_a_narrow_report_cuts_nothing_and_explains_its_dots(open_page, tmp_path):  # noqa: F811
    for algo in ("a2c", "a3c", "ppo", "impala", "dqn"):
        write_seeds(tmp_path, [100, 200], algo, curve=[5.0], steps=10**7)
    write_run(tmp_path / ("long" * 30), 1, init="x" * 80)
    compare(tmp_path, out=tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.inner_text("h1 + *").startswith("In MoveToBeacon on sim")
    caption = page.inner_text(".caption")
    assert "finished as few as 20" in caption and "band" not in caption
    for width in (360, 680, 1101, 1280):
        page.set_viewport_size({"width": width, "height": 760})
        assert page.eval_on_selector_all("html, .scroll", OVERFLOWS) == 0, width
