"""The network that plays best. Like `units` it reads the unit list, but each unit also knows its
order and its neighbours, and a click is aimed: at a unit that suits the function, or at the ground
some way from the selection."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sc2agents.distributions import IMPOSSIBLE, Categorical, Distribution, Grid, Pointer
from sc2agents.envs.interface import Head, Interface
from sc2agents.networks import unit_features
from sc2agents.networks.body import Body, Encoding, NetworkOptions, initialised, unit_list_of
from sc2agents.networks.planes import classes_of, unit_classes
from sc2agents.networks.unit_features import DISTANCE, GROUPS, OWN_FEATURES, RELATIONS
from sc2agents.networks.vectors import Vectors
from sc2agents.rollout import Inputs
from sc2gym import spec
from sc2gym.errors import check_choice
from sc2gym.spec import Player, UnitColumn

# Ability ids: move, attack, gather, return, the four buildings, and training an SCV or a Marine.
_ORDERS = (16, 23, 295, 296, 318, 319, 320, 321, 524, 560)
_LAST_ORDER = 4000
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
_WAVELENGTHS = (48.0, 24.0)  # world units; waves tell places apart better than coordinates do
_STOCKS = 6
_FIRST_SPREAD, _LEAST_SPREAD = 6.0, 0.4  # of a click on the ground, in world units


class Targets(NamedTuple):
    features: Tensor  # [B, U, width]
    screen: Tensor  # [2, B, U]: x and y in screen widths
    kinds: Tensor  # [B, U] int64: a class of unit, or 0 for what cannot be clicked
    origins: dict[str, Tensor]  # [B, 2] for each surface: the selection's centre, in its widths
    prior: Tensor | None = None  # [B, U + 1]: the function's logits for each unit and the ground


class GroundHead(nn.Module):
    """A bell around a step from the selection, times a free choice of column and of row.

    "Back away" is then one lesson for the whole map, and "build over there" is still easy to say.
    """

    centres: Tensor  # [side]: of the pixels, in widths of the surface

    def __init__(self, head: Head, options: NetworkOptions) -> None:
        super().__init__()
        self.extent = spec.CAMERA_WIDTH if head.surface == "screen" else spec.MAP_SIZE
        self.layer = initialised(nn.Linear(options.hidden_size, 2 * (2 + head.side)), 0.01)
        centres = (torch.arange(head.side) + 0.5) / head.side
        self.register_buffer("centres", centres, persistent=False)

    def forward(self, origin: Tensor, query: Tensor) -> Grid:
        outputs = self.layer(query).float().unflatten(1, (2, -1))  # [B, (x, y), 2 + side]
        step, log_spread, free = outputs.split([1, 1, len(self.centres)], 2)
        misses = (self.centres - origin[:, :, None]) * self.extent - step * (DISTANCE / 2)
        spread = _LEAST_SPREAD + _FIRST_SPREAD * log_spread.clamp(max=4).exp()
        x, y = (free - 0.5 * (misses / spread).square()).unbind(1)
        return Grid(Categorical(x), Categorical(y))


class RelationNet(Body):
    scores_every_pixel = False
    classes: Tensor  # [type ids] int64; 0 for an empty row
    order_classes: Tensor  # [ability ids] int64
    is_shown: Tensor  # [classes] bool
    priors: Tensor  # [functions, classes + 1]: logits for each class of unit, then the ground

    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__()
        self.source = unit_list_of("relations", interface)
        self.vectors = Vectors(interface)
        self.player = next((item.name for item in interface.inputs_of("player")), None)
        self._build_tables(interface, options)
        width, hidden = options.width, options.hidden_size
        kinds, orders = len(self.is_shown), int(self.order_classes.max()) + 1
        self.by_kind = nn.Parameter(0.5 * torch.randn(kinds, width))
        self.by_order = nn.Parameter(0.2 * torch.randn(orders, width))
        self.by_features = initialised(nn.Linear(OWN_FEATURES + RELATIONS, width, bias=False))
        overview = self.vectors.size + kinds + orders + 4 * len(_WAVELENGTHS)
        overview += _STOCKS if self.player else 0
        self.overview = initialised(nn.Linear(overview + (GROUPS + 1) * width, hidden), 1.0)
        rounds = range(max(options.depth - 1, 0))
        self.mixers = nn.ModuleList(initialised(nn.Linear(width, width, False), 1) for _ in rounds)
        self.contexts = nn.ModuleList(initialised(nn.Linear(hidden, width), 0.5) for _ in rounds)
        self.summariser = initialised(nn.Linear(hidden + bool(rounds) * GROUPS * width, hidden))
        self.summary_size = hidden
        points = [head for head in interface.heads if head.surface]
        self.ground_heads = nn.ModuleDict({head.name: GroundHead(head, options) for head in points})
        self.unit_heads = nn.ModuleDict(
            {
                head.name: initialised(nn.Linear(hidden, width + 1), 0.01)
                for head in points
                if head.surface == "screen"
            }
        )
        self.pointed = tuple(self.ground_heads)

    def _build_tables(self, interface: Interface, options: NetworkOptions) -> None:
        classes = unit_classes()
        class_of = {name: int(classes[number]) for name, number in spec.UNIT_TYPES.items()}
        is_shown = torch.arange(int(classes.max()) + 1) > 0
        for name in options.ignored_units:
            check_choice("unit", name, class_of)
            is_shown[class_of[name]] = False
        self.ignores_units = bool(options.ignored_units)
        priors = torch.zeros(len(interface.functions), len(is_shown) + 1)
        for prior, function in zip(priors, interface.functions, strict=True):
            if function in _TARGETS:
                names, suits_ground = _TARGETS[function]
                prior[:] = IMPOSSIBLE
                prior[[class_of[name] for name in names]] = 0
                prior[-1] = 0 if suits_ground else _UNLIKELY
        priors[:, 0] = IMPOSSIBLE
        tables = {"classes": classes, "is_shown": is_shown, "priors": priors}
        for name, table in (tables | {"order_classes": classes_of(_LAST_ORDER, _ORDERS)}).items():
            self.register_buffer(name, table, persistent=False)

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        units, shown = inputs[self.source], None
        if self.ignores_units:
            shown = self.is_shown[_look_up(self.classes, units[:, :, UnitColumn.TYPE])]
        with torch.autocast(units.device.type if not units.is_meta else "cpu", enabled=False):
            column = unit_features.columns_of(units, shown)
            shares = unit_features.shares_of(column)
            described = unit_features.own_features(column, shares)
            described += unit_features.relations(column, shares)
        kinds = _look_up(self.classes, column[UnitColumn.TYPE])
        orders = _look_up(self.order_classes, column[UnitColumn.ORDER])
        origins = _origins(column, shares)
        shares = shares.transpose(0, 1)

        features = self._embed(kinds, orders, torch.cat(described))
        # Means say what the groups are like, and maxima whether any one unit needs attention.
        maxima = functional.adaptive_max_pool2d(features.transpose(1, 2)[..., None], 1).flatten(1)
        facts = self._facts(inputs, kinds, orders, origins["minimap"])
        summary = self.overview(torch.cat([(shares @ features).flatten(1), maxima, *facts], 1))
        summary = summary.relu()
        for mixer, context in zip(self.mixers, self.contexts, strict=True):
            features = (mixer(features) + context(summary)[:, None]).relu_()
        if self.mixers:
            summary = torch.cat([summary, (shares @ features).flatten(1)], 1)
        clickable = kinds * unit_features.on_screen(column)
        targets = Targets(features, column[unit_features.SCREEN], clickable, origins)
        return Encoding(self.summariser(summary).relu(), targets, state)

    def _embed(self, kinds: Tensor, orders: Tensor, described: Tensor) -> Tensor:
        """[B, U, width], all 0 for an empty row, so that padding never wins a maximum."""
        by_kind = self.by_kind.where(self.is_shown[:, None], IMPOSSIBLE)
        table = (by_kind[:, None] + self.by_order).flatten(0, 1)
        features = table.index_select(0, (kinds * len(self.by_order) + orders).flatten())
        features = features.addmm_(described.flatten(1).T, self.by_features.weight.T)
        return features.relu_().view(*kinds.shape, -1)

    def _facts(self, inputs: Inputs, kinds: Tensor, orders: Tensor, origin: Tensor) -> list[Tensor]:
        """What holds of the whole game, each [B, count]."""
        present = kinds.sign().float()
        facts = [self.vectors(inputs)]
        for classes, table in ((kinds, self.by_kind), (orders, self.by_order)):
            counts = present.new_zeros(len(kinds), len(table)).scatter_add_(1, classes, present)
            facts.append(counts.log1p() / 2)
        turns = torch.cat([origin * (spec.MAP_SIZE / length) for length in _WAVELENGTHS], 1)
        facts += [(2 * math.pi * turns).sin(), (2 * math.pi * turns).cos()]
        return [*facts, _stocks(inputs[self.player].float())] if self.player else facts

    def given(self, function: Tensor, details: Targets) -> Targets:
        kinds = functional.pad(details.kinds, (0, 1), value=len(self.is_shown))
        return details._replace(prior=self.priors[function].gather(1, kinds))

    def point(self, head: Head, details: Targets, query: Tensor) -> Distribution:
        ground: Grid = self.ground_heads[head.name](details.origins[head.surface], query)
        if head.name not in self.unit_heads:
            return ground
        assert details.prior is not None
        wanted, for_ground = self.unit_heads[head.name](query).split(details.features.shape[2], 1)
        logits = torch.cat([(details.features @ wanted[:, :, None])[:, :, 0], for_ground], 1)
        column, row = (details.screen * head.side).long().clamp(0, head.side - 1)
        return Pointer(Categorical(logits + details.prior), row * head.side + column, ground)


def _look_up(table: Tensor, ids: Tensor) -> Tensor:
    return table.take(ids.long().clamp(0, len(table) - 1))


def _origins(column: Tensor, shares: Tensor) -> dict[str, Tensor]:
    """The centre of the selection or, with none, of the player's units, on each surface."""
    weights = shares[0].where(shares[0].any(1, keepdim=True), shares[1])
    x, y = (column[unit_features.POSITION] * weights).sum(2) / spec.MAP_SIZE
    screen = (column[unit_features.SCREEN] * weights).sum(2).T
    return {"screen": screen, "minimap": torch.stack([x, 1 - y], 1)}


def _stocks(player: Tensor) -> Tensor:
    """[B, _STOCKS]: what a logarithm blurs, such as having 100 minerals or two supply to spare."""
    minerals = player[:, Player.MINERALS]
    spare = player[:, Player.FOOD_CAP] - player[:, Player.FOOD_USED]
    stocks = [minerals / 100, minerals / 400, spare / 2, spare / 10]
    stocks += [player[:, Player.FOOD_WORKERS] / 16, player[:, Player.IDLE_WORKER_COUNT]]
    return torch.stack(stocks, 1).clamp(-3, 3)
