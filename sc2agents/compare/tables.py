"""A comparison as tables of plain text, which every format then escapes in its own way."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from sc2agents.compare import statistics, winners
from sc2agents.compare.comparison import Comparison, Group, Task
from sc2agents.compare.results import map_of
from sc2agents.compare.statistics import Estimate
from sc2agents.compare.wording import heading, listed, number, printable, showing_leads, who

ACROSS_MAPS = "Across maps"
ABOUT_SCORES = (
    "The score is the interquartile mean over seeds of each run's final evaluation, with a "
    "bootstrap interval."
)
_MOST_RIVALS = 5  # that get a column in the table of chances


@dataclasses.dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def __post_init__(self) -> None:
        self.header, *self.rows = ([*map(printable, row)] for row in (self.header, *self.rows))

    def only(self, columns: Sequence[int]) -> "Table":
        header, *rows = ([row[column] for column in columns] for row in (self.header, *self.rows))
        return Table(self.title, header, rows, self.note)


@dataclasses.dataclass
class Section:
    title: str
    tables: list[Table]
    task: Task | None = None


def sections(comparison: Comparison) -> list[Section]:
    found = []
    for task in comparison.tasks:
        tables = [scores(task), _chances(task), references(task), _published(task)]
        found.append(Section(heading(task), [table for table in tables if table], task))
    if comparison.overall:
        found.append(Section(ACROSS_MAPS, [across_maps(comparison)]))
    for table in filter(None, (differences(comparison), left_out(comparison))):
        found.append(Section(table.title, [dataclasses.replace(table, title="")]))
    return found


def scores(task: Task) -> Table:
    goal, show = f"{task.threshold:g}", showing_leads(task.groups)
    table = Table(
        "Final score, and time to a threshold",
        [
            *("Agent", "Backend", "Seeds", "Budget", "Game loops", "Score", "95% interval"),
            *(f"Reached {goal}", f"Steps to {goal}", f"Seconds to {goal}"),
        ],
        [
            [
                *(group.label, group.backend, str(len(group.runs)), _budget(group)),
                f"{group.game_loops:,}" if group.game_loops else "-",
                *(show(group.score), _interval(group.final, show), *_speed(group, task.threshold)),
            ]
            for group in task.groups
        ],
        f"{ABOUT_SCORES} A step is one decision. Game loops, steps and seconds are medians over "
        "seeds, the last two by the training score.",
    )
    unused = "Game loops" * (not any(group.game_loops for group in task.groups))
    return table.only([column for column, name in enumerate(table.header) if name != unused])


def _budget(group: Group) -> str:
    options = group.runs[0].options
    planned = f" of {options['steps']:,}" if options["stopped_early"] else ""
    return f"{group.budget:,}{planned}" + " updates" * bool(options.get("data"))


def _interval(estimate: Estimate, show: Callable[[object], str]) -> str:
    return "-" if np.isnan(estimate.low) else f"{show(estimate.low)} to {show(estimate.high)}"


def _speed(group: Group, threshold: float) -> list[str]:
    steps, seconds = (group.times_to(threshold, clock) for clock in ("steps", "seconds"))
    if not len(steps):
        return ["-"] * 3
    reached = f"{np.isfinite(steps).sum()} of {len(steps)}"
    if math.isinf(np.median(steps)):
        return [reached, "-", "-"]
    return [reached, f"{np.median(steps):,.0f}", f"{np.median(seconds):,.1f}"]


def _chances(task: Task) -> Table | None:
    def cell(ours: Group, theirs: Group) -> str:
        duel = winners.duel([ours.scores], [theirs.scores])
        return f"{duel.share:.2f} (p={duel.p:.2g})"

    if len(task.groups) < 2:
        return None
    best = task.groups[:_MOST_RIVALS]
    return Table(
        "Probability that a run of the row's agent beats a run of the column's",
        ["Agent", *(g.label.removesuffix(f" {g.name}") for g in best)],
        [[a.label, *("-" if a is b else cell(a, b) for b in best)] for a in task.groups],
        "p is from a two-sided Mann-Whitney test, with no correction for the number of pairs."
        + f" Only the best {_MOST_RIVALS} have a column." * (len(task.groups) > _MOST_RIVALS),
    )


def references(task: Task) -> Table | None:
    rows = [[r.name, r.backend, f"{r.episodes:,}", number(r.score)] for r in task.references]
    title = "For reference: ready-made agents, with their own inputs and budgets"
    return Table(title, ["Agent", "Backend", "Episodes", "Mean score"], rows) if rows else None


def _published(task: Task) -> Table | None:
    if not (minigame := map_of(task.env)):
        return None
    return Table(
        "For reference: published on the real game (Vinyals et al. 2017)",
        list(minigame.published),
        [[str(score or "<1") for score in minigame.published.values()]],
    )


def across_maps(comparison: Comparison) -> Table:
    rows, show = [], showing_leads(comparison.everywhere)
    for agent in comparison.overall:
        by_map = [agent.by_map.get(env) for env in comparison.maps]
        cells = ["-" if each is None else number(statistics.iqm(each)) for each in by_map]
        is_whole = agent in comparison.everywhere
        cells += [show(agent.score), _interval(agent.final, show)] if is_whole else ["-", "-"]
        rows.append([agent.label, agent.backend, *cells])
    return Table(
        "Normalised score",
        ["Agent", "Backend", *comparison.maps, "All", "95% interval"],
        rows,
        "0 is the published random player and 1 the published grandmaster, both on the real game. "
        "That sets a scale: it does not make a simulator's score a StarCraft II score. All is the "
        "interquartile mean over every run, for agents that played every map.",
    )


def differences(comparison: Comparison) -> Table | None:
    """A row for each value of each option in which the runs on some environment differ."""
    places: dict[str, dict[tuple[str, str], list[str]]] = {}
    for task in comparison.tasks:
        for option, holders in task.differences.items():
            for value, groups in holders.items():
                places.setdefault(option, {}).setdefault((value, who(groups)), []).append(task.env)
    everywhere = len(comparison.tasks)
    rows = [
        [option, *held, "all" if len(envs) == everywhere else listed(envs)]
        for option in places
        for held, envs in places[option].items()
    ]
    table = Table("Options in which the runs differ", ["Option", "Value", "Agents", "Where"], rows)
    is_general = all(row[-1] == "all" for row in rows)
    return (table.only(range(3)) if is_general else table) if rows else None


def left_out(comparison: Comparison) -> Table | None:
    rows = [list(run) for run in comparison.left_out]
    return Table("Left out", ["Run", "Status", "Reason"], rows) if rows else None


def every_run(comparison: Comparison) -> Section:
    rows = [
        [run.name, task.env, group.backend, group.name, str(run.seed), number(run.score)]
        for task in comparison.tasks
        for group in task.groups
        for run in group.runs
    ]
    header = ["Run", "Environment", "Backend", "Agent", "Seed", "Score"]
    return Section("Runs", [Table("", header, rows)])
