"""Tensors that several processes use."""

import io
import os
import pickle
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import cloudpickle
import psutil
import torch
import torch.multiprocessing  # lets shared tensors travel to a child
from torch import Tensor

from sc2gym.errors import UsageError

_SHARED_MEMORY = "/dev/shm"
_SPARE_FILES = 32  # for logs, checkpoints and the start of a process


def share(tensors: Sequence[Tensor]) -> None:
    """Move tensors to shared memory. It has no name, so even a killed run leaves none behind."""
    needed = sum(tensor.nbytes for tensor in tensors)
    if os.path.isdir(_SHARED_MEMORY) and needed > (free := shutil.disk_usage(_SHARED_MEMORY).free):
        raise UsageError(
            f"Actors need {needed / 2**20:,.0f} MB more of shared memory, but {_SHARED_MEMORY} has "
            f"{free / 2**20:,.0f} MB free. Lower games or unroll, or raise Docker's --shm-size."
        )
    allow_open_files(len(tensors))  # on Linux, each holds one
    for tensor in tensors:
        tensor.share_memory_()


def shared_copies(tensors: Sequence[Tensor], count: int) -> list[list[Tensor]]:
    """`count` copies of `tensors` in shared memory, which hold no more open files than one does."""
    stacks = [torch.stack([tensor] * count) for tensor in tensors]
    share(stacks)
    return [[stack[index] for stack in stacks] for index in range(count)]


def allow_open_files(more: int) -> None:
    """Raise this process's limit on open files if it must be, and as far as it may be."""
    if sys.platform == "win32":  # its handles have no such limit
        return
    import resource

    needed = psutil.Process().num_fds() + more + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and needed > soft:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
        except (ValueError, OSError):
            raise UsageError(
                f"The actors need {needed:,} open files, which is more than this system allows. "
                "Lower --actors, or raise the hard limit that `ulimit -Hn` shows."
            ) from None


class Parcel:
    """Takes an object to a new process. Its shared tensors stay shared, and the rest goes by
    cloudpickle, which can carry a network whose class is defined in a script or a notebook."""

    def __init__(self, contents: Any) -> None:
        tensors: list[Tensor] = []

        class Packer(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, item: Any) -> int | None:
                if not (isinstance(item, Tensor) and item.is_shared()):
                    return None
                tensors.append(item)
                return len(tensors) - 1

        Packer(file := io.BytesIO()).dump(contents)
        self._tensors, self._rest = tensors, file.getvalue()

    def open(self) -> Any:
        tensors = self._tensors

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, index: int) -> Tensor:
                return tensors[index]

        return Unpacker(io.BytesIO(self._rest)).load()


@torch.no_grad()
def copy_weights(sources: Iterable[Tensor], targets: Iterable[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)
