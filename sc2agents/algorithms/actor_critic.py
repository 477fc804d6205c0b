"""The options of every actor-critic, and the parts of A2C's loss that PPO and IMPALA reuse."""

import torch
from pydantic import Field
from torch import Tensor

from sc2agents import group, losses
from sc2agents.errors import check_shapes
from sc2agents.learner import LearnerOptions, Statistics
from sc2agents.networks.network import Replayed
from sc2agents.returns import generalised_advantages, td_errors
from sc2agents.rollout import Rollout
from sc2gym.spec import FUNCTIONS


class ActorCriticOptions(LearnerOptions):
    gae_lambda: float = Field(0.95, ge=0, le=1)
    value_weight: float = Field(0.5, ge=0)
    least_value_loss: float = Field(0.0, ge=0)  # see losses.critic_term
    entropy_weight: float = Field(1e-3, ge=0)
    # The bonus falls in a straight line to this share of its first weight.
    final_entropy_weight: float = Field(1.0, ge=0, le=1)
    detours: float = Field(0.0, ge=0, le=1)  # see runners/detours.py
    refusal_weight: float = Field(0.0, ge=0)  # see needless_refusals
    # Otherwise advantages are measured in the running scale of the returns.
    standardise_advantages: bool = False
    # Without it the values rise faster at first, but can run away when gamma is near 1.
    popart: bool = True

    def entropy_weight_at(self, progress: float) -> float:
        return self.entropy_weight * (1 - min(progress, 1) * (1 - self.final_entropy_weight))

    @property
    def critic_rate(self) -> float:
        """With PopArt the critic has to climb to rising returns by its own steps. While it lags,
        every advantage is positive unless they are standardised, and the policy drifts."""
        lags = self.popart and not self.standardise_advantages and self.optimiser != "muon"
        return 10.0 if lags else 1.0


def on_pace(
    rewards: Tensor, discounts: Tensor, values: Tensor, live: Tensor, waits: Tensor
) -> Tensor:
    """[T, N] rewards whose TD errors are centred by game time, and not by decision.

    A critic that lags is wrong by so much for each step that passes. Left in, that error would
    favour long waits while the policy improves, and short ones once it slips.
    """
    check_shapes(live.shape, waits=waits)
    errors = td_errors(rewards, discounts, values, live)
    return rewards - waits * losses.live_mean(errors, live) / losses.live_mean(waits, live).clamp(
        min=1
    )


def advantages_and_returns(
    rollout: Rollout, values: Tensor, options: ActorCriticOptions, has_waits: bool
) -> tuple[Tensor, Tensor]:
    """Each [T, N], by GAE from `values` [T + 1, N]: for the policy, and for the critic."""
    (rewards, discounts), live = rollout.discounted(options.gamma), rollout.live
    advantages = generalised_advantages(rewards, discounts, values, live, options.gae_lambda)
    returns = values[:-1] + advantages
    if has_waits:
        rewards = on_pace(rewards, discounts, values, live, rollout.waits)
        advantages = generalised_advantages(rewards, discounts, values, live, options.gae_lambda)
    return advantages, returns


def needless_refusals(rollout: Rollout) -> Tensor:
    """[T, N]: 1 for a call that the game refused, less that share of its function's calls.

    A refused call costs no reward, so an aim that drifts to where nothing can be built would stay
    there. Taken off the advantage, this mends the aim, and leaves the function as likely as it was.
    """
    function, refused, live = rollout.actions[..., 0], rollout.refused, rollout.live
    counts = torch.stack([refused & live, live]).flatten(1).float()
    tally = counts.new_zeros(2, len(FUNCTIONS)).index_add_(1, function.flatten(), counts)
    refusals, calls = group.total(tally)
    return refused.float() - (refusals / calls.clamp(min=1))[function]


def scaled_advantages(
    advantages: Tensor, rollout: Rollout, return_scale: Tensor, options: ActorCriticOptions
) -> Tensor:
    """[T, N] advantages that are the same whatever the size of the rewards."""
    advantages = advantages / return_scale
    if options.standardise_advantages:
        advantages = losses.standardised(advantages, rollout.live)
    if options.refusal_weight:
        advantages = advantages - options.refusal_weight * needless_refusals(rollout)
    return advantages


def total_loss(
    policy_loss: Tensor,
    now: Replayed,
    targets: Tensor,
    live: Tensor,
    return_scale: Tensor,
    options: ActorCriticOptions,
    progress: float,
) -> tuple[Tensor, Statistics]:
    """The policy's loss, plus the critic's error on `targets` [T, N], less an entropy bonus."""
    value_loss = losses.value_loss((now.values - targets) / return_scale, live)
    entropy = losses.live_mean(now.entropies, live)
    critic_term = losses.critic_term(value_loss, options.value_weight, options.least_value_loss)
    loss = policy_loss + critic_term - options.entropy_weight_at(progress) * entropy
    return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
