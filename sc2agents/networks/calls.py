"""Chooses a whole pysc2 call from a summary and a list: the function, its click, and the rest.

A call has one click, on whichever surface its function names, so one pointer serves them all.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sc2agents.distributions import (
    POINTER_VALUE,
    Categorical,
    Distribution,
    Grid,
    Pointer,
    Policy,
    Randomness,
)
from sc2agents.envs.interface import Interface
from sc2agents.envs.unit_features import SURFACES, Described
from sc2agents.networks import prior
from sc2agents.networks.body import initialised
from sc2agents.networks.picks import Layout, Picks
from sc2agents.networks.pooling import likeness
from sc2agents.networks.sites import Sites

# Of the bell that a click on the ground is drawn from, in widths of its surface.
_STEP, _FIRST_SPREAD, _LEAST_SPREAD = 1 / 6, 0.2, 0.01
_REVERSE_WEIGHT = 0.5
# Of the bell's divergence. At full weight it would be flattened before it had an aim.
_GROUND_WEIGHT = 0.25


class Seen(NamedTuple):
    """What a call is chosen from, beside the summary."""

    features: Tensor  # [B, U, width]: what the network makes of each row
    units: Described
    available: Tensor | None  # [B, functions] bool
    last_function: Tensor  # [B] int64
    on_detour: Tensor | None  # [B] bool: the games in which the prior chooses alone


class Leaning(Categorical):
    """Learned logits [B, K], added to a prior's."""

    value_scale = POINTER_VALUE  # as action values, a prior must be only a slight bias

    def __init__(self, learned: Tensor, prior: Tensor, legal: Tensor | None = None) -> None:
        super().__init__(learned + prior, legal)
        self._prior = prior

    def divergence(self) -> Tensor:
        """[B]: KL(policy, prior), and some of KL(prior, policy).

        The first lets a choice that looks bad die out exponentially, so that it is never tried
        again once it would pay. The second keeps it in inverse proportion to its cost.
        """
        prior = Categorical(self._prior, self.legal)
        weights = self.probs().sub(prior.probs(), alpha=_REVERSE_WEIGHT)
        return torch.linalg.vecdot(weights, self.log_probs - prior.log_probs)


class Bell(NamedTuple):
    """What the network says of the ground, for x and for y."""

    step: Tensor  # [B, 2, 1]
    log_spread: Tensor  # [B, 2, 1]
    free: Tensor  # [B, 2, side]: a logit for each column and row


class Click(Pointer):
    target: Leaning

    def __init__(self, target: Leaning, pixels: Tensor, ground: Grid, bell: Bell) -> None:
        super().__init__(target, pixels, ground, ground_entropy=False)
        self.bell = bell

    def divergence(self) -> Tensor:
        """[B]: from the prior. The bell's part is that of two normals, which pulls
        even where a bell has drifted off the screen and clicks nothing but a corner."""
        step, log_spread, free = self.bell
        squares = (step * (_STEP / _FIRST_SPREAD)).square() + (free * free).mean(2, keepdim=True)
        bell = (0.5 * (squares + (2 * log_spread.clamp(max=3)).expm1()) - log_spread).sum((1, 2))
        share = self.target.log_probs[:, -1].detach().exp()
        return self.target.divergence() + _GROUND_WEIGHT * share * bell


