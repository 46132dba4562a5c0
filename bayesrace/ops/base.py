"""What the Ops share: one implementation that serves both Python and Numba, and its cache key."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from bayesrace.numerics.compilation import source_key
from bayesrace.numerics.wiring import Wiring

type Function = Callable[..., Any]


class WiredOp(Op):
    """An Op for one wiring. Subclasses declare their types and give an `implementation`."""

    __props__ = ("wiring",)
    input_types: tuple[pt.TensorType, ...]
    output_types: tuple[pt.TensorType, ...]

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring

    def implementation(self, compiled: bool) -> Function:
        """The function from input to output arrays, for Numba to compile or for Python to run.

        This is where kernels get loaded, so they precede any cached graph that links to them.
        """
        raise NotImplementedError

    def make_node(self, *inputs: Any) -> Apply:
        variables = [pt.as_tensor(x) for x in inputs]
        for variable, expected in zip(variables, self.input_types, strict=True):
            if (variable.dtype, variable.ndim) != (expected.dtype, expected.ndim):
                raise TypeError(f"{self} expected {expected}, not {variable.type}")
        return Apply(self, variables, [output_type() for output_type in self.output_types])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        results = self.implementation(compiled=False)(*inputs)
        results = results if len(output_storage) > 1 else [results]
        for storage, result in zip(output_storage, results, strict=True):
            storage[0] = result

    def __str__(self) -> str:
        return f"{type(self).__name__}{{{self.wiring.architecture}}}"


@register_funcify_and_cache_key(WiredOp)
def _compile(op: WiredOp, node: Apply | None = None, **kwargs: Any) -> tuple[Function, str]:
    identity = f"{type(op).__name__} {op.wiring!r} {source_key(Path(__file__).parent)}"
    function = numba_njit(op.implementation(compiled=True), fastmath=False)
    return function, hashlib.sha256(identity.encode()).hexdigest()
