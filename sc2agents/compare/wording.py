"""Numbers and names, as every format of a report words them."""

import itertools
import math
import re
from collections.abc import Callable, Sequence

from sc2agents.compare.comparison import LONGEST_LIST, Group, Overall, Task
from sc2agents.compare.labels import grouped
from sc2agents.compare.results import RunResult
from sc2agents.pages import BACKENDS

# Control characters, line breaks, overrides of writing direction, and bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAKS = re.compile(r"(?<=[=/\\+,-])")
_LONGEST_WORD, _LEADERS = 28, 5


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def pieces(text: str, longest: int = _LONGEST_WORD) -> list[str]:
    """`text`, cut where a word is too long for a narrow column: between its parts, if any."""

    def cut(word: re.Match[str]) -> str:
        parts = _BREAKS.split(word[0])
        return "\0".join(p[i : i + longest] for p in parts for i in range(0, len(p), longest))

    return re.sub(rf"\S{{{longest + 1},}}", cut, printable(text)).split("\0")


def heading(task: Task) -> str:
    return printable(f"{task.env} on {played_on(task.runs)}")


def played_on(runs: Sequence[RunResult]) -> str:
    """The backends, with the game's builds or the simulator's rules."""
    places = []
    for backend, its_runs in sorted(grouped(runs, lambda run: run.texts["backend"]).items()):
        versions = sorted({run.options["game_version"] or "" for run in its_runs} - {""})
        named = " and ".join(("build " if v[0].isdigit() else "") + v for v in versions)
        places.append(BACKENDS.get(backend, backend) + f" with {named}" * bool(named))
    return " and ".join(places)


def number(value: object, more_digits: int = 0) -> str:
    size = float(value)  # type: ignore[arg-type]
    return f"{size:z,.{more_digits + (2 if abs(size) < 100 else 1 if abs(size) < 1000 else 0)}f}"


def showing_leads(agents: Sequence[Group | Overall]) -> Callable[[object], str]:
    """`number`, with the digits that it takes to tell the best agents' scores apart."""
    scores = [agent.score for agent in agents[:_LEADERS]]
    leads = [pair for pair in itertools.pairwise(scores) if not math.isclose(*pair, rel_tol=1e-12)]
    enough = (n for n in range(12) if all(number(a, n) != number(b, n) for a, b in leads))
    digits = next(enough, 12)
    return lambda value: number(value, digits)


def listed(words: Sequence[str], joint: str = "and") -> str:
    *most, last = words
    return f"{', '.join(most)} {joint} {last}" if most else last


def who(agents: Sequence[Group | Overall], joint: str = "and") -> str:
    """By name, or by their numbers in the tables where the names would be too long to read."""
    agents = sorted(agents, key=lambda agent: agent.number)
    names = listed([agent.name for agent in agents], joint)
    if len(agents) == 1 or len(names) <= LONGEST_LIST or agents[0].label == agents[0].name:
        return names
    spans = []
    for _, run in itertools.groupby(enumerate(agents), lambda pair: pair[1].number - pair[0]):
        numbers = [str(agent.number) for _, agent in run]
        spans += numbers if len(numbers) < 3 else [f"{numbers[0]} to {numbers[-1]}"]
    return f"agents {listed(spans, joint)}"
