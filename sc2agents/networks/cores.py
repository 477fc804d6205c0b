"""Memory. A cell makes one step, and its state is one flat tensor [N, state_size]."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from sc2agents.networks import user_modules
from sc2agents.networks.user_modules import TRIAL_BATCH, MakeModule, in_words, is_features
from sc2agents.registry import Registry
from sc2gym.errors import UsageError, check_choice

MakeT = TypeVar("MakeT", bound=MakeModule)


class LSTM(nn.Module):
    """Over a vector, or with a `shape` (channels, H, W) over a map."""

    def __init__(self, inputs: int, shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.shape = shape or (inputs,)
        self.state_size = 2 * math.prod(self.shape)

        def gates(channels: int) -> nn.Module:
            if not shape:
                return nn.Linear(channels, 4 * inputs)
            return nn.Conv2d(channels, 4 * shape[0], 3, padding=1)

        self.from_input, self.from_hidden = gates(inputs), gates(self.shape[0])

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = state.unflatten(1, (2, *self.shape)).unbind(1)
        gates = (self.from_input(features) + self.from_hidden(hidden)).float()
        write, forget, read, candidate = gates.chunk(4, 1)
        # The + 1 starts training with a memory that lasts.
        cell = (forget + 1).sigmoid() * cell + write.sigmoid() * candidate.tanh()
        hidden = read.sigmoid() * cell.tanh()
        return hidden, torch.stack([hidden, cell], 1).flatten(1)


MEMORIES: Registry[MakeModule] = Registry("memory", {"lstm": LSTM})


def register_memory(name: str) -> Callable[[MakeT], MakeT]:
    """Decorates an `nn.Module` that is made as `Module(size)` and sets `state_size`. It maps a
    summary [N, size] and a state [N, state_size] to an output [N, size] and the next state."""
    MEMORIES.check_name(name)

    def register(make: MakeT) -> MakeT:
        user_modules.check_is_class(make, "memory")
        MEMORIES.add(name, make, source=make)
        return make

    return register


def make_cell(name: str, size: int) -> Any:
    check_choice("memory", name, MEMORIES)
    whose = f"The memory {name!r}"
    cell = user_modules.made(MEMORIES[name], size, {}, whose)
    if type(kept := getattr(cell, "state_size", None)) is not int or kept < 1:
        raise UsageError(f"{whose} must set self.state_size to a whole number, not {kept!r}.")
    shapes = [TRIAL_BATCH, size], [TRIAL_BATCH, kept]
    given = "a summary of shape {} and a state of shape {}".format(*shapes)
    pair = user_modules.tried(cell, whose, given, *map(torch.zeros, shapes))
    is_pair = isinstance(pair, tuple) and len(pair) == 2
    if not (is_pair and is_features(pair[0], *shapes[0]) and is_features(pair[1], *shapes[1])):
        raise UsageError(
            f"{whose} returned {in_words(pair)} for {given}. It must return (output, state), "
            "float32 and of those same shapes."
        )
    return cell


def unrolled(
    cell: nn.Module, features: Tensor, state: Tensor, first: Tensor
) -> tuple[Tensor, Tensor]:
    """The outputs for `features` [T * N, ...], and the last state. It is cleared where `first`
    [T, N] says that an episode opens."""
    outputs = []
    for step, opens in zip(features.unflatten(0, first.shape), first[..., None], strict=True):
        output, state = cell(step, state.masked_fill(opens, 0))
        outputs.append(output)
    return torch.cat(outputs), state
