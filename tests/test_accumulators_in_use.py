"""The manual's own accumulator conforms, and fits recover each new accumulator's parameters."""

import re
from pathlib import Path

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from conformance import test_gradients, test_probability, test_tails
from conformance.examples import EXAMPLES, Example, Regime

import bayesrace as br
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.wiring import Wiring

PAGE = Path(__file__).parents[1] / "docs" / "accumulators.md"
TWO = {"n_channels": 2, "n_responses": 2}


def exact_counter(t, truncated, rate, k):
    density = rate**k * t ** (k - 1) * mp.exp(-rate * t) / mp.gamma(k)
    return density, mp.gammainc(k, 0, rate * t, regularized=True)


COUNTER = Example(
    typical={"rate": (4, 14), "k": (3, 7)},
    wide={"rate": (1e-3, 0.05), "k": (0.3, 50)},
    regimes={
        "typical": Regime((0.25, 0.6, 2.0)),
        "underflow": Regime((0.008,), {"k": (150, 160)}),
        "late": Regime((30.0,)),
    },
    time_powers={"rate": -1},
    exact=exact_counter,
)


@pytest.fixture(scope="module", autouse=True)
def _counter():
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    exec(next(block for block in blocks if "define_accumulator" in block), {})
    EXAMPLES["counter"] = COUNTER
    yield
    del ACCUMULATORS["counter"], EXAMPLES["counter"]


@pytest.mark.parametrize(
    "structure",
    [
        {"architecture": "race", "n_channels": 1, "n_responses": 3},
        TWO | {"architecture": "logical", "rule_breaking": True, "lapse": True},
        TWO | {"architecture": "coactive", "rule_breaking": True},
    ],
    ids=lambda structure: structure["architecture"],
)
def test_the_manuals_accumulator_conforms(structure):
    wiring = Wiring(accumulator="counter", **structure)
    test_probability.test_probabilities_sum_to_one(wiring, "AND")
    test_probability.test_simulator_matches_density(wiring, "AND")
    test_gradients.test_ordinary_trials_are_right_beside_ones_that_underflow(wiring, "AND")
    for regime in COUNTER.regimes.values():
        test_gradients.test_gradient_matches_finite_differences(wiring, "AND", regime)
        test_tails.test_likelihood_matches_arbitrary_precision(wiring, "AND", regime)


def by_match(matching, mismatching):
    return pd.DataFrame({"match": [True, False], "value": [matching, mismatching]})


@pytest.mark.parametrize(
    ("architecture", "accumulator", "truth"),
    [
        ("logical", "lognormal", {"m": by_match(-1.1, -0.2), "s": 0.5}),
        ("coactive", "wald", {"v": by_match(2.5, 0.7), "s": 1.0, "B": 1.6}),
        ("logical", "counter", {"rate": by_match(14, 6), "k": 4.0}),
    ],
)
def test_a_fit_recovers_the_parameters(architecture, accumulator, truth):
    formulas = [f"{name} ~ {'1' if np.isscalar(x) else 'match'}" for name, x in truth.items()]
    model = br.Model(architecture, accumulator=accumulator, formulas=formulas, lapse=False)
    cells = {"participant": ["S1"], "rule": ["AND", "OR"], "a": [0, 1], "b": [0, 1]}
    design = pd.MultiIndex.from_product(cells.values(), names=cells).repeat(500)
    truth = truth | {"t0": 0.2}
    trials = model.simulate(design.to_frame(index=False), truth, seed=1, channels=["a", "b"])
    fit = model.fit(trials, seed=1, progress=False)
    assert fit.diagnostics.converged
    for name in model.design(trials).free:
        draws = fit.datatree["posterior"][name].squeeze("participant")
        cells = draws[f"{name}_cell"].to_numpy()
        true = truth[name]
        if not np.isscalar(true):
            true = np.where(cells == "match=True", *true["value"])
        mean, sd = draws.mean(("chain", "draw")), draws.std(("chain", "draw"))
        assert (abs(mean - true) < 4 * sd).all()
        # Far narrower than the prior, so it is the data that found it.
        assert (sd < 0.2 * np.abs(true)).all()
