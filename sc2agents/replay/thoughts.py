"""What an agent thought when it acted, as rows of an episode file."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from sc2agents.action_values import action_values
from sc2agents.agents import Agent, RandomAgent, TrainedAgent
from sc2agents.distributions import as_categorical
from sc2agents.networks.network import Output
from sc2gym import spec
from sc2gym.spaces import FunctionCalls


def act(
    agent: Agent, observations: Any, space: gym.Space[Any], greedy: bool, mask: Any = None
) -> tuple[Any, dict[str, Any]]:
    """For a batch of one observation: the batch of one action, and what lay behind it."""
    if isinstance(agent, TrainedAgent):
        actions, choices, output = agent.decide(observations, greedy, mask)
        return actions, _of_network(agent, choices, output, greedy)
    actions = agent.act_within(mask, observations, greedy)
    if not isinstance(agent, RandomAgent):
        return actions, {}
    if isinstance(space, FunctionCalls):
        ways = _ways_to_call(space, observations, actions)
    elif allowed := agent.choices(observations, mask):
        ways = math.prod(int(flags.sum()) for flags in allowed)
    else:  # a continuous action has no probability
        return actions, {}
    return actions, {"log_probs": np.float32(-math.log(ways))}


@torch.inference_mode()
def _of_network(
    agent: TrainedAgent, choices: Tensor, output: Output, greedy: bool
) -> dict[str, Any]:
    interface, policy = agent.network.interface, output.policy
    scale = agent.network.return_scale.value
    rows: dict[str, Any] = {}
    if agent._always_greedy:
        rows["values"] = _row(action_values(output, choices, scale))
    else:
        rows["values"] = _row(output.value)
        if not greedy:  # a greedy action was not drawn from the policy
            rows["log_probs"] = _row(policy.evaluate(choices)[0])

    chosen = int(choices[0, 0])
    heads = {chosen: policy.heads(choices)}  # by the function that they are given
    for index, head in enumerate(interface.heads):
        given, is_usable = chosen, True
        if interface.functions and index:
            given, is_usable = _function_using(interface.uses[:, index], chosen, output)
            rows[f"given/{head.name}"] = np.int16(given if is_usable else -1)
        if given not in heads:
            heads[given] = policy.heads(torch.full_like(choices, given))
        if agent._always_greedy:
            values = as_categorical(heads[given][index])
            gaps = (values.logits - values.logits.max()) * scale
            gaps = gaps if values.legal is None else gaps.where(values.legal, -math.inf)
            rows[f"advantages/{head.name}"] = _row(gaps) * is_usable
        else:
            probs = _row(heads[given][index].probs()) * is_usable
            rows[f"probs/{head.name}"] = probs.astype(np.float16 if head.side else np.float32)
    return rows


def _function_using(users: Any, chosen: int, output: Output) -> tuple[int, bool]:
    """The function for which to show an argument's head, and whether there is one.

    A head is trained only under the functions that take it. So where the chosen one does not, it
    is shown for the likeliest available one that does.
    """
    if users[chosen]:
        return chosen, True
    functions = as_categorical(output.policy.first)
    usable = users if functions.legal is None else users & _row(functions.legal)
    if not usable.any():
        return chosen, False
    return int(np.where(usable, _row(functions.logits), -np.inf).argmax()), True


def _row(batch: Tensor) -> Any:
    return batch[0].cpu().numpy()


def _ways_to_call(space: FunctionCalls, observations: Any, actions: Any) -> int:
    """One over the probability of a uniformly random call."""
    ways = int(np.reshape(observations["available"], (-1, len(spec.FUNCTIONS)))[-1].sum())
    for name in spec.FUNCTIONS[actions[0, spec.Column.FUNCTION]].arguments:
        argument = spec.ARGUMENTS[name]
        ways *= argument.size or int(space.nvec[argument.column]) ** 2
    return ways
