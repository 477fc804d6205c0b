"""A stretch of experience: T steps of N games, time first."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from sc2agents.envs.interface import Interface

Inputs = dict[str, Tensor]


@dataclasses.dataclass
class Rollout:
    """An episode's last observation takes a row of its own, and the step from it to the next
    episode's first is not `live`. So no transition joins two episodes, and a time-out bootstraps
    from the observation that it really ended on.
    """

    inputs: Inputs  # each [T + 1, N, ...], in the environment's compact types
    first: Tensor  # [T + 1, N] bool: this observation opens an episode
    state: Tensor  # [2, N, S]: the network's memory before the first step, and after the last
    actions: Tensor  # [T, N, heads] int64
    log_probs: Tensor  # [T, N], under the policy that acted
    values: Tensor  # [T, N], as that policy's critic saw them
    rewards: Tensor  # [T, N]
    terminated: Tensor  # [T, N] bool: nothing follows this step. A time-out is not terminal.
    live: Tensor  # [T, N] bool: a real transition
    scores: Tensor  # [T, N]: the score of a whole episode that ended here, else NaN
    faults: Tensor  # [T, N] bool: the game broke down here
    version: Tensor  # [1, N] int64: how many updates the acting policy had had

    @classmethod
    def empty(cls, interface: Interface, steps: int, games: int, state_size: int) -> "Rollout":
        def zeros(rows: int, dtype: torch.dtype, *shape: int) -> Tensor:
            return torch.zeros(rows, games, *shape, dtype=dtype)

        return cls(
            inputs={
                name: torch.from_numpy(np.zeros((steps + 1, games, *shape), dtype))
                for name, (shape, dtype) in interface.packed_shapes().items()
            },
            first=zeros(steps + 1, torch.bool),
            state=zeros(2, torch.float32, state_size),
            actions=zeros(steps, torch.int64, len(interface.heads)),
            log_probs=zeros(steps, torch.float32),
            values=zeros(steps, torch.float32),
            rewards=zeros(steps, torch.float32),
            terminated=zeros(steps, torch.bool),
            live=zeros(steps, torch.bool),
            scores=zeros(steps, torch.float32).fill_(torch.nan),
            faults=zeros(steps, torch.bool),
            version=zeros(1, torch.int64),
        )

    @classmethod
    def join(cls, parts: Sequence["Rollout"]) -> "Rollout":
        """A new rollout that holds the games of all `parts` side by side."""
        columns = zip(*(part.tensors() for part in parts), strict=True)
        return parts[0].with_tensors(torch.cat(column, 1) for column in columns)

    def tensors(self) -> list[Tensor]:
        """Every tensor, in a fixed order. Each has the games on axis 1."""
        others = (getattr(self, field.name) for field in dataclasses.fields(self)[1:])
        return [*self.inputs.values(), *others]

    def with_tensors(self, tensors: Iterator[Tensor]) -> "Rollout":
        """The inverse of `tensors`."""
        return Rollout({name: next(tensors) for name in self.inputs}, *tensors)

    def map(self, change: Callable[[Tensor], Tensor]) -> "Rollout":
        return self.with_tensors(map(change, self.tensors()))

    def of_games(self, games: Tensor) -> "Rollout":
        return self.map(lambda tensor: tensor.index_select(1, games))

    def to(self, device: torch.device) -> "Rollout":
        return self.map(lambda tensor: send(tensor, device))

    def discounts(self, gamma: float) -> Tensor:
        """[T, N]: what the next observation's value is worth."""
        return gamma * (~self.terminated).float()


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Move compact data to `device`. From pinned memory, a copy to the GPU overlaps its work."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
