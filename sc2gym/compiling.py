"""Turns Python into machine code with Numba. It is the one module that drives the compiler.

A `rule` is a function that only compiled code calls, and a `kernel` is one that Python calls too.
Neither can make arrays, and so both are spared counting references.

Kernels and their cache use Numba's public API. Rules do not: `numba.njit` would optimise and
assemble each again within every caller, which takes several times as long. Here a rule is only
translated, and each kernel is optimised once. setup.cfg names the versions that this is tested on.
"""

import functools
import hashlib
import inspect
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba import types
from numba.core import caching, codegen, compiler
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, type_callable

_PACKAGE = Path(__file__).parent
_TABLES = [_PACKAGE / name for name in ("compiling.py", "spec.py", "spaces.py", "functions.csv")]
_config: Any = numba.config


class _Unoptimised(codegen.JITCodeLibrary):
    """Holds a rule's LLVM code until a kernel links it in."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def rule(function: Callable[..., Any], signature: Any = None, **options: Any) -> None:
    """Let compiled code call `function`: with a Numba signature, or else with any types."""

    @functools.cache
    def translated(arguments: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        for name, value in ({"nrt": False, "error_model": "numpy"} | options).items():
            setattr(flags, name, value)
        flags.no_cfunc_wrapper = flags.no_cpython_wrapper = flags.no_compile = True
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = _Unoptimised(contexts[1].codegen(), function.__name__)
        result = signature.return_type if signature else None
        return compiler.compile_extra(*contexts, function, arguments, result, flags, {}, library)

    @type_callable(function)
    def type_call(context: Any) -> Any:
        def typer(*given: Any) -> Any:
            if signature is None:
                return translated(tuple(map(types.unliteral, given))).signature
            return signature if all(map(context.can_convert, given, signature.args)) else None

        typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        return typer

    @lower_builtin(function, types.VarArg(types.Any))
    def lower_call(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        callee = translated(called.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, called, arguments)


@functools.cache
def cache_for(*folders: Path) -> Path | None:
    """Where to keep code that is compiled from these folders, or None if that cannot be written.

    Numba watches only a kernel's own file, so the name covers all the rest that it is made from.
    """
    digest = hashlib.sha256(repr((numba.__version__, _config.BOUNDSCHECK, _config.OPT)).encode())
    for path in [*_TABLES, *(path for folder in folders for path in sorted(folder.rglob("*.py")))]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    try:
        root = os.environ.get("SC2GYM_CACHE_DIR") or platformdirs.user_cache_dir("sc2gym", False)
        cache = Path(root).expanduser() / digest.hexdigest()[:24]
        cache.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
    except (OSError, RuntimeError):  # the second is for a user with no home
        return None
    return cache


class Locator(caching.UserProvidedCacheLocator):
    """Every copy of the same source shares a cache, wherever it is installed."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return ""


def kernel(function: Callable[..., Any], cache: Path | None, **options: Any) -> Any:
    """`function`, compiled when it is first called. It releases the GIL."""
    options |= {"error_model": "numpy", "_nrt": False, "nogil": True, "no_cfunc_wrapper": True}
    usual = _config.CACHE_DIR, _config.CACHE_LOCATOR_CLASSES
    # Left to itself, Numba would write into the installed package.
    _config.CACHE_DIR, _config.CACHE_LOCATOR_CLASSES = str(cache), f"{__name__}.Locator"
    try:
        return numba.njit(cache=cache is not None, **options)(function)
    finally:
        _config.CACHE_DIR, _config.CACHE_LOCATOR_CLASSES = usual


def address_of(compiled: Any) -> int:
    """Of a kernel that has been compiled for one signature, for `call_at`."""
    (code,) = compiled.overloads.values()
    for environment in code._find_referenced_environments():  # a rule's print() needs its own
        code.library.codegen.set_env(environment.env_name, environment)
    return int(code.library.get_pointer_to_function(code.fndesc.llvm_func_name))


def _call_at(_: Any, address: Any, first: Any, second: Any) -> Any:
    """Call the kernel at an address. It takes two arguments, gives None, and may raise."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        convention, taken = context.call_conv, signature.args[1:]
        function_type = convention.get_function_type(types.none, taken)
        callee = builder.inttoptr(values[0], function_type.as_pointer())
        status, _ = convention.call_function(builder, callee, types.none, taken, values[1:])
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)

    return types.none(types.int64, first, second), generate


call_at: Any = intrinsic(_call_at)
