"""Prioritised experience replay (Schaul et al. 2016), which stores each observation once."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sc2agents.distributions import draw
from sc2agents.envs.interface import Interface
from sc2agents.errors import Diverged
from sc2agents.returns import n_step_returns
from sc2agents.rollout import Inputs, Rollout, send
from sc2gym.errors import UsageError
from sc2gym.games import check_memory


class Transitions(NamedTuple):
    """B samples. The target for Q(inputs, actions) is returns + discounts * V(later_inputs)."""

    inputs: Inputs
    later_inputs: Inputs
    actions: Tensor  # [B, heads]
    returns: Tensor  # [B]
    discounts: Tensor  # [B]
    probabilities: Tensor  # [B], up to a common factor: how likely each was to be sampled
    rows: Tensor  # [B]: where each is stored


class ReplayBuffer:
    """A ring of observations in their compact types. A transition names its later observation by
    row, and since that row is the younger, the ring overwrites the transition first."""

    def __init__(self, interface: Interface, capacity: int, device: torch.device) -> None:
        shapes = interface.packed_shapes()
        row_bytes = sum(math.prod(shape) * dtype.itemsize for shape, dtype in shapes.values())
        row_bytes += 8 * len(interface.heads) + 20
        check_memory(capacity * row_bytes, f"A replay of {capacity:,} steps", "Lower replay_size.")
        # Priorities form a square, so that sampling reads one row of sums and one of priorities.
        self.side = math.isqrt(capacity - 1) + 1
        self.capacity, self.device, self.written = capacity, device, 0

        def store(dtype: torch.dtype, *shape: int) -> Tensor:
            return torch.zeros(capacity, *shape, dtype=dtype)

        self.inputs = {
            name: torch.from_numpy(np.zeros((capacity, *shape), dtype))
            for name, (shape, dtype) in shapes.items()
        }
        self.actions = store(torch.int64, len(interface.heads))
        self.returns, self.discounts = store(torch.float32), store(torch.float32)
        self.later_rows = store(torch.int64)
        self.priorities = torch.zeros(self.side**2)
        self.totals = torch.zeros(self.side)
        self.highest = 1.0

    def add(self, rollout: Rollout, gamma: float, n: int) -> None:
        """Store a rollout as n-step transitions, each at the highest priority so far."""
        rollout = rollout.map(Tensor.cpu)
        steps, games = rollout.live.shape
        rows = (self.written + torch.arange((steps + 1) * games)) % self.capacity
        if len(rows) > self.capacity:
            raise UsageError(f"replay_size must hold one rollout, which is {len(rows):,} steps.")
        self.written += len(rows)
        for name, stored in self.inputs.items():
            stored[rows] = rollout.inputs[name].flatten(0, 1)
        returns, discounts, lengths = n_step_returns(*rollout.discounted(gamma), rollout.live, n)
        starts = rows[: steps * games]
        self.actions[starts] = rollout.actions.flatten(0, 1)
        self.returns[starts], self.discounts[starts] = returns.flatten(), discounts.flatten()
        self.later_rows[starts] = (starts + lengths.flatten() * games) % self.capacity
        self._set(rows, torch.cat([self.highest * rollout.live.flatten(), torch.zeros(games)]))

    def is_empty(self) -> bool:
        return not self.totals.any()

    def sample(self, count: int) -> Transitions:
        lines = torch.multinomial(self.totals, count, replacement=True)
        rows = lines * self.side + draw(self.priorities.view(self.side, -1)[lines], None)

        def take(stored: Tensor, where: Tensor = rows) -> Tensor:
            return send(stored.index_select(0, where), self.device)

        return Transitions(
            {name: take(stored) for name, stored in self.inputs.items()},
            {name: take(stored, self.later_rows[rows]) for name, stored in self.inputs.items()},
            take(self.actions),
            take(self.returns),
            take(self.discounts),
            take(self.priorities),
            rows,
        )

    def prioritise(self, rows: Tensor, priorities: Tensor) -> None:
        """Give sampled rows new priorities, which must be above 0."""
        if priorities.is_meta:
            return
        priorities = priorities.cpu()
        if not priorities.isfinite().all():  # on a GPU, the optimiser looks for NaN only seldom
            raise Diverged(
                "An action's value is NaN or infinite. Check the environment's observations and "
                "rewards, or lower learning_rate."
            )
        self.highest = max(self.highest, float(priorities.max()))
        self._set(rows, priorities)

    def _set(self, rows: Tensor, priorities: Tensor) -> None:
        self.priorities.numpy()[rows.numpy()] = priorities.numpy()  # NumPy settles repeats in order
        lines = (rows // self.side).unique()
        self.totals[lines] = self.priorities.view(self.side, -1)[lines].sum(1)
