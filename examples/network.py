"""A network of your own: a small U-Net over the feature layers.

sc2agents train --import=examples.network --network=unet --set network_options.features=4
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

import sc2agents


@sc2agents.register_network("unet")
class UNet(nn.Module):
    def __init__(self, channels: int, features: int = 8) -> None:
        super().__init__()
        self.fine = nn.Conv2d(channels, features, 3, padding=1)
        self.down = nn.Conv2d(features, 2 * features, 4, stride=4)
        self.coarse = nn.Conv2d(2 * features, features, 3, padding=1)
        self.join = nn.Conv2d(2 * features, features, 3, padding=1)

    def forward(self, planes: Tensor) -> Tensor:
        """[B, channels, H, W] to [B, features, H, W]. sc2agents adds the heads and the critic."""
        fine = self.fine(planes).relu()
        coarse = self.coarse(self.down(fine).relu()).relu()
        widened = functional.interpolate(coarse, size=fine.shape[2:])
        return self.join(torch.cat([fine, widened], 1)).relu()
