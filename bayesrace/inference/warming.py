"""Compile the kernels once, before many workers would each do so."""

from collections.abc import Iterable

from bayesrace.inference.density import compiled_density
from bayesrace.numerics.kernel import likelihood_kernel
from bayesrace.numerics.packing import packer
from bayesrace.numerics.quadrature import _lanczos_kernel


def load_kernels(accumulators: Iterable[str], sampling: bool) -> None:
    packer()
    for accumulator in accumulators:
        likelihood_kernel(accumulator)
        if sampling:
            compiled_density(accumulator)
            _lanczos_kernel()
