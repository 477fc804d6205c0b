"""Makes a body of the user's own module, which maps planes to features."""

import inspect

import torch
from torch import Tensor, nn

from sc2agents.distributions import Categorical
from sc2agents.envs.interface import Head, Input, Interface
from sc2agents.networks import user_modules
from sc2agents.networks.body import (
    Body,
    Encoding,
    NetworkOptions,
    initialised,
    pointing_heads,
    refuse_unread,
)
from sc2agents.networks.planes import Planes, fitting_views
from sc2agents.networks.user_modules import TRIAL_BATCH, MakeModule, in_words, is_features
from sc2agents.networks.vectors import Vectors
from sc2agents.rollout import Inputs
from sc2gym.errors import UsageError


class Tower(nn.Module):
    """One picture through one instance of the module. It is tried out as soon as it is made."""

    def __init__(self, make: MakeModule, source: Input, options: NetworkOptions) -> None:
        super().__init__()
        self.planes, whose = Planes(source), f"The network {options.network!r}"
        self.module = user_modules.made(make, self.planes.channels, options.network_options, whose)
        if "present" in inspect.signature(self.module.forward).parameters:
            raise UsageError(f'{whose} reads a set. Register it with reads="objects".')
        size = self.planes.height, self.planes.width
        shape = [TRIAL_BATCH, self.planes.channels, *size]
        given = f"planes of shape {shape}, as [batch, channels, height, width]"
        features = user_modules.tried(self.module, whose, given, torch.zeros(shape))
        self.is_map = is_features(features, TRIAL_BATCH, None, *size)
        if not self.is_map and not is_features(features, TRIAL_BATCH, None):
            raise UsageError(
                f"{whose} returned {in_words(features)} for {given}. It must return float32 "
                f"features, either for each pixel, [{TRIAL_BATCH}, F, {size[0]}, {size[1]}], or "
                f"for the whole picture, [{TRIAL_BATCH}, F]. Pad or upsample for the first; "
                "flatten for the second."
            )
        self.features, self.size = features.shape[1], _flattened(features).shape[1]

    def forward(self, raw: Tensor) -> Tensor:
        user_modules.set_mode(self.module, self.training, len(raw))
        return self.module(self.planes.contiguous(raw))  # type: ignore[no-any-return]


def _flattened(features: Tensor) -> Tensor:
    """[B, size]. Of a map, each feature's peak in every row, in every column, and overall."""
    if features.ndim == 2:
        return features
    rows, columns = features.max(3).values, features.max(2).values
    return torch.cat([rows, columns, rows.amax(2, keepdim=True)], 2).flatten(1)


class PixelHead(nn.Module):
    """A 1 x 1 convolution, whose weights are what the query looks for."""

    def __init__(self, features: int, options: NetworkOptions) -> None:
        super().__init__()
        self.sought = initialised(nn.Linear(options.hidden_size, features), 0.1)

    def forward(self, features: Tensor, query: Tensor) -> Tensor:
        """[B, F, ...] to [B, places]."""
        return (self.sought(query)[:, None] @ features.flatten(2))[:, 0]  # type: ignore[no-any-return]


class MaybePixelHead(PixelHead):
    """As compact's: an ordinary head that also scores the pixels, rows or columns it fits."""

    def __init__(self, size: int, tower: Tower, options: NetworkOptions) -> None:
        views = fitting_views(size, tower.planes)
        super().__init__(len(views) * tower.features, options)
        self.views, self.plain = views, initialised(nn.Linear(options.hidden_size, size), 0.01)

    def forward(self, features: Tensor, query: Tensor) -> Tensor:
        views = [torch.einsum(f"bfhw->bf{axes}", features).flatten(2) for axes in self.views]
        return super().forward(torch.cat(views, 1), query) + self.plain(query)  # type: ignore[no-any-return]


class Custom(Body):
    is_channels_last = False  # a user's `view` would fail on it

    def __init__(self, make: MakeModule, interface: Interface, options: NetworkOptions) -> None:
        super().__init__()
        refuse_unread(options.network, interface, "units")
        self.sources = interface.inputs_of("layers", "image")
        if not self.sources:
            raise UsageError(f"{options.network} needs an image or layers. Use --network=mlp.")
        towers = {item.name: Tower(make, item, options) for item in self.sources}
        self.towers, self.vectors = nn.ModuleList(towers.values()), Vectors(interface)
        self.summary_size = options.hidden_size
        size = self.vectors.size + sum(tower.size for tower in towers.values())
        self.summariser = initialised(nn.Linear(size, options.hidden_size), 1.0)
        self.reads_vectors_at = "summariser.weight", size - self.vectors.size
        maps = {
            item.name: item.image_shape[1:] for item in self.sources if towers[item.name].is_map
        }
        self.pixel_heads = nn.ModuleDict()
        for head in pointing_heads(interface, maps):
            self.pixel_heads[head.name] = PixelHead(towers[head.surface].features, options)
        first = towers[self.sources[0].name]
        if self.sources[0].kind == "image" and first.is_map and not interface.functions:
            for head in interface.heads:
                if not head.side and fitting_views(head.size, first.planes):
                    self.pixel_heads[head.name] = MaybePixelHead(head.size, first, options)
        self.pointed = tuple(self.pixel_heads)

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        pairs = zip(self.sources, self.towers, strict=True)
        features = {item.name: tower(inputs[item.name]) for item, tower in pairs}
        parts = [_flattened(part) for part in features.values()]
        joined = torch.cat([*parts, self.vectors(inputs)], 1)
        return Encoding(self.summariser(joined).relu(), features, state)

    def point(self, head: Head, details: dict[str, Tensor], query: Tensor) -> Categorical:
        features = details[head.surface or self.sources[0].name]
        return Categorical(self.pixel_heads[head.name](features, query))
