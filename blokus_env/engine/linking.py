"""Turns a function into machine code once, however many kernels call it.

Numba links every callee into its caller, and optimises and translates all of it again, so a
function costs once for each function above it. Here a *small* inner function is compiled only as a
part of its callers. A *large* one, which LLVM would not inline, is compiled alone and called by
name. Its machine code is cached with each kernel that needs it, so no cache file needs another.

`compiler.py` checks the private names that this file uses, and does without it if one has gone.
"""

import copy
import gc
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba.core import codegen, compiler, config

_LARGE = 9000  # bytes of bitcode, with the small callees
_ENVIRONMENT = "_ZN08NumbaEnv"  # begins a variable that Numba sets for each function
_ADDRESS = "numba.dynamic.globals"  # begins one that holds an address in this process
_RECURSION = ".numba.unresolved"  # begins one through which functions call each other in a circle
_loaded: dict[str, bytes] = {}


class Part(NamedTuple):
    """What a compiled function leaves for its callers."""

    symbol: str
    body: bytes
    """The bitcode of the function and its small callees."""
    offer: bytes
    """What a caller links: the body, or only its environments if the function is large."""
    machine_code: bytes
    """Empty unless the function is large."""
    needs: dict[str, Any]
    """The parts of the large functions that a call reaches, callees first."""

    def attach(self, library: Any) -> None:
        """Make this the part of a library that has just been compiled or loaded."""
        _loaded[self.symbol] = self.machine_code
        library.part, library.offer = self, copy.copy(library)
        library.offer._get_module_for_linking = lambda: binding.parse_bitcode(self.offer)
        library._get_module_for_linking = self._whole

    def _whole(self) -> Any:
        """Every body, for a plain `numba.njit` caller, whose cache knows nothing of parts."""
        module = binding.parse_bitcode(self.body)
        for part in reversed(self.needs.values()):
            module.link_in(binding.parse_bitcode(part.body))
        return module


def load(parts: dict[str, Part], generator: Any) -> None:
    """Make these names mean these parts. Another process may have given one to other code."""
    for symbol, part in parts.items():
        if _loaded.get(symbol) != part.machine_code:
            generator.unserialize_library((symbol, "object", (part.machine_code, part.body)))
            _loaded[symbol] = part.machine_code


class Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of one function. Numba's `finalize` links its callees, optimises and translates."""

    _final_module: Any

    def __init__(self, generator: Any, name: str, flags: Any) -> None:
        super().__init__(generator, name)
        self.enable_object_caching()
        self.flags = flags
        self.needs: dict[str, Part] = {}

    def add_linking_library(self, library: Any) -> None:
        if hasattr(library, "part"):
            self.needs |= library.part.needs
            if library.part.machine_code:
                self.needs[library.part.symbol] = library.part
            library = library.offer
        super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        """Just enough to make the body short."""
        for function in module.functions:
            if not function.is_declaration:
                passes = self._passes(1)
                passes.getFunctionPassManager().run(function, passes)

    def _optimize_final_module(self) -> None:
        """The callees are linked by now. With no reference counts to prune, one run is enough."""
        body = self._final_module.clone()
        own = [f for f in body.functions if f.linkage.name == "external" and not f.is_declaration]
        for function in own:
            function.linkage = "linkonce_odr"
        names = [variable.name for variable in body.global_variables]
        environments, bitcode = self._environments(names), body.as_bitcode()
        self.circular = any(name.startswith(_RECURSION) for name in names)
        # Numba must find those two kinds of variable in each caller.
        bound = self.circular or any(name.startswith(_ADDRESS) for name in names)
        self.large = len(bitcode) > _LARGE and not (bound or self.flags.forceinline)
        offer = environments.as_bitcode() if self.large else bitcode
        self.part = Part(own[0].name, bitcode, offer, b"", self.needs)
        if self.large or bound or not self.flags.no_cpython_wrapper:
            load(self.needs, self.codegen)
            passes = self._passes(int(config.OPT))
            passes.getModulePassManager().run(self._final_module, passes)
        else:
            self._final_module = environments

    def _verify_declare_only_symbols(self) -> None:
        """The large callees are only declared."""

    def finalize(self) -> None:
        super().finalize()
        if self.large:
            self.part = self.part._replace(machine_code=self._get_compiled_object())
        self.part.attach(self)

    def serialize_using_object_code(self) -> Any:
        if self.circular:
            raise ValueError("Numba would crash on loading functions that call each other")
        return self.name, "object", (self._get_compiled_object(), self.part.body)

    def _passes(self, level: int) -> Any:
        tuning = binding.create_pipeline_tuning_options(speed_level=level)
        tuning.loop_vectorization = config.LOOP_VECTORIZE
        tuning.slp_vectorization = config.SLP_VECTORIZE
        return binding.create_pass_builder(self.codegen._tm, tuning)

    def _environments(self, names: list[str]) -> Any:
        """A module with nothing but the environments among these variables."""
        module = self.create_ir_module(self.name)
        for name in names:
            if name.startswith(_ENVIRONMENT):
                variable = ir.GlobalVariable(module, ir.IntType(8).as_pointer(), name)
                variable.linkage, variable.initializer = "common", variable.value_type(None)
        return binding.parse_assembly(str(module))


class Compiler(compiler.Compiler):  # type: ignore[misc]
    """Numba's compiler, writing to a `Library`."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        state.library = Library(state.targetctx.codegen(), function.__qualname__, state.flags)
        collecting = gc.isenabled()
        gc.disable()  # it would search all of the program's objects, again and again
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()
