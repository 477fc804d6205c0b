"""The way to compile with Numba's public API alone. It is slower than `shortcuts` to compile."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types

from sc2gym.sim import cache

# Nothing allocates, so nothing needs reference counts.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def rule(function: Callable[..., Any], signature: Any) -> Callable[..., Any]:
    """Returns what emits a call of the rule."""
    callee = numba.njit(signature, **_OPTIONS)(function)

    def emit_call(context: Any, builder: Any, arguments: Any) -> Any:
        return context.get_function(numba.typeof(callee), signature)(builder, arguments)

    return emit_call


def kernel(function: Callable[..., Any], signature: Any, cached: bool) -> Callable[..., Any]:
    """Numba's own cache would miss an edit to a rule, so it gets a folder that changes with one."""
    config: Any = numba.config
    folder, usual = cache.folder(), config.CACHE_DIR
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    config.CACHE_DIR = str(folder)
    try:
        cached = cached and os.access(folder, os.W_OK)
        return numba.njit(signature, nogil=True, cache=cached, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = usual


def entry_point(function: Callable[..., Any], signature: Any, cached: bool) -> tuple[int, object]:
    """The address of a function of two arguments, and an object that keeps its code alive."""
    compiled = kernel(function, signature, cached)

    @numba.cfunc(types.int64(*signature.args), **_OPTIONS)
    def entry(game: Any, number: int) -> int:
        compiled(game, number)
        return 1  # if the call raises, Numba prints the error and returns 0

    return cast(int, entry.address), entry


def emit_call_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit a call of the entry point `values[0]`, which gives whether it ran to its end."""
    address, *arguments = values
    function_type = ir.FunctionType(address.type, [argument.type for argument in arguments])
    finished = builder.call(builder.inttoptr(address, function_type.as_pointer()), arguments)
    return builder.trunc(finished, ir.IntType(1))
