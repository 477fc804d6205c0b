"""Many small independent choices, made together in the few operations that one would take.

A pysc2 call has a dozen kinds of argument. Their logits lie end to end in one row, and a large
argument is picked digit by digit, so that 500 values cost 19 logits.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sc2agents.distributions import Randomness, uniform
from sc2agents.envs.interface import Head

_LARGEST_PICK = 10
_WIDEST_LOGIT = 30.0  # so that exp needs no maximum taken off


def digits_of(size: int) -> tuple[int, ...]:
    """How many values each pick has, the most significant first."""
    high = max(factor for factor in range(1, math.isqrt(size) + 1) if size % factor == 0)
    if size <= _LARGEST_PICK or high == 1:
        return (size,)
    return digits_of(high) + digits_of(size // high)


class Layout(nn.Module):
    """Where P picks lie among K logits, and how they make up the values of H heads."""

    membership: Tensor  # [K, P]
    starts: Tensor  # [P]: of each pick's logits
    sizes: Tensor  # [P]
    heads: Tensor  # [P]: the head that each is a digit of
    places: Tensor  # [P]: what 1 in that digit is worth

    def __init__(self, heads: Sequence[Head], wanted: Sequence[int]) -> None:
        """For those of `heads` whose indices are `wanted`."""
        super().__init__()
        self.picks = [
            (index, size, math.prod(digits_of(heads[index].size)[digit + 1 :]))
            for index in wanted
            for digit, size in enumerate(digits_of(heads[index].size))
        ]
        owners, sizes, places = torch.tensor(self.picks, dtype=torch.int64).view(-1, 3).unbind(1)
        self.size = int(sizes.sum())
        tables = {
            "membership": torch.eye(len(sizes)).repeat_interleave(sizes, 0),
            "starts": sizes.cumsum(0) - sizes,
            "sizes": sizes,
            "heads": owners,
            "places": places,
        }
        for name, table in tables.items():
            self.register_buffer(name, table.contiguous(), persistent=False)


class Picks:
    """A choice is [B, P]: the place among the K logits of each pick's value."""

    def __init__(self, layout: Layout, learned: Tensor, prior: Tensor) -> None:
        """`learned` logits and the `prior`'s log-probabilities are [B, K]."""
        self.layout, self.learned = layout, learned.clamp(-_WIDEST_LOGIT, _WIDEST_LOGIT)
        self.logits = self.learned + prior
        weights = self.logits.exp()
        totals = weights @ layout.membership  # [B, P]
        self.probs, self.log_totals = weights / (totals @ layout.membership.T), totals.log()

    def sample(self, generator: Randomness) -> Tensor:
        """The running sum of the probabilities climbs from p to p + 1 over pick p."""
        layout, (rows, picks) = self.layout, self.log_totals.shape
        rolls = uniform(picks * rows, generator, self.probs.device).view(picks, rows).T
        levels = (rolls + torch.arange(picks, device=rolls.device)).contiguous()
        found = torch.searchsorted(self.probs.cumsum(1), levels)
        return found.clamp_(layout.starts, layout.starts + layout.sizes - 1)  # against rounding

    def choice_in(self, actions: Tensor) -> Tensor:
        layout = self.layout
        return actions[:, layout.heads] // layout.places % layout.sizes + layout.starts

    def write(self, choice: Tensor, actions: Tensor) -> None:
        """Add it to `actions` [B, H]."""
        layout = self.layout
        actions.index_add_(1, layout.heads, (choice - layout.starts) * layout.places)

    def log_probs(self, choice: Tensor) -> Tensor:
        """[B, P]"""
        return self.logits.gather(1, choice) - self.log_totals

    def divergences(self) -> Tensor:
        """[B, P]: KL from the prior."""
        return (self.probs * self.learned) @ self.layout.membership - self.log_totals

    def logits_by_head(self) -> dict[int, Tensor]:
        """[B, values] for each head, by its index."""
        logits: dict[int, Tensor] = {}
        parts = self.logits.split([size for _, size, _ in self.layout.picks], 1)
        for (head, _, _), part in zip(self.layout.picks, parts, strict=True):
            is_low = head in logits
            logits[head] = (logits[head][:, :, None] + part[:, None]).flatten(1) if is_low else part
        return logits
