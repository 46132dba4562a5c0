"""The probability of every outcome, by integrating the likelihood."""

import numpy as np

from bayesrace.numerics.architectures import NO_RESPONSE
from conformance.setups import bind

# Even in log time, and wide enough to leave less than 1e-11 in a tail that falls like 1/t.
EDGES = np.geomspace(1e-12, 1e13, 2001)


def panel_probabilities(wiring, rule, slots):
    """The probability of each response between successive `EDGES`, and that of no response."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    half_widths = np.diff(EDGES)[:, None] / 2
    times = EDGES[:-1, None] + half_widths * (1 + nodes)
    responses = np.arange(wiring.n_responses)[:, None, None]
    density = np.exp(bind(wiring, times, responses, rule).pointwise(slots))
    panels = (density.reshape(-1, *times.shape) * weights * half_widths).sum(axis=-1)
    return panels, np.exp(bind(wiring, np.inf, NO_RESPONSE, rule).pointwise(slots)[0])
