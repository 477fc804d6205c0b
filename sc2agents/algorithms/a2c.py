"""Advantage actor-critic (Mnih et al. 2016). a3c.py runs this same update in many processes."""

from pydantic import Field

from sc2agents.algorithms.actor_critic import (
    ActorCriticOptions,
    advantages_and_returns,
    scaled_advantages,
)
from sc2agents.learner import Learner, Statistics
from sc2agents.losses import critic_term, live_mean
from sc2agents.rollout import Rollout


class A2COptions(ActorCriticOptions):
    learning_rate: float = Field(2e-3, gt=0)


class A2C(Learner[A2COptions]):
    def update(self, rollout: Rollout, progress: float) -> Statistics:
        """One step on T decisions in N games. Tensors are [T, N], and only `live` entries count."""
        options, network, live = self.options, self.network, rollout.live

        # log pi(a|s), H(pi(s)) and V(s) for every step, with gradients.
        now = network.replay(rollout)

        # The advantage A: how much better each decision turned out than the critic expected.
        values = network.bootstrapped(rollout, now.values, now.state)  # [T + 1, N], no gradients
        has_waits = network.interface.has_waits
        advantages, returns = advantages_and_returns(rollout, values, options, has_waits)

        # Measure in the returns' own scale, so that the size of the rewards does not matter.
        scale = network.return_scale.value
        advantages = scaled_advantages(advantages, rollout, scale, options)

        # Make actions likelier in proportion to A, move V(s) to the return, and keep exploring.
        policy_loss = -live_mean(advantages * now.log_probs, live)
        value_loss = 0.5 * live_mean(((returns - now.values) / scale).square(), live)
        entropy = live_mean(now.entropies, live)
        critic = critic_term(value_loss, options.value_weight, options.least_value_loss)
        loss = policy_loss + critic - options.entropy_weight_at(self.onward(progress)) * entropy

        gradient_norm = self.optimiser.minimise(loss, progress)
        network.return_scale.track(returns, live, keep_values=options.popart)
        return {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "gradient_norm": gradient_norm,
        }
