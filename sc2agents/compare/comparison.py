"""Sorts runs into agents and environments, finds what differs, and decides who won."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from sc2agents.compare import conditions, labels, statistics, winners
from sc2agents.compare.labels import grouped
from sc2agents.compare.results import Curve, LeftOut, RunResult, map_of
from sc2agents.compare.statistics import Estimate
from sc2gym.batch import Array

Clock = Literal["steps", "game_loops", "seconds"]

_CURVE_POINTS, _CURVE_RESAMPLES = 60, 1000
_THRESHOLD_SHARE = 0.9
LONGEST_LIST = 60  # letters of agents' names. Past that, the agents get numbers to be listed by.


@dataclasses.dataclass(eq=False)
class Group:
    """An agent on one environment: runs that differ only by seed."""

    runs: list[RunResult]
    name: str  # this and the rest are the same on every map
    number: int
    label: str  # the name, after the number if the report shows numbers

    @property
    def backend(self) -> str:
        return self.runs[0].texts["backend"]

    @functools.cached_property
    def scores(self) -> Array:
        return np.array([run.score for run in self.runs])

    @functools.cached_property
    def score(self) -> float:
        return float(statistics.iqm(self.scores))

    @functools.cached_property
    def final(self) -> Estimate:
        return statistics.estimate(self.scores)

    @property
    def budget(self) -> int:
        """The steps that its runs were given, or that they took if they were stopped early."""
        return round(np.median([run.budget for run in self.runs]))

    @property
    def game_loops(self) -> int:
        """Played in training, by the median run. 0 outside the game."""
        return round(np.median([run.game_loops for run in self.runs]))

    @property
    def curves(self) -> list[Curve]:
        return [run.curve for run in self.runs if run.curve]

    def learning(self, clock: Clock, with_band: bool) -> tuple[Array, Estimate]:
        """The curve over seeds, for the stretch that every seed covers."""
        times = [getattr(curve, clock) for curve in self.curves]
        first, last = max(t[0] for t in times), min(t[-1] for t in times)
        grid = np.linspace(min(first, last), last, _CURVE_POINTS)
        scores = [np.interp(grid, t, c.scores) for t, c in zip(times, self.curves, strict=True)]
        return grid, statistics.estimate(np.array(scores), resamples=_CURVE_RESAMPLES * with_band)

    def times_to(self, threshold: float, clock: Clock) -> Array:
        """[seeds with a curve]: infinity for one that never got there."""
        return np.array(
            [statistics.first_reaching(threshold, getattr(c, clock), c.scores) for c in self.curves]
        )


Differences = dict[str, dict[str, list[Group]]]  # for a setting, who has each of its values


def differences_in(groups: Sequence[Group]) -> Differences:
    """Every setting that is not the same for all the runs. Those of the problem come first."""
    found: Differences = {}
    names = set().union(*(run.texts for group in groups for run in group.runs))
    for name in sorted(names, key=lambda name: (conditions.kind_of(name) is None, name)):
        absent = "none" if "." in name else None  # or else it is another algorithm's
        held = dict.fromkeys((r.texts.get(name, absent), g) for g in groups for r in g.runs)
        holders = grouped(held, lambda pair: pair[0])
        if len(holders) > 1:
            found[name] = {v: [g for _, g in each] for v, each in holders.items() if v is not None}
    return found


class Reference(NamedTuple):
    """A ready-made agent's score, to read the others by."""

    name: str
    backend: str
    score: float
    episodes: int


@dataclasses.dataclass(eq=False)
class Task:
    """Everything that played one environment, best first."""

    env: str
    groups: list[Group]
    threshold: float
    references: list[Reference] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def runs(self) -> list[RunResult]:
        return [run for group in self.groups for run in group.runs]

    @property
    def backends(self) -> list[str]:
        return sorted({group.backend for group in self.groups})

    @functools.cached_property
    def differences(self) -> Differences:
        return differences_in(self.groups)


@dataclasses.dataclass(eq=False)
class Overall:
    """One agent across the maps, in scores normalised between random (0) and grandmaster (1)."""

    groups: dict[str, Group]  # by map

    def __post_init__(self) -> None:
        first = next(iter(self.groups.values()))
        self.name, self.number, self.label = first.name, first.number, first.label
        self.backend = first.backend
        self.by_map: dict[str, Array] = {}  # [seeds]
        for env, group in self.groups.items():
            minigame = map_of(env)
            assert minigame is not None
            ends = minigame.published["random"], minigame.published["grandmaster"]
            self.by_map[env] = statistics.normalised(group.scores, *ends)
        self.score = float(statistics.iqm(np.concatenate([*self.by_map.values()])))

    @functools.cached_property
    def final(self) -> Estimate:
        return statistics.estimate(*self.by_map.values())


