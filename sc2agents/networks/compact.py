"""The default network for feature layers and images, sized for a CPU.

It thinks on a coarse grid of patches, where convolutions are cheap, and points at full resolution:
each patch scores its own pixels, and a skip connection scores each pixel by what stands near it.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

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
from sc2agents.networks.planes import Planes, Sparse, fitting_views
from sc2agents.networks.vectors import Vectors
from sc2agents.rollout import Inputs
from sc2gym.errors import UsageError
from sc2gym.games import check_memory

_BYTES_PER_WEIGHT = 16  # with its gradient and two running moments
_GRID = 8  # the most patches along the shorter side, unless patch_size is set
_SPAN = 8.0  # an image's side in the coordinates that the network sees
_PULL = 12.0  # divided by the side, so that a unit's pull is the same at any resolution
_SPARSE_BELOW = 0.03  # above this share of lit entries, the dense convolution is the faster


class Surface(NamedTuple):
    planes: Tensor | Sparse
    patches: Tensor  # [B, rows, columns, width]
    centres: Tensor  # [B, 2 * channels]: each plane's centre of mass


class Tower(nn.Module):
    """One picture to a grid of patch features."""

    patch_of: Tensor  # [H * W]: the patch that each pixel lies in
    place_of: Tensor  # [H * W]: and its place within that patch
    coordinates: Tensor  # [H * W, 3]: x and y, measured from the middle, and 1

    def __init__(self, source: Input, options: NetworkOptions) -> None:
        super().__init__()
        self.planes = Planes(source)
        height, width = self.planes.height, self.planes.width
        self.patch = patch = options.patch_size or math.ceil(min(height, width) / _GRID)
        self.grid = math.ceil(height / patch), math.ceil(width / patch)
        self.size = math.prod(self.grid) * options.width
        # A convolution with stride = kernel, kept as one row for each (channel, place in a patch).
        self.stem = nn.Parameter(torch.randn(self.planes.channels * patch**2, options.width))
        self.stem.data /= patch if source.layers else patch * math.sqrt(self.planes.channels)
        self.stem_bias = nn.Parameter(torch.zeros(options.width))
        self.mixers = nn.ModuleList(
            initialised(nn.Conv2d(options.width, options.width, 3, padding=1), 1.0)
            for _ in range(options.depth)
        )
        y, x = torch.arange(height)[:, None], torch.arange(width)
        patch_of, place_of = y // patch * self.grid[1] + x // patch, y % patch * patch + x % patch
        self.register_buffer("patch_of", patch_of.flatten(), persistent=False)
        self.register_buffer("place_of", place_of.flatten(), persistent=False)
        axes = torch.broadcast_tensors(x / width - 0.5, y / height - 0.5, torch.tensor(1 / _SPAN))
        coordinates = _SPAN * torch.stack(axes, 2).flatten(0, 1)
        self.register_buffer("coordinates", coordinates, persistent=False)

    def forward(self, raw: Tensor) -> Surface:
        planes = self.planes.sparse(raw, _SPARSE_BELOW) or self.planes(raw)
        if isinstance(planes, Sparse):
            features = self._sparse_stem(planes, len(raw)).relu()
        else:
            features = self._stem(planes).relu()
        for mixer in self.mixers:
            features = (mixer(features) + features).relu_()
        return Surface(planes, features.permute(0, 2, 3, 1), self._centres(planes, len(raw)))

    def _centres(self, planes: Tensor | Sparse, batch: int) -> Tensor:
        """From these a critic learns how far apart things are far sooner than from patches."""
        if isinstance(planes, Sparse):
            moments = self.coordinates.new_zeros(batch * self.planes.channels, 3)
            lit = self.coordinates.index_select(0, planes.pixel) * planes.magnitude[:, None]
            moments.index_add_(0, planes.sample * self.planes.channels + planes.channel, lit)
        else:
            moments = (planes.flatten(2).abs() @ self.coordinates).flatten(0, 1)
        return (moments[:, :2] / moments[:, 2:].clamp(min=1e-3)).view(batch, -1)

    def _stem(self, planes: Tensor) -> Tensor:
        kernel = self.stem.T.unflatten(1, (-1, self.patch, self.patch))
        height, width = planes.shape[2:]
        if height % self.patch or width % self.patch:
            planes = functional.pad(planes, (0, -width % self.patch, 0, -height % self.patch))
        return functional.conv2d(planes, kernel, self.stem_bias, stride=self.patch)

    def _sparse_stem(self, planes: Sparse, batch: int) -> Tensor:
        """Equal to `_stem`, but it touches only the pixels that hold something."""
        rows = planes.channel * self.patch**2 + self.place_of[planes.pixel]
        patches = planes.sample * math.prod(self.grid) + self.patch_of[planes.pixel]
        lit = self.stem.index_select(0, rows) * planes.magnitude[:, None]
        features = self.stem_bias.repeat(batch * math.prod(self.grid), 1).index_add_(
            0, patches, lit
        )
        return features.view(batch, *self.grid, -1).permute(0, 3, 1, 2)


class PixelHead(nn.Module):
    """Scores pixels in two ways, and adds them. The query says what to look for in both."""

    distances: Tensor  # [side, side], in eighths of the side

    def __init__(self, tower: Tower, options: NetworkOptions) -> None:
        super().__init__()
        self.patch, self.side = tower.patch, tower.planes.width
        self.gain = initialised(nn.Linear(options.hidden_size, options.width), 0.1)
        self.pixels = initialised(nn.Linear(options.width, tower.patch**2, bias=False), 0.01)
        self.attraction = initialised(nn.Linear(options.hidden_size, tower.planes.channels), 0.001)
        self.log_decay = nn.Parameter(torch.zeros(()))
        steps = torch.arange(self.side) * _GRID / self.side
        self.register_buffer("distances", (steps[:, None] - steps).abs(), persistent=False)

    def forward(self, surface: Surface, query: Tensor) -> Tensor:
        """[B, side * side] logits."""
        return (self._by_planes(surface.planes, query) + self._by_patches(surface, query)).flatten(
            1
        )

    def _by_patches(self, surface: Surface, query: Tensor) -> Tensor:
        """[B, side, side]: each patch scores its own pixels."""
        batch, rows, columns, _ = surface.patches.shape
        weights = self.pixels.weight.T * (1 + self.gain(query))[:, :, None]
        logits = surface.patches.flatten(1, 2) @ weights
        logits = logits.view(batch, rows, columns, self.patch, self.patch).transpose(2, 3)
        logits = logits.reshape(batch, rows * self.patch, -1)
        fits = logits.shape[1] == self.side
        return logits if fits else logits[:, : self.side, : self.side]

    def _by_planes(self, planes: Tensor | Sparse, query: Tensor) -> Tensor:
        """[B, side, side]: whatever stands on a pixel attracts clicks, or repels them.

        The pull fades with distance. So a near miss teaches something, and a blob's centre stands
        out from its edge.
        """
        attraction = self.attraction(query).float()
        if isinstance(planes, Sparse):
            entries = planes.sample * attraction.shape[1] + planes.channel
            pulls = attraction.flatten().index_select(0, entries) * planes.magnitude
            sources = pulls.new_zeros(len(query) * self.side**2)
            sources.index_add_(0, planes.sample * self.side**2 + planes.pixel, pulls)
        else:
            sources = torch.einsum("bchw,bc->bhw", planes, attraction)
        fade = (-self.log_decay.exp() * self.distances).exp() * (_PULL / self.side)
        return fade @ (sources.reshape(-1, self.side, self.side) @ fade)


class FocusedPixelHead(PixelHead):
    """Also scores a pixel by how far it lies from each plane's centre of mass.

    "The shard nearest to the selection" and "the Roach at the end" are then a few weights each.
    """

    axis: Tensor  # [side]: a pixel's x or y, as `Tower.coordinates` gives it

    def __init__(self, tower: Tower, options: NetworkOptions) -> None:
        super().__init__(tower, options)
        self.slopes = initialised(nn.Linear(options.hidden_size, 4 * tower.planes.channels), 0.001)
        self.register_buffer("axis", tower.coordinates[: self.side, 0].clone(), persistent=False)

    def forward(self, surface: Surface, query: Tensor) -> Tensor:
        offsets = self.axis - surface.centres.float()[:, :, None]  # [B, channels * (x, y), side]
        outwards, onwards = self.slopes(query).float()[:, :, None].chunk(2, 1)
        x, y = (outwards * offsets.abs() + onwards * offsets).unflatten(1, (-1, 2)).sum(1).unbind(1)
        return super().forward(surface, query) + (y[:, :, None] + x[:, None]).flatten(1)


class MaybePixelHead(nn.Module):
    """For somebody else's choice that has one value for each pixel, row or column of their image.

    It may be a click or a coincidence, so this is an ordinary head that can also see the planes.
    """

    def __init__(self, size: int, planes: Planes, options: NetworkOptions) -> None:
        super().__init__()
        self.views = fitting_views(size, planes)
        self.plain = initialised(nn.Linear(options.hidden_size, size), 0.01)
        channels = len(self.views) * planes.channels
        self.attraction = initialised(nn.Linear(options.hidden_size, channels), 0.001)

    def forward(self, surface: Surface, query: Tensor) -> Tensor:
        views = [torch.einsum(f"bchw->bc{axes}", surface.planes).flatten(2) for axes in self.views]
        pulls = _PULL * self.attraction(query)[:, None] @ torch.cat(views, 1)
        return self.plain(query) + pulls[:, 0]  # type: ignore[no-any-return]


class Compact(Body):
    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__()
        refuse_unread("compact", interface, "units")
        self.sources = interface.inputs_of("layers", "image")
        if not self.sources:
            raise UsageError("The compact network needs an image or layers. Use --network=mlp.")
        self.vectors = Vectors(interface)
        self.towers = nn.ModuleList(towers := [Tower(item, options) for item in self.sources])
        self.summary_size = options.hidden_size
        sizes = [tower.size for tower in towers]
        sizes.append(self.vectors.size + sum(2 * tower.planes.channels for tower in towers))
        check_memory(
            _BYTES_PER_WEIGHT * sum(sizes) * options.hidden_size,
            "This network",
            "Lower width or hidden_size, or raise patch_size.",
        )
        self.summarisers = nn.ModuleList(
            initialised(nn.Linear(size, options.hidden_size), 1.0) for size in sizes
        )
        self.reads_vectors_at = f"summarisers.{len(towers)}.weight", 0
        by_name = {item.name: tower for item, tower in zip(self.sources, towers, strict=True)}
        heads = pointing_heads(interface, {s.name: s.image_shape[1:] for s in self.sources})
        pixel_head = FocusedPixelHead if options.focus else PixelHead
        self.pixel_heads = nn.ModuleDict(
            {head.name: pixel_head(by_name[head.surface], options) for head in heads}
        )
        if self.sources[0].kind == "image" and not interface.functions:
            for head in interface.heads:
                if not head.side and fitting_views(head.size, towers[0].planes):
                    self.pixel_heads[head.name] = MaybePixelHead(
                        head.size, towers[0].planes, options
                    )
        self.pointed = tuple(self.pixel_heads)

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        surfaces = {
            item.name: tower(inputs[item.name])
            for item, tower in zip(self.sources, self.towers, strict=True)
        }
        parts = [surface.patches.flatten(1) for surface in surfaces.values()]
        parts.append(torch.cat([self.vectors(inputs), *(s.centres for s in surfaces.values())], 1))
        summaries = [layer(part) for layer, part in zip(self.summarisers, parts, strict=True)]
        return Encoding(sum(summaries[1:], summaries[0]).relu(), surfaces, state)

    def point(self, head: Head, details: dict[str, Surface], query: Tensor) -> Categorical:
        surface = details[head.surface or self.sources[0].name]
        return Categorical(self.pixel_heads[head.name](surface, query))
