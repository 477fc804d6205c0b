import math

import numpy as np
import pytest

from sc2agents.compare import statistics


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([7], 7), ([1, 2, 9], 4), ([100, 2, 4, 0], 3), ([0, 1, 2, 6, 50], 3), (range(8), 3.5)],
)
def test_the_interquartile_mean(scores, expected):
    assert statistics.iqm(np.array(scores, float)) == pytest.approx(expected)


def test_intervals_worked_by_hand():
    # A quarter of the resamples of two seeds lie at each end.
    assert statistics.estimate(np.array([1.0, 3.0])) == (2, 1, 3)
    assert np.isnan(statistics.estimate(np.array([1.0]))[1:]).all()
    # Resampling within each map cannot change how many scores come from each.
    assert statistics.estimate(np.zeros(4), np.ones(4)) == (0.5, 0.5, 0.5)


def test_the_order_of_the_runs_does_not_matter():
    scores = np.random.default_rng(0).normal(size=12)
    assert statistics.estimate(scores) == pytest.approx(statistics.estimate(scores[::-1]))


@pytest.mark.parametrize(("seeds", "expected"), [(3, 0.75), (5, 0.94), (10, 0.95)])
def test_intervals_hold_the_truth_as_often_as_stated(seeds, expected):
    trials = np.random.default_rng(seeds).normal(size=(seeds, 600))
    _, low, high = statistics.estimate(trials, resamples=1000)
    three_errors = 3 * math.sqrt(expected * (1 - expected) / 600)
    assert ((low <= 0) & (high >= 0)).mean() == pytest.approx(expected, abs=three_errors)


def test_a_lucky_episode_does_not_reach_a_threshold():
    scores = statistics.smoothed(np.array([50.0, 0, 10, 30]), np.array([1, 19, 10, 30]))
    np.testing.assert_allclose(scores, [math.nan, 50 / 20, 100 / 29, 30])
    assert statistics.first_reaching(30, np.array([1, 2, 3, 4]), scores) == 4
    assert statistics.first_reaching(31, np.array([1, 2, 3, 4]), scores) == math.inf