@dataclasses.dataclass
class Contest:
    """Who leads on one map or across them, and whether that is a win."""

    agents: Sequence[Group | Overall]  # best first
    duels: list[winners.Duel]  # the leader's, with each of the others
    unlike: list[str]  # the settings of the problem in which they differ
    is_won: bool = False

    @classmethod
    def of(cls, agents: Sequence[Group | Overall], by_map: Sequence[Sequence[Group]]) -> "Contest":
        """`by_map` is [maps][agents]."""
        ours, *rest = ([group.scores for group in groups] for groups in zip(*by_map, strict=True))
        differing = dict.fromkeys(name for groups in by_map for name in differences_in(groups))
        # A network that the agents are named after is what is being compared.
        named = [name for name in differing if all(f" {name}=" in each.name for each in agents)]
        fair = [name for name in named if conditions.kind_of(name) == "network"]
        unlike = [name for name in differing if conditions.kind_of(name) and name not in fair]
        return cls(agents, [winners.duel(ours, theirs) for theirs in rest], unlike)

    @property
    def is_tied(self) -> bool:
        return math.isclose(self.agents[0].score, self.agents[1].score, rel_tol=1e-12)

    @property
    def can_rank(self) -> bool:
        return not any(map(conditions.changes_the_measure, self.unlike))


class Comparison:
    def __init__(
        self, runs: Sequence[RunResult], left_out: Sequence[LeftOut], threshold: float | None
    ) -> None:
        self.left_out = list(left_out)
        grid = {name for run in runs for name in run.grid}
        by_env = grouped(runs, labels.environments(runs).__getitem__)
        seeds = {env: self._seeds_of_each_agent(its_runs, grid) for env, its_runs in by_env.items()}
        names = labels.agents({env: [each[0] for each in seeds[env]] for env in seeds}, grid)
        numbers = {name: number for number, name in enumerate(sorted(set(names.values())), 1)}
        label = "({1}) {0}" if len(", ".join(numbers)) > LONGEST_LIST else "{0}"
        called = {name: (name, n, label.format(name, n)) for name, n in numbers.items()}
        self.tasks = []
        for env in by_env:
            groups = [Group(each, *called[names[each[0]]]) for each in seeds[env]]
            groups.sort(key=lambda group: (-group.score, group.number))
            goal = _default_threshold(groups) if threshold is None else threshold
            self.tasks.append(Task(env, groups, goal))
        self.maps = [task.env for task in self.tasks if map_of(task.env)]
        self.runs_on_maps = [r for task in self.tasks if task.env in self.maps for r in task.runs]
        self.overall = self._overall() if len(self.maps) > 1 else []
        self.everywhere = [agent for agent in self.overall if len(agent.groups) == len(self.maps)]

        self.contests = {task: Contest.of(task.groups, [task.groups]) for task in self.tasks}
        self.across: Contest | None = None
        if len(self.everywhere) > 1:
            by_map = [[agent.groups[env] for agent in self.everywhere] for env in self.maps]
            self.across = Contest.of(self.everywhere, by_map)
        self._decide()

    def _seeds_of_each_agent(self, runs: list[RunResult], grid: set[str]) -> list[list[RunResult]]:
        """A seed counts once: a copy of a run, or a second go at it, is no new evidence."""
        agents = []
        alike = grouped(runs, lambda r: (r.algo, frozenset(labels.essentials(r, grid).items())))
        for its_runs in alike.values():
            by_seed = grouped(its_runs, lambda run: run.seed).values()
            agents.append([first for first, *_ in by_seed])
            self.left_out += [
                LeftOut(run.name, "repeated", f"It has the options and the seed of {first.name}.")
                for first, *repeats in by_seed
                for run in repeats
            ]
        return agents

    def _overall(self) -> list[Overall]:
        agents: dict[str, dict[str, Group]] = {}
        for task in (task for task in self.tasks if task.env in self.maps):
            for group in task.groups:
                agents.setdefault(group.name, {})[task.env] = group
        overall = map(Overall, agents.values())
        return sorted(overall, key=lambda agent: (-len(agent.groups), -agent.score, agent.number))

    def _decide(self) -> None:
        contests = (*self.contests.values(), self.across)
        self.claims = [each for each in contests if each and each.duels and each.can_rank]
        doubts = [1.0 if each.is_tied else winners.doubt(each.duels) for each in self.claims]
        for contest, is_won in zip(self.claims, winners.upheld(doubts), strict=True):
            contest.is_won = is_won


def _default_threshold(groups: list[Group]) -> float:
    best = groups[0].score
    start = min([best, *(float(curve.scores[0]) for group in groups for curve in group.curves)])
    digits = 1 - math.floor(math.log10(best - start)) if best > start else 2
    return round(start + _THRESHOLD_SHARE * (best - start), digits + 1)
