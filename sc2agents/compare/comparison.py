"""Sorts runs into groups that differ only by seed, and says where a comparison is not fair."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

from sc2agents.compare import labels, statistics
from sc2agents.compare.results import Curve, LeftOut, RunResult, map_of
from sc2agents.compare.statistics import ENOUGH_SEEDS, Estimate
from sc2gym.batch import Array

Clock = Literal["steps", "seconds"]

# Options that change the task or give a head start, with what a warning calls each.
_CONDITIONS = {
    "backend": "backend",
    "game_version": "build of the game",
    "screen_size": "resolution",
    "minimap_size": "minimap resolution",
    "step_mul": "step_mul",
    "steps": "budget",
    "teacher": "teacher",
    "init": "starting weights",
    "functions": "functions on offer",
    "env_options": "environment options",
}
_CURVE_POINTS, _CURVE_RESAMPLES = 60, 2000
_THRESHOLD_SHARE = 0.9


@dataclasses.dataclass
class Group:
    """Runs that differ only by seed."""

    runs: list[RunResult]
    name: str  # the same on every map
    unlabelled: dict[str, str]  # what else sets it apart from others of its algorithm
    remark: str = ""

    @property
    def label(self) -> str:
        return self.name + self.remark

    @property
    def options(self) -> dict[str, Any]:
        return self.runs[0].options

    @property
    def scores(self) -> Array:
        return np.array([run.score for run in self.runs])

    @property
    def curves(self) -> list[Curve]:
        return [run.curve for run in self.runs if run.curve]

    @functools.cached_property
    def final(self) -> Estimate:
        return statistics.estimate(self.scores)

    @functools.cached_property
    def learning(self) -> dict[Clock, tuple[Array, Estimate]]:
        """The curve over seeds by each clock, for the stretch that every seed covers."""
        bands: dict[Clock, tuple[Array, Estimate]] = {}
        for clock in ("steps", "seconds") if self.curves else ():
            times = [getattr(curve, clock) for curve in self.curves]
            first, last = max(t[0] for t in times), min(t[-1] for t in times)
            grid = np.linspace(min(first, last), last, _CURVE_POINTS)
            scores = [np.interp(grid, t, c.scores) for t, c in zip(times, self.curves, strict=True)]
            bands[clock] = grid, statistics.estimate(np.array(scores), resamples=_CURVE_RESAMPLES)
        return bands

    def times_to(self, threshold: float, clock: Clock) -> Array:
        """[seeds with a curve]: infinity for one that never got there."""
        return np.array(
            [statistics.first_reaching(threshold, getattr(c, clock), c.scores) for c in self.curves]
        )


@dataclasses.dataclass
class Task:
    """Everything that played one environment, best first."""

    env: str
    groups: list[Group]
    threshold: float

    @property
    def runs(self) -> list[RunResult]:
        return [run for group in self.groups for run in group.runs]

    @property
    def backends(self) -> list[str]:
        return sorted({group.options["backend"] for group in self.groups})


@dataclasses.dataclass
class Overall:
    """One agent across the maps, in scores normalised between random (0) and grandmaster (1)."""

    label: str
    backend: str
    by_map: dict[str, Array]  # [seeds]
    estimate: Estimate | None  # None unless it played every map


class Comparison:
    def __init__(
        self, runs: Sequence[RunResult], left_out: Sequence[LeftOut], threshold: float | None
    ) -> None:
        self.runs, self.left_out = runs, left_out
        by_env = collections.defaultdict(list)
        for env, run in zip(labels.environments(runs), runs, strict=True):
            by_env[env].append(run)
        self.tasks = [_task(env, its_runs, threshold) for env, its_runs in by_env.items()]
        self.maps = [task.env for task in self.tasks if map_of(task.env)]
        self.overall = self._overall() if len(self.maps) > 1 else []

    def warnings(self) -> list[str]:
        notes = []
        if len(self.tasks) > 1:
            envs = ", ".join(task.env for task in self.tasks)
            notes.append(f"The runs differ in map ({envs}). Each has tables of its own.")
            notes += _differences("Across maps", self.runs, {"backend": "backend"})
        notes += [note for task in self.tasks for note in warnings_of(task)]
        if self.left_out:
            notes.append(
                f"Runs left out: {len(self.left_out)}. If any failed because it learned badly, the "
                "scores of the rest flatter its algorithm."
            )
        return notes

    def _overall(self) -> list[Overall]:
        agents: dict[tuple[str, str], dict[str, Array]] = collections.defaultdict(dict)
        for task in self.tasks:
            if minigame := map_of(task.env):
                ends = minigame.published["random"], minigame.published["grandmaster"]
                for group in task.groups:
                    scores = statistics.normalised(group.scores, *ends)
                    agents[group.name, group.options["backend"]][task.env] = scores
        return [
            Overall(
                *agent,
                by_map,
                statistics.estimate(*by_map.values()) if len(by_map) == len(self.maps) else None,
            )
            for agent, by_map in sorted(agents.items())
        ]


def unlike_conditions(task: Task) -> list[str]:
    return _differences(task.env, task.runs, _CONDITIONS)


def warnings_of(task: Task) -> list[str]:
    notes = unlike_conditions(task)
    notes += _differences(task.env, task.runs, {"version": "version of sc2agents"})
    for count, groups in _grouped(task.groups, lambda group: len(group.runs)).items():
        who = f"{task.env}: too few seeds for {', '.join(group.label for group in groups)}."
        if count == 1:
            notes.append(f"{who} One gives no interval. Use {ENOUGH_SEEDS} or more.")
        elif count < ENOUGH_SEEDS:
            # It cannot reach past the lowest and highest score, which may all lie on one side.
            notes.append(
                f"{who} An interval from {count} holds the true value at most "
                f"{1 - 2 ** (1 - count):.0%} of the time. Use {ENOUGH_SEEDS} or more."
            )
    for group in task.groups:
        if len({run.seed for run in group.runs}) < len(group.runs):
            notes.append(
                f"{task.env}: {group.label} repeats a seed, so its interval is too narrow."
            )
    return notes + list(dict.fromkeys(note for run in task.runs for note in run.warnings))


def _differences(where: str, runs: Sequence[RunResult], names: dict[str, str]) -> list[str]:
    notes = []
    for option, name in names.items():
        values = _grouped(runs, lambda run: labels.text_of(run.options.get(option)))  # noqa: B023
        if len(values) > 1:
            notes.append(f"{where}: the runs differ in {name} ({'; '.join(values)}).")
    return notes


def _grouped(items: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _task(env: str, runs: list[RunResult], threshold: float | None) -> Task:
    by_options = _grouped(runs, lambda run: frozenset(labels.essentials(run).items()))
    firsts = [its_runs[0] for its_runs in by_options.values()]
    groups = [Group(each, *labels.label(each[0], firsts)) for each in by_options.values()]
    if len({str(group.options.get("network")) for group in groups}) > 1:  # as recipes may choose
        for group in (group for group in groups if " network=" not in group.name):
            group.remark = f" network={group.options.get('network')}"
    groups.sort(key=lambda group: (-float(group.final.value), group.label))
    if threshold is None:
        best = float(groups[0].final.value)
        start = min([best, *(float(c.scores[0]) for group in groups for c in group.curves)])
        threshold = start + _THRESHOLD_SHARE * (best - start)
        digits = 1 - math.floor(math.log10(best - start)) if best > start else 2
        threshold = round(threshold, digits + 1)
    return Task(env, groups, threshold)
