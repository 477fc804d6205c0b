"""What a dataset holds, in words."""

import math
import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from sc2agents.datasets.dataset import Dataset
from sc2agents.envs.interface import Head
from sc2gym.batch import Array

_MOST_SHOWN = 100


def summary(data: Dataset, in_full: bool = False) -> str:
    """Unless `in_full`, long lists are cut short."""
    most = math.inf if in_full else _MOST_SHOWN
    returns, ends = data.returns, int(data.terminated.sum())
    lines = [
        f"Episodes: {data.episodes:,} ({ends:,} terminal, {data.episodes - ends:,} cut short)",
        f"Transitions: {data.lengths.sum():,}",
        _observations(data),
        f"Returns: mean {returns.mean():.2f}, std {returns.std():.2f}, "
        f"from {returns.min():g} to {returns.max():g}",
        f"Behaviour probabilities: {'not given' if data.probabilities is None else 'given'}",
        *data.notes,
    ]
    for title, head, count in _counted(data):
        if head.side:
            lines.append(f"{title}: {np.count_nonzero(count):,} of {head.size:,} pixels occur")
            continue
        names = _names(data, head)
        tally = [f"{name}:\N{NBSP}{times:,}" for name, times in zip(names, count, strict=True)]
        lines.append(f"{title} ({head.size}), with counts: {listed(tally, most)}")
    lines.append(f"Rows left out: {sum(map(len, data.left_out.values())) or 'none'}")
    for reason, numbers in data.left_out.items():
        lines.append(f"  {reason}: line{'s' * (len(numbers) > 1)} {listed(_spans(numbers), most)}")
    lines += warnings_about(data, most)
    wrapped = (textwrap.fill(line, 100, subsequent_indent="    ") for line in lines)
    return "\n".join(wrapped).replace("\N{NBSP}", " ")


def warnings_about(data: Dataset, most: float = _MOST_SHOWN) -> list[str]:
    warnings = list(data.warnings)
    for title, head, count in _counted(data):
        is_argument = data.interface.functions and head is not data.interface.heads[0]
        if not (head.side or is_argument or count.all()):
            absent = listed(np.array(_names(data, head))[count == 0].tolist(), most)
            warnings.append(f"{title} that never occur, and that the agent never picks: {absent}")
    return [f"Warning: {warning}" for warning in warnings]


def _counted(data: Dataset) -> Iterator[tuple[str, Head, Array]]:
    """A title for each head that the data uses, and how often each of its values occurs."""
    heads = data.interface.heads
    for head, count in zip(heads, data.action_counts(np.flatnonzero(data.live)), strict=True):
        if count.any():
            yield "Actions" if len(heads) == 1 else f"Values of {head.name}", head, count


def listed(items: Sequence[str], most: float = _MOST_SHOWN) -> str:
    """Text from a file is shown as text, and never reaches a terminal as control codes."""
    shown = items if len(items) <= most else items[: int(most)]
    text = ", ".join(
        item if item.replace("\N{NBSP}", "").isprintable() else repr(item) for item in shown
    )
    return text + (f" and {len(items) - len(shown):,} more" if len(shown) < len(items) else "")


def _observations(data: Dataset) -> str:
    first, *others = inputs = data.interface.inputs
    if first.kind == "vector" and not others:
        return f"Features: {math.prod(first.shape):,}"
    return f"Inputs: {listed([f'{item.name} {item.shape}' for item in inputs])}"


def _names(data: Dataset, head: Head) -> Sequence[str]:
    if data.interface.functions and head is data.interface.heads[0]:
        return data.interface.functions
    return [str(head.start + index) for index in range(head.size)]


def _spans(numbers: Array) -> list[str]:
    """1, 2, 3, 7 as 1-3 and 7."""
    breaks = np.flatnonzero(np.diff(numbers) != 1)
    firsts, lasts = numbers[np.r_[0, breaks + 1]], numbers[np.r_[breaks, -1]]
    return [f"{a}-{b}" if a != b else f"{a}" for a, b in zip(firsts, lasts, strict=True)]
