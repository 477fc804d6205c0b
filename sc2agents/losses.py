"""The terms that the algorithms minimise. Every tensor is [T, N], and only `live` steps count."""

import torch
from torch import Tensor

from sc2agents import group
from sc2agents.errors import check_shapes


def live_mean(values: Tensor, live: Tensor) -> Tensor:
    """Over the whole batch, of which other learners may hold a part."""
    check_shapes(live.shape, values=values)
    part, count = values.where(live, 0.0).sum(), live.sum()
    if group.size() > 1:
        whole, count = group.total(torch.stack([part.detach(), count]))
        # The whole's value with this part's gradient, scaled for `minimise` to average.
        part = whole + group.size() * (part - part.detach())
    return part / count.clamp(min=1)


def standardised(advantages: Tensor, live: Tensor) -> Tensor:
    """Zero mean and unit variance. One sample, or equal ones, give zeros."""
    centred = advantages - live_mean(advantages, live)
    return centred / (live_mean(centred.square(), live).sqrt() + 1e-5)


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor, live: Tensor) -> Tensor:
    """Its gradient is -A grad log pi(a|s)."""
    check_shapes(live.shape, log_probs=log_probs, advantages=advantages)
    return -live_mean(log_probs * advantages, live)


def clipped_surrogate_loss(ratios: Tensor, advantages: Tensor, live: Tensor, clip: float) -> Tensor:
    """PPO's objective (Schulman et al. 2017, equation 7), negated."""
    check_shapes(live.shape, ratios=ratios, advantages=advantages)
    clipped = ratios.clamp(1 - clip, 1 + clip)
    return -live_mean(torch.minimum(ratios * advantages, clipped * advantages), live)


def value_loss(errors: Tensor, live: Tensor) -> Tensor:
    return 0.5 * live_mean(errors.square(), live)


def critic_term(loss: Tensor, weight: float, least: float) -> Tensor:
    """`weight` times the critic's `loss`, with more weight where that would come to under `least`.

    A good player's returns are large and its critic's errors small beside them. Standardised
    advantages stay as large as ever, so the layers that both share would serve the policy alone.
    """
    check_shapes((), loss=loss)
    if not least:
        return weight * loss
    return (least / (loss.detach() + 1e-8)).clamp(min=weight) * loss
