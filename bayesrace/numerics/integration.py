"""Rules over decision times, which integrate and estimate their own error."""

import numpy as np
from numpy.polynomial import legendre

from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import inline
from bayesrace.numerics.lanes import Lanes

# Integrals run over x = t / (t + _MIDDLE), which brings the longest wait to 1.
_MIDDLE = 0.4


def kronrod_rule(order: int) -> tuple[Floats, Floats, Floats]:
    """Rising nodes in (0, 1), their weights, and weights for the Gauss rule's shortfall."""
    gauss, gauss_weights = legendre.leggauss(order)
    x, w = legendre.leggauss(2 * order + 2)
    basis = legendre.legvander(x, order + 1)
    # The further nodes are the zeros of the Stieltjes polynomial.
    moments = (basis[:, :-1] * (w * basis[:, order])[:, None]).T @ basis
    stieltjes = np.append(np.linalg.solve(moments[:, :-1], -moments[:, -1]), 1)
    nodes = np.sort(np.concatenate([gauss, legendre.legroots(stieltjes).real]))
    weights = np.linalg.solve(legendre.legvander(nodes, 2 * order).T, np.eye(len(nodes))[0])
    shortfall = weights.copy()
    shortfall[1::2] -= gauss_weights / 2
    return (nodes + 1) / 2, weights, shortfall


def radau_rule(count: int) -> tuple[Floats, Floats, Floats]:
    """Rising nodes in (0, 1], their weights, and weights for the two roughest Legendre terms."""
    nodes = np.sort(legendre.legroots([0] * (count - 1) + [-1, 1]).real)
    to_terms = np.linalg.inv(legendre.legvander(nodes, count - 1))
    return (
        np.append(nodes[:-1] + 1, 2) / 2,
        np.array(to_terms[0], float),
        np.array(to_terms[-2:], float),
    )


@inline
def compressed(t: Lanes) -> Lanes:
    return t / (t + _MIDDLE)


@inline
def expanded(x: Lanes) -> tuple[Lanes, Lanes]:
    """The decision time, and its slope in x. The small term keeps both finite at x = 1."""
    stretch = 1.0 / ((1.0 - x) + 1e-30)
    return _MIDDLE * x * stretch, _MIDDLE * stretch * stretch
