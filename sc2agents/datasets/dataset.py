"""Logged episodes, laid end to end."""

import dataclasses
import functools
import zlib

import numpy as np

from sc2agents.envs.interface import Interface
from sc2gym.batch import Array


@dataclasses.dataclass(frozen=True)
class Dataset:
    """E episodes in R rows. As in a `Rollout`, an episode has a row for each step and then one for
    the observation that it ended on, so a transition leads from a live row to the next row. Where
    a log skips steps, a row within the episode is not live either."""

    interface: Interface
    inputs: dict[str, Array]  # each [R, ...]
    actions: Array  # [R, heads] int64
    rewards: Array  # [R] float32
    waits: Array  # [R] float32: steps of the game until the next decision
    terminated: Array  # [R] bool: nothing follows this step. A time-out is not terminal.
    live: Array  # [R] bool: the rows that open a transition
    probabilities: Array | None  # [R]: with which the logging policy took each action
    starts: Array  # [E + 1]: each episode's first row, and then R
    returns: Array  # [E], undiscounted
    notes: tuple[str, ...] = ()  # how the source was read
    warnings: tuple[str, ...] = ()
    left_out: dict[str, Array] = dataclasses.field(default_factory=dict)  # line numbers, by reason

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @functools.cached_property
    def lengths(self) -> Array:
        """[E]: the transitions in each episode."""
        return np.add.reduceat(self.live, self.starts[:-1], dtype=np.int64)

    def rows_of(self, episodes: Array) -> Array:
        """The live rows of these episodes, in their order."""
        spans = np.diff(self.starts)[episodes]
        rows = np.repeat(self.starts[episodes], spans) + steps_within(spans)
        return rows[self.live[rows]]  # type: ignore[no-any-return]

    def uses(self, rows: Array) -> Array:
        """[rows, heads] bool: the heads that play a part in these rows' actions."""
        if self.interface.functions:
            return self.interface.uses[self.actions[rows, 0]]  # type: ignore[no-any-return]
        return np.ones((len(rows), len(self.interface.heads)), bool)

    def action_counts(self, rows: Array) -> list[Array]:
        """For each head, how often these rows use each of its values."""
        actions, used = self.actions[rows], self.uses(rows)
        return [
            np.bincount(actions[used[:, index], index], minlength=head.size)
            for index, head in enumerate(self.interface.heads)
        ]

    def checksum(self) -> int:
        checksum = 0
        for array in (*self.inputs.values(), self.actions, self.rewards, self.terminated):
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return checksum


def steps_within(lengths: Array) -> Array:
    """0 to length - 1 for each of `lengths`, end to end."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
