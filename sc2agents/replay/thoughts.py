"""What an agent thought when it acted, as rows of an episode file."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from sc2agents.action_values import action_values
from sc2agents.agents import Agent, RandomAgent, TrainedAgent
from sc2agents.datasets.episodes import EpisodeWriter
from sc2agents.distributions import as_categorical
from sc2agents.networks.network import Output
from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.spaces import FunctionCalls

_BLOCK_STEPS = 32


class Thinker:
    """Acts for an agent through one episode, and writes down what lay behind each action.

    A network's heads cost several times its action, so they are worked out for a block of steps
    at once. Call `flush` after the last.
    """

    def __init__(
        self, agent: Agent, space: gym.Space[Any], greedy: bool, writer: EpisodeWriter
    ) -> None:
        self._agent, self._space, self._greedy, self._writer = agent, space, greedy, writer
        self._steps: list[tuple[dict[str, Tensor], Tensor]] = []  # inputs and choices
        self._state: Tensor | None = None  # the network's memory before those steps

    def act(self, observations: Any, mask: Any) -> Any:
        """The batch of one action, for a batch of one observation."""
        agent = self._agent
        if isinstance(agent, TrainedAgent):
            actions, choices, _ = agent.decide(observations, self._greedy, mask)
            packed = agent.network.interface.pack(observations, True, mask)
            self._steps.append(({name: torch.tensor(x) for name, x in packed.items()}, choices))
            if len(self._steps) == _BLOCK_STEPS:
                self.flush()
            return actions
        actions = agent.act_within(mask, observations, self._greedy)
        if not isinstance(agent, RandomAgent):
            return actions
        if isinstance(self._space, FunctionCalls):
            ways = _ways_to_call(self._space, observations, actions)
        elif allowed := agent.choices(observations, mask):
            ways = math.prod(int(flags.sum()) for flags in allowed)
        else:  # a continuous action has no probability
            return actions
        self._writer.add("log_probs", np.float32(-math.log(ways)))
        return actions

    @torch.inference_mode()
    def flush(self) -> None:
        agent = self._agent
        if not self._steps or not isinstance(agent, TrainedAgent):
            return
        network, (seen, choices) = agent.network, zip(*self._steps, strict=True)
        inputs = {name: torch.cat([x[name] for x in seen]).to(network.device) for name in seen[0]}
        state = network.initial_state(1) if self._state is None else self._state
        never = torch.zeros(len(seen), 1, dtype=torch.bool, device=network.device)
        output = agent.supported(network(inputs, state, never, agent.map_index), inputs)
        self._steps, self._state = [], output.state
        for name, rows in _thoughts(agent, torch.cat(choices), output, self._greedy):
            self._writer.extend(name, rows.cpu().numpy())


def _thoughts(
    agent: TrainedAgent, choices: Tensor, output: Output, greedy: bool
) -> Iterator[tuple[str, Tensor]]:
    """Arrays of the file, each [T, ...], for `choices` [T, heads]."""
    interface, policy = agent.network.interface, output.policy
    scale = agent.network.return_scale.value
    if agent._always_greedy:
        yield "values", action_values(output, choices, scale)
    else:
        yield "values", output.value
        if not greedy:  # a greedy action was not drawn from the policy
            yield "log_probs", policy.evaluate(choices)[0]

    @functools.cache
    def heads_given(*functions: int) -> Any:
        return policy.heads(choices.new_tensor(functions)[:, None].expand_as(choices))

    for index, head in enumerate(interface.heads):
        given = choices[:, 0]
        is_usable = torch.ones_like(given, dtype=torch.bool)
        if interface.functions and index:
            given, is_usable = _functions_using(interface.uses[:, index], given, output)
            yield f"given/{head.name}", given.where(is_usable, -1).short()
        distribution = heads_given(*given.tolist())[index]
        if agent._always_greedy:
            values = as_categorical(distribution)
            gaps = (
                (values.logits - values.logits.amax(1, keepdim=True)) * values.value_scale * scale
            )
            gaps = gaps if values.legal is None else gaps.where(values.legal, -math.inf)
            yield f"advantages/{head.name}", gaps.where(is_usable[:, None], 0)
        else:
            probs = distribution.probs() * is_usable[:, None]
            yield f"probs/{head.name}", probs.half() if head.side else probs


def _functions_using(users: Array, chosen: Tensor, output: Output) -> tuple[Tensor, Tensor]:
    """For each step, the function for which to show an argument's head, and whether there is one.

    A head is trained only under the functions that take it. So where the chosen one does not, it
    is shown for the likeliest available one that does.
    """
    functions, takes = as_categorical(output.policy.first), chosen.new_tensor(users).bool()
    usable = takes.expand_as(functions.logits)
    usable = usable if functions.legal is None else usable & functions.legal
    likeliest = functions.logits.where(usable, -math.inf).argmax(1)
    return chosen.where(takes[chosen] | ~usable.any(1), likeliest), usable.any(1)


def _ways_to_call(space: FunctionCalls, observations: Any, actions: Any) -> int:
    """One over the probability of a uniformly random call."""
    ways = int(np.reshape(observations["available"], (-1, len(spec.FUNCTIONS)))[-1].sum())
    for name in spec.FUNCTIONS[actions[0, spec.Column.FUNCTION]].arguments:
        argument = spec.ARGUMENTS[name]
        ways *= argument.size or int(space.nvec[argument.column]) ** 2
    return ways * (len(spec.WAITS) if space.waits else 1)
