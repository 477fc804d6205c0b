"""IMPALA (Espeholt et al. 2018): actor-critic on slightly stale experience, mended by V-trace."""

from pydantic import Field

from sc2agents import losses
from sc2agents.algorithms.actor_critic import (
    ActorCriticOptions,
    on_pace,
    scaled_advantages,
    total_loss,
)
from sc2agents.learner import Learner, Statistics
from sc2agents.returns import vtrace
from sc2agents.rollout import Rollout


class ImpalaOptions(ActorCriticOptions):
    learning_rate: float = Field(1.5e-3, gt=0)
    max_rho: float = Field(1.0, gt=0)  # decides which policy's value is learned
    max_c: float = Field(1.0, gt=0)  # decides how far back a correction reaches


class Impala(Learner[ImpalaOptions]):
    def update(self, rollout: Rollout, progress: float) -> Statistics:
        options, network, live = self.options, self.network, rollout.live
        now = network.replay(rollout)

        # The actors' policy mu is a few updates behind the learner's pi.
        ratios = (now.log_probs.detach() - rollout.log_probs).exp()
        values = network.bootstrapped(rollout, now.values, now.state)
        rewards, discounts = rollout.discounted(options.gamma)
        trace = ratios, options.gae_lambda, options.max_rho, options.max_c
        targets, advantages = vtrace(rewards, discounts, values, live, *trace)
        if network.interface.has_waits:
            rewards = on_pace(rewards, discounts, values, live, rollout.waits)
            _, advantages = vtrace(rewards, discounts, values, live, *trace)

        scale = network.return_scale.value
        advantages = scaled_advantages(advantages, rollout, scale, options)
        policy_loss = losses.policy_gradient_loss(now.log_probs, advantages, live)
        loss, statistics = total_loss(
            policy_loss, now, targets, live, scale, options, self.onward(progress)
        )
        statistics["gradient_norm"] = self.optimiser.minimise(loss, progress)
        network.return_scale.track(targets, live, keep_values=options.popart)
        return statistics | {"mean_rho": losses.live_mean(ratios.clamp(max=options.max_rho), live)}
