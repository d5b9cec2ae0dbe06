"""Helpers that Numba compiles, for templates, and that always vanish into their caller.

`njit` would optimise and generate machine code for each helper on its own, and again for every
literal that it is called with. Here a helper is only lowered to LLVM IR, once for its types.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import Signature, signature
from numba.extending import lower_builtin

from genlib.lanes._numba import register_typing

Function = TypeVar("Function", bound=Callable[..., Any])


class _UnoptimisedLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def inline(function: Function) -> Function:
    """Let compiled code call `function`. It cannot allocate or raise."""

    def typed(args: tuple[types.Type, ...]) -> Signature | None:
        if len(args) != function.__code__.co_argcount:
            return None
        args = tuple(map(_generalise, args))
        return signature(lower(function, args).signature.return_type, *args)

    def call(context: Any, builder: Any, sig: Signature, args: Any) -> Any:
        lowered = lower(function, sig.args)
        context.add_linking_libs([lowered.library])
        return context.call_internal(builder, lowered.fndesc, sig, args)

    register_typing(function, typed)
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


@functools.cache
def lower(function: Callable[..., Any], args: tuple[types.Type, ...]) -> Any:
    """Numba's compile result for these argument types, holding LLVM IR but no machine code."""
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline = flags.no_rewrites = True
    flags.nrt = flags.boundscheck = flags.debuginfo = False
    flags.error_model = "numpy"
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _UnoptimisedLibrary(target.codegen(), function.__name__)
    return compiler.compile_extra(typing, target, function, args, None, flags, {}, library)


def _generalise(arg: types.Type) -> types.Type:
    return arg if isinstance(arg, types.StringLiteral) else types.unliteral(arg)
