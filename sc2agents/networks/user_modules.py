"""Makes a module of the user's, tries it out, and keeps it in the right mode."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from sc2gym.errors import UsageError

MakeModule = Callable[..., nn.Module]  # from the size of its input, and any options
TRIAL_BATCH = 3


def check_is_class(make: Any, kind: str) -> None:
    if isinstance(make, nn.Module) or not callable(make):
        raise UsageError(
            f"Give the {kind}'s class, not an instance of {type(make).__name__}: we make it, once "
            "the size of its input is known."
        )


def made(make: MakeModule, size: int, options: Mapping[str, Any], whose: str) -> nn.Module:
    signature = inspect.signature(make)
    try:
        signature.bind(size, **options)
    except TypeError as error:
        then = f" and then network_options={options}" if options else ""
        raise UsageError(
            f"{whose} takes {signature}, and is given the size of its input{then}: {error}."
        ) from None
    module = make(size, **options)
    if not isinstance(module, nn.Module):
        raise UsageError(f"{whose} is not a torch.nn.Module: {module!r}.")
    return module


@torch.no_grad()
def tried(module: nn.Module, whose: str, given: str, *inputs: Tensor) -> Any:
    """Its output for `inputs`, which are `given` in words. Lazy layers get their sizes here."""
    try:
        return module.eval()(*inputs)
    except Exception as error:
        raise UsageError(f"{whose} failed on {given}: {type(error).__name__}: {error}") from error


def in_words(output: Any) -> str:
    if isinstance(output, tuple):
        return f"({', '.join(map(in_words, output))})"
    if isinstance(output, Tensor):
        return f"shape {list(output.shape)} of {output.dtype}"
    return f"a {type(output).__name__}"


def is_features(output: Any, *shape: int | None) -> bool:
    """Whether it is float32 of this shape, where None stands for any size but 0."""
    if not isinstance(output, Tensor) or output.dtype != torch.float32 or not output.numel():
        return False
    sizes = zip(shape, output.shape, strict=False)
    return output.ndim == len(shape) and all(wanted in (None, size) for wanted, size in sizes)


def set_mode(module: nn.Module, is_training: bool, rows: int) -> None:
    """Dropout and BatchNorm's batch statistics are for the pass that is learned from. Acting,
    targets and evaluation have no gradients, and nor has a batch of one any statistics."""
    is_learning = is_training and torch.is_grad_enabled() and rows > 1
    if module.training != is_learning:
        module.train(is_learning)
