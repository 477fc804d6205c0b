"""Everything in an observation that is not a picture or a list of units, as one vector."""

import math

import torch
from torch import Tensor, nn

from sc2agents import group
from sc2agents.envs.interface import Input, InputKind, Interface
from sc2agents.rollout import Inputs
from sc2gym.batch import Array
from sc2gym.spec import Player

_PLAYER_SCALE = 0.25  # brings the logarithm of a typical count near 1
_LEAST_VARIANCE = 1e-24
_IMMOVABLE_COUNT = 2.0**100
_KINDS: tuple[InputKind, ...] = (
    "vector",
    "categories",
    "player",
    "clock",
    "available",
    "last_action",
)
_STOCKS: tuple[dict[Player, float], ...] = (
    {Player.MINERALS: 1 / 100},
    {Player.MINERALS: 1 / 400},
    {Player.FOOD_CAP: 1 / 2, Player.FOOD_USED: -1 / 2},
    {Player.FOOD_CAP: 1 / 10, Player.FOOD_USED: -1 / 10},
    {Player.FOOD_WORKERS: 1 / 16},
    {Player.IDLE_WORKER_COUNT: 1},
)
IN_TRAINING = {Player.FOOD_USED: 1 / 4, Player.FOOD_WORKERS: -1 / 4, Player.ARMY_COUNT: -1 / 4}


def signed_log(values: Tensor) -> Tensor:
    """Nearly the identity for small values, and tame for huge ones."""
    return values.sign() * values.abs().log1p()


def _columns(item: Input, interface: Interface) -> list[tuple[object, ...]]:
    """What each of an input's columns stands for."""
    if item.kind in ("available", "last_action"):
        refused = ("refused",) * (item.kind == "last_action")
        return [(item.name, name) for name in (*interface.functions, *refused)]
    size = sum(count for _, count in item.ranges) or math.prod(item.shape)
    return [(item.name, size, index) for index in range(size)]


class Standardised(nn.Module):
    """Each feature in standard deviations from its mean, over all that `track` has been shown."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    spread: Tensor  # the standard deviation, or 1 for a feature that has not varied
    resting: Tensor  # what such a feature reads as. If all were 0, no ReLU could ever wake.

    def __init__(self, item: Input) -> None:
        super().__init__()
        self.name, size = item.name, math.prod(item.shape)
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("spread", torch.ones(size))
        self.register_buffer("resting", torch.zeros(size))

    def forward(self, values: Tensor) -> Tensor:
        return torch.addcdiv(self.resting, values - self.mean, self.spread)

    def track(self, values: Tensor) -> None:
        """Pool the moments so far with those of some more observations, every learner's."""
        values = values.reshape(-1, len(self.mean)).double()
        sums = group.total(torch.cat([values.new_full([1], len(values)), values.sum(0)]))
        count, mean = sums[0], sums[1:] / sums[0]
        variance = group.total((values - mean).square().sum(0)) / count
        self.count += count
        share, shift = count / self.count, mean - self.mean
        self.mean += share * shift
        self.variance.lerp_(variance + (1 - share) * shift.square(), share)
        has_varied = self.variance > _LEAST_VARIANCE
        self.spread.copy_(self.variance.sqrt().where(has_varied, 1.0))
        resting = self.mean.clamp(-1, 1).masked_fill(has_varied, 0)
        self.resting.copy_(resting.where(self.count < _IMMOVABLE_COUNT, self.resting))

    def hold(self) -> None:
        """Keep the moments as they are from now on, since trained weights rely on them."""
        self.count.fill_(_IMMOVABLE_COUNT)
        self.variance.copy_(self.spread.double().square())


def standardise(network: nn.Module, inputs: dict[str, Array], rows: Array) -> None:
    """Fit a new network's statistics to some `rows` of a dataset."""
    for module in network.modules():
        if isinstance(module, Standardised):
            module.track(torch.from_numpy(inputs[module.name][rows]).to(module.mean.device))


class Stocks(nn.Module):
    """What the player's logarithms blur, such as having 100 minerals or two supply to spare."""

    weights: Tensor  # [len(Player), size]

    def __init__(self, interface: Interface, *more: dict[Player, float]) -> None:
        super().__init__()
        stocks = (*_STOCKS, *more)
        self.names = [item.name for item in interface.inputs_of("player")]
        self.size = len(self.names) * len(stocks)
        weights = torch.tensor([[stock.get(entry, 0.0) for stock in stocks] for entry in Player])
        self.register_buffer("weights", weights, persistent=False)

    def forward(self, inputs: Inputs) -> list[Tensor]:
        """[B, size], if the player's numbers are an input."""
        return [(inputs[name].float() @ self.weights).clamp(-3, 3) for name in self.names]


class Vectors(nn.Module):
    def __init__(self, interface: Interface) -> None:
        super().__init__()
        self.items = interface.inputs_of(*_KINDS)
        self.functions = len(interface.functions)
        self.columns = [column for item in self.items for column in _columns(item, interface)]
        self.size = len(self.columns)
        self.standardised = nn.ModuleList(map(Standardised, interface.inputs_of("vector")))

    def forward(self, inputs: Inputs) -> Tensor:
        """[B, size]"""
        parts, standardised = [], iter(self.standardised)
        for item in self.items:
            values = inputs[item.name].reshape(len(inputs[item.name]), -1)
            if item.kind == "categories":
                for column, (start, count) in enumerate(item.ranges):
                    classes = torch.arange(start, start + count, device=values.device)
                    parts.append((values[:, column, None] == classes).float())
            elif item.kind == "last_action":
                functions = torch.arange(self.functions, device=values.device)
                parts += [values[:, :1] == functions, values[:, 1:].float()]
            elif item.kind == "player":
                parts.append(_PLAYER_SCALE * values.float().log1p())
            elif item.kind == "vector":
                parts.append(signed_log(next(standardised)(values.float())))
            else:
                parts.append(values / item.scale)
        if not parts:
            any_input = next(iter(inputs.values()))
            return torch.zeros(len(any_input), 0, device=any_input.device)
        return torch.cat(parts, 1)
