"""How kernels are compiled, cached on disk, and called from other compiled code."""

import hashlib
import types
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.core import cgutils
from numba.extending import intrinsic, overload

_njit: Any = partial(
    numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)

# Inner loops allocate nothing, and reference counting would cost more than a small cell does.
# Without it a function must not return arrays: its caller would free them.
inline = _njit(_nrt=False, forceinline=True)
routine = _njit(_nrt=False, forceinline=False)
allocating = _njit()

VECTOR, MATRIX, CUBE = (numba.types.Array(numba.float64, n, "C", readonly=True) for n in (1, 2, 3))
INDEX_VECTOR, INDEX_MATRIX, INDEX_CUBE = (
    numba.types.Array(numba.int64, n, "C", readonly=True) for n in (1, 2, 3)
)


_SOURCE_AT_IMPORT = {path: path.read_bytes() for path in Path(__file__).parents[1].rglob("*.py")}


@cache
def source_key(*sources: Path) -> str:
    """Hash the numerics' source, and these further files or folders.

    Numba's and PyTensor's own cache keys ignore the functions that a kernel calls.
    """
    digest = hashlib.sha256()
    for source in (Path(__file__).parent, *sources):
        for path in sorted(source.rglob("*.py")) if source.is_dir() else [source]:
            # Otherwise the old code in memory would be cached for good under the new code's key.
            if path.read_bytes() != _SOURCE_AT_IMPORT.get(path):
                raise RuntimeError("bayesrace changed on disk after its import. Restart Python.")
            digest.update(_SOURCE_AT_IMPORT[path])
    return digest.hexdigest()[:16]


def renamed(function: Any, name: str, **new_globals: Any) -> Any:
    """Copy a function under a new name. Numba names cache files and symbols after it."""
    scope = {**function.__globals__, **new_globals}
    copy = types.FunctionType(function.__code__, scope, name, closure=function.__closure__)
    copy.__qualname__ = name
    return copy


def variant(compiler: Any, label: str) -> Callable[[Any], Any]:
    """Compile a closure under a name of its own, so that its symbols clash with no sibling's."""
    return lambda function: compiler(renamed(function, f"{function.__name__}_{label}"))


def _body(*args: Any) -> Any:
    """Stand for a kernel's body; each `Kernel` swaps in its own."""


def _entry(*args: Any) -> Any:
    return _body(*args)


class Kernel:
    """A compiled function that is built once per version of its source and then loaded from disk.

    `make_body` runs only when the cache misses. Call the kernel from Python, or call `.linked`
    from other Numba code: that jumps to the loaded machine code, where an ordinary call would
    optimise the whole kernel again inside every caller. Code that serves several kernels takes
    their `.address`, which holds in this process only, or `.linked_address()`.
    """

    def __init__(
        self,
        name: str,
        make_body: Callable[[], Any],
        argument_types: tuple[Any, ...],
        key: str = "",
    ) -> None:
        self.name = f"{name}_{key or source_key()}"
        body = renamed(_body, f"body_{self.name}")

        @overload(body, strict=False, jit_options={"error_model": "numpy"})
        def _(*args: Any) -> Any:
            return renamed(_entry, f"call_{self.name}", _body=make_body())

        entry = renamed(_entry, self.name, _body=body)
        packed = (numba.types.StarArgTuple.from_types(argument_types),)
        self._dispatcher = numba.njit([packed], cache=True, nogil=True, error_model="numpy")(entry)
        compiled: Any = self._dispatcher.overloads[packed]
        self.address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        llvmlite.binding.add_symbol(f"bayesrace_{self.name}", self.address)
        self.linked, self.linked_address = _link(f"bayesrace_{self.name}", compiled.signature)

    def __call__(self, *args: Any) -> Any:
        return self._dispatcher(*args)


def _link(symbol: str, compiled: Any) -> tuple[Any, Any]:
    result_type, (packed_type,) = compiled.return_type, compiled.args

    def declare(context: Any, builder: Any) -> Any:
        function_type = context.call_conv.get_function_type(result_type, [packed_type])
        return cgutils.get_or_insert_function(builder.module, function_type, symbol)

    @intrinsic
    def linked(typing_context: Any, *args: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            convention = context.call_conv
            status, result = convention.call_function(
                builder, declare(context, builder), result_type, [packed_type], values
            )
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return result

        return result_type(packed_type), generate

    @intrinsic
    def linked_address(typing_context: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.ptrtoint(declare(context, builder), cgutils.intp_t)

        return numba.int64(), generate

    return linked, linked_address


@intrinsic
def _call_at(typing_context: Any, address: Any, integers: Any) -> Any:
    """Call the `Kernel` at an address. It takes this many integers, returns one and never fails."""
    packed_type = numba.types.UniTuple(numba.int64, len(integers))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        function_type = convention.get_function_type(numba.int64, [packed_type])
        function = builder.inttoptr(values[0], function_type.as_pointer())
        return convention.call_function(builder, function, numba.int64, [packed_type], values[1:])[
            1
        ]

    return numba.int64(numba.int64, packed_type), generate


call_at: Any = _call_at
