"""Targets for learning, from T steps of N games.

`rewards`, `discounts` and `live` are [T, N] and `values` is [T + 1, N], as in a `Rollout`. A step
that is not live has no error of its own and passes none back, which ends every sum at an episode's
last observation.
"""

import torch
from torch import Tensor

from sc2agents.errors import check_shapes


def horizon(episode_steps: float) -> float:
    """The recipe's 1 / (1 - gamma). It is one formula for every length of episode."""
    return max(episode_steps / 3, 2)


def discounted_sums(terms: Tensor, decays: Tensor) -> Tensor:
    """[T, N]: x[t] = terms[t] + decays[t] * x[t + 1], from x[T] = 0."""
    check_shapes(terms.shape, decays=decays)
    sums = [terms[-1]]
    for t in reversed(range(len(terms) - 1)):
        sums.append(torch.addcmul(terms[t], decays[t], sums[-1]))
    return torch.stack(sums[::-1])


def td_errors(rewards: Tensor, discounts: Tensor, values: Tensor, live: Tensor) -> Tensor:
    """[T, N]: r + gamma V(s') - V(s)."""
    check_shapes(live.shape, rewards=rewards, discounts=discounts)
    check_shapes((len(live) + 1, *live.shape[1:]), values=values)
    return live * (rewards + discounts * values[1:] - values[:-1])


def generalised_advantages(
    rewards: Tensor, discounts: Tensor, values: Tensor, live: Tensor, lam: float
) -> Tensor:
    """[T, N]: GAE (Schulman et al. 2016). With lam = 1 it is A3C's n-step advantage."""
    return discounted_sums(td_errors(rewards, discounts, values, live), lam * discounts * live)


def vtrace(
    rewards: Tensor,
    discounts: Tensor,
    values: Tensor,
    live: Tensor,
    ratios: Tensor,
    lam: float = 1.0,
    max_rho: float = 1.0,
    max_c: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """V-trace (Espeholt et al. 2018): value targets and policy-gradient advantages, each [T, N].

    `ratios` [T, N] is pi(a|s) / mu(a|s), the learner's probability over the actor's. Where it is 1
    the advantages are `generalised_advantages`.
    """
    check_shapes(live.shape, ratios=ratios)
    rho, c = ratios.clamp(max=max_rho), lam * ratios.clamp(max=max_c)
    errors = td_errors(rewards, discounts, values, live)
    corrections = discounted_sums(rho * errors, c * discounts * live)  # v_s - V(x_s)
    next_corrections = torch.cat([corrections[1:], torch.zeros_like(corrections[:1])])
    advantages = rho * (errors + lam * discounts * live * next_corrections)
    return values[:-1] + corrections, advantages


def n_step_returns(
    rewards: Tensor, discounts: Tensor, live: Tensor, n: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The parts of an n-step target, R + discount * V(s[t + length]), each [T, N].

    Returns R, discount and length, which is under `n` where the episode or the rollout ends.
    """
    check_shapes(live.shape, rewards=rewards, discounts=discounts)
    total, discount = torch.zeros_like(rewards), torch.ones_like(rewards)
    length, going = torch.zeros_like(live, dtype=torch.int64), torch.ones_like(live)
    for k in range(min(n, len(rewards))):
        now = slice(len(rewards) - k)  # the steps that have a k-th successor
        going = going[now] & live[k:]
        total[now] += going * discount[now] * rewards[k:]
        discount[now] *= torch.where(going, discounts[k:], 1.0)
        length[now] += going
    return total, discount, length
