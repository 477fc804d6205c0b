"""Proximal policy optimisation (Schulman et al. 2017): several clipped steps on each rollout."""

from pydantic import Field

from sc2agents import losses
from sc2agents.algorithms.actor_critic import (
    ActorCriticOptions,
    advantages_and_returns,
    scaled_advantages,
    total_loss,
)
from sc2agents.learner import Learner, Statistics
from sc2agents.rollout import Rollout


class PPOOptions(ActorCriticOptions):
    unroll: int = Field(32, ge=1, le=10_000)
    standardise_advantages: bool = True
    epochs: int = Field(4, ge=1, le=100)
    minibatches: int = Field(2, ge=1, le=1024)
    clip: float = Field(0.2, gt=0, lt=1)

    @property
    def critic_rate(self) -> float:
        return 1.0  # it takes many steps on each rollout already


class PPO(Learner[PPOOptions]):
    def update(self, rollout: Rollout, progress: float) -> Statistics:
        options, network = self.options, self.network

        # Advantages and returns are worked out once, with the critic that acted.
        values = network.bootstrapped(rollout, rollout.values, rollout.state[-1])
        has_waits = network.interface.has_waits
        advantages, returns = advantages_and_returns(rollout, values, options, has_waits)
        scale = network.return_scale.value
        advantages = scaled_advantages(advantages, rollout, scale, options)

        for _ in range(options.epochs):
            for part, batch in rollout.minibatches(options.minibatches):
                live, now = batch.live, network.replay(batch)
                log_ratios = (now.log_probs - batch.log_probs).where(live, 0.0)
                ratios = log_ratios.exp()
                policy_loss = losses.clipped_surrogate_loss(
                    ratios, advantages[part], live, options.clip
                )
                loss, statistics = total_loss(
                    policy_loss, now, returns[part], live, scale, options, self.onward(progress)
                )
                statistics["gradient_norm"] = self.optimiser.minimise(loss, progress)

        network.return_scale.track(returns, rollout.live, keep_values=options.popart)
        # How far the policy had moved by the last minibatch.
        return statistics | {
            "kl": losses.live_mean(ratios - 1 - log_ratios, live),
            "clipped_share": losses.live_mean(((ratios - 1).abs() > options.clip).float(), live),
        }
