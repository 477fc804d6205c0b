"""The three networks of "StarCraft II: A New Challenge for Reinforcement Learning" (2017)."""

import math

import torch
from torch import Tensor, nn

from sc2agents.distributions import Categorical
from sc2agents.envs.interface import Head, Input, Interface
from sc2agents.networks.body import (
    Body,
    Encoding,
    NetworkOptions,
    initialised,
    pointing_heads,
    refuse_unread,
)
from sc2agents.networks.cores import LSTM, unrolled
from sc2agents.networks.planes import Planes
from sc2agents.networks.vectors import Vectors
from sc2agents.rollout import Inputs
from sc2gym.errors import UsageError

_HIDDEN = 256
_FILTERS = 32
_HIDDEN_GAIN = 8.0
_SMALLEST_FOR_ATARI = 20  # 8 x 8 with stride 4, then 4 x 4


class Embedding(nn.Module):
    """Categorical layers one-hot and through a 1 x 1 convolution; numeric ones log-scaled."""

    def __init__(self, source: Input) -> None:
        super().__init__()
        self.planes = Planes(source)
        self.one_hot = one_hot = self.planes.one_hot_channels
        # The paper gives no width. This is enough bits to tell every class apart.
        embedded = sum(
            math.ceil(math.log2(item.scale)) for item in source.layers if item.categorical
        )
        self.embed = initialised(nn.Conv2d(one_hot, embedded, 1)) if one_hot else None
        self.channels = embedded + self.planes.channels - one_hot

    def forward(self, raw: Tensor) -> Tensor:
        planes = self.planes(raw)
        if self.embed is None:
            return planes  # type: ignore[no-any-return]
        embedded = self.embed(planes[:, : self.one_hot])
        return torch.cat([embedded, planes[:, self.one_hot :].to(embedded.dtype)], 1)


def _tower(source: Input, first: dict[str, int], second: dict[str, int]) -> nn.Sequential:
    embedding = Embedding(source)
    return nn.Sequential(
        embedding,
        initialised(nn.Conv2d(embedding.channels, 16, **first)),  # type: ignore[arg-type]
        nn.ReLU(inplace=True),
        initialised(nn.Conv2d(16, _FILTERS, **second)),  # type: ignore[arg-type]
        nn.ReLU(inplace=True),
    )


class PaperBody(Body):
    """What the three share: a tower for each picture, and heads that ignore one another."""

    summary_size = _HIDDEN
    conditions_on_function = False
    towers: nn.ModuleList

    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__()
        refuse_unread(options.network, interface, "units")
        self.sources = interface.inputs_of("layers", "image")
        if not self.sources:
            raise UsageError(f"{options.network} needs an image or layers. Use --network=mlp.")
        self.vectors = Vectors(interface)

    def maps(self, inputs: Inputs) -> list[Tensor]:
        pairs = zip(self.sources, self.towers, strict=True)
        return [tower(inputs[source.name]) for source, tower in pairs]


class AtariNet(PaperBody):
    """Strided convolutions into one vector, from which x and y are chosen separately."""

    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__(interface, options)
        joined = 0
        for source in self.sources:
            sides = source.image_shape[1:]
            if min(sides) < _SMALLEST_FOR_ATARI:
                raise UsageError(
                    f"The input {source.name!r} has shape {source.shape}, which as {source.layout} "
                    f"is {sides[0]} x {sides[1]} pixels, but atari needs {_SMALLEST_FOR_ATARI} a "
                    "side. Check the layout, use a larger screen, or use --network=compact."
                )
            joined += _FILTERS * math.prod(((side - 8) // 4 - 3) // 2 + 1 for side in sides)
        self.towers = nn.ModuleList(
            _tower(source, {"kernel_size": 8, "stride": 4}, {"kernel_size": 4, "stride": 2})
            for source in self.sources
        )
        self.player = None
        if self.vectors.size:
            self.player = initialised(nn.Linear(self.vectors.size, _FILTERS), 1.0)
            self.reads_vectors_at, joined = ("player.weight", 0), joined + _FILTERS
        self.hidden = initialised(nn.Linear(joined, _HIDDEN))

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        parts = [features.flatten(1) for features in self.maps(inputs)]
        if self.player is not None:
            parts.append(self.player(self.vectors(inputs)).tanh())
        return Encoding(self.hidden(torch.cat(parts, 1)).relu(), None, state)


class FullyConv(PaperBody):
    """Convolutions that keep the resolution, so that a 1 x 1 convolution can point."""

    is_convolution_heavy = True

    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__(interface, options)
        sizes = {source.name: source.image_shape[1:] for source in self.sources}
        if len(set(sizes.values())) > 1:
            raise UsageError(
                f"{options.network} stacks its inputs, so they must be of one size, but they are "
                f"{sizes}. Set minimap_size equal to screen_size, or use --network=compact."
            )
        self.towers = nn.ModuleList(
            _tower(source, {"kernel_size": 5, "padding": 2}, {"kernel_size": 3, "padding": 1})
            for source in self.sources
        )
        size = self.sources[0].image_shape[1:]
        channels = _FILTERS * len(self.sources) + self.vectors.size
        self.core = None
        if options.network == "fullyconv_lstm":
            self.core = LSTM(channels, (_FILTERS, *size))
            channels, self.state_size = _FILTERS, self.core.state_size
        self.hidden = initialised(nn.Linear(channels * math.prod(size), _HIDDEN))
        self.pixel_heads = nn.ModuleDict(
            {
                head.name: initialised(nn.Conv2d(channels, 1, 1), 0.3)
                for head in pointing_heads(interface, dict.fromkeys(_surfaces(interface), size))
            }
        )
        self.pointed = tuple(self.pixel_heads)

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        maps = [features.permute(0, 2, 3, 1) for features in self.maps(inputs)]  # [B, H, W, C]
        vectors = self.vectors(inputs).to(maps[0].dtype)
        broadcast = vectors[:, None, None].expand(*maps[0].shape[:3], -1)
        joined = torch.cat([*maps, broadcast], 3).permute(0, 3, 1, 2)
        if self.core is not None:
            joined, state = unrolled(self.core, joined, state, first)
        hidden = nn.functional.linear(joined.permute(0, 2, 3, 1).flatten(1), self.hidden.weight)
        # This layer reads every pixel, and most look alike, so each optimiser step would move it
        # by the sum of thousands of equal nudges. The divisor lets one learning rate suit all.
        summary = (hidden * _HIDDEN_GAIN / joined[0, 0].numel() + self.hidden.bias).relu()
        return Encoding(summary, joined, state)

    def point(self, head: Head, details: Tensor, query: Tensor) -> Categorical:
        return Categorical(self.pixel_heads[head.name](details).flatten(1))


def _surfaces(interface: Interface) -> list[str]:
    return [head.surface for head in interface.heads if head.surface]
