"""How a run is doing: figures for its log, from rollouts, and one line if it is hopeless."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from sc2agents.networks.network import Network
from sc2agents.returns import generalised_advantages
from sc2agents.rollout import Rollout

_STEPS_BETWEEN_READINGS = 8192
_ENTROPY_ROWS = 64  # for which the policy is worked out again

_NEARLY_ALWAYS = 0.995
# A sign must last for this share of the budget, within these numbers of steps.
_PATIENCE, _LEAST_PATIENCE, _MOST_PATIENCE = 0.2, 20_000, 1_000_000
_EPISODES_WITHOUT_REWARD = 100


class Gauges:
    """One learner's. All figures but `rewarded` are read only now and then."""

    def __init__(self, network: Network, gamma: float, has_policy: bool) -> None:
        """Without `has_policy`, the network gives action values: no entropy, and no critic."""
        self._network, self._gamma, self._has_policy = network, gamma, has_policy
        self._steps_until_reading = 0
        self._was_ever_called = np.zeros(len(network.interface.functions), bool)

    def read(self, rollout: Rollout, on_device: Rollout) -> dict[str, float]:
        """`rollout` is on the CPU, and `on_device` is the same beside the network."""
        live = rollout.live.numpy()
        if not (steps := int(live.sum())):
            return {}
        figures = {"rewarded": float(np.count_nonzero(rollout.rewards.numpy()) / steps)}
        self._steps_until_reading -= steps
        if self._steps_until_reading > 0:
            return figures
        self._steps_until_reading = _STEPS_BETWEEN_READINGS
        figures |= self._of_actions(rollout)
        if self._has_policy:
            figures |= self._of_critic(rollout) | self._of_heads(rollout, on_device)
        return figures

    def _of_actions(self, rollout: Rollout) -> dict[str, float]:
        interface, live = self._network.interface, rollout.live.numpy()
        actions, figures = rollout.actions.numpy()[live], {}
        if interface.has_waits:
            figures["mean_wait"] = rollout.waits.numpy()[live].mean()
        if interface.functions:
            shares = np.bincount(actions[:, 0], minlength=len(interface.functions)) / len(actions)
            self._was_ever_called |= shares > 0  # most functions are never on offer
            for function in np.flatnonzero(self._was_ever_called):
                figures[f"share/{interface.functions[function]}"] = shares[function]
            figures["refused"] = rollout.refused.numpy()[live].mean()
            actions = actions * interface.uses[actions[:, 0]]
        whole = np.ascontiguousarray(actions).view((np.void, actions[0].nbytes))
        return figures | {"same_action": np.unique(whole, return_counts=True)[1].max() / len(whole)}

    def _of_critic(self, rollout: Rollout) -> dict[str, float]:
        """The last step's value stands for all that follows, so the network need not run."""
        live, values = rollout.live[:-1], rollout.values
        if live.sum() < 2:
            return {}
        rewards, discounts = (part[:-1] for part in rollout.discounted(self._gamma))
        errors = generalised_advantages(rewards, discounts, values, live, 1.0)[live]
        spread = (values[:-1][live] + errors).var()
        return {"explained_variance": float(1 - errors.var() / spread)} if spread else {}

    @torch.no_grad()
    def _of_heads(self, rollout: Rollout, on_device: Rollout) -> dict[str, float]:
        """Each head's entropy, over those of the first few decisions that used it."""
        interface = self._network.interface
        games = min(rollout.live.shape[1], _ENTROPY_ROWS)
        some = slice(min(_ENTROPY_ROWS // games, len(rollout.live))), slice(games)
        inputs = {name: rows[some].flatten(0, 1) for name, rows in on_device.inputs.items()}
        policy = self._network(inputs, on_device.state[0, :games], on_device.first[some]).policy
        heads = policy.heads(on_device.actions[some].flatten(0, 1))
        entropies = torch.stack([torch.special.entr(head.probs()).sum(1) for head in heads])
        counted = np.tile(rollout.live[some].flatten().numpy(), (len(heads), 1))  # [heads, rows]
        if interface.functions:
            counted &= interface.uses[rollout.actions[some][..., 0].flatten().numpy()].T
        return {
            f"entropy/{head.name}": values[rows].mean()
            for head, values, rows in zip(
                interface.heads, entropies.cpu().numpy(), counted, strict=True
            )
            if rows.any()
        }


class _Onset(NamedTuple):
    steps: int
    episodes: int


class Diagnosis:
    """Reads the rows of a run's log. A sign counts once no row has denied it for a long time."""

    def __init__(self, budget: int, is_resumed: bool) -> None:
        self._patience = min(max(_PATIENCE * budget, _LEAST_PATIENCE), _MOST_PATIENCE)
        self._onsets: dict[str, _Onset] = {}
        self._may_have_seen_a_reward, self._has_scored = is_resumed, False
        self._has_spoken = False

    def of(self, row: Mapping[str, Any]) -> str | None:
        """Why the run is hopeless, the first time that it plainly is."""
        self._may_have_seen_a_reward |= row.get("rewarded") != 0
        self._has_scored |= (row.get("score") or 0) > 0
        for sign, (words, episodes) in self._signs(row).items():
            if not words:
                self._onsets.pop(sign, None)
                continue
            onset = self._onsets.setdefault(sign, _Onset(row["steps"], row["episodes"]))
            is_lasting = row["steps"] - onset.steps >= self._patience
            if is_lasting and row["episodes"] - onset.episodes >= episodes and not self._has_spoken:
                self._has_spoken = True
                return f"This run looks hopeless after {row['steps']:,} steps: {words}"
        return None

    def _signs(self, row: Mapping[str, Any]) -> dict[str, tuple[str, int]]:
        """Of those that the row bears on: the words, empty if it denies the sign, and for how many
        episodes the sign must last."""
        signs = {}
        explore = "Raise entropy_weight, or lower learning_rate."
        if shares := {k[len("share/") :]: v for k, v in row.items() if k.startswith("share/")}:
            idle = {name: share for name, share in shares.items() if name.islower()}  # no order
            names = " and ".join(name for name in idle if idle[name] > 1 - _NEARLY_ALWAYS)
            is_idle = sum(idle.values()) >= _NEARLY_ALWAYS
            signs["idle"] = f"it only ever picks {names}. {explore}" * is_idle, 0
        if "same_action" in row:
            words = f"its policy has collapsed to one action, whatever it sees. {explore}"
            signs["collapsed"] = words * (row["same_action"] >= _NEARLY_ALWAYS), 0
        if row.get("rewarded") == 0 and not self._may_have_seen_a_reward:
            words = "it has never seen a reward. Shape the reward, or give it a --teacher."
        elif row.get("rewarded") == 0 and self._has_scored:  # not one that has shed its penalties
            words = f"its policy has collapsed, and earns no reward any more. {explore}"
        else:
            words = ""
        return signs | {"unrewarded": (words, _EPISODES_WITHOUT_REWARD)}
