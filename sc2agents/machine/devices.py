"""Chooses where a network runs, and in what precision."""

import contextlib
import copy
import ctypes
import logging
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from sc2agents.networks.network import Network
from sc2agents.rollout import Rollout
from sc2gym.errors import UsageError, unknown

_log = logging.getLogger(__name__)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_GPU_HANDICAP = 1.1  # a near tie goes to the CPU, where a seed gives one result


def find_device(name: str) -> torch.device:
    """`auto` is the GPU if there is one that works. One that was asked for by name has to work."""
    if name == "auto":
        return torch.device("cuda" if has_gpu() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise unknown("device", name, ["auto", "cpu", "cuda"])
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(
            f"There is no device {name}: torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} GPUs. Use --device=cpu, or install a CUDA build of torch."
        )
    if device.type == "cuda" and (problem := gpu_problem(name)):
        raise UsageError(f"Use --device=cpu, or another build of torch, since {problem}")
    return device


def has_gpu() -> bool:
    """One that works."""
    problem = gpu_problem() if torch.cuda.is_available() else ""
    if problem:
        _log.warning("Using the CPU, since %s", problem)
    return problem is None


def gpu_is_faster(seconds: Callable[[torch.device, int], float], on_gpu: int, on_cpu: int) -> bool:
    """`seconds(device, size)` times some work, whose size differs by device. The CPU is given more
    and more of it, and so is never kept long at what it cannot win."""
    with torch.random.fork_rng(devices=[]):
        try:
            to_beat = _GPU_HANDICAP * seconds(torch.device("cuda"), on_gpu)
        except torch.OutOfMemoryError:
            _log.warning("Using the CPU, since the GPU ran out of memory.")
            return False
        sizes = sorted({max(on_cpu // 4**power, 1) for power in range(5)})
        is_faster = any(seconds(torch.device("cpu"), size) > to_beat for size in sizes)
    _log.info("In a trial, the %s was faster.", "GPU" if is_faster else "CPU")
    return is_faster


def seconds_for(job: Callable[[], Any], device: torch.device) -> float:
    """The least of a few goes, of which the first also loads kernels."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        job()
        torch.zeros((), device=device).item()  # waits for all the work before it
        times.append(time.perf_counter() - began)
    return min(times)


def device_for(name: str, network: Network, batch: int) -> torch.device:
    """As `find_device`, but `auto` times a pass forward and back over `batch` observations."""

    def seconds(device: torch.device, rows: int) -> float:
        twin = copy.deepcopy(network).to(device)
        blank = Rollout.empty(network.interface, 1, rows, network.state_size)

        def learn() -> None:
            now = twin.replay(blank.to(device))
            (now.log_probs + now.values).sum().backward()

        return seconds_for(learn, device)

    if name == "auto":
        return torch.device("cuda" if has_gpu() and gpu_is_faster(seconds, batch, batch) else "cpu")
    return find_device(name)


def gpu_problem(name: str = "cuda") -> str | None:
    """Why this GPU cannot be used, in one line; None if it computes a small product.

    `torch.cuda.is_available` only counts devices, those too old for this build of torch among them.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # pages of them, about the same thing
            ones = torch.ones(2, 2, device=name)
            (ones @ ones).sum().item()
    except Exception as error:  # torch raises several unrelated types
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return f"torch {torch.__version__} cannot run on the GPU ({name}): {cause}"
    return None


def activation_bytes(network: Network) -> int:
    """What each sample adds to a backward pass: twice what autograd saves for it."""

    def saved_bytes(games: int) -> int:
        sizes = []

        def note(tensor: torch.Tensor) -> None:
            sizes.append(tensor.nbytes)

        rollout = Rollout.empty(network.interface, 1, games, network.state_size)
        with torch.autograd.graph.saved_tensors_hooks(note, lambda _: torch.empty(0)):
            twin.replay(rollout)
        return sum(sizes)

    twin = network.copy_for_cpu()  # or BatchNorm would learn from these blank observations
    with torch.random.fork_rng(devices=[]):
        return 2 * (saved_bytes(3) - saved_bytes(2))


def on_cpu(value: Any) -> Any:
    """A copy of a tensor, or of nested dictionaries of them and of plain values."""
    if isinstance(value, dict):
        return {key: on_cpu(item) for key, item in value.items()}
    return value.detach().to("cpu", copy=True) if isinstance(value, torch.Tensor) else value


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
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it accepts
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def has_fast_bf16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is emulated and slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):  # it answers for the current GPU
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def tune(network: Network, bf16: bool | None) -> None:
    """Set the precision, in place. It does not change what a checkpoint holds."""
    reuse_freed_memory()
    if bf16 is None:
        # The lighter networks gain less, and in float32 they learn alike on every processor.
        bf16 = network.body.is_convolution_heavy and has_fast_bf16(network.device)
    network.bf16 = bf16
