"""A comparison as tables of plain text, which every format then escapes in its own way."""

import dataclasses
import math
import re

import numpy as np

from sc2agents.compare import statistics
from sc2agents.compare.comparison import Comparison, Group, Task
from sc2agents.compare.results import map_of
from sc2agents.compare.statistics import Estimate
from sc2agents.pages import BACKENDS

ACROSS_MAPS = "Across maps"
_ABOUT_SCORES = (
    "The score is the interquartile mean over seeds of each run's final evaluation, with a "
    "bootstrap interval."
)
# Control characters, line breaks, overrides of writing direction, and bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclasses.dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def __post_init__(self) -> None:
        self.header, *self.rows = ([*map(printable, row)] for row in (self.header, *self.rows))


@dataclasses.dataclass
class Section:
    title: str
    tables: list[Table]
    task: Task | None = None


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def heading(task: Task) -> str:
    builds = sorted({run.options["game_version"] or "" for run in task.runs} - {""})
    backends = " and ".join(BACKENDS.get(backend, backend) for backend in task.backends)
    return printable(f"{task.env} on {backends}" + f", build {' and '.join(builds)}" * bool(builds))


def sections(comparison: Comparison) -> list[Section]:
    found = []
    for task in comparison.tasks:
        tables = [_scores(task), _chances(task), _unlabelled(task), _published(task)]
        found.append(Section(heading(task), [table for table in tables if table], task))
    if comparison.overall:
        found.append(Section(ACROSS_MAPS, [_across_maps(comparison)]))
    if comparison.left_out:
        rows = [list(run) for run in comparison.left_out]
        found.append(Section("Left out", [Table("", ["Run", "Status", "Reason"], rows)]))
    return found


def for_a_paper(comparison: Comparison) -> list[Table]:
    """The final scores, few enough columns for a page's width."""
    tables = []
    for task in comparison.tasks:
        scores = _scores(task)
        header, *rows = ([row[0], *row[2:6]] for row in (scores.header, *scores.rows))
        tables.append(Table(f"Final scores on {heading(task)}", header, rows, _ABOUT_SCORES))
    if any(agent.estimate for agent in comparison.overall):
        maps = _across_maps(comparison)
        header, *rows = ([*row[:2], *row[-2:]] for row in (maps.header, *maps.rows))
        tables.append(
            Table(f"{maps.title} on {', '.join(comparison.maps)}", header, rows, maps.note)
        )
    return tables


def every_run(comparison: Comparison) -> Section:
    rows = [
        [
            run.name,
            task.env,
            group.options["backend"],
            group.label,
            str(run.seed),
            number(run.score),
        ]
        for task in comparison.tasks
        for group in task.groups
        for run in group.runs
    ]
    header = ["Run", "Environment", "Backend", "Agent", "Seed", "Score"]
    return Section("Runs", [Table("", header, rows)])


def number(value: object) -> str:
    size = float(value)  # type: ignore[arg-type]
    return f"{size:,.{2 if abs(size) < 100 else 1 if abs(size) < 1000 else 0}f}"


def _interval(estimate: Estimate) -> str:
    return "-" if np.isnan(estimate.low) else f"{number(estimate.low)} to {number(estimate.high)}"


def _speed(group: Group, threshold: float) -> list[str]:
    steps, seconds = (group.times_to(threshold, clock) for clock in ("steps", "seconds"))
    if not len(steps):
        return ["-"] * 3
    reached = f"{np.isfinite(steps).sum()} of {len(steps)}"
    if math.isinf(np.median(steps)):
        return [reached, "-", "-"]
    return [reached, f"{np.median(steps):,.0f}", f"{np.median(seconds):,.1f}"]


def _scores(task: Task) -> Table:
    goal = f"{task.threshold:g}"
    return Table(
        "Final score, and time to a threshold",
        [
            *("Agent", "Backend", "Seeds", "Budget", "Score", "95% interval"),
            *(f"Reached {goal}", f"Steps to {goal}", f"Seconds to {goal}"),
        ],
        [
            [
                *(group.label, group.options["backend"], str(len(group.runs))),
                *(f"{group.options['steps']:,}", number(group.final.value)),
                _interval(group.final),
                *_speed(group, task.threshold),
            ]
            for group in task.groups
        ],
        f"{_ABOUT_SCORES} Steps and seconds are medians over seeds, by the training score.",
    )


def _chances(task: Task) -> Table | None:
    def cell(ours: Group, theirs: Group) -> str:
        chance, p_value = statistics.chance_to_beat(ours.scores, theirs.scores)
        return f"{chance:.2f} (p={p_value:.2g})"

    if len(task.groups) < 2:
        return None
    return Table(
        "Probability that a run of the row's agent beats a run of the column's",
        ["Agent", *(group.label for group in task.groups)],
        [[a.label, *("-" if a is b else cell(a, b) for b in task.groups)] for a in task.groups],
        "p is from a two-sided Mann-Whitney test, with no correction for the number of pairs.",
    )


def _unlabelled(task: Task) -> Table | None:
    names = sorted({name for group in task.groups for name in group.unlabelled})
    if not names:
        return None
    return Table(
        "Other options in which agents of one algorithm differ",
        ["Option", *(group.label for group in task.groups)],
        [[name, *(group.unlabelled.get(name, "-") for group in task.groups)] for name in names],
    )


def _published(task: Task) -> Table | None:
    if not (minigame := map_of(task.env)):
        return None
    return Table(
        "For reference: published on the real game (Vinyals et al. 2017)",
        list(minigame.published),
        [[str(score or "<1") for score in minigame.published.values()]],
    )


def _across_maps(comparison: Comparison) -> Table:
    rows = []
    for agent in comparison.overall:
        scores = [agent.by_map.get(env) for env in comparison.maps]
        cells = ["-" if each is None else number(statistics.iqm(each)) for each in scores]
        if agent.estimate is None:
            cells += ["-", "-"]
        else:
            cells += [number(agent.estimate.value), _interval(agent.estimate)]
        rows.append([agent.label, agent.backend, *cells])
    return Table(
        "Normalised score",
        ["Agent", "Backend", *comparison.maps, "All", "95% interval"],
        rows,
        "0 is the published random player and 1 the published grandmaster, both on the real game. "
        "That sets a scale: it does not make a simulator's score a StarCraft II score. All is the "
        "interquartile mean over every run, for agents that played every map.",
    )
