"""Advantage actor-critic (Mnih et al. 2016). Run without locks in many processes, it is A3C."""

from typing import Literal

from pydantic import Field

from sc2agents import losses
from sc2agents.algorithms.actor_critic import ActorCriticOptions, scaled_advantages, total_loss
from sc2agents.learner import Learner, Statistics
from sc2agents.returns import generalised_advantages
from sc2agents.rollout import Rollout


class A2COptions(ActorCriticOptions):
    learning_rate: float = Field(2e-3, gt=0)


class A3COptions(A2COptions):
    optimiser: Literal["adam", "rmsprop", "muon"] = "rmsprop"
    learning_rate: float = Field(1e-3, gt=0)


class A2C(Learner[A2COptions]):
    def update(self, rollout: Rollout, progress: float) -> Statistics:
        options, network, live = self.options, self.network, rollout.live

        # log pi(a|s), H(pi(s)) and V(s) for every step, with gradients.
        now = network.replay(rollout)

        # The advantage A: how much better each step turned out than the critic expected.
        values = network.bootstrapped(rollout, now.values, now.state)
        advantages = generalised_advantages(
            rollout.rewards, rollout.discounts(options.gamma), values, live, options.gae_lambda
        )
        returns = values[:-1] + advantages

        # Make actions likelier in proportion to A, and move V(s) towards the return.
        scale = network.return_scale.value
        advantages = scaled_advantages(advantages, live, scale, options)
        policy_loss = losses.policy_gradient_loss(now.log_probs, advantages, live)
        loss, statistics = total_loss(policy_loss, now, returns, live, scale, options)
        statistics["gradient_norm"] = self.optimiser.minimise(loss, progress)
        network.return_scale.track(returns, live, keep_values=options.popart)
        return statistics
