"""A network over the unit list, which points at its targets and emits ordinary screen clicks.

Every unit goes through the same layers and is pooled by sums, so their order cannot matter.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sc2agents.distributions import Categorical, Grid, Pointer
from sc2agents.envs.interface import Head, Input, Interface
from sc2agents.envs.unit_classes import ORDERS, kind_count, kinds
from sc2agents.envs.unit_features import GROUPS, OWN_FEATURES, Described, holds_objects
from sc2agents.networks.body import Body, Encoding, NetworkOptions, initialised, refuse_unread
from sc2agents.networks.vectors import Vectors
from sc2agents.rollout import Inputs
from sc2gym.errors import UsageError


def unit_list_of(network: str, interface: Interface) -> Input:
    """The list of units or of objects, for a network that reads it in place of any image."""
    lists = interface.inputs_of("units")
    if not lists:
        raise UsageError(
            f"The {network} network reads a list. Use a minigame's full interface, with `objects` "
            "or `unit_list` set to the most rows to show. For pixels, use --recipe=layers."
        )
    if len(lists) > 1:
        raise UsageError(
            f"A network reads one list, not both {lists[0].name!r} and {lists[1].name!r}. "
            "Set unit_list=0 or objects=0, or put one in hidden_inputs."
        )
    refuse_unread(network, interface, "layers", "image")
    kinds(False, interface.ignored_units)  # refuses a misspelt one
    return lists[0]


def described_in(inputs: Inputs, source: Input) -> Described:
    """Most of a list is empty, so the rows that are empty in every game are dropped."""
    units = Described(*(inputs[name] for name in Described.names(source.name)))
    if not units.used.is_cpu:  # counting would stall a GPU
        return units
    used = max(int(units.used.max()), 1)
    return units._replace(
        features=units.features[:, :used],
        classes=units.classes[:, :used],
        shares=units.shares[..., :used],
        targets=units.targets[..., :used],
        roles=units.roles[:, :used],
        log_counts=units.log_counts[:, :used],
    )


class Units(NamedTuple):
    features: Tensor  # [B, U, width]
    kinds: Tensor  # [B, U] int64: 0 for what is not on the screen
    pixels: Tensor  # [B, U] int64


class PointerHead(nn.Module):
    def __init__(self, side: int, options: NetworkOptions) -> None:
        super().__init__()
        self.sizes = [options.width, 1, 2 * side]
        self.layer = initialised(nn.Linear(options.hidden_size, sum(self.sizes)), 0.01)

    def forward(self, units: Units, query: Tensor) -> Pointer:
        wanted, ground, axes = self.layer(query).float().split(self.sizes, 1)
        attraction = (wanted[:, None] @ units.features.mT)[:, 0]
        legal = nn.functional.pad(units.kinds > 0, (0, 1), value=True)
        target = Categorical(torch.cat([attraction, ground], 1), legal)
        return Pointer(target, units.pixels, Grid(axes.unflatten(1, (2, -1))))


class UnitNet(Body):
    scores_every_pixel = False

    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__()
        self.source = unit_list_of("units", interface)
        self.vectors = Vectors(interface)
        width, types = options.width, kind_count(holds_objects(self.source.shape))
        self.by_type = nn.Parameter(0.5 * torch.randn(types, width))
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
        self.reads_vectors_at = "summariser.weight", GROUPS * width
        self.pointer_heads = nn.ModuleDict(
            {
                head.name: PointerHead(head.side, options)
                for head in interface.heads
                if head.surface == "screen"
            }
        )
        self.pointed = tuple(self.pointer_heads)

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        units = described_in(inputs, self.source)
        shares, described = units.shares, units.features[..., :OWN_FEATURES].flatten(0, 1)
        features = self.by_type.index_select(0, units.classes.flatten() // ORDERS)
        features = features.addmm_(described, self.by_features.weight.T)
        features = features.relu_().view(*units.classes.shape, -1)
        for mixer, context in zip(self.mixers, self.contexts, strict=True):
            features = (mixer(features) + context((shares @ features).flatten(1))[:, None]).relu_()
        pooled = torch.cat([(shares @ features).flatten(1), self.vectors(inputs)], 1)
        on_screen = Units(features, *units.targets[:, 0].unbind(1))
        return Encoding(self.summariser(pooled).relu(), on_screen, state)

    def point(self, head: Head, details: Units, query: Tensor) -> Pointer:
        return self.pointer_heads[head.name](details, query)  # type: ignore[no-any-return]
