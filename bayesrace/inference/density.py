"""The sampler's PyMC model, compiled once for all models and data and then loaded from disk."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from bayesrace.numerics.compilation import INDEX_VECTOR, MATRIX, VECTOR, Kernel, renamed, source_key
from bayesrace.numerics.participants import DATA_TYPES, GROUP_TYPES, participant_kernel

# As `Coordinates.arrays` lists them.
_PRIOR_TYPES = (VECTOR, VECTOR, VECTOR, VECTOR)
_MEAN_TYPES = (VECTOR, MATRIX, INDEX_VECTOR, VECTOR, VECTOR, MATRIX, MATRIX, MATRIX)
ARRAY_TYPES = (*_PRIOR_TYPES, *_MEAN_TYPES, *GROUP_TYPES, *DATA_TYPES)
_DOUBLES = types.CPointer(types.float64)
_ADDRESS_AND_SHAPE = 5
_GRAPH_SOURCES = (
    "inference/density.py",
    "inference/graph.py",
    "model/graph.py",
    "model/priors.py",
    "ops",
)


@dataclass(frozen=True)
class Density:
    """The kernel, and the two C callbacks through which nutpie reaches it without the GIL."""

    kernel: Kernel
    logp: Any
    expand: Any


def address_table(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    """What the callbacks take as user data. The arrays must outlive it."""
    rows = [(array.ctypes.data, *array.shape, 0, 0, 0)[:_ADDRESS_AND_SHAPE] for array in arrays]
    return np.array(rows, dtype=np.intp)


@intrinsic
def _arrays_in(typing_context: Any, table: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.bitcast(values[0], cgutils.intp_t.as_pointer())
        arrays = []
        for i, array_type in enumerate(ARRAY_TYPES):
            places = range(i * _ADDRESS_AND_SHAPE, i * _ADDRESS_AND_SHAPE + 1 + array_type.ndim)
            address, *shape = (builder.load(cgutils.gep(builder, words, place)) for place in places)
            array = context.make_array(array_type)(context, builder)
            strides = [cgutils.intp_t(8)]
            for length in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], length))
            data = builder.inttoptr(address, array.data.type)
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=8, meminfo=None
            )
            arrays.append(array._getvalue())
        return context.make_tuple(builder, signature.return_type, arrays)

    return types.Tuple(ARRAY_TYPES)(table), generate


def _kernel(*args: Any) -> Any:
    """Stands for the linked kernel, which is loaded only when it is needed."""


def _logp(size: int, position: Any, gradient_out: Any, density_out: Any, table: Any) -> int:
    result = _kernel(numba.carray(position, size), *_arrays_in(table))  # type: ignore[call-arg]
    density_out[0] = result[0]
    finite = np.isfinite(result[0])
    for i in range(size):
        gradient_out[i] = result[1][i]
        finite &= np.isfinite(result[1][i])
    # nutpie takes a positive code for a divergence.
    return 0 if finite else 1


def _expand(size: int, n_expanded: int, position: Any, out: Any, table: Any) -> int:
    for i in range(size):
        out[i] = position[i]
    return 0


@cache
def compiled_density() -> Density:
    def compile_graph() -> Any:
        # Importing PyMC takes seconds, and a warm cache has no need of it.
        from bayesrace.inference.graph import compile_sampling_model

        return compile_sampling_model(ARRAY_TYPES)

    participant_kernel()
    package = Path(__file__).parent.parent
    versions = "_".join(version(library).replace(".", "") for library in ("pymc", "pytensor"))
    key = f"{source_key(*(package / name for name in _GRAPH_SOURCES))}_{versions}"
    kernel = Kernel("posterior", compile_graph, (VECTOR, *ARRAY_TYPES), key)
    logp = renamed(_logp, f"logp_{kernel.name}", _kernel=kernel.linked)
    size, status = types.uint64, types.int64
    return Density(
        kernel,
        numba.cfunc(status(size, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr), cache=True)(logp),
        numba.cfunc(status(size, size, _DOUBLES, _DOUBLES, types.voidptr), cache=True)(_expand),
    )
