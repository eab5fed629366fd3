"""Compiling a kernel and its inner functions as one unit, as a C compiler does with a file.

By itself Numba optimises every function and turns it into machine code, and does both again in each of its callers, and
in theirs. That was half of the time of compiling. It also compiles a callee again for each set of options among its
callers.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])


class _Unit(JITCodeLibrary):  # type: ignore[misc]
    """A function's code, left as Numba wrote it until a kernel needs machine code."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.modules: list[Any] = []
        self.callees: list[Any] = []
        self.symbol_to_merge: str | None = None
        self.enable_object_caching()

    def add_llvm_module(self, module: Any) -> None:
        self.modules.append(module)

    def add_linking_library(self, library: Any) -> None:
        self.callees.append(library)

    def finalize(self) -> None:
        merged = [self]
        for unit in merged:
            for module in unit.modules:
                super().add_llvm_module(module.clone())
            for callee in unit.callees:
                if not (isinstance(callee, _Unit) and callee.symbol_to_merge):
                    super().add_linking_library(callee)
                elif callee not in merged:
                    merged.append(callee)
        for unit in merged[1:]:
            # LLVM may then drop its unused arguments, and all of it once it is inlined.
            self.get_function(unit.symbol_to_merge).linkage = "internal"
        super().finalize()


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """Numba's own passes, writing into a unit."""

    def define_pipelines(self) -> Any:
        self.state.library = _Unit(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


@cache
def _fastmath_context() -> Any:
    """Numba compiles its own helpers, such as that of `x ** 2`, once, with the flags of whichever caller comes first.

    Without a separate cache for these callers, a sum's last bits would depend on the order of compilation.
    """
    return cpu_target.target_context.subtarget(cached_internal_func={})


def register_callee(
    function: Function, options: Mapping[str, object], *, always_inline: bool = False, alone: bool = False
) -> Function:
    """Let kernels call `function`. With `alone` it is optimised by itself first, and so alike for all its callers."""

    @cache
    def compile_for(arguments: tuple[Any, ...], callers_fastmath: bool) -> Any:
        flags = compiler.Flags()
        cpu_target.options.parse_as_flags(flags, {**options, "nopython": True, "no_cpython_wrapper": True})
        flags.no_compile, flags.forceinline = True, always_inline
        is_fastmath = callers_fastmath or options.get("fastmath")
        contexts = cpu_target.typing_context, _fastmath_context() if is_fastmath else cpu_target.target_context
        result = compiler.compile_extra(*contexts, function, arguments, None, flags, {}, pipeline_class=KernelCompiler)
        result.library.symbol_to_merge = None if alone else result.fndesc.llvm_func_name
        return result

    def compiled(arguments: tuple[Any, ...]) -> Any:
        inherits_fastmath = "fastmath" not in options and bool(ConfigStack().top().fastmath)
        return compile_for(tuple(arguments), inherits_fastmath)

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
            return None if keywords else compiled(arguments).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function
