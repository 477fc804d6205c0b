"""The quick way to compile, and the only module that reaches into Numba's internals.

`numba.njit` optimises and assembles each function again within every caller. Here rules are only
translated, and each kernel is optimised once. `plain` has the same functions on the public API.
"""

import pickle
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import cgutils, codegen, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from sc2gym.sim import cache


class _Unoptimised(codegen.JITCodeLibrary):
    """Holds a rule's LLVM code until a kernel links it in."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _compile(function: Callable[..., Any], signature: Any, library: Any = None) -> Any:
    flags: Any = compiler.Flags()
    flags.nrt = False  # nothing allocates, so nothing needs reference counts
    flags.error_model = "numpy"
    flags.release_gil = flags.no_cfunc_wrapper = True
    flags.no_cpython_wrapper = flags.no_compile = library is not None
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(
        *contexts, function, signature.args, signature.return_type, flags, {}, library
    )


def _restore(stored: bytes) -> Any:
    cpu_target.target_context.refresh()
    return compiler.CompileResult._rebuild(cpu_target.target_context, *pickle.loads(stored))


@global_compiler_lock
def _machine_code(function: Callable[..., Any], signature: Any, cached: bool) -> Any:
    if not cached:
        code = _compile(function, signature)
        for environment in code._find_referenced_environments():  # a rule's print() needs its own
            code.library.codegen.set_env(environment.env_name, environment)
        return code
    return cache.fetch(
        function.__qualname__,
        build=lambda: _compile(function, signature),
        store=lambda result: serialize.dumps(result._reduce()),
        restore=_restore,
    )


def rule(function: Callable[..., Any], signature: Any) -> Callable[..., Any]:
    library = _Unoptimised(cpu_target.target_context.codegen(), function.__name__)
    callee = _compile(function, signature, library)

    def emit_call(context: Any, builder: Any, arguments: Any) -> Any:
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, arguments)

    return emit_call


def kernel(function: Callable[..., Any], signature: Any, cached: bool) -> Callable[..., Any]:
    dispatcher = numba.njit(function)
    dispatcher.add_overload(_machine_code(function, signature, cached))
    dispatcher.disable_compile()
    return dispatcher


def entry_point(function: Callable[..., Any], signature: Any, cached: bool) -> tuple[int, object]:
    code = _machine_code(function, signature, cached)
    return code.library.get_pointer_to_function(code.fndesc.llvm_func_name), code


def emit_call_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    convention, argument_types = context.call_conv, signature.args[1:]
    function_type = convention.get_function_type(types.none, argument_types)
    callee = builder.inttoptr(values[0], function_type.as_pointer())
    status, _ = convention.call_function(builder, callee, types.none, argument_types, values[1:])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return context.get_constant(types.boolean, True)
