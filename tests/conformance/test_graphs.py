"""Compiled PyTensor graphs give what the Ops' Python route and the bare numerics give."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

from bayesrace.numerics.architectures import RULES
from bayesrace.ops.distribution import RaceTrials
from conformance.examples import EXAMPLES
from conformance.setups import WIRINGS, bind, by_slot, describe, draw_parameters, regime_trials

# A graph takes a while to compile, and only hands the wiring on. So one of each kind will do.
KINDS = {
    (x.accumulator if x.architecture == "race" else x.architecture, x.settled): x for x in WIRINGS
}


@pytest.mark.parametrize("wiring", KINDS.values(), ids=describe)
def test_compiled_graph_matches_perform(wiring):
    rng = np.random.default_rng(8)
    regimes = EXAMPLES[wiring.accumulator].regimes.values()
    values = np.concatenate(
        [by_slot(wiring, draw_parameters(wiring, rng, x.ranges)) for x in regimes]
    )
    rows = [(*trial, i) for i, x in enumerate(regimes) for trial in regime_trials(wiring, x)]
    # In order of time, settled channels take the same steps by both routes.
    rows.sort()
    rt, response, condition = map(np.array, zip(*rows, strict=True))
    rule = np.arange(len(regimes)) % len(wiring.rules)
    likelihood = bind(wiring, rt, response, np.array(RULES)[rule[condition]], condition)

    x = pt.dvector("values")
    design = {"slots": likelihood.slots, "condition": condition, "rule": rule}
    logp = pm.logp(RaceTrials.dist(wiring=wiring, values=x, **design), np.c_[rt, response])
    outputs = [logp, logp.sum(), pt.grad(logp.sum(), x)]
    expected = [likelihood.pointwise(values), *likelihood.total_and_gradient(values)]
    for mode in ("NUMBA", pytensor.compile.Mode(linker="py", optimizer="None")):
        results = pytensor.function([x], outputs, mode=mode)(values)
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, wanted, rtol=1e-13, equal_nan=False)
