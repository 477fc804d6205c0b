"""Behaviour cloning: make the demonstrated actions likely."""

from pydantic import Field
from torch import Tensor

from sc2agents import losses
from sc2agents.algorithms.logged import LoggedLearner, LoggedOptions
from sc2agents.learner import Statistics
from sc2agents.returns import generalised_advantages
from sc2agents.rollout import Rollout


class BCOptions(LoggedOptions):
    learning_rate: float = Field(3e-3, gt=0)
    value_weight: float = Field(0.5, ge=0)
    least_value_loss: float = Field(0.0, ge=0)  # see losses.critic_term


class BC(LoggedLearner[BCOptions]):
    validation_chooses = True

    def update(self, rollout: Rollout, progress: float) -> Statistics:
        options, network, live = self.options, self.network, rollout.live
        now = network.replay(rollout)
        imitation_loss = -losses.live_mean(now.log_probs, live)

        # The critic learns too, or RL that starts from these weights would begin by undoing them.
        values = network.bootstrapped(rollout, now.values, now.state)
        rewards, discounts = rollout.discounted(options.gamma)
        returns = values[:-1] + generalised_advantages(rewards, discounts, values, live, 1)
        value_loss = losses.value_loss((now.values - returns) / network.return_scale.value, live)

        critic_term = losses.critic_term(value_loss, options.value_weight, options.least_value_loss)
        norm = self.optimiser.minimise(imitation_loss + critic_term, progress)
        network.return_scale.track(returns, live, keep_values=True)
        return {"imitation_loss": imitation_loss, "value_loss": value_loss, "gradient_norm": norm}

    def validation_losses(self, rollout: Rollout) -> Tensor:
        return -self.network.replay(rollout).log_probs[0]
