"""A definition that is wrong is refused with the reason, and one that is right can be used."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesrace as br
from bayesrace.custom.tabulating import tabulate
from bayesrace.numerics.accumulators import ACCUMULATORS

RATE = {"link": "log", "prior": br.Prior(centre=3, sd=0.5)}
CHANCE = {"link": "logit", "prior": {"centre": 0.7, "sd": 0.5}}
EXPONENTIAL = {
    "parameters": {"r": RATE},
    "density": lambda t, r: r * np.exp(-r * t),
    "cdf": lambda t, r: 1 - np.exp(-r * t),
    "simulate": lambda rng, r: rng.exponential(1 / r),
}
TWICE_AS_FAST = {
    "density": lambda t, r: 2 * r * np.exp(-2 * r * t),
    "cdf": lambda t, r: 1 - np.exp(-2 * r * t),
    "simulate": lambda rng, r: rng.exponential(0.5 / r),
}
MIXTURE = {
    "parameters": {"r": RATE, "w": CHANCE},
    "density": lambda t, r, w: w * r * np.exp(-r * t) + (1 - w) * np.exp(-t),
    "cdf": lambda t, r, w: w * (1 - np.exp(-r * t)) + (1 - w) * (1 - np.exp(-t)),
    "simulate": lambda rng, r, w: rng.exponential(np.where(rng.random(w.shape) < w, 1 / r, 1)),
}
MAY_FAIL = {
    "parameters": {"r": RATE, "w": CHANCE},
    "density": lambda t, r, w: w * r * np.exp(-r * t),
    "cdf": lambda t, r, w: w * (1 - np.exp(-r * t)),
    "simulate": lambda rng, r, w: np.where(rng.random(w.shape) < w, rng.exponential(1 / r), np.inf),
}


@pytest.fixture(autouse=True)
def _forget():
    yield
    ACCUMULATORS.pop("mine", None)


def define(name="mine", **changes):
    return br.define_accumulator(name, **EXPONENTIAL | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"density": lambda t, r: 1.0001 * r * np.exp(-r * t)}, "slope of the cdf"),
        ({"cdf": lambda t, r: 1 - np.exp(-r * (t + 0.01))}, "not 0"),
        ({"cdf": lambda t, r: 1 - np.exp(-r * t ** np.sqrt(r - 3))}, "not a number"),
        ({"survival": lambda t, r: np.exp(-t / r)}, "add up to"),
        (MAY_FAIL, "always_finishes=False"),
        (MIXTURE, "Give survival="),
        ({"simulate": lambda rng, r: rng.exponential(1.06 / r)}, "simulated times"),
        ({"simulate": lambda rng, r: rng.exponential() / r}, "simulated times"),
        ({"simulate": lambda rng, r: rng.exponential(1 / r.ravel())}, "shape"),
        ({"simulate": lambda rng, r: rng.normal(1 / r)}, "Times are positive"),
        ({"simulate": lambda rng, r: stats.expon.rvs(scale=1 / r)}, "rng alone"),
        ({"simulate": lambda r: r}, r"function of \(rng, r\)"),
        ({"cdf": lambda t, rate: t}, r"function of \(t, r\)"),
        ({"cdf": "1 - exp(-r * t)"}, r"function of \(t, r\)"),
        ({"cdf": lambda t, r: 1 - np.exp(-t)}, "does not depend on r"),
        ({"cdf": lambda t, r: 1 - math.exp(-r * t)}, "math module"),
        ({"cdf": lambda t, r: stats.expon.cdf(r * t)}, "scipy.stats"),
        ({"cdf": lambda t, r: np.where(t > 0, r, 0)}, "smooth"),
        ({"cdf": lambda t, r: special.i0(r * t)}, "cannot use i0"),
        ({"cdf": lambda t, r: None}, "None"),
        ({"name": "lba"}, "built-in"),
        ({"name": "my model"}, "letters"),
        ({"parameters": {}}, "is a dict"),
        ({"parameters": {"t0": RATE}}, "already has a meaning"),
        ({"parameters": {"r": {"link": "log"}}}, "link and prior"),
        ({"parameters": {"r": RATE | {"link": "exp"}}}, "'identity', 'log'"),
        ({"parameters": {"r": RATE | {"prior": br.Prior(centre=1)}}}, "centre and an sd"),
        ({"parameters": {"r": RATE | {"prior": br.Prior(-1, 1)}}}, "between 0 and inf"),
        ({"parameters": {"r": CHANCE | {"coactivation": 1}}}, "probability"),
    ],
)
def test_a_wrong_definition_is_refused(changes, message):
    with pytest.raises(br.InputError, match=message):
        define(**changes)
    assert "mine" not in ACCUMULATORS


def test_a_survivor_function_rescues_the_late_tail():
    mixture = define(**MIXTURE, survival=lambda t, r, w: w * np.exp(-r * t) + (1 - w) * np.exp(-t))
    table = tabulate(mixture, 2000, (3, 0.75))
    assert np.log(table.tail) + table.log_scale == pytest.approx(np.log(0.25) - 2000, abs=1e-10)


def test_an_accumulator_may_never_finish():
    accumulator = define(**MAY_FAIL, always_finishes=False)
    assert list(accumulator.drifts) == ["untruncated"]
    assert pytest.approx(0.75, abs=1e-14) == tabulate(accumulator, 1e60, (3, 0.75)).F


def test_a_new_definition_never_runs_the_old_code():
    rt = np.linspace(0.3, 1.5, 6)
    columns = {"participant": 1, "rt": rt, "response": ["a", "b"] * 3}
    trials = br.read_trials(pd.DataFrame(columns), rt_unit="s")

    def log_likelihood():
        model = br.Model("race", accumulator="mine", lapse=False)
        return model.log_likelihood(trials, {"r": 2, "t0": 0})

    define()
    define(parameters={"r": RATE | {"meaning": "the same likelihood needs no warning"}})
    np.testing.assert_allclose(log_likelihood(), np.log(2) - 4 * rt)
    with pytest.warns(UserWarning, match="Fit again"):
        define(**TWICE_AS_FAST)
    np.testing.assert_allclose(log_likelihood(), np.log(4) - 8 * rt)


def test_unpickling_defines_it_again():
    original = define()
    pickled = pickle.dumps(ACCUMULATORS.pop("mine"))
    copy = pickle.loads(pickled)
    assert ACCUMULATORS["mine"] is copy
    assert (copy.key, copy.parameters) == (original.key, original.parameters)
    draws = [x.simulate(np.random.default_rng(1), True, np.ones(5)) for x in (original, copy)]
    np.testing.assert_array_equal(*draws)
