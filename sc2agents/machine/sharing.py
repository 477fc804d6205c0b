"""Tensors that several processes use."""

import os
import shutil
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from sc2gym.errors import UsageError

_SHARED_MEMORY = "/dev/shm"


def share(tensors: Sequence[Tensor]) -> None:
    """Move tensors to shared memory. It has no name, so even a killed run leaves none behind."""
    needed = sum(tensor.nbytes for tensor in tensors)
    if os.path.isdir(_SHARED_MEMORY) and needed > (free := shutil.disk_usage(_SHARED_MEMORY).free):
        raise UsageError(
            f"Actors need {needed / 2**20:,.0f} MB more of shared memory, but {_SHARED_MEMORY} has "
            f"{free / 2**20:,.0f} MB free. Lower games or unroll, or raise Docker's --shm-size."
        )
    for tensor in tensors:
        tensor.share_memory_()


@torch.no_grad()
def copy_weights(sources: Iterable[Tensor], targets: Iterable[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)
