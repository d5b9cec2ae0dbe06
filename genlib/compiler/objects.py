"""Compiles a kernel to a self-contained object file with one C entry point."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, Literal

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import config, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from genlib.compiler import parameters
from genlib.compiler.inlining import lower
from genlib.compiler.scalars import raw_as, wrapped
from genlib.lanes._elements import INT64
from genlib.lanes._numba import emitter_for
from genlib.lanes._values import emitting
from genlib.runtime.native.protocol import LINE, Variant

# An object to link into this process, one for a shared library, or text.
Form = Literal["object", "library", "assembly"]

_I64 = ir.IntType(64)
_ARGUMENTS = 4


def emit(function: Callable[..., Any], variant: Variant, symbol: str, form: Form) -> Any:
    with global_compiler_lock:
        module, machine = _optimised(function, variant, symbol), _machine(form == "library")
        return machine.emit_assembly(module) if form == "assembly" else machine.emit_object(module)


@functools.cache
def _machine(for_library: bool = False) -> Any:
    triple, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    # The only linker that runs in a Windows process can abort on COFF's unwind tables. With
    # Numba's own two models, llvmlite emits ELF there instead.
    is_elf_on_windows = sys.platform == "win32" and not for_library
    relocation, model = ("static", "jitdefault") if is_elf_on_windows else ("pic", "small")
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, 3, relocation, codemodel=model, jit=True)


def _linked(function: Callable[..., Any], variant: Variant, symbol: str) -> Any:
    if hasattr(function, "is_loop"):
        return llvm.parse_assembly(str(_translated(function, variant, symbol)))
    fixed = () if variant is None else (types.literal(variant),)
    # NUMBA_DISABLE_JIT is for debugging one's own code; kernels cannot run uncompiled.
    disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        lowered = lower(function, (types.int64,) * _ARGUMENTS + fixed)
    finally:
        config.DISABLE_JIT = disabled
    module = llvm.parse_assembly(str(_entry(lowered, symbol)))
    module.link_in(lowered.library._get_module_for_linking(), preserve=True)
    return module


def _optimised(function: Callable[..., Any], variant: Variant, symbol: str) -> Any:
    module = _linked(function, variant, symbol)
    module.verify()
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    _optimise(module)
    if any(each.name == parameters.PLACEHOLDER for each in module.functions):
        module = llvm.parse_assembly(parameters.resolved(str(module)))
        _optimise(module)
    _check_self_contained(module, function)
    return module


def _optimise(module: Any) -> None:
    # The kernels are vectorised and unrolled as written; more of either only bloats them.
    options = llvm.PipelineTuningOptions(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    passes = llvm.create_pass_builder(_machine(), options)
    passes.getModulePassManager().run(module, passes)


def _translated(function: Callable[..., Any], variant: Variant, symbol: str) -> ir.Module:
    entry, builder = _begun(symbol)
    with emitting(emitter_for(cpu_target.target_context, builder)):
        arguments = [wrapped(x, INT64) for x in entry.args]
        builder.ret(raw_as(function(*arguments, *[variant] * (variant is not None)), INT64))
    return entry.module


def _begun(symbol: str) -> tuple[ir.Function, ir.IRBuilder]:
    """A C function of four integers."""
    module = cpu_target.target_context.codegen()._create_empty_module(symbol)
    entry = ir.Function(module, ir.FunctionType(_I64, [_I64] * _ARGUMENTS), symbol)
    entry.attributes.add("nounwind")
    entry.attributes.alignstack = LINE  # or spilt vectors may straddle cache lines
    entry.args[0].name = "operands"
    return entry, ir.IRBuilder(entry.append_basic_block("start"))


def _entry(lowered: Any, symbol: str) -> ir.Module:
    """One that calls a template's kernel, in Numba's own convention."""
    context, sig, (entry, builder) = cpu_target.target_context, lowered.signature, _begun(symbol)
    arguments = [*entry.args, *map(context.get_constant_null, sig.args[_ARGUMENTS:])]
    _, result = context.call_internal_no_propagate(builder, lowered.fndesc, sig, arguments)
    builder.ret(context.cast(builder, result, types.unliteral(sig.return_type), types.int64))
    return entry.module


def _check_self_contained(module: Any, function: Callable[..., Any]) -> None:
    """A call into Numba's runtime would crash a later process that has not imported Numba."""
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and value.name.lstrip("_").startswith(("numba", "NRT", "Py", "ZN")):
            raise TypeError(f"the kernel {function.__name__} needs Numba's {value.name}")
