"""Chooses where a network runs, and in what precision."""

import contextlib
import ctypes
import logging
import os
import platform
import re
import shutil
from collections.abc import Iterator

import torch

from sc2agents.networks.network import Network
from sc2gym.errors import UsageError, unknown

_log = logging.getLogger(__name__)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise unknown("device", name, ["auto", "cpu", "cuda"])
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(
            f"There is no device {name}: torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} GPUs. Use --device=cpu, or install a CUDA build of torch."
        )
    return device


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def computing_with(threads: int) -> Iterator[None]:
    """Also rounds denormal numbers to 0: a confident policy is full of them, and they are slow."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


def reuse_freed_memory() -> None:
    """Keep up to 256 MB of freed memory in this process, for good, where the C library is glibc.

    It would hand each update's large tensors back to the system, and the next update would take a
    page fault for every 4 KB of them.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it accepts
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def has_fast_bf16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is emulated and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def tune(network: Network, bf16: bool | None, compiled: bool) -> None:
    """Set the precision and compile the body, in place. Neither changes what a checkpoint holds."""
    reuse_freed_memory()
    if bf16 is None:
        # The lighter networks gain less, and in float32 they learn alike on every processor.
        bf16 = network.body.is_convolution_heavy and has_fast_bf16(network.device)
    network.bf16 = bf16
    if compiled and not any(map(shutil.which, ("c++", "g++", "clang++", "cl"))):
        _log.warning("compile needs a C++ compiler, and none was found. Training without it.")
    elif compiled:
        network.body.compile()
