"""The one test behind every "won": exact with ties, on one map or across several.

An agent's scores are a list with an array [seeds] for each map.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sc2gym.batch import Array

LEVEL = 0.05
MOST_EXACT_RUNS = 120  # of two agents on a map. Beyond that, the normal curve is close enough.

Scores = Sequence[Array]


class Duel(NamedTuple):
    """Every run of one agent against every run of another on the same map."""

    won: float  # pairs, a tie counting half
    pairs: int
    p: float  # two-sided
    least_p: float  # that so many seeds could give

    @property
    def share(self) -> float:
        return self.won / self.pairs


def duel(ours: Scores, theirs: Scores) -> Duel:
    """The Mann-Whitney test, summed over maps: if the agents are alike, every way of dealing each
    map's scores between them is as likely as the one that happened."""
    maps = [(len(a), _ranks(np.concatenate([a, b]))) for a, b in zip(ours, theirs, strict=True)]
    halves = sum(int(ranks[:n].sum()) - n * (n + 1) for n, ranks in maps)  # of pairs won
    pairs = sum(n * (len(ranks) - n) for n, ranks in maps)
    if max(len(ranks) for _, ranks in maps) <= MOST_EXACT_RUNS:
        each = (_chances(n, tuple(np.sort(ranks).tolist())) for n, ranks in maps)
        chances = functools.reduce(np.convolve, each)
        p = 2 * min(chances[halves:].sum(), chances[: halves + 1].sum())
    else:
        variance = sum(n * (len(r) - n) / (len(r) - 1) * r.var() for n, r in maps)
        p = math.erfc(abs(halves - pairs) / math.sqrt(2 * variance)) if variance else 1.0
    least_p = 2 / math.prod(math.comb(len(ranks), n) for n, ranks in maps)
    return Duel(halves / 2, pairs, min(float(p), 1.0), least_p)


def _ranks(scores: Array) -> Array:
    """Doubled, so that the mean rank which tied scores share is a whole number."""
    ordered = np.sort(scores)
    return ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right") + 1


@functools.lru_cache(1024)
def _chances(ours: int, ranks: tuple[int, ...]) -> Array:
    """Of winning each number of half pairs, with `ours` of the doubled `ranks` drawn at random."""
    least = ours * (ours + 1)
    ways = np.zeros((ours + 1, least + 2 * ours * (len(ranks) - ours) + 1))  # [ranks drawn, sum]
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank]  # NumPy reads what overlaps before it writes
    return ways[ours, least:] / math.comb(len(ranks), ours)  # type: ignore[no-any-return]


def doubt(duels: Sequence[Duel]) -> float:
    """The p of a leader's claim to beat every rival: that of its weakest duel."""
    return max((each.p if each.share > 0.5 else 1.0 for each in duels), default=1.0)


def upheld(doubts: Sequence[float]) -> list[bool]:
    """Which of a report's claims stand, so that chance alone upholds any in at most LEVEL of
    reports. This is Hochberg's step-up procedure."""
    passing = (p for rank, p in enumerate(sorted(doubts, reverse=True), 1) if p * rank < LEVEL)
    bar = next(passing, -1.0)
    return [p <= bar for p in doubts]
