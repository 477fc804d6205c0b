"""The running root mean square of the returns, for each map of a run.

The critic predicts in this unit and the losses are measured in it, so that one set of options suits
scores of 1 and of 10,000.
"""

import torch
from torch import Tensor, nn

from sc2agents.losses import live_mean

_SMALLEST_SCALE = 0.01


class ReturnScale(nn.Module):
    values: Tensor  # [maps]
    updates: Tensor  # [maps]

    def __init__(self, critic: nn.Linear) -> None:
        """The `critic` has an output for each map."""
        super().__init__()
        self.map_index = 0  # the one that is being played and learned
        self.register_buffer("values", torch.ones(critic.out_features))
        self.register_buffer("updates", torch.zeros(critic.out_features))
        self._tracked = self, critic  # in a tuple, so that no weight is registered twice

    @property
    def value(self) -> Tensor:
        return self.values[self.map_index]

    def track_in(self, other: "ReturnScale") -> None:
        """From now on `track` changes the other and its critic, and leaves this one as it is."""
        self._tracked = other._tracked

    @torch.no_grad()
    def track(
        self, returns: Tensor, live: Tensor | None = None, keep_values: bool = False
    ) -> Tensor:
        """Take in some more returns, and give the new scale.

        `keep_values` rescales the critic to predict what it did (PopArt, van Hasselt et al. 2016).
        Returns that bootstrap from this same critic otherwise grow with the scale, and with gamma
        near 1 the two can drive each other without limit.
        """
        (tracked, critic), at = self._tracked, self.map_index
        squares, before, updates = returns.square(), tracked.values[at].clone(), tracked.updates[at]
        mean_square = squares.mean() if live is None else live_mean(squares, live)
        updates += 1
        rate = updates.reciprocal().clamp(min=0.01)  # a plain mean at first
        scale = before.square().lerp(mean_square, rate).sqrt().clamp(_SMALLEST_SCALE)
        tracked.values[at] = scale
        if keep_values:
            change = (before / scale).where(updates > 1, 1.0)  # at first there are none
            for weights in critic.parameters():
                weights[at].mul_(change)
        return scale
