"""Deep Q-learning (Mnih et al. 2015): double, dueling, n-step, and from a prioritised replay."""

import copy
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from sc2agents.action_values import action_values
from sc2agents.algorithms.replay_buffer import ReplayBuffer, Transitions
from sc2agents.learner import Learner, LearnerOptions, Statistics
from sc2agents.networks.network import Network
from sc2agents.optimiser import Optimiser
from sc2agents.options import Count
from sc2agents.rollout import Rollout
from sc2gym.errors import UsageError


class DQNOptions(LearnerOptions):
    unroll: int = Field(16, ge=1, le=10_000)
    max_grad_norm: float = Field(10.0, gt=0)
    replay_size: Count = 100_000
    warm_up: Count = 2_000  # steps stored before learning starts, also after a resume
    batch_size: int = Field(128, ge=1, le=65_536)
    replay_ratio: float = Field(8.0, gt=0, le=1000)  # samples learned from, for each step played
    n_step: int = Field(3, ge=1, le=100)
    target_period: Count = 100  # gradient steps between copies to the target network
    final_epsilon: float = Field(0.02, ge=0, le=1)
    exploration_share: float = Field(0.3, gt=0, le=1)  # of training, over which epsilon falls
    priority_exponent: float = Field(0.5, ge=0, le=1)  # 0 samples uniformly
    importance_exponent: float = Field(0.4, ge=0, le=1)  # rises to 1 as training ends


class DQN(Learner[DQNOptions]):
    learns_action_values = True

    def __init__(self, network: Network, optimiser: Optimiser, options: DQNOptions) -> None:
        super().__init__(network, optimiser, options)
        if network.state_size:
            raise UsageError(
                "DQN needs a network without memory. For memory, use a2c, a3c, ppo or impala."
            )
        if options.replay_size < (rows := (options.unroll + 1) * options.games):
            raise UsageError(f"replay_size must hold one rollout, which is {rows:,} steps.")
        self.target = copy.deepcopy(network).requires_grad_(False)
        self.replay = ReplayBuffer(network.interface, options.replay_size, network.device)
        self.gradient_steps = 0

    def epsilon(self, progress: float) -> float:
        fallen = min(self.onward(progress) / self.options.exploration_share, 1)
        return 1 - fallen * (1 - self.options.final_epsilon)

    def update(self, rollout: Rollout, progress: float) -> Statistics:
        options = self.options
        self.replay.add(rollout, options.gamma, options.n_step)
        statistics: Statistics = {}
        if self.replay.written >= options.warm_up and not self.replay.is_empty():
            batches = round(options.replay_ratio * rollout.live.numel() / options.batch_size)
            for _ in range(max(batches, 1)):
                statistics = self.learn(self.replay.sample(options.batch_size), progress)
        return statistics | {"epsilon": torch.tensor(self.epsilon(progress))}

    @torch.no_grad()
    def targets(self, batch: Transitions) -> Tensor:
        """[B]. Double Q-learning: the online network picks the later action from those available
        then, and the target network values it."""
        best = self.network(batch.later_inputs).policy.mode()
        later = action_values(self.target(batch.later_inputs), best, self.target.return_scale.value)
        return batch.returns + batch.discounts * later

    def learn(self, batch: Transitions, progress: float) -> Statistics:
        options, network = self.options, self.network
        targets = self.targets(batch)
        scale = network.return_scale.track(targets)
        q = action_values(network(batch.inputs), batch.actions, scale)
        errors = (q - targets) / scale

        # Surprising steps are replayed more often, and weighted down to make up for it.
        beta = options.importance_exponent + (1 - options.importance_exponent) * self.onward(
            progress
        )
        weights = (batch.probabilities.min() / batch.probabilities) ** beta
        huber = torch.nn.functional.huber_loss(errors, torch.zeros_like(errors), reduction="none")
        loss = (weights * huber).mean()
        norm = self.optimiser.minimise(loss, progress)
        surprises = errors.detach().abs() + 1e-3
        self.replay.prioritise(batch.rows, surprises**options.priority_exponent)

        self.gradient_steps += 1
        if self.gradient_steps % options.target_period == 0:
            self.target.load_state_dict(network.state_dict())
        return {"value_loss": loss, "mean_q": q.mean(), "gradient_norm": norm}

    def start_from(self, weights: dict[str, Tensor]) -> None:
        super().start_from(weights)
        self.target.load_state_dict(weights)

    def state_dict(self) -> dict[str, Any]:
        own = {"target": self.target.state_dict(), "gradient_steps": self.gradient_steps}
        return super().state_dict() | own

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.target.load_state_dict(state["target"])
        self.gradient_steps = state["gradient_steps"]
