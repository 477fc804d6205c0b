"""Judges a trained agent on logged episodes that it did not learn from."""

import copy
import dataclasses

import torch
from torch import Tensor

from sc2agents.action_values import action_values
from sc2agents.agents import TrainedAgent
from sc2agents.algorithms.bcq import OfflineDQN, OfflineDQNOptions
from sc2agents.algorithms.logged import first_inputs
from sc2agents.datasets.dataset import Dataset
from sc2agents.distributions import Policy
from sc2agents.networks import build_network
from sc2agents.networks.vectors import standardise
from sc2agents.offline import estimators
from sc2agents.offline.validation import Split, batches
from sc2agents.optimiser import Optimiser
from sc2agents.rollout import Inputs, Rollout
from sc2agents.runners.dataset import DatasetRunner
from sc2gym.batch import Array

_MOST_UPDATES = 2000
_BACKUPS = 400  # about how many steps back a reward should travel
_DRAWS = 16  # of a stochastic policy's action, for the value of a state
_FEWEST_EFFECTIVE = 10


@dataclasses.dataclass(frozen=True)
class Estimates:
    """Of the mean discounted return. None is an estimate that could not be made."""

    weighted_importance_sampling: float | None
    doubly_robust: float | None
    effective_sample_size: float
    episodes: int
    logged: float  # the logging policy's own, on the same episodes
    gamma: float

    def __str__(self) -> str:
        def shown(value: float | None) -> str:
            return "none" if value is None else f"{value:.4g}"

        lines = [
            f"Off-policy estimates of the return, discounted by {self.gamma:g}, on "
            f"{self.episodes:,} held-out episodes:",
            f"  weighted importance sampling  {shown(self.weighted_importance_sampling)}",
            f"  doubly robust                 {shown(self.doubly_robust)}",
            f"  effective sample size         {self.effective_sample_size:.1f} episodes",
            f"  the log itself                {shown(self.logged)}",
        ]
        if self.effective_sample_size < _FEWEST_EFFECTIVE:
            lines.append("Warning: too few logged episodes act as this agent does to trust these.")
        return "\n".join(lines)


def _policy(agent: TrainedAgent, inputs: Inputs) -> Policy:
    return agent.supported(agent.network(inputs), inputs).policy


@torch.no_grad()
def _probabilities(agent: TrainedAgent, rollout: Rollout) -> Tensor:
    """[N]: with which the agent takes the first action of each stretch."""
    policy, actions = _policy(agent, first_inputs(rollout)), rollout.actions[0]
    if agent._always_greedy:
        return (policy.total((policy.mode() != actions).unbind(1), actions) == 0).double()
    return policy.evaluate(actions)[0].double().exp()


class _FittedEvaluation(OfflineDQN[OfflineDQNOptions]):
    """Learns the action values of a fixed agent (Le et al. 2019), as the doubly robust model."""

    def __init__(self, agent: TrainedAgent, data: Dataset, rows: Array) -> None:
        network = copy.deepcopy(agent.network)
        self.updates = min(agent.config.run.steps, _MOST_UPDATES)
        options = OfflineDQNOptions(
            gamma=agent.config.learner.gamma,
            batch_size=agent.config.flat()["batch_size"],
            n_step=1,
            target_rate=min(_BACKUPS / self.updates, 0.5),
            learning_rate=2e-3,
        )
        if not agent._always_greedy:  # a policy's logits are no start for action values
            network = build_network(network.interface, agent.config.network).to(network.device)
            standardise(network, data.inputs, rows)
        super().__init__(network, Optimiser(network, options), options)
        self.agent = agent
        self.runner = DatasetRunner(
            self, data, rows, (1, options.batch_size), agent.config.run.seed
        )

    def fit(self) -> None:
        for update in range(self.updates):
            self.runner.advance(update / self.updates)

    def choose(self, inputs: Inputs) -> Tensor:
        return self._draw(_policy(self.agent, inputs))

    def _draw(self, policy: Policy) -> Tensor:
        return policy.mode() if self.agent._always_greedy else policy.sample()[0]

    @torch.no_grad()
    def values(self, rollout: Rollout) -> Tensor:
        """[2, N]: Q(s, a) and V(s) at the first step of each stretch."""
        inputs = first_inputs(rollout)
        output, policy = self.network(inputs), _policy(self.agent, inputs)
        draws = [self._draw(policy) for _ in range(1 if self.agent._always_greedy else _DRAWS)]
        scale = self.network.return_scale.value
        q = torch.stack([action_values(output, a, scale) for a in (rollout.actions[0], *draws)])
        return torch.stack([q[0], q[1:].mean(0)])


def estimate(agent: TrainedAgent, data: Dataset, split: Split) -> Estimates:
    """The data must have probabilities, and the split some validation episodes."""
    assert data.probabilities is not None
    config, rows = agent.config, data.rows_of(split.validation)
    gamma, lengths = config.learner.gamma, data.lengths[split.validation]
    judged, timed = [], []
    for batch in batches(data, rows, 1, agent.network.device):
        judged.append(_probabilities(agent, batch))
        timed.append(torch.cat(batch.discounted(gamma)))
    rewards, gammas = torch.cat(timed, 1).double().cpu().numpy()
    ratios = torch.cat(judged).cpu().numpy() / data.probabilities[rows]
    doubly_robust = None
    if agent.network.body.scores_every_pixel:
        model = _FittedEvaluation(agent, data, data.rows_of(split.training))
        model.fit()
        parts = [model.values(batch) for batch in batches(data, rows, 1, agent.network.device)]
        q, v = torch.cat(parts, 1).double().cpu().numpy()
        doubly_robust = estimators.doubly_robust(ratios, rewards, q, v, lengths, gammas)
    return Estimates(
        estimators.weighted_importance_sampling(ratios, rewards, lengths, gammas),
        doubly_robust,
        estimators.effective_sample_size(estimators.episode_weights(ratios, lengths)),
        len(lengths),
        float(estimators.discounted_returns(rewards, lengths, gammas).mean()),
        gamma,
    )
