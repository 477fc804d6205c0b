"""A body, optional memory, and the heads: the network that every algorithm shares."""

import contextlib
import copy
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sc2agents.distributions import Categorical, Crossed, Distribution, Policy, as_categorical
from sc2agents.envs.interface import LEGAL, Head, Interface
from sc2agents.networks.body import Body, NetworkOptions, initialised
from sc2agents.networks.cores import make_cell, unrolled
from sc2agents.networks.return_scale import ReturnScale
from sc2agents.networks.user_modules import set_mode
from sc2agents.networks.vectors import Standardised
from sc2agents.rollout import Inputs, Rollout


class Output(NamedTuple):
    policy: Policy  # over B = T * N rows
    value: Tensor  # [B], in the environment's reward units
    state: Tensor  # [N, state_size]


class Replayed(NamedTuple):
    """What the network now thinks of a rollout."""

    log_probs: Tensor  # [T, N], of the actions taken
    entropies: Tensor  # [T, N]
    values: Tensor  # [T, N]
    state: Tensor  # [N, state_size], after the last step


class Network(nn.Module):
    uses: Tensor | None

    def __init__(self, interface: Interface, body: Body, options: NetworkOptions) -> None:
        super().__init__()
        self.interface, self.body = interface, body
        self.bf16 = False  # whether the body computes in bfloat16
        size = body.summary_size
        memory = "lstm" if options.recurrent is True else options.recurrent
        self.core = None if memory is False else make_cell(memory, size)
        self.state_size = body.state_size + (self.core.state_size if self.core else 0)
        self.critic = initialised(nn.Linear(size, len(interface.maps) or 1), 0.1)
        self.return_scale = ReturnScale(self.critic)
        self._standardised = [part for part in body.modules() if isinstance(part, Standardised)]
        self._is_first_update = True
        if not body.chooses_calls:
            self._add_heads(size)

    def _add_heads(self, size: int) -> None:
        """One for each part of an action, for a body that does not choose whole calls itself."""
        interface, body = self.interface, self.body
        self.choosers = nn.ModuleDict(
            {
                # A point that the body cannot see is chosen as an x and a y.
                head.name: initialised(nn.Linear(size, 2 * head.side or head.size), 0.01)
                for head in interface.heads
                if head.name not in body.pointed
            }
        )
        # A gain and a bias on the summary tell the argument heads which function they serve.
        self.by_function = None
        if interface.functions and body.conditions_on_function:
            self.by_function = nn.Parameter(torch.zeros(len(interface.functions), 2, size))
        uses = torch.tensor(interface.uses) if interface.functions else None
        self.register_buffer("uses", uses, persistent=False)

    @property
    def device(self) -> torch.device:
        return self.critic.weight.device

    def weights(self) -> list[Tensor]:
        """Everything that training changes."""
        return [*self.parameters(), *self.return_scale.buffers(), *self.statistics()]

    def statistics(self) -> list[Tensor]:
        """What it learns without gradients: its inputs' moments, and BatchNorm's."""
        parts = [self.body] if self.core is None else [self.body, self.core]
        stored = (x for part in parts for x in part.state_dict(keep_vars=True).values())
        return [x for x in stored if isinstance(x, Tensor) and not isinstance(x, nn.Parameter)]

    @contextlib.contextmanager
    def tracking_inputs(self, rollout: Rollout) -> Iterator[None]:
        """Around an update. The inputs' moments move after it, so that each step is learned from
        as the policy saw it, and before the first, whose raw inputs would swamp the optimiser."""
        for module in self._standardised if self._is_first_update else ():
            if module.count.is_meta or not module.count:  # not after a resume, or another worker
                module.track(rollout.inputs[module.name][:-1])
        self._is_first_update = False
        yield
        for module in self._standardised:
            module.track(rollout.inputs[module.name][:-1])

    def hold_input_moments(self) -> None:
        for module in self._standardised:
            module.hold()

    def copy_for_cpu(self) -> "Network":
        """A copy for actors, in the precision and form that suit any processor."""
        network = copy.deepcopy(self).cpu()
        network.bf16 = self.bf16 and self.device.type == "cpu"
        network.zero_grad()
        return network

    def initial_state(self, games: int) -> Tensor:
        return torch.zeros(games, self.state_size, device=self.device)

    def forward(
        self,
        inputs: Inputs,
        state: Tensor | None = None,
        first: Tensor | None = None,
        map_index: int | None = None,
    ) -> Output:
        """`inputs` holds T * N observations, time first. A network with memory also needs its
        `state` [N, state_size], and `first` [T, N], which marks the openings of episodes.

        The value is for the map that is being learned, unless `map_index` names another.
        """
        if state is None or first is None:
            state = self.initial_state(len(next(iter(inputs.values()))))
            first = torch.ones(1, len(state), dtype=torch.bool, device=self.device)
        with self._precision():
            summary, details, memory = self.body(inputs, state[:, : self.body.state_size], first)
        summary = summary.float()
        if self.core is not None:
            set_mode(self.core, self.training, len(state))
            kept = state[:, self.body.state_size :]
            recalled, core_state = unrolled(self.core, summary, kept, first)
            summary, memory = summary + recalled, torch.cat([memory, core_state], 1)
        body: Any = self.body
        choose = body.chooser if body.chooses_calls else functools.partial(self._by_heads, inputs)
        at = self.return_scale.map_index if map_index is None else map_index
        # The clone keeps a later `track` from changing this pass's gradient.
        value = self.critic(summary)[:, at] * self.return_scale.values[at].clone()
        return Output(choose(summary, details), value, memory)

    def _by_heads(self, inputs: Inputs, summary: Tensor, details: Any) -> Policy:
        legal = self._legal(inputs)

        def others(function: Tensor) -> list[Distribution]:
            query = summary
            if self.by_function is not None:
                gain, bias = self.by_function.index_select(0, function).unbind(1)
                query = torch.addcmul(summary + bias, summary, gain)
            aimed = self.body.given(function, details)
            return [self._head(head, aimed, query, legal) for head in self.interface.heads[1:]]

        first = self._head(self.interface.heads[0], details, summary, legal)
        return Policy(first, others, self.uses)

    def replay(self, rollout: Rollout) -> Replayed:
        """Run over the rollout's T steps, with gradients."""
        inputs = {name: values[:-1].flatten(0, 1) for name, values in rollout.inputs.items()}
        policy, values, state = self(inputs, rollout.state[0], rollout.first[:-1])
        log_probs, entropies = policy.evaluate(rollout.actions.flatten(0, 1))
        shape = rollout.live.shape
        return Replayed(log_probs.view(shape), entropies.view(shape), values.view(shape), state)

    @torch.no_grad()
    def bootstrapped(self, rollout: Rollout, values: Tensor, state: Tensor) -> Tensor:
        """[T + 1, N]: `values`, then the value of the rollout's last observation."""
        inputs = {name: stacked[-1] for name, stacked in rollout.inputs.items()}
        return torch.cat([values, self(inputs, state, rollout.first[-1:]).value[None]])

    def _precision(self) -> Any:
        if not self.bf16:
            return contextlib.nullcontext()
        return torch.autocast(self.device.type, torch.bfloat16)

    def _legal(self, inputs: Inputs) -> dict[str, Tensor]:
        """For each head that is masked, [B, its choices] bool."""
        heads = self.interface.heads
        if self.interface.is_masked:
            masks = inputs[LEGAL].split([head.size for head in heads], 1)
            return {head.name: mask for head, mask in zip(heads, masks, strict=True)}
        is_known = self.interface.functions and "available" in inputs
        return {heads[0].name: inputs["available"]} if is_known else {}

    def _head(
        self, head: Head, details: Any, query: Tensor, legal: dict[str, Tensor]
    ) -> Distribution:
        if head.name in self.body.pointed:
            with self._precision():
                point = self.body.point(head, details, query)
        elif head.side:
            point = Crossed(self.choosers[head.name](query).unflatten(1, (2, head.side)))
        else:
            return Categorical(self.choosers[head.name](query), legal.get(head.name))
        if head.name not in legal:
            return point
        return Categorical(as_categorical(point).logits, legal[head.name])
