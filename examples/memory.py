"""A memory of your own: a GRU.

sc2agents train --env=FindAndDefeatZerglings --import=examples.memory --set recurrent=gru
"""

from torch import Tensor, nn

import sc2agents


@sc2agents.register_memory("gru")
class GRU(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.cell, self.state_size = nn.GRUCell(size, size), size

    def forward(self, summary: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One step of N games. sc2agents unrolls it, and clears the state as an episode opens."""
        state = self.cell(summary, state)
        return state, state
