"""A stretch of experience: T steps of N games, time first."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sc2agents.envs.interface import Interface

Inputs = dict[str, Tensor]
ON_DETOUR = "/on_detour"  # an input while acting, [N] bool: see runners/detours.py
_ALIGNMENT = 64  # bytes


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
    rewards: Tensor  # [T, N], summed over the wait
    waits: Tensor  # [T, N]: steps of the game until the next decision
    terminated: Tensor  # [T, N] bool: nothing follows this step. A time-out is not terminal.
    live: Tensor  # [T, N] bool: a real transition, of the policy's own choosing
    scores: Tensor  # [T, N]: the score of a whole episode that ended here, else NaN
    shaped_returns: Tensor  # [T, N]: the same for the rewards, where wrappers may change them
    faults: Tensor  # [T, N] bool: the game broke down here
    refused: Tensor  # [T, N] bool: the game would not carry out this call
    version: Tensor  # [1, N] int64: how many updates the acting policy had had
    map_index: Tensor  # [1, N] int64: among the interface's `maps`
    haste: Tensor  # [1, N]: how many times shorter this map's horizon is than the run's longest
    moments: Tensor  # [1, N, K] float64: of the games' NormalizeObservation, with K = 0 if none

    @classmethod
    def empty(
        cls, interface: Interface, steps: int, games: int, state_size: int, moments: int = 0
    ) -> "Rollout":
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
            waits=zeros(steps, torch.float32).fill_(1),
            terminated=zeros(steps, torch.bool),
            live=zeros(steps, torch.bool),
            scores=zeros(steps, torch.float32).fill_(torch.nan),
            shaped_returns=zeros(steps, torch.float32).fill_(torch.nan),
            faults=zeros(steps, torch.bool),
            refused=zeros(steps, torch.bool),
            version=zeros(1, torch.int64),
            map_index=zeros(1, torch.int64),
            haste=zeros(1, torch.float32).fill_(1),
            moments=zeros(1, torch.float64, moments),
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

    def by_map(self) -> dict[int, "Rollout"]:
        maps = self.map_index[0]
        indices = maps.unique().tolist()
        if len(indices) == 1:
            return {indices[0]: self}
        return {index: self.of_games((maps == index).nonzero()[:, 0]) for index in indices}

    def minibatches(self, count: int) -> Iterator[tuple[Any, "Rollout"]]:
        """`count` parts in a random order, each after its index into any [T, N] tensor.

        A few steps of every game lie side by side, and need no copy. Memory, though, has to be
        replayed from the first step, so a network that has it gets a few whole games.
        """
        steps, games = self.live.shape
        if self.state.numel() or steps % count:
            order = torch.randperm(games, device=self.live.device)
            for some in order.tensor_split(min(count, games)):
                yield (slice(None), some), self.of_games(some)
            return
        length = steps // count
        for start in (length * torch.randperm(count)).tolist():
            yield slice(start, start + length), self._of_steps(start, start + length)

    def _of_steps(self, start: int, stop: int) -> "Rollout":
        left_out = len(self.live) - stop  # counted from the end, to keep an observation after them
        part = self.map(lambda tensor: tensor[start : len(tensor) - left_out])
        timeless = ("state", "version", "map_index", "haste", "moments")
        return dataclasses.replace(part, **{name: getattr(self, name) for name in timeless})

    def to(self, device: torch.device, sent: Sequence[Inputs] = ()) -> "Rollout":
        """In one transfer. `sent` holds the first rows of `inputs`, if they are there already."""
        if device == self.live.device:
            return self
        unsent = {name: rows[len(sent) :] for name, rows in self.inputs.items()}
        tensors = dataclasses.replace(self, inputs=unsent).tensors()
        moved = self.with_tensors(iter(send_together(tensors, device)))
        for name, rest in moved.inputs.items() if sent else ():
            moved.inputs[name] = torch.stack([*(row[name] for row in sent), *rest])
        return moved

    def discounts(self, gamma: float) -> Tensor:
        """[T, N]: what the next observation's value is worth. It falls with game time, and among
        several maps, sooner on the shorter ones."""
        return (gamma ** (self.haste * self.waits)).masked_fill_(self.terminated, 0)

    def discounted(self, gamma: float) -> tuple[Tensor, Tensor]:
        """Rewards and `discounts`, each [T, N]. A reward counts as spread evenly over its wait."""
        each_step = gamma ** self.haste.double()
        shares = (1 - each_step**self.waits) / (1 - each_step) / self.waits
        return self.rewards * shares.float().nan_to_num(1), self.discounts(gamma)  # for gamma 1


def send_together(tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    """Move tensors to `device`. Those on the CPU travel as one block of bytes, and from pinned
    memory, so that the copy overlaps a GPU's work."""
    if device.type == "cpu":
        return [tensor.cpu() for tensor in tensors]
    travelling = [tensor for tensor in tensors if tensor.is_cpu]
    sizes = [-(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT for tensor in travelling]

    def parts(block: Tensor) -> Iterator[Tensor]:
        for part, like in zip(block.split(sizes), travelling, strict=True):
            yield part[: like.nbytes].view(like.dtype).view(like.shape)

    block = torch.empty(sum(sizes), dtype=torch.uint8, pin_memory=device.type == "cuda")
    for part, tensor in zip(parts(block), travelling, strict=True):
        part.copy_(tensor)
    arrived = parts(block.to(device, non_blocking=True))
    return [next(arrived) if tensor.is_cpu else tensor for tensor in tensors]


def send(tensor: Tensor, device: torch.device) -> Tensor:
    return send_together([tensor], device)[0]
