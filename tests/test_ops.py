"""The Ops: one kernel pass for a gradient, any cotangent, guards, and cache keys."""

import importlib
import os
import pickle
import subprocess
import sys
import sysconfig
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from conformance.setups import bind, by_slot, draw_parameters, slot_names
from pytensor.gradient import NullTypeGradError
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

from bayesrace.errors import InputError
from bayesrace.numerics.architectures import RULES
from bayesrace.numerics.wiring import Wiring
from bayesrace.ops import base
from bayesrace.ops.distribution import RaceTrials
from bayesrace.ops.likelihood import Pack, Pointwise, Total, TrialGraph, log_likelihood
from bayesrace.ops.simulation import Simulate

WIRING = Wiring("logical", 2, 2, truncated=False, rule_breaking=True, lapse=True)
PYTHON = pytensor.compile.Mode(linker="py", optimizer="None")
N_TRIALS = 50

rng = np.random.default_rng(1)
VALUES = np.concatenate([by_slot(WIRING, draw_parameters(WIRING, rng)) for _ in range(3)])
RT = np.r_[np.inf, 0.25 + rng.exponential(0.5, N_TRIALS - 1)]
RESPONSE = np.r_[-1, rng.integers(2, size=N_TRIALS - 1)]
CONDITION, RULE = np.arange(N_TRIALS) % 3, np.array([1, 0, 1])
LIKELIHOOD = bind(WIRING, RT, RESPONSE, np.array(RULES)[RULE[CONDITION]], CONDITION)
DESIGN = {"slots": LIKELIHOOD.slots, "condition": CONDITION, "rule": RULE}
INPUTS = {"values": VALUES, "rt": RT, "response": RESPONSE.astype(float), **DESIGN}
INPUTS["deadline"] = np.full(len(RULE), np.inf)


def operations(function):
    return [type(node.op) for node in function.maker.fgraph.toposort()]


def changed(name, index, value):
    array = INPUTS[name].copy()
    array[index] = value
    return {name: array}


def flat_model(mutable):
    observed = np.c_[RT, RESPONSE]
    with pm.Model(coords={"trial": range(N_TRIALS), "field": ["rt", "response"]}) as model:
        values = pm.Flat("values", shape=len(VALUES))
        observed = pm.Data("data", observed) if mutable else observed
        RaceTrials(
            "y", wiring=WIRING, values=values, observed=observed, dims=("trial", "field"), **DESIGN
        )
    return model


@pytest.fixture(scope="module", params=["NUMBA", PYTHON], ids=["compiled", "python"])
def evaluate(request):
    """Everything is an input, so that the checks and the packing run with the graph."""
    inputs = {
        name: pt.tensor(name, dtype=x.dtype, shape=(None,) * x.ndim) for name, x in INPUTS.items()
    }
    values, weight = inputs["values"], pt.dvector("weight")
    logp = log_likelihood(WIRING, values, TrialGraph(*(inputs[x] for x in TrialGraph._fields)))
    outputs = [logp, logp.sum(), pt.grad(None, values, known_grads={logp: weight})]
    function = pytensor.function([*inputs.values(), weight], outputs, mode=request.param)
    return lambda **changes: function(**{**INPUTS, "weight": np.ones(N_TRIALS), **changes})


@pytest.mark.parametrize("mutable", [False, True], ids=["constant", "pm.Data"])
def test_a_models_gradient_is_one_kernel_pass(mutable):
    model = flat_model(mutable)
    logp, (values,) = model.logp(), model.value_vars
    function = pytensor.function([values], [logp, pt.grad(logp, values)])
    if mutable:
        assert [x for x in operations(function) if issubclass(x, base.WiredOp)] == [Pack, Total]
    else:
        assert operations(function) == [Total]
    for actual, expected in zip(
        function(VALUES), LIKELIHOOD.total_and_gradient(VALUES), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


def test_a_tempered_sum_is_still_one_pass():
    model, temperature = flat_model(False), pt.dscalar()
    logp, (values,) = pm.pytensorf.rewrite_pregrad(temperature * model.logp()), model.value_vars
    function = pytensor.function([values, temperature], [logp, pt.grad(logp, values)])
    assert [x for x in operations(function) if issubclass(x, base.WiredOp)] == [Total]
    expected = LIKELIHOOD.total_and_gradient(VALUES)[1] / 4
    np.testing.assert_allclose(function(VALUES, 0.25)[1], expected, rtol=1e-14)


def test_any_cotangent_is_pulled_back(evaluate):
    weight = np.random.default_rng(2).normal(size=N_TRIALS)
    pointwise, total, gradient = evaluate(weight=weight)
    np.testing.assert_array_equal(pointwise, LIKELIHOOD.pointwise(VALUES))
    assert total == pytest.approx(pointwise.sum(), rel=1e-13)
    steps = 1e-6 * np.eye(len(VALUES))
    slopes = [LIKELIHOOD.pointwise(VALUES + x) - LIKELIHOOD.pointwise(VALUES - x) for x in steps]
    np.testing.assert_allclose(gradient, slopes @ weight / 2e-6, rtol=1e-6, atol=1e-7)


def test_strided_inputs_give_the_same_numbers(evaluate):
    strided = {name: np.repeat(x, 2, axis=-1)[..., ::2] for name, x in INPUTS.items()}
    for actual, expected in zip(evaluate(**strided), evaluate(), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_no_trials_have_a_likelihood_of_one(evaluate):
    nothing = {name: INPUTS[name][:0] for name in ("rt", "response", "condition")}
    pointwise, total, gradient = evaluate(**nothing, weight=np.ones(0))
    assert (pointwise.shape, total, gradient.any()) == ((0,), 0, False)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("v", np.nan), ("v", np.inf), ("sv", 0), ("sv", -1), ("B", 0), ("B", np.inf)],
        *[("A", -1e-9), ("t0", -0.1), ("p", 1.001), ("q", -0.1), ("lapse", 2)],
    ],
)
def test_a_value_out_of_range_is_impossible(evaluate, name, value):
    slot = np.flatnonzero(slot_names(WIRING) == name)[-1]
    pointwise, total, gradient = evaluate(**changed("values", LIKELIHOOD.slots[-1, slot], value))
    assert (pointwise == -np.inf).all()
    assert total == -np.inf
    assert not gradient.any()


