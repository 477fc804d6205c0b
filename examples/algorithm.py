"""An algorithm of your own: A2C with self-imitation, which learns more from pleasant surprises.

    sc2agents train --import=algorithm --algo=imitate --set imitation_weight=0.2

The extra term is the policy loss of Oh et al. 2018, here on the latest rollout and not on a replay.
"""

import sc2agents
from sc2agents.losses import live_mean, standardised
from sc2agents.returns import generalised_advantages


@sc2agents.register_algorithm("imitate", like="a2c")  # takes a2c's options, recipes and runner
class SelfImitation(sc2agents.A2C):
    class Options:
        imitation_weight: float = 0.1

    def update(self, rollout, progress):
        """Tensors are [T steps, N games], and only the `live` entries count."""
        options, network, live = self.options, self.network, rollout.live
        now = network.replay(rollout)
        values = network.bootstrapped(rollout, now.values, now.state)
        rewards, discounts = rollout.discounted(options.gamma)  # by game time, as the agent waits
        advantages = generalised_advantages(rewards, discounts, values, live, options.gae_lambda)
        returns, scale = values[:-1] + advantages, network.return_scale.value

        policy_loss = -live_mean(standardised(advantages / scale, live) * now.log_probs, live)
        imitation_loss = -live_mean((advantages / scale).clamp(min=0) * now.log_probs, live)
        value_loss = 0.5 * live_mean(((returns - now.values) / scale).square(), live)
        entropy = live_mean(now.entropies, live)
        loss = policy_loss + options.value_weight * value_loss - options.entropy_weight * entropy

        self.optimiser.minimise(loss + options.imitation_weight * imitation_loss, progress)
        network.return_scale.track(returns, live, keep_values=options.popart)
        return {"imitation_loss": imitation_loss, "entropy": entropy}  # these are logged
