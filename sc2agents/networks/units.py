"""A network over the unit list, which points at its targets and emits ordinary screen clicks.

Every unit goes through the same layers and is pooled by sums, so their order cannot matter.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sc2agents.distributions import Categorical, Grid, Pointer
from sc2agents.envs.interface import Head, Interface
from sc2agents.networks import unit_features
from sc2agents.networks.body import Body, Encoding, NetworkOptions, initialised, unit_list_of
from sc2agents.networks.planes import unit_classes
from sc2agents.networks.unit_features import GROUPS, OWN_FEATURES
from sc2agents.networks.vectors import Vectors
from sc2agents.rollout import Inputs
from sc2gym.spec import UnitColumn


class Units(NamedTuple):
    features: Tensor  # [B, U, width]
    screen: Tensor  # [2, B, U]: x and y in screen widths
    clickable: Tensor  # [B, U] bool


class PointerHead(nn.Module):
    def __init__(self, side: int, options: NetworkOptions) -> None:
        super().__init__()
        self.sizes = [options.width, 1, side, side]
        self.layer = initialised(nn.Linear(options.hidden_size, sum(self.sizes)), 0.01)

    def forward(self, units: Units, query: Tensor) -> Pointer:
        wanted, ground, x, y = self.layer(query).float().split(self.sizes, 1)
        attraction = (units.features @ wanted[:, :, None])[:, :, 0]
        legal = nn.functional.pad(units.clickable, (0, 1), value=True)
        side = x.shape[1]
        column, row = (units.screen * side).long().clamp(0, side - 1)
        target = Categorical(torch.cat([attraction, ground], 1), legal)
        return Pointer(target, row * side + column, Grid(Categorical(x), Categorical(y)))


class UnitNet(Body):
    scores_every_pixel = False
    classes: Tensor  # [type ids] int64

    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__()
        self.source = unit_list_of("units", interface)
        self.vectors = Vectors(interface)
        self.register_buffer("classes", unit_classes(), persistent=False)
        width = options.width
        self.by_type = nn.Parameter(0.5 * torch.randn(int(self.classes.max()) + 1, width))
        self.by_features = initialised(nn.Linear(OWN_FEATURES, width, bias=False))
        mixers = range(max(options.depth - 1, 0))
        self.mixers = nn.ModuleList(
            initialised(nn.Linear(width, width, False), 1.0) for _ in mixers
        )
        self.contexts = nn.ModuleList(
            initialised(nn.Linear(GROUPS * width, width), 0.5) for _ in mixers
        )
        self.summary_size = options.hidden_size
        self.summariser = initialised(
            nn.Linear(GROUPS * width + self.vectors.size, options.hidden_size)
        )
        self.pointer_heads = nn.ModuleDict(
            {
                head.name: PointerHead(head.side, options)
                for head in interface.heads
                if head.surface == "screen"
            }
        )
        self.pointed = tuple(self.pointer_heads)

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        column = unit_features.columns_of(inputs[self.source])
        _, batch, count = column.shape
        shares = unit_features.shares_of(column)
        described = torch.cat(unit_features.own_features(column, shares))
        shares = shares.transpose(0, 1)
        types = self.classes[column[UnitColumn.TYPE].long().clamp(max=len(self.classes) - 1)]
        features = self.by_type.index_select(0, types.flatten())
        features = features.addmm_(described.flatten(1).T, self.by_features.weight.T)
        features = features.relu_().view(batch, count, -1)
        for mixer, context in zip(self.mixers, self.contexts, strict=True):
            features = (mixer(features) + context((shares @ features).flatten(1))[:, None]).relu_()
        pooled = torch.cat([(shares @ features).flatten(1), self.vectors(inputs)], 1)
        units = Units(features, column[unit_features.SCREEN], unit_features.on_screen(column))
        return Encoding(self.summariser(pooled).relu(), units, state)

    def point(self, head: Head, details: Units, query: Tensor) -> Pointer:
        return self.pointer_heads[head.name](details, query)  # type: ignore[no-any-return]
