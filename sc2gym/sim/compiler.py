"""The simulator's rules and kernels, whose types come from their annotations.

So each has one compiled form, and a map's rules can be compiled apart from the rest.
"""

import contextlib
import functools
import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import filelock
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sc2gym import compiling
from sc2gym.errors import UsageError

Function = TypeVar("Function", bound=Callable[..., Any])

_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean, type(None): types.none}
_LOCK_SECONDS = 300
VECTOR_BYTES = 32
_ZERO = ir.IntType(32)(0)
_DECLARED: set[object] = set()  # the rules that Numba has been told of in this process


def record(**fields: Any) -> Any:
    """The Numba type of a structure with these NumPy fields. `.dtype` leads back to NumPy."""
    return numba.from_dtype(np.dtype(list(fields.items()), align=True))


def array_of(element: Any, dimensions: int = 1) -> Any:
    element = element if isinstance(element, types.Type) else numba.from_dtype(np.dtype(element))
    return types.Array(element, dimensions, "C")


def _numba_type(hint: Any) -> Any:
    if typing.get_origin(hint) is typing.Annotated:
        return hint.__metadata__[0]
    if typing.get_origin(hint) is tuple:
        return types.BaseTuple.from_types([_numba_type(part) for part in typing.get_args(hint)])
    return _SCALARS[hint]


def _signature(function: Callable[..., Any]) -> Any:
    hints = typing.get_type_hints(function, include_extras=True)
    try:
        arguments = [_numba_type(hints[name]) for name in inspect.signature(function).parameters]
        return _numba_type(hints.get("return", type(None)))(*arguments)
    except KeyError:
        raise UsageError(
            f"Annotate each argument and the result of {function.__name__} with Game, Unit, int,"
            " float, bool, None or a tuple of those."
        ) from None


def rule(function: Function) -> Function:
    """Let compiled code call `function`, which must have type annotations."""
    vars(function)["rule_signature"] = _signature(function)
    _declare(function)
    return function


def is_rule(function: object) -> bool:
    return isinstance(function, FunctionType) and "rule_signature" in vars(function)


def declare_copies(function: Any) -> None:
    """Declare a rule that was pickled by value in another process, and those that it can call."""
    if is_rule(function) and function not in _DECLARED:
        _declare(function)
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        for value in [*function.__globals__.values(), *enclosed]:
            declare_copies(value)


def _declare(function: Any) -> None:
    compiling.rule(function, function.rule_signature)
    _DECLARED.add(function)


class Kernel:
    """A function that is compiled, or read from the cache, when it is first needed."""

    def __init__(self, function: Callable[..., Any], cached: bool = True) -> None:
        self._signature = _signature(function)
        self._cache = compiling.cache_for(Path(__file__).parent) if cached else None
        self._compiled = compiling.kernel(function, self._cache)

    @functools.cached_property
    def run(self) -> Callable[..., Any]:
        """The compiled function. It refuses arrays of the wrong type."""
        if vars(numba.config)["DISABLE_JIT"]:
            raise UsageError(
                "The simulator runs only as compiled code, so unset NUMBA_DISABLE_JIT. To debug a"
                " map, call print() in its rules and set NUMBA_BOUNDSCHECK=1."
            )
        with contextlib.ExitStack() as stack:
            # The lock only saves work: of processes that start together, one compiles.
            with contextlib.suppress(OSError, NotImplementedError):
                if self._cache:
                    lock = self._cache / f"{self._compiled.__name__}.lock"
                    stack.enter_context(filelock.FileLock(lock, _LOCK_SECONDS))
            if not self._compiled.signatures:
                self._compiled.compile(self._signature)
                self._compiled.disable_compile()
        return self._compiled  # type: ignore[no-any-return]

    @functools.cached_property
    def address(self) -> int:
        """Where the code is in this process, for `compiling.call_at`."""
        return compiling.address_of(self.run)


def _trailing_zeros(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return bits(bits), generate


def _fill_vector(_: Any, address: Any, count: Any, pattern: Any) -> Any:
    """Of the VECTOR_BYTES at an address, set the first `count` to a pattern of two bytes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), VECTOR_BYTES)

        def repeat(number: Any, bits: int) -> Any:
            lanes = 8 * VECTOR_BYTES // bits
            blank = ir.VectorType(ir.IntType(bits), lanes)(ir.Undefined)
            first = builder.insert_element(blank, builder.trunc(number, ir.IntType(bits)), _ZERO)
            everywhere = ir.VectorType(_ZERO.type, lanes)(None)
            return builder.bitcast(builder.shuffle_vector(first, blank, everywhere), vector)

        memory = builder.inttoptr(values[0], vector.as_pointer())
        is_set = builder.icmp_signed("<", vector(list(range(VECTOR_BYTES))), repeat(values[1], 8))
        filled = builder.select(is_set, repeat(values[2], 16), builder.load(memory, align=1))
        builder.store(filled, memory, align=1)

    return types.none(types.int64, types.int64, types.int64), generate


fill_vector: Any = intrinsic(_fill_vector)
trailing_zeros: Any = intrinsic(_trailing_zeros)


def array_reader(element: Any, address_field: str, length_field: str) -> Any:
    """A compiled function from a record to the array that two of its fields describe."""
    array_type = array_of(element)

    @intrinsic
    def read(_: Any, owner: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address, length = (
                context.get_getattr(owner, name)(context, builder, owner, values[0], name)
                for name in (address_field, length_field)
            )
            array = context.make_array(array_type)(context, builder)
            size = ir.IntType(64)(context.get_abi_sizeof(array.data.type.pointee))
            data = builder.inttoptr(address, array.data.type)
            context.populate_array(
                array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
            )
            return array._getvalue()

        return array_type(owner), generate

    return read
