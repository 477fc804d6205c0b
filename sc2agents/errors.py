"""Ways in which a run can stop, and a guard for the maths."""

from typing import Any

from sc2gym.errors import UsageError


def check_shapes(shape: tuple[int, ...], **tensors: Any) -> None:
    """[T, N] beside [N] or [T, N, 1] would broadcast, and give a wrong result in silence."""
    for name, tensor in tensors.items():
        if tensor.shape != shape:
            raise UsageError(f"{name} has shape {list(tensor.shape)}, but must be {list(shape)}.")


class RunFailed(RuntimeError):
    """Training cannot go on. The last checkpoint is intact."""


class Diverged(RunFailed):
    """A gradient or a weight is NaN or infinite."""


def is_out_of_memory(error: BaseException) -> bool:
    """torch has no class of its own for the CPU's refusal, nor for some of CUDA's."""
    words = ("out of memory", "can't allocate memory", "not enough memory", "ALLOC_FAILED")
    is_torchs = isinstance(error, RuntimeError) and any(word in str(error) for word in words)
    return isinstance(error, MemoryError) or (is_torchs and not isinstance(error, RunFailed))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped the run, and it has been saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number
