"""The default network. It reads a list: the objects seen on the layers, or the game's units.

Every row goes through the same layers and is pooled, so their order cannot matter. It sees each
fight with the enemy on the right, which makes one lesson of two.
"""

from typing import Any

import torch
from torch import Tensor, nn

from sc2agents.envs import unit_features
from sc2agents.envs.interface import Interface
from sc2agents.envs.unit_classes import ORDERS, kind_count
from sc2agents.envs.unit_features import GROUPS, Described
from sc2agents.networks.body import Body, Encoding, NetworkOptions, initialised
from sc2agents.networks.calls import Chooser, Seen
from sc2agents.networks.pooling import embedded, mixed
from sc2agents.networks.units import described_in, unit_list_of
from sc2agents.networks.vectors import IN_TRAINING, Stocks, Vectors
from sc2agents.rollout import ON_DETOUR, Inputs
from sc2gym.errors import UsageError

_POOLS = GROUPS + 3  # each group's mean, the maxima, and the two sides' totals
_CROWD = 16  # units whose total counts as 1


def _totals(pool: Tensor, units: Described) -> Tensor:
    """[B, 2 * width]: sums over own units and over the rest. A mean cannot say how many Barracks
    are busy, or how much health a side has left."""
    members = torch.count_nonzero(units.shares, dim=2)[..., None] / _CROWD
    selected, other_own, strangers = (members * pool[:, :GROUPS]).unbind(1)
    return torch.cat([selected + other_own, strangers], 1)


def _activated(sums: Tensor) -> Tensor:
    """Weights grow through a long run. Normalising keeps that from reaching the logits."""
    return nn.functional.layer_norm(sums, sums.shape[1:]).relu()


class ObjectNet(Body):
    chooses_calls, scores_every_pixel = True, False
    signs: Tensor  # [is mirrored, features]

    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__()
        self.source = unit_list_of(options.network, interface)
        if options.focus or options.patch_size:
            raise UsageError("focus and patch_size are for pixels. Add --recipe=layers.")
        if (
            not (options.suitable_targets and options.ground_entropy)
            or options.least_spread != NetworkOptions().least_spread
        ):
            raise UsageError(
                "suitable_targets, ground_entropy and least_spread are for --network=relations."
            )
        sizes, hidden = self.source.parts(), options.hidden_size
        features, kinds = sizes.features[0][1], kind_count(True)
        signs = torch.tensor(unit_features.mirror_signs()[:features])
        self.register_buffer("signs", torch.stack([signs.abs(), signs]), persistent=False)
        width = self.add_row_layers(features, kinds, options)
        self.vectors, self.stocks = Vectors(interface), Stocks(interface, IN_TRAINING)
        facts = _POOLS * width + self.vectors.size + sizes.facts[0][0] + self.stocks.size
        self.overview = initialised(nn.Linear(facts, hidden), 1.0)
        self.reads_vectors_at = "overview.weight", _POOLS * width
        rounds = range(max(options.depth - 1, 0))
        self.mixers: Any = nn.ModuleList(
            initialised(nn.Linear(width, width, False), 1) for _ in rounds
        )
        self.contexts = nn.ModuleList(initialised(nn.Linear(hidden, width), 0.5) for _ in rounds)
        self.summariser = initialised(nn.Linear(hidden + bool(rounds) * GROUPS * width, hidden))
        self.summary_size = hidden
        self.chooser = Chooser(interface, hidden, width)

    def add_row_layers(self, features: int, kinds: int, options: NetworkOptions) -> int:
        """What `embed` needs. Returns the width of its features."""
        self.by_kind = nn.Parameter(0.5 * torch.randn(kinds, options.width))
        self.by_order = nn.Parameter(0.2 * torch.randn(ORDERS, options.width))
        self.by_features = initialised(nn.Linear(features, options.width, bias=False))
        return options.width

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        units = described_in(inputs, self.source)
        features, pool = self.embed(units, self.signs.index_select(0, units.is_mirrored))
        facts = [pool.flatten(1), _totals(pool, units), self.vectors(inputs), units.facts]
        facts += self.stocks(inputs)
        summary = _activated(self.overview(torch.cat(facts, 1)))
        for mixer, context in zip(self.mixers, self.contexts, strict=True):
            features, pool = mixed(features, mixer.weight, context(summary), units)
        if self.mixers:
            summary = torch.cat([summary, pool.flatten(1)], 1)
        last = inputs["last_action"][:, 0] if "last_action" in inputs else 0 * units.used
        seen = Seen(features, units, inputs.get("available"), last, inputs.get(ON_DETOUR))
        return Encoding(_activated(self.summariser(summary)), seen, state)

    def embed(self, units: Described, signs: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's features [B, U, width], and their pool [B, GROUPS + 1, width]. The `signs`
        [B, features] mirror what is given."""
        biases = (self.by_kind[:, None] + self.by_order).flatten(0, 1)
        return embedded(self.by_features.weight, biases, units, signs)
