"""The learners that share one batch (`--learners`), as the maths sees them.

Each holds some of the games and a copy of the network. `losses.live_mean` and `Optimiser.minimise`
ask here for the other learners' parts, so an algorithm written on those two is the same with any
number. A learner that is alone gets back what it gave.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor


class Group(Protocol):
    """Every learner must make the same calls, in the same order."""

    rank: int
    size: int

    def total(self, part: Tensor) -> Tensor:
        """The sum of every learner's `part`, the same to the bit in each. It has no gradient."""


_GROUP: contextvars.ContextVar[Group | None] = contextvars.ContextVar("group", default=None)


@contextlib.contextmanager
def learning_in(group: Group) -> Iterator[None]:
    token = _GROUP.set(group)
    try:
        yield
    finally:
        _GROUP.reset(token)


def rank() -> int:
    """Which learner this is, from 0."""
    return group.rank if (group := _GROUP.get()) else 0


def size() -> int:
    return group.size if (group := _GROUP.get()) else 1


def total(part: Tensor) -> Tensor:
    """The sum of `part` over the learners."""
    return group.total(part) if (group := _GROUP.get()) else part


def totals(parts: list[Tensor]) -> list[Tensor]:
    """The `total` of each, in one exchange."""
    whole = total(torch.cat([part.flatten() for part in parts]))
    return list(map(Tensor.view_as, whole.split([part.numel() for part in parts]), parts))
