"""Off-policy estimates of a policy's discounted return, from episodes that another policy played.

Arrays are [S]: the steps of E episodes end to end, with `lengths` [E]. `ratios` is
pi(a|s) / mu(a|s), the judged policy's probability of each logged action over the logging policy's.
"""

import numpy as np

from sc2agents.datasets.dataset import steps_within
from sc2gym.batch import Array

Gamma = float | Array  # what the next step is worth: one number, or [S] where steps differ in time


def episode_weights(ratios: Array, lengths: Array) -> Array:
    """[E], adding up to 1. All are 0 if the policy would have left every episode's path."""
    final = _log_products(ratios, lengths)[lengths.cumsum() - 1]
    return _shares(final, np.logaddexp.reduce(final))


def effective_sample_size(weights: Array) -> float:
    """How many episodes of the policy's own these [E] weighted ones are worth."""
    return float(1 / np.square(weights).sum()) if weights.any() else 0.0


def discounted_returns(rewards: Array, lengths: Array, gamma: Gamma) -> Array:
    """[E]"""
    return np.add.reduceat(_discounts(gamma, lengths) * rewards, lengths.cumsum() - lengths)


def weighted_importance_sampling(
    ratios: Array, rewards: Array, lengths: Array, gamma: Gamma
) -> float | None:
    weights = episode_weights(ratios, lengths)
    return float(weights @ discounted_returns(rewards, lengths, gamma)) if weights.any() else None


def doubly_robust(
    ratios: Array, rewards: Array, q: Array, v: Array, lengths: Array, gamma: Gamma
) -> float:
    """The weighted form (Thomas and Brunskill 2016), given a model's Q(s, a) and V(s) for pi.

    It is right in the limit if either the ratios or the model is. From the step at which no
    episode has weight left, it rests on the model alone.
    """
    t, log_weights = steps_within(lengths), _log_products(ratios, lengths)
    # An episode that has ended keeps its last weight, and goes on with rewards of 0.
    running, ended = np.full((2, lengths.max() + 1), -np.inf)
    np.logaddexp.at(running, t, log_weights)
    np.logaddexp.at(ended, lengths, log_weights[lengths.cumsum() - 1])
    weights = _shares(log_weights, np.logaddexp(running, np.logaddexp.accumulate(ended))[t])
    earlier = np.where(t == 0, 1 / len(lengths), np.roll(weights, 1))
    return float(_discounts(gamma, lengths) @ (weights * (rewards - q) + earlier * v))


def _discounts(gamma: Gamma, lengths: Array) -> Array:
    """[S]: what each step is worth at its episode's start."""
    before = np.where(steps_within(lengths) == 0, 1.0, np.roll(gamma, 1))
    return np.exp(_log_products(before, lengths))  # type: ignore[no-any-return]


def _log_products(ratios: Array, lengths: Array) -> Array:
    """[S]: the log of the product of an episode's ratios so far, which itself would overflow."""

    def so_far(terms: Array) -> Array:
        totals = terms.cumsum()
        return totals - np.repeat((totals - terms)[lengths.cumsum() - lengths], lengths)

    logs = np.log(np.where(ratios > 0, ratios, 1.0))
    return np.where(so_far((ratios == 0).astype(int)) > 0, -np.inf, so_far(logs))


def _shares(log_parts: Array, log_totals: Array) -> Array:
    return np.exp(log_parts - np.where(np.isfinite(log_totals), log_totals, 0.0))
