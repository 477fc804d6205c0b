"""Makes a body of the user's own module over a set. It takes the place of the default network's
layer for each row, and so keeps its pooling, pointing and prior."""

import torch
from torch import Tensor

from sc2agents.envs.interface import Interface
from sc2agents.envs.unit_classes import ORDERS
from sc2agents.envs.unit_features import Described
from sc2agents.networks import user_modules
from sc2agents.networks.body import NetworkOptions
from sc2agents.networks.objects import ObjectNet
from sc2agents.networks.user_modules import TRIAL_BATCH, MakeModule, in_words, is_features
from sc2gym.errors import UsageError

_TRIAL_ROWS, _TRIAL_PADDING = 5, 2


class CustomObjects(ObjectNet):
    is_channels_last = False  # a user's `view` would fail on it
    one_hots: Tensor  # [classes, kinds + ORDERS]

    def __init__(self, make: MakeModule, interface: Interface, options: NetworkOptions) -> None:
        self._make = make
        super().__init__(interface, options)

    def add_row_layers(self, features: int, kinds: int, options: NetworkOptions) -> int:
        by_kind, by_order = torch.eye(kinds), torch.eye(ORDERS)
        one_hots = torch.cat([by_kind.repeat_interleave(ORDERS, 0), by_order.repeat(kinds, 1)], 1)
        one_hots[:ORDERS] = 0  # an empty row
        self.register_buffer("one_hots", one_hots, persistent=False)
        whose, size = f"The network {options.network!r}", features + kinds + ORDERS
        self.module = user_modules.made(self._make, size, options.network_options, whose)
        bare, padded = (self._tried(size, padding, whose) for padding in (0, _TRIAL_PADDING))
        if not bare.is_meta and not torch.allclose(bare, padded[:, :_TRIAL_ROWS], 1e-3, 1e-4):
            raise UsageError(
                f"{whose} gives other features, or NaN, when empty rows are added, so an agent "
                "would act differently in each batch. Leave out the rows where `present` is False "
                "wherever it sums, pools or attends."
            )
        return bare.shape[2]

    def _tried(self, size: int, padding: int, whose: str) -> Tensor:
        objects = torch.arange(TRIAL_BATCH * _TRIAL_ROWS * size).sin().view(TRIAL_BATCH, -1, size)
        objects = torch.cat([objects, torch.zeros(TRIAL_BATCH, padding, size)], 1)
        present, shape = objects.any(2), list(objects.shape)
        given = f"objects of shape {shape}, as [batch, rows, features], and present of {shape[:2]}"
        output: Tensor = user_modules.tried(self.module, whose, given, objects, present)
        if not is_features(output, *shape[:2], None):
            raise UsageError(
                f"{whose} returned {in_words(output)} for {given}. It must return float32 features "
                f"for each row, [{shape[0]}, {shape[1]}, F]. We pool them."
            )
        return output

    def embed(self, units: Described, signs: Tensor) -> tuple[Tensor, Tensor]:
        objects = torch.cat([units.features * signs[:, None], self.one_hots[units.classes]], 2)
        present = units.classes > 0
        present[:, 0] = True  # a blank row stands for an empty list, which attention would make NaN
        user_modules.set_mode(self.module, self.training, len(objects))
        output, absent = self.module(objects, present).float(), ~present[..., None]
        maxima = output.masked_fill(absent, -torch.inf).amax(1, keepdim=True)
        features = output.masked_fill(absent, 0)
        return features, torch.cat([units.shares.bmm(features), maxima], 1)