class Aim(nn.Module):
    """A click on the surfaces of one size: on a row of the list, or on the ground.

    The ground is a bell around a step from the selection, times a free choice of column and of
    row. "Back away" is then one lesson for the whole map, and "over there" is still easy to say.
    """

    surfaces: Tensor  # [functions] int64: which of SURFACES each clicks on
    priors: Tensor  # [functions, roles]
    powers: (
        Tensor  # [2, side]: c and -c^2 / 2, for each pixel's centre c, in widths from the middle
    )
    orders: Tensor  # [is mirrored, (x, y), side]: the pixels, in the order that the network sees

    def __init__(self, interface: Interface, heads: list[int], width: int) -> None:
        super().__init__()
        self.heads, side = heads, interface.heads[heads[0]].side
        self.sizes = [width, 1, 2 * (2 + side)]
        self.sites = Sites(interface.functions, side)
        surfaces = torch.tensor([SURFACES.index(interface.heads[index].surface) for index in heads])
        pixels = torch.arange(side)
        centres = (pixels + 0.5) / side - 0.5
        tables = {
            "surfaces": surfaces[interface.uses[:, heads].argmax(1)],
            "priors": prior.over_targets(interface.functions),
            "powers": torch.stack([centres, -centres.square() / 2]),
            "orders": torch.stack([pixels, pixels, pixels.flip(0), pixels]).view(2, 2, side),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def forward(self, outputs: Tensor, function: Tensor, seen: Seen) -> Click:
        """`outputs` is [B, sum(sizes)]."""
        wanted, for_ground, axes = outputs.split(self.sizes, 1)
        units, games = seen.units, torch.arange(len(function), device=function.device)
        surface, priors = self.surfaces[function], self.priors.index_select(0, function)
        kinds, pixels = units.targets[games, surface].unbind(1)
        # Each type is as likely as another, so that one Barracks is not lost among the Marines.
        by_role = priors.gather(1, units.roles * (kinds > 0)) - units.log_counts
        learned = torch.cat([likeness(seen.features, wanted), for_ground], 1)
        target = Leaning(learned, torch.cat([by_role, priors[:, -1:]], 1))

        bell = Bell(*axes.unflatten(1, (2, -1)).split([1, 1, self.powers.shape[1]], 2))
        order = self.orders.index_select(0, units.is_mirrored)  # [B, (x, y), side]
        signs = order[:, :, 1:2] - order[:, :, :1]
        aim = units.origins[games, surface, :, None].addcmul(bell.step, signs, value=_STEP) - 0.5
        sharpness = (_LEAST_SPREAD + _FIRST_SPREAD * bell.log_spread.clamp(max=3).exp()) ** -2
        # -sharpness (c - aim)^2 / 2, less what is the same for every pixel, is one product.
        logits = torch.cat([sharpness * aim, sharpness], 2) @ self.powers
        logits = logits + bell.free.gather(2, order)
        return Click(target, pixels, self.sites(logits, function, units), bell)


class Chooser(nn.Module):
    aims: list[Aim]
    function_priors: Tensor  # [the last function, functions]
    pick_priors: Tensor  # [functions, K]
    uses: Tensor  # [functions, heads] bool
    counted: Tensor  # [functions, P + aims]: 1 for the picks and aims that are part of its call

    def __init__(self, interface: Interface, size: int, width: int) -> None:
        super().__init__()
        heads, functions, uses = interface.heads, interface.functions, torch.tensor(interface.uses)
        clicks = [index for index, head in enumerate(heads) if head.name in SURFACES]
        self.layout = Layout(heads, [i for i in range(1, len(heads)) if i not in clicks])
        self.aims = nn.ModuleList(  # type: ignore[assignment]
            Aim(interface, [index for index in clicks if heads[index].side == side], width)
            for side in sorted({heads[index].side for index in clicks})
        )
        self.sizes = [self.layout.size, *(sum(aim.sizes) for aim in self.aims)]
        self.function = initialised(nn.Linear(size, len(functions)), 0.01)
        # A gain and a bias on the summary tell the arguments which function they serve.
        self.by_function = nn.Parameter(torch.zeros(len(functions), 2, size))
        self.arguments = initialised(nn.Linear(size, sum(self.sizes)), 0.01)
        picks = [prior.over_values(functions, heads[i], count) for i, count, _ in self.layout.picks]
        clicked = [uses[:, aim.heads].any(1) for aim in self.aims]
        tables = {
            "function_priors": prior.over_functions(functions),
            "pick_priors": torch.cat([torch.zeros(len(functions), 0), *picks], 1),
            "uses": uses,
            "counted": torch.column_stack([uses[:, self.layout.heads], *clicked]).float(),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def forward(self, summary: Tensor, seen: Seen) -> Policy:
        return Calls(self, summary, seen)


class Calls(Policy):
    """Its entropy is measured from the prior: it is minus the divergence, and at most 0."""

    first: Leaning

    def __init__(self, chooser: Chooser, summary: Tensor, seen: Seen) -> None:
        self.chooser, self.summary, self.seen = chooser, summary, seen
        priors = chooser.function_priors.index_select(0, seen.last_function)
        self.first = Leaning(self._learned(chooser.function, summary), priors, seen.available)
        self.uses = chooser.uses

    def _learned(self, layer: nn.Linear, query: Tensor) -> Tensor:
        on_detour = self.seen.on_detour
        return (
            layer(query) if on_detour is None else layer(query).masked_fill(on_detour[:, None], 0)
        )

    def _arguments(self, function: Tensor) -> tuple[Picks, list[Click]]:
        chooser = self.chooser
        gain, bias = chooser.by_function.index_select(0, function).unbind(1)
        query = torch.addcmul(self.summary + bias, self.summary, gain)
        small, *large = self._learned(chooser.arguments, query).split(chooser.sizes, 1)
        picks = Picks(chooser.layout, small, chooser.pick_priors.index_select(0, function))
        return picks, [
            aim(part, function, self.seen) for aim, part in zip(chooser.aims, large, strict=True)
        ]

    def _total(self, function: Tensor, for_function: Tensor, *for_arguments: Tensor) -> Tensor:
        """[B]: the sum over what is part of each call."""
        counted = self.chooser.counted.index_select(0, function)
        return for_function + torch.linalg.vecdot(torch.column_stack(for_arguments), counted)

    def sample(self, generator: Randomness = None) -> tuple[Tensor, Tensor]:
        function = self.first.sample(generator)
        picks, pointers = self._arguments(function)
        choice, clicks = picks.sample(generator), [each.sample(generator) for each in pointers]
        actions = function.new_zeros(len(function), self.chooser.uses.shape[1])
        actions[:, 0] = function
        picks.write(choice, actions)
        for aim, click in zip(self.chooser.aims, clicks, strict=True):
            for head in aim.heads:
                actions[:, head] = click
        clicked = map(Pointer.log_prob, pointers, clicks)
        return actions, self._total(
            function, self.first.log_prob(function), picks.log_probs(choice), *clicked
        )

    def evaluate(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        function = actions[:, 0]
        picks, pointers = self._arguments(function)
        used = actions * self.chooser.uses.index_select(0, function)
        clicked = (
            pointer.log_prob(used[:, aim.heads].sum(1))
            for aim, pointer in zip(self.chooser.aims, pointers, strict=True)
        )
        chosen = picks.log_probs(picks.choice_in(actions))
        log_probs = self._total(function, self.first.log_prob(function), chosen, *clicked)
        divergences = [picks.divergences(), *map(Click.divergence, pointers)]
        return log_probs, -self._total(function, self.first.divergence(), *divergences)

    def others(self, function: Tensor) -> list[Distribution]:  # type: ignore[override]
        picks, pointers = self._arguments(function)
        heads: dict[int, Distribution] = {
            index: Leaning(logits, torch.zeros_like(logits))
            for index, logits in picks.logits_by_head().items()
        }
        for aim, pointer in zip(self.chooser.aims, pointers, strict=True):
            heads |= dict.fromkeys(aim.heads, pointer)
        return [heads[index] for index in sorted(heads)]

    def epsilon_greedy(self, epsilon: float, generator: torch.Generator | None = None) -> Tensor:
        """It explores as the prior does."""
        rolls = torch.rand(len(self.summary), generator=generator, device=self.summary.device)
        exploring = Calls(self.chooser, self.summary, self.seen._replace(on_detour=rolls < epsilon))
        return exploring.sample(generator)[0].where((rolls < epsilon)[:, None], self.mode())
