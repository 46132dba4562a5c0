"""Compile the kernels once, before many workers would each do so."""

from collections.abc import Iterable

from bayesrace.inference.density import compiled_density
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.kernel import likelihood_kernel
from bayesrace.numerics.packing import packer
from bayesrace.numerics.quadrature import lanczos_kernel
from bayesrace.numerics.racers import racer_kernel


def load_kernels(accumulators: Iterable[str], sampling: bool) -> None:
    packer()
    likelihood_kernel()
    for name in accumulators:
        racer_kernel(ACCUMULATORS[name])
    if sampling:
        compiled_density()
        lanczos_kernel()
