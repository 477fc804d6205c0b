"""What to call each agent and each environment."""

import collections
import contextlib
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from sc2agents.compare.conditions import INCIDENTAL, settings_of, text_of
from sc2agents.compare.results import RunResult
from sc2agents.runs import recipes
from sc2gym.errors import UsageError

# Many other differences follow from these.
_GAME = ("backend", "rules_version")
_TELLING = (*_GAME, "recipe", "network", "wrap")
_MOST_MARKS = 3

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Texts = Mapping[str, str]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def essentials(run: RunResult, grid: Collection[str]) -> dict[str, str]:
    """What seeds of one agent share. `grid` names the options that a sweep varied."""
    return {
        name: text
        for name, text in run.texts.items()
        if text != "none" and (name not in INCIDENTAL or name in grid)
    }


def agents(by_env: Mapping[str, list[RunResult]], grid: Collection[str]) -> dict[RunResult, str]:
    """Names for `by_env`'s runs, one of each agent: its algorithm, and the options that set it
    apart. An agent has one name on every map, though its rivals there may differ."""
    firsts = [run for runs in by_env.values() for run in runs]
    backends = {run.texts["backend"] for run in firsts} - {"gymnasium"}
    names = {}
    for algo in {run.algo for run in firsts}:
        rivals = {env: [run for run in runs if run.algo == algo] for env, runs in by_env.items()}
        rivals = {env: runs for env, runs in rivals.items() if runs}
        marks = {env: _marks(runs, grid) for env, runs in rivals.items()}
        for env, runs in rivals.items():
            usual = {name: _usual(name, env, rivals, marks) for name in marks[env]}
            for run in runs:
                shown = {name for name in marks[env] if _text(run, name) != usual[name]}
                shown |= {"backend"} if len(backends) > 1 else set()
                shown |= {"teacher"} if run.settings.get("teacher") else set()
                names[run] = " ".join([algo, *(f"{n}={_text(run, n)}" for n in sorted(shown))])
    return names


def _text(run: RunResult, name: str) -> str:
    return run.texts.get(name, "none")


def _marks(rivals: Sequence[RunResult], grid: Collection[str]) -> list[str]:
    """The options that tell apart the agents of one algorithm on one map."""
    tables = [essentials(run, grid) for run in rivals]
    differing = _differing(tables)
    marks = [name for name in differing if any(f"{name}.".startswith(f"{g}.") for g in grid)]
    if not marks and len(differing) <= _MOST_MARKS and not set(_GAME) & set(differing):
        marks = [name for name in differing if name != "game_version"]  # which repeats the rules
    tables = [t | {"recipe": _text(run, "recipe")} for t, run in zip(tables, rivals, strict=True)]
    return _enough(tables, marks, [*_TELLING, *differing])


def _usual(
    name: str, env: str, rivals: Mapping[str, list[RunResult]], marks: Mapping[str, list[str]]
) -> str | None:
    """The value of a mark that goes without saying on `env`, as it does on the other maps."""
    if name == "stopped_early":
        return "False"
    values = {place: {_text(run, name) for run in runs} for place, runs in rivals.items()}
    unmarked = {value for place in rivals if name not in marks[place] for value in values[place]}
    if len(shared := unmarked & values[env]) == 1:
        return shared.pop()
    if len(rivals) == 1:
        return None
    with contextlib.suppress(UsageError):  # the recipe's, such as a gamma that follows the map
        run = rivals[env][0]
        default = recipes.resolve({"env": run.env, "algo": run.algo})
        value = text_of(settings_of(default.flat()).get(name))
        if not all(value in each for each in values.values()):
            return value
    return None


def environments(runs: Sequence[RunResult]) -> dict[RunResult, str]:
    """For each run, a name that it shares with just those that played the same."""
    names = {}
    for env, its_runs in grouped(runs, lambda run: run.env).items():
        known = [run.traits for run in its_runs if run.traits]
        marks = _enough(known, [], _differing(known))
        for run in its_runs:
            shown = [f"{name}={run.traits.get(name, 'none')}" for name in marks if run.traits]
            names[run] = " ".join([env, *shown])
    return names


def _differing(tables: Sequence[Texts]) -> list[str]:
    """Those whose values are digests come last."""
    values = {name: {t.get(name) for t in tables} for name in set().union(*tables)}
    names = sorted(name for name in values if len(values[name]) > 1)
    return sorted(names, key=lambda name: any((v or "").startswith("#") for v in values[name]))


def _enough(tables: Sequence[Texts], names: list[str], candidates: Sequence[str]) -> list[str]:
    """`names`, and each candidate that tells more of the tables apart."""

    def kinds(names: list[str]) -> int:
        return len({tuple(map(table.get, names)) for table in tables})

    for name in candidates:
        if kinds([*names, name]) > kinds(names):
            names = [*names, name]
    return names
