"""A network for a masked run. It reads a list, as objects.py does, but has a head for
each argument and no prior: a table says which units suit a function."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sc2agents.distributions import IMPOSSIBLE, Categorical, Distribution, Grid, Pointer
from sc2agents.envs import unit_features
from sc2agents.envs.interface import Head, Interface
from sc2agents.envs.unit_classes import KIND_OF, ORDERS, kind_count
from sc2agents.envs.unit_features import DISTANCE, GROUPS, SURFACES, Described
from sc2agents.networks.body import Body, Encoding, NetworkOptions, initialised
from sc2agents.networks.pooling import embedded, likeness, mixed
from sc2agents.networks.units import described_in, unit_list_of
from sc2agents.networks.vectors import Stocks, Vectors
from sc2agents.rollout import Inputs
from sc2gym import spec

_OWN = ("Marine", "SCV", "CommandCenter", "SupplyDepot", "Barracks", "Refinery")
_ENEMIES = ("Zergling", "Baneling", "Roach")
# The units worth clicking with a function, and whether the ground is. Others may click anything.
_TARGETS = {
    "select_point": (_OWN, False),
    "Attack_screen": (_ENEMIES, True),
    "Move_screen": ((*_ENEMIES, "Beacon", "MineralShard"), True),
    "Harvest_Gather_screen": (("MineralField", "Refinery"), False),
    "Rally_Workers_screen": (("MineralField", "Refinery"), False),
    "Build_Refinery_screen": (("VespeneGeyser",), False),
    "Build_SupplyDepot_screen": ((), True),
    "Build_Barracks_screen": ((), True),
    "Build_CommandCenter_screen": ((), True),
}
_UNLIKELY = -8.0  # not IMPOSSIBLE: there may be no unit to click, and a teacher may click anywhere
_FIRST_SPREAD = 6.0  # of a click on the ground, in world units


class Targets(NamedTuple):
    features: Tensor  # [B, U, width]
    units: Described
    priors: Tensor | None = None  # [B, kinds + 1]: the function's logits for each, and the ground


class GroundHead(nn.Module):
    """A bell around a step from the selection, times a free choice of column and of row.

    "Back away" is then one lesson for the whole map, and "build over there" is still easy to say.
    """

    centres: Tensor  # [side]: of the pixels, in world units from the surface's edge

    def __init__(self, head: Head, options: NetworkOptions) -> None:
        super().__init__()
        self.extent = spec.CAMERA_WIDTH if head.surface == "screen" else spec.MAP_SIZE
        self.least_spread = options.least_spread
        self.layer = initialised(nn.Linear(options.hidden_size, 2 * (2 + head.side)), 0.01)
        centres = (torch.arange(head.side) + 0.5) / head.side * self.extent
        self.register_buffer("centres", centres, persistent=False)

    def forward(self, origin: Tensor, query: Tensor) -> Grid:
        outputs = self.layer(query).float().unflatten(1, (2, -1))  # [B, (x, y), 2 + side]
        step, log_spread, free = outputs.split([1, 1, len(self.centres)], 2)
        aim = origin[:, :, None].add(step, alpha=DISTANCE / 2 / self.extent)
        spread = self.least_spread + _FIRST_SPREAD * log_spread.clamp(max=4).exp()
        misses = self.centres.sub(aim, alpha=self.extent) / spread
        return Grid(free.addcmul(misses, misses, value=-0.5))


class RelationNet(Body):
    scores_every_pixel = False
    priors: Tensor  # [functions, kinds + 1]: logits for each kind of unit, then the ground

    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__()
        self.source = unit_list_of(options.network, interface)
        of_objects, sizes = unit_features.holds_objects(self.source.shape), self.source.parts()
        self.vectors, self.stocks = Vectors(interface), Stocks(interface)
        width, hidden, kinds = options.width, options.hidden_size, kind_count(of_objects)
        self._build_tables(interface.functions, kinds, options.suitable_targets)
        self.by_kind = nn.Parameter(0.5 * torch.randn(kinds, width))
        self.by_order = nn.Parameter(0.2 * torch.randn(ORDERS, width))
        self.by_features = initialised(nn.Linear(sizes.features[0][1], width, bias=False))
        overview = self.vectors.size + sizes.facts[0][0] + self.stocks.size
        self.overview = initialised(nn.Linear(overview + (GROUPS + 1) * width, hidden), 1.0)
        self.reads_vectors_at = "overview.weight", (GROUPS + 1) * width
        rounds = range(max(options.depth - 1, 0))
        self.mixers: Any = nn.ModuleList(
            initialised(nn.Linear(width, width, False), 1) for _ in rounds
        )
        self.contexts = nn.ModuleList(initialised(nn.Linear(hidden, width), 0.5) for _ in rounds)
        self.summariser = initialised(nn.Linear(hidden + bool(rounds) * GROUPS * width, hidden))
        self.summary_size, self.ground_entropy = hidden, options.ground_entropy
        points = [head for head in interface.heads if head.surface]
        self.ground_heads = nn.ModuleDict({head.name: GroundHead(head, options) for head in points})
        self.unit_heads = nn.ModuleDict(
            {
                head.name: initialised(nn.Linear(hidden, width + 1), 0.01)
                for head in points
                if head.surface == "screen" or of_objects  # some objects are places on the minimap
            }
        )
        self.pointed = tuple(self.ground_heads)

    def _build_tables(self, functions: tuple[str, ...], kinds: int, only_suitable: bool) -> None:
        priors = torch.zeros(len(functions), kinds + 1)
        for prior, function in zip(priors, functions, strict=True):
            if only_suitable and function in _TARGETS:
                names, suits_ground = _TARGETS[function]
                prior[:] = IMPOSSIBLE
                prior[[KIND_OF[name] for name in names]] = 0
                prior[-1] = 0 if suits_ground else _UNLIKELY
        priors[:, 0] = IMPOSSIBLE
        self.register_buffer("priors", priors, persistent=False)

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        units = described_in(inputs, self.source)
        biases = (self.by_kind[:, None] + self.by_order).flatten(0, 1)
        unmirrored = torch.ones_like(units.features[:, 0])
        features, pool = embedded(self.by_features.weight, biases, units, unmirrored)
        facts = [pool.flatten(1), self.vectors(inputs), units.facts, *self.stocks(inputs)]
        summary = self.overview(torch.cat(facts, 1)).relu_()
        for mixer, context in zip(self.mixers, self.contexts, strict=True):
            features, pool = mixed(features, mixer.weight, context(summary), units)
        if self.mixers:
            summary = torch.cat([summary, pool.flatten(1)], 1)
        return Encoding(self.summariser(summary).relu_(), Targets(features, units), state)

    def given(self, function: Tensor, details: Targets) -> Targets:
        return details._replace(priors=self.priors.index_select(0, function))

    def point(self, head: Head, details: Targets, query: Tensor) -> Distribution:
        (features, units, priors), surface = details, SURFACES.index(head.surface)
        ground: Grid = self.ground_heads[head.name](units.origins[:, surface], query)
        if head.name not in self.unit_heads:
            return ground
        assert priors is not None
        wanted, for_ground = self.unit_heads[head.name](query).split(features.shape[2], 1)
        kinds, pixels = units.targets[:, surface].unbind(1)
        for_units = likeness(features, wanted) + priors.gather(1, kinds)
        logits = torch.cat([for_units, for_ground + priors[:, -1:]], 1)
        return Pointer(Categorical(logits), pixels, ground, self.ground_entropy)