@pytest.mark.parametrize(("name", "value"), [("A", 0), ("t0", 0), ("p", 1), ("q", 0), ("v", -5)])
def test_a_value_on_the_edge_of_its_range_is_possible(evaluate, name, value):
    slot = np.flatnonzero(slot_names(WIRING) == name)[-1]
    assert np.isfinite(evaluate(**changed("values", slot, value))[1])


def test_a_value_in_two_slots_must_suit_both(evaluate):
    shared = changed("slots", (0, 0), np.flatnonzero(slot_names(WIRING) == "q")[0])
    assert np.isfinite(evaluate(**shared)[1])
    assert evaluate(**shared, **changed("values", shared["slots"][0, 0], 2))[1] == -np.inf


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (changed("response", 1, 2), "numbered from 0"),
        (changed("response", 1, -1), "numbered from 0"),
        (changed("response", 1, 0.5), "numbered from 0"),
        (changed("response", 1, np.nan), "numbered from 0"),
        (changed("response", 0, 0), "finite rt"),
        (changed("rt", 1, np.nan), "finite rt"),
        (changed("condition", 1, 3), "`condition`"),
        (changed("condition", 1, -1), "`condition`"),
        (changed("rule", 1, 2), "`rule`"),
        (changed("slots", (0, 0), -1), "`slots`"),
        (changed("slots", (0, 0), len(VALUES)), "beyond the end"),
        ({"values": VALUES[:-1]}, "beyond the end"),
        ({"slots": LIKELIHOOD.slots[:, 1:]}, "a column for each slot"),
        ({"rule": RULE[1:]}, "`rule`"),
        ({"condition": CONDITION[1:]}, "differ in their trials"),
    ],
)
def test_bad_trials_never_reach_the_kernel(evaluate, changes, message):
    with pytest.raises(InputError, match=message):
        evaluate(**changes)


def test_missing_derivatives_are_errors_and_not_zeros():
    values, observed = pt.dvector(), pt.dmatrix()
    logp = pm.logp(RaceTrials.dist(wiring=WIRING, values=values, **DESIGN), observed).sum()
    with pytest.raises(NullTypeGradError):
        pt.grad(logp, observed)
    with pytest.raises(NullTypeGradError, match="second derivatives"):
        pt.grad(pt.grad(logp, values)[0], values)


@pytest.mark.parametrize("mode", ["NUMBA", PYTHON], ids=["compiled", "python"])
def test_draws_follow_the_seed_and_each_trials_condition(mode):
    values = VALUES.reshape(3, -1).copy()
    values[:, slot_names(WIRING) == "t0"] = [[0], [1e3], [1e6]]
    values[:, slot_names(WIRING) == "lapse"] = 0
    trials = RaceTrials.dist(
        wiring=replace(WIRING, truncated=True), values=values.ravel(), **DESIGN
    )
    first, second = pm.draw(trials, 2, random_seed=1, mode=mode)
    np.testing.assert_array_equal(np.digitize(first[:, 0], [1e3, 1e6]), CONDITION)
    assert (first[:, 0] != second[:, 0]).all()
    np.testing.assert_array_equal(pm.draw(trials, random_seed=1), first)


def test_cache_keys_follow_the_source_the_wiring_and_the_op(monkeypatch):
    wirings = WIRING, replace(WIRING, truncated=True)
    ops = [op(wiring) for op in (Pack, Total, Pointwise, Simulate) for wiring in wirings]

    def keys():
        return {numba_funcify_and_cache_key(op)[1] for op in ops}

    before = keys()
    assert keys() == before
    monkeypatch.setattr(base, "source_key", lambda *folders: "edited")
    assert len(before | keys()) == 2 * len(ops)


def test_a_cached_graph_links_to_the_kernel_in_a_new_process():
    model = flat_model(False)
    function = pytensor.function(model.value_vars, model.logp())
    expected, pickled = float(function(VALUES)), pickle.dumps((function, VALUES))
    script = "import pickle, sys; f, x = pickle.load(sys.stdin.buffer); print(repr(float(f(x))))"
    for _ in ("the first may compile", "the second must not"):
        child = subprocess.run(
            [sys.executable, "-c", script],
            input=pickled,
            env={**os.environ, "NUMBA_DEBUG_CACHE": "1"},
            capture_output=True,
            check=True,
        )
        *log, result = child.stdout.decode().splitlines()
        assert float(result) == expected
    assert not any("data saved" in line for line in log)
    assert any("data loaded" in line and "fgraph" in line for line in log)


@pytest.mark.parametrize("headers", [True, False])
def test_a_compiler_without_pythons_headers_is_not_used(headers, tmp_path, monkeypatch):
    if headers:
        (tmp_path / "Python.h").touch()
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    with pytensor.config.change_flags(cxx="g++"):
        importlib.reload(sys.modules["bayesrace.ops"])
        assert bool(pytensor.config.cxx) == headers
