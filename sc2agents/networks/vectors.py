"""Everything in an observation that is not a picture or a list of units, as one vector."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from sc2agents.envs.interface import Input, Interface
from sc2agents.rollout import Inputs
from sc2gym.batch import Array

_PLAYER_SCALE = 0.25  # brings the logarithm of a typical count near 1


def signed_log(values: Tensor) -> Tensor:
    """Nearly the identity for small values, and tame for huge ones."""
    return values.sign() * values.abs().log1p()


def _size(item: Input, interface: Interface) -> int:
    if item.kind == "categories":
        return sum(count for _, count in item.ranges)
    return len(interface.functions) if item.kind == "available" else math.prod(item.shape)


class Standardised(nn.Module):
    """The identity, until `standardise` fits it to a dataset."""

    mean: Tensor
    spread: Tensor

    def __init__(self, item: Input) -> None:
        super().__init__()
        self.name = item.name
        self.register_buffer("mean", torch.zeros(math.prod(item.shape)))
        self.register_buffer("spread", torch.ones(math.prod(item.shape)))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.spread


def standardise(network: nn.Module, inputs: dict[str, Array], rows: Array) -> None:
    """Have `network` read each plain feature in standard deviations from its mean over `rows`."""
    for module in network.modules():
        if isinstance(module, Standardised):
            values = inputs[module.name][rows].reshape(len(rows), -1)
            spread = values.std(0, dtype=float)
            module.mean.copy_(torch.from_numpy(values.mean(0, dtype=float)))
            module.spread.copy_(torch.from_numpy(np.where(spread > 1e-12, spread, 1.0)))


class Vectors(nn.Module):
    def __init__(self, interface: Interface) -> None:
        super().__init__()
        self.items = interface.inputs_of("vector", "categories", "player", "clock", "available")
        self.size = sum(_size(item, interface) for item in self.items)
        self.standardised = nn.ModuleList(map(Standardised, interface.inputs_of("vector")))

    def forward(self, inputs: Inputs) -> Tensor:
        """[B, size]"""
        parts, standardised = [], iter(self.standardised)
        for item in self.items:
            values = inputs[item.name].reshape(len(inputs[item.name]), -1)
            if item.kind == "categories":
                for column, (start, count) in enumerate(item.ranges):
                    classes = torch.arange(start, start + count, device=values.device)
                    parts.append((values[:, column, None] == classes).float())
            elif item.kind == "player":
                parts.append(_PLAYER_SCALE * values.float().log1p())
            elif item.kind == "vector":
                parts.append(signed_log(next(standardised)(values.float())))
            else:
                parts.append(values / item.scale)
        if not parts:
            any_input = next(iter(inputs.values()))
            return torch.zeros(len(any_input), 0, device=any_input.device)
        return torch.cat(parts, 1)
