"""The feature-layer adapter: compact integer layers, in either layout, as numbers for a network.

This is the only code that reads a layout. Everything after it works on [B, C, H, W] tensors, held
channels-last in memory because convolutions are faster so.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sc2agents.envs.interface import Input
from sc2agents.envs.unit_classes import TYPE_CLASSES, classes_of
from sc2gym import spec

_LARGEST_VALUE = 10_000  # a mineral field's hit points
_FILL_BELOW = 0.1  # under this share of lit entries, writing only those is the faster


class Sparse(NamedTuple):
    """The non-zero entries of [B, C, H, W] planes. Every field is [entries]."""

    sample: Tensor
    channel: Tensor
    pixel: Tensor  # y * W + x
    magnitude: Tensor


class Planes(nn.Module):
    """Makes categorical layers one-hot, so that the next linear map embeds them, and log-scales
    the numeric ones. The one-hot planes come first. A plain image is scaled to [0, 1]."""

    channel: Tensor  # [layers, values] int64: the plane that each value lights up
    magnitude: Tensor  # [layers, values]: and how brightly

    def __init__(self, source: Input) -> None:
        super().__init__()
        self.source = source
        self.channels, self.height, self.width = source.image_shape
        self.one_hot_channels = 0
        if source.layers:
            self._build_tables(source.layers)

    def _build_tables(self, layers: tuple[spec.Layer, ...]) -> None:
        values = torch.arange(256 if self.source.dtype == "uint8" else _LARGEST_VALUE + 1)
        channel = torch.zeros(len(layers), len(values), dtype=torch.int64)
        magnitude = torch.zeros(len(layers), len(values))
        self.channels = 0
        for index, layer in sorted(enumerate(layers), key=lambda item: not item[1].categorical):
            if layer.categorical:
                is_type = layer.name == "unit_type"
                classes = torch.tensor(TYPE_CLASSES if is_type else classes_of(layer.scale))
                channel[index] = self.channels + classes[values.clamp(1, layer.scale - 1)] - 1
                magnitude[index] = values > 0
                self.channels = self.one_hot_channels = self.channels + int(classes.max())
            else:
                channel[index] = self.channels
                magnitude[index] = values.log1p() / math.log(layer.scale)
                self.channels += 1
        self.register_buffer("channel", channel, persistent=False)
        self.register_buffer("magnitude", magnitude, persistent=False)

    def _channels_first(self, raw: Tensor) -> Tensor:
        if self.source.layout == "NHWC":
            raw = raw.movedim(-1, -3)
        return raw.reshape(len(raw), -1, self.height, self.width)

    def forward(self, raw: Tensor) -> Tensor:
        """[B, *source.shape] to [B, channels, height, width] float32."""
        layers = self._channels_first(raw)
        if not self.source.layers:
            return (layers / self.source.scale).contiguous(memory_format=torch.channels_last)
        values = layers.permute(0, 2, 3, 1).long().clamp(0, self.channel.shape[1] - 1)
        rows = torch.arange(len(self.channel), device=raw.device)
        planes = self.magnitude.new_zeros(len(raw), self.height, self.width, self.channels)
        planes.scatter_(3, self.channel[rows, values], self.magnitude[rows, values])
        return planes.permute(0, 3, 1, 2)

    def contiguous(self, raw: Tensor) -> Tensor:
        """The same planes in torch's usual order in memory, for code that is not ours."""
        if not self.source.layers:
            image = self._channels_first(raw).contiguous().to(torch.float32, copy=True)
            return image.div_(self.source.scale)
        if (lit := self.sparse(raw, _FILL_BELOW)) is None:
            return self(raw).contiguous()  # type: ignore[no-any-return]
        planes = torch.zeros(len(raw), self.channels, self.height * self.width)
        planes[lit.sample, lit.channel, lit.pixel] = lit.magnitude
        return planes.unflatten(2, (self.height, self.width))

    def sparse(self, raw: Tensor, densest: float) -> Sparse | None:
        """The same planes as a list, if they are layers on the CPU and no denser than `densest`.

        Most of a screen is empty ground. NumPy finds the rest several times faster than torch.
        """
        if not (self.source.layers and raw.is_cpu):
            return None
        values = self._channels_first(raw).numpy().reshape(-1)
        where = np.flatnonzero(values != 0)
        if len(where) > densest * len(raw) * self.channels * self.height * self.width:
            return None
        plane, pixel = np.divmod(where, self.height * self.width)
        sample, layer = np.divmod(plane, len(self.channel))
        value = np.minimum(values[where], self.channel.shape[1] - 1)
        channel, magnitude = (
            self.channel.numpy()[layer, value],
            self.magnitude.numpy()[layer, value],
        )
        return Sparse(*map(torch.from_numpy, (sample, channel, pixel, magnitude)))


def fitting_views(size: int, planes: Planes) -> list[str]:
    """Whether there are `size` pixels ("hw"), rows ("h") or columns ("w")."""
    sizes = {"hw": planes.height * planes.width, "h": planes.height, "w": planes.width}
    return [axes for axes in sizes if sizes[axes] == size]
