"""Which runs are seeds of one another, and what to call each group and each environment."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sc2agents.compare.results import RunResult

# Options that leave what is learned alone, so runs that differ only in these are one group.
_INCIDENTAL = (
    *("seed", "env", "checkpoint_seconds", "actor_timeout", "version", "recipe", "modules"),
    *("eval_episodes", "eval_every", "eval_max_steps"),
    *("device", "learners", "threads", "bf16", "compile", "ray"),
)
_TELLING = ("recipe", "network", "wrap")  # many other differences follow from these
_MOST_MARKS = 3


def text_of(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(text_of, value)) or "none"
    if isinstance(value, dict):
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    return "none" if value is None else f"{value:,}" if type(value) is int else str(value)


def essentials(run: RunResult) -> dict[str, str]:
    """What seeds of one another share. A mapping's entries count singly, as KEY.NAME."""
    found: dict[str, str] = {}
    for name, value in run.options.items():
        if isinstance(value, dict):
            found |= {f"{name}.{entry}": text_of(item) for entry, item in value.items()}
        elif value not in (None, []) and (name not in _INCIDENTAL or name in run.grid):
            found[name] = text_of(value)
    return found


def label(run: RunResult, others: Sequence[RunResult]) -> tuple[str, dict[str, str]]:
    """The name of `run`'s group among `others`, one of each, and the differences that it omits."""
    rivals = [other for other in others if other.options["algo"] == run.options["algo"]]
    differing = _differing([essentials(rival) for rival in rivals])
    grid = {name for rival in rivals for name in rival.grid}
    names = [name for name in differing if name in grid or name.partition(".")[0] in grid]
    if not names and len(differing) <= _MOST_MARKS:
        names = list(differing)
    tables = [essentials(r) | {"recipe": text_of(r.options.get("recipe"))} for r in rivals]
    names = _enough(tables, names, [*_TELLING, *differing])
    if len({other.options["backend"] for other in others}) > 1:
        names.append("backend")
    if run.options.get("teacher"):
        names.append("teacher")
    own = tables[rivals.index(run)]
    marks = [f"{name}={own.get(name, 'none')}" for name in sorted(set(names))]
    omitted = {name: own.get(name, "none") for name in differing if name not in names}
    return " ".join([run.options["algo"], *marks]), omitted


def environments(runs: Sequence[RunResult]) -> list[str]:
    """For each run, a name that it shares with just those that played the same."""
    names = []
    for run in runs:
        known = [other.traits for other in runs if other.env == run.env and other.traits]
        marks = _enough(known, [], _differing(known))
        shown = [f"{name}={run.traits.get(name, 'none')}" for name in marks if run.traits]
        names.append(" ".join([run.env, *shown]))
    return names


def _differing(tables: Sequence[Mapping[str, str]]) -> list[str]:
    """Those whose values are digests come last."""
    values = {name: {t.get(name) for t in tables} for name in set().union(*tables)}
    names = sorted(name for name in values if len(values[name]) > 1)
    return sorted(names, key=lambda name: any((v or "").startswith("#") for v in values[name]))


def _enough(
    tables: Sequence[Mapping[str, str]], names: list[str], candidates: Sequence[str]
) -> list[str]:
    """`names`, and each candidate that tells more of the tables apart."""

    def kinds(names: list[str]) -> int:
        return len({tuple(map(table.get, names)) for table in tables})

    for name in candidates:
        if kinds([*names, name]) > kinds(names):
            names = [*names, name]
    return names
