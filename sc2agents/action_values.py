"""A network's output read as action values, with the dueling form (Wang et al. 2016).

The critic gives V(s) and each head's logits give an advantage, so a point head is a map of action
values over the screen. Heads add up, which keeps the best action cheap to find in any action space.
"""

import torch
from torch import Tensor

from sc2agents.distributions import POINTER_VALUE, Categorical, pick
from sc2agents.networks.network import Output


def _mean(head: Categorical) -> Tensor:
    if head.legal is None:
        return head.logits.mean(1)
    return head.logits.where(head.legal, 0.0).sum(1) / head.legal.sum(1)


def action_values(output: Output, actions: Tensor, return_scale: Tensor) -> Tensor:
    """[B]: Q(s, a) for actions [B, heads]. It is largest at `output.policy.mode()`."""
    policy = output.policy
    advantages = []
    for index, head in enumerate(policy.heads(actions)):
        # With its best value at 0, an argument cannot change which function is the best.
        if not isinstance(head, Categorical):
            shortfall = head.log_prob(actions[:, index]) - head.log_prob(head.mode())
            advantages.append(POINTER_VALUE * shortfall)
            continue
        is_argument = index > 0 and policy.uses is not None
        baseline = torch.amax(head.logits, 1) if is_argument else _mean(head)
        advantages.append(head.value_scale * (pick(head.logits, actions[:, index]) - baseline))
    return output.value + return_scale * policy.total(advantages, actions)
