"""Where a building fits. Rows and columns chosen apart cannot say "anywhere but there"."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sc2agents.distributions import Categorical, Dice, Grid, Randomness, uniform
from sc2agents.envs.unit_classes import KIND_OF, ORDERS, kind_count
from sc2agents.envs.unit_features import Described, columns_of
from sc2gym import spec

# Width and height on the game's building grid, in world units.
_FOOTPRINTS = {
    "SupplyDepot": (2, 2), "Barracks": (3, 3), "CommandCenter": (5, 5), "Refinery": (3, 3),
    "VespeneGeyser": (3, 3), "MineralField": (2, 1),
}  # fmt: skip
_ON_OPEN_GROUND = ("SupplyDepot", "Barracks", "CommandCenter")
_RESOURCES = ("VespeneGeyser", "MineralField")
_RESOURCE_BORDER = 2  # that a Command Center leaves free on every side, the corners too
_SNAP = 0.4  # a click moves up to 0.5 to reach the grid, and an object is placed only to a pixel
_TAKEN = -12.0  # the logit of a pixel where it would not fit


class Sited(Grid):
    """A `Grid`, but for some `rows` [b], which have a further logit for each pixel [b, pixels]."""

    def __init__(self, logits: Tensor, rows: Tensor, further: Tensor) -> None:
        super().__init__(logits)
        x, y = logits.index_select(0, rows).unbind(1)
        self.rows, self.joint = rows, Categorical((y[:, :, None] + x[:, None]).flatten(1) + further)

    def _patched(self, usual: Tensor, joint: Tensor) -> Tensor:
        return usual.index_copy(0, self.rows, joint)

    def sample(self, generator: Randomness) -> Tensor:
        """It rolls as often as a `Grid`, or one game's building would shift the others' dice."""
        cumulative = self.joint.probs().cumsum(1)
        rolls = uniform(len(self.axes.logits), generator, cumulative.device).view(2, -1).T  # [B, 2]
        sites = torch.searchsorted(cumulative, (1 - rolls[self.rows, :1]) * cumulative[:, -1:])
        return self._patched(super().sample(Dice(rolls)), sites[:, 0])

    def mode(self) -> Tensor:
        return self._patched(super().mode(), self.joint.mode())

    def log_prob(self, choice: Tensor) -> Tensor:
        return self._patched(super().log_prob(choice), self.joint.log_prob(choice[self.rows]))

    def probs(self) -> Tensor:
        return self._patched(super().probs(), self.joint.probs())

    def probs_at(self, pixels: Tensor) -> Tensor:
        joint = self.joint.probs().gather(1, pixels[self.rows])
        return self._patched(super().probs_at(pixels), joint)


class Sites(nn.Module):
    clearances: Tensor  # [functions, kinds, (x, y)]: what it builds stays this far from each kind
    builds: Tensor  # [functions] bool
    centres: Tensor  # [side]: of the pixels, where the screen runs from -1 to 1

    def __init__(self, functions: Sequence[str], side: int) -> None:
        super().__init__()
        clearances = torch.zeros(len(functions), kind_count(True), 2)
        for new in _ON_OPEN_GROUND:
            for old, size in _FOOTPRINTS.items() if f"Build_{new}_screen" in functions else ():
                border = _RESOURCE_BORDER * (new == "CommandCenter" and old in _RESOURCES)
                apart = torch.tensor([_FOOTPRINTS[new], size]).sum(0) / 2 + border - _SNAP
                clearances[functions.index(f"Build_{new}_screen"), KIND_OF[old]] = apart
        self.register_buffer("clearances", clearances * 2 / spec.CAMERA_WIDTH, persistent=False)
        self.register_buffer("builds", clearances.flatten(1).any(1), persistent=False)
        self.register_buffer("centres", (2 * torch.arange(side) + 1) / side - 1, persistent=False)

    def forward(self, logits: Tensor, function: Tensor, units: Described) -> Grid:
        """The ground of `logits` [B, (x, y), side], less what is in each `function`'s [B] way."""
        if function.is_cpu:
            rows = self.builds.index_select(0, function).nonzero()[:, 0]
            if not len(rows):
                return Grid(logits)
        else:  # counting would stall a GPU
            rows = torch.arange(len(function), device=function.device)
        places = units.features[:, :, columns_of("screen")][rows]  # [b, U, (x, y)]
        clearances = self.clearances[function[rows, None], units.classes[rows] // ORDERS]
        near = (self.centres - places[..., None]).abs() < clearances[..., None]
        columns, lines = near.float().unbind(2)  # each [b, U, side]
        return Sited(logits, rows, _TAKEN * (lines.mT @ columns).clamp(max=1).flatten(1))
