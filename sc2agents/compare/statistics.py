"""Statistics over seeds, after Agarwal et al. 2021 (arXiv 2108.13264)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from sc2gym.batch import Array

CONFIDENCE = 0.95
ENOUGH_SEEDS = 5
WINDOW_EPISODES = 20
_BATCH = 1000  # resamples


class Estimate(NamedTuple):
    """Numbers, or arrays for the points of a curve. One seed gives NaN for `low` and `high`."""

    value: Array
    low: Array
    high: Array


def iqm(scores: Array, axis: int = 0) -> Array:
    """The interquartile mean: of what is left without the lowest and highest n // 4."""
    count = scores.shape[axis]
    middle = np.sort(scores, axis).take(range(count // 4, count - count // 4), axis)
    return middle.mean(axis)  # type: ignore[no-any-return]


def estimate(*strata: Array, resamples: int = 10_000) -> Estimate:
    """The interquartile mean over all seeds, with a bootstrap interval.

    A stratum is [seeds, ...], the scores on one map, and is resampled within itself. The plain
    percentile interval is too narrow for few seeds, so it is widened as Student's t widens the
    normal one (the expanded percentile interval of Hesterberg 2014, arXiv 1411.5279).
    """
    value, fewest = iqm(np.concatenate(strata)), min(map(len, strata))
    if fewest < 2 or not resamples:
        return Estimate(value, value * math.nan, value * math.nan)
    t = special.stdtrit(sum(len(stratum) - 1 for stratum in strata), (1 + CONFIDENCE) / 2)
    tail = special.ndtr(-t * math.sqrt(fewest / (fewest - 1)))
    random, means = np.random.default_rng(0), []
    # Sorted, since the order of the runs must not matter, and with the seeds last, which is faster.
    ordered = [np.moveaxis(np.sort(stratum, 0), 0, -1) for stratum in strata]
    for _ in range(0, resamples, _BATCH):
        picks = (random.integers(len(stratum), size=(_BATCH, len(stratum))) for stratum in strata)
        resampled = [each[..., pick] for each, pick in zip(ordered, picks, strict=True)]
        means.append(iqm(np.concatenate(resampled, -1), -1))
    return Estimate(value, *np.quantile(np.concatenate(means, -1), [tail, 1 - tail], -1))


def smoothed(scores: Array, episodes: Array) -> Array:
    """At each row, the mean score over the fewest latest rows that hold WINDOW_EPISODES episodes.

    `scores` [rows] are means over `episodes` [rows] each. Before a window is full, it is NaN.
    """
    played, total = (np.concatenate([[0], np.cumsum(x)]) for x in (episodes, scores * episodes))
    first = np.searchsorted(played, played[1:] - min(WINDOW_EPISODES, played[-1]), "right") - 1
    means = (total[1:] - total[first.clip(0)]) / (played[1:] - played[first.clip(0)])
    return np.where(first >= 0, means, math.nan)


def first_reaching(threshold: float, times: Array, scores: Array) -> float:
    """The first of `times` at which the score is at least `threshold`, or infinity."""
    reached = np.flatnonzero(scores >= threshold)
    return float(times[reached[0]]) if len(reached) else math.inf


def normalised(scores: Array, random: float, grandmaster: float) -> Array:
    return (scores - random) / (grandmaster - random)
