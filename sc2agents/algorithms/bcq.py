"""Q-learning from a fixed log: plain, and batch-constrained (BCQ, Fujimoto et al. 2019)."""

import copy
from typing import Any, TypeVar

import torch
from pydantic import Field
from torch import Tensor

from sc2agents.action_values import action_values
from sc2agents.algorithms.logged import LoggedLearner, LoggedOptions, first_inputs
from sc2agents.learner import Statistics
from sc2agents.networks.network import Network
from sc2agents.optimiser import Optimiser, Turn
from sc2agents.returns import n_step_returns
from sc2agents.rollout import Inputs, Rollout
from sc2gym.errors import UsageError


class OfflineDQNOptions(LoggedOptions):
    n_step: int = Field(4, ge=1, le=100)
    target_rate: float = Field(0.04, gt=0, le=1)  # how far the target moves at each update


class BCQOptions(OfflineDQNOptions):
    threshold: float = Field(0.3, ge=0, le=1)  # the paper's tau
    caution: float = Field(0.5, ge=0, le=1000)  # 0 gives the paper's policy


OptionsT = TypeVar("OptionsT", bound=OfflineDQNOptions)


class OfflineDQN(LoggedLearner[OptionsT]):
    """Double, dueling, n-step DQN, on actions that occur somewhere in the log."""

    learns_action_values = True

    def __init__(self, network: Network, optimiser: Optimiser, options: OptionsT) -> None:
        super().__init__(network, optimiser, options)
        if not network.body.scores_every_pixel:
            raise UsageError(
                "Q-learning needs a network that values every action, which one that reads a list "
                "does not. Use --algo=bc, or episodes with feature layers and --network=compact."
            )
        self.target = copy.deepcopy(network).requires_grad_(False)
        pairs = list(zip(self.target.weights(), network.weights(), strict=True))
        self._followed = [pair for pair in pairs if pair[0].is_floating_point()]

    def choose(self, inputs: Inputs) -> Tensor:
        """[N, heads]: the actions whose values are learned."""
        return self.support(self.network(inputs).policy, inputs).mode()  # type: ignore[no-any-return]

    @torch.no_grad()
    def targets(self, rollout: Rollout) -> Tensor:
        """[N], for the first step of each stretch."""
        rewards, discounts = rollout.discounted(self.options.gamma)
        parts = n_step_returns(rewards, discounts, rollout.live, self.options.n_step)
        returns, discount, length = (part[0] for part in parts)
        stretches = torch.arange(len(length), device=length.device)
        later = {name: stacked[length, stretches] for name, stacked in rollout.inputs.items()}
        value = action_values(
            self.target(later), self.choose(later), self.target.return_scale.value
        )
        return returns + discount * value

    def errors(self, rollout: Rollout, targets: Tensor) -> Tensor:
        """[N], in the running scale of the returns."""
        scale = self.network.return_scale.value.clone()
        q = action_values(self.network(first_inputs(rollout)), rollout.actions[0], scale)
        return (q - targets) / scale

    def update(self, rollout: Rollout, progress: float) -> Statistics:
        targets = self.targets(rollout)
        self.network.return_scale.track(targets)
        # Squared, since Huber's loss learns the median of a noisy reward and not its mean.
        loss = 0.5 * self.errors(rollout, targets).square().mean()
        norm = self.optimiser.minimise(loss, progress)
        with torch.no_grad():
            for slow, fast in self._followed:
                slow.lerp_(fast, self.options.target_rate)
        return {"value_loss": loss, "mean_q": targets.mean(), "gradient_norm": norm}

    def validation_losses(self, rollout: Rollout) -> Tensor:
        return 0.5 * self.errors(rollout, self.targets(rollout)).square()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"target": self.target.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.target.load_state_dict(state["target"])


class BCQ(OfflineDQN[BCQOptions]):
    """Chooses only among the actions that the logging policy would plausibly have taken."""

    models_behaviour = True

    def __init__(self, network: Network, optimiser: Optimiser, options: BCQOptions) -> None:
        super().__init__(network, optimiser, options)
        assert self.support.behaviour is not None
        self.behaviour = self.support.behaviour
        self.imitation = Optimiser(self.behaviour, options)
        self.support.threshold.fill_(options.threshold)

    def update(self, rollout: Rollout, progress: float) -> Statistics:
        statistics = super().update(rollout, progress)
        log_probs, _ = self.behaviour(first_inputs(rollout)).policy.evaluate(rollout.actions[0])
        imitation_loss = -log_probs.mean()
        self.imitation.minimise(imitation_loss, progress)

        # Where action values differ by less than their error, the largest is an accident, and
        # following it can trap the agent. So the log's preference counts as much as that error.
        error = (2 * statistics["value_loss"].detach()).sqrt()
        self.support.pull.lerp_(self.options.caution * error, 0.01)
        return statistics | {"imitation_loss": imitation_loss}

    def turn_at(self, turn: Turn) -> None:
        self.optimiser.turn = self.imitation.turn = turn

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"imitation": self.imitation.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.imitation.load_state_dict(state["imitation"])
