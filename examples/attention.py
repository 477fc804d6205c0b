"""A network of your own over objects, in which each one looks at the others.

sc2agents train --env=DefeatRoaches --import=examples.attention --network=attention
"""

from torch import Tensor, nn

import sc2agents


@sc2agents.register_network("attention", reads="objects")
class Attention(nn.Module):
    def __init__(self, features: int, width: int = 48, heads: int = 2) -> None:
        super().__init__()
        self.embed = nn.Linear(features, width)
        self.norm = nn.LayerNorm(width)
        self.attend = nn.MultiheadAttention(width, heads, batch_first=True)

    def forward(self, objects: Tensor, present: Tensor) -> Tensor:
        """[B, U, features] and [B, U] bool, to [B, U, width]. sc2agents pools and points."""
        rows = self.embed(objects).relu()
        normed = self.norm(rows)
        seen, _ = self.attend(normed, normed, normed, key_padding_mask=~present, need_weights=False)
        return (rows + seen).relu()
