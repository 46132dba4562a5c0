"""The public distributions: broadcasting, densities, draws and messages."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from conformance.setups import bind, by_slot

from bayesrace import Coactive, Logical, Race
from bayesrace.errors import InputError
from bayesrace.numerics.wiring import Wiring

PYTHON = pytensor.compile.Mode(linker="py", optimizer="None")
N = 6
rng = np.random.default_rng(1)
OBSERVED = np.c_[rng.uniform(0.4, 1.5, N), np.arange(N) % 2]
RULES = np.array(["AND", "OR", "OR", "AND", "AND", "OR"])
RACE = {"v": [2.5, 1.0], "sv": 1, "B": 0.8, "A": 0.5, "t0": 0.2}
CHANNELS = RACE | {"v": [[2.5, 1.0], [0.5, 2.0]]}
LOGICAL = CHANNELS | {"rule": "OR"}


def positive(*shape):
    return rng.uniform(0.2, 0.9, shape)


def trial_by_trial(wiring, arguments):
    units = (wiring.n_channels,) * (wiring.architecture != "race") + (wiring.n_responses,)
    full = {x.name: np.broadcast_to(arguments[x.name], (N, *units)) for x in wiring.unit_parameters}
    full |= {x.name: np.broadcast_to(arguments[x.name], N) for x in wiring.trial_parameters}
    rule = np.broadcast_to(arguments.get("rule", "AND"), N)
    values = np.concatenate([by_slot(wiring, {k: x[i] for k, x in full.items()}) for i in range(N)])
    rt, response = OBSERVED.T
    return bind(wiring, rt, response.astype(int), rule, np.arange(N)).pointwise(values)


@pytest.mark.parametrize(
    ("distribution", "wiring", "arguments"),
    [
        (Race, Wiring("race", 1, 2), RACE),
        (Race, Wiring("race", 1, 2, truncated=False), RACE | {"drift": "untruncated"}),
        (Race, Wiring("race", 1, 3), RACE | {"v": positive(N, 3), "B": positive(3)}),
        (Race, Wiring("race", 1, 2), RACE | {"t0": positive(N, 1) / 3, "A": positive(1, 2)}),
        (Race, Wiring("race", 1, 2, lapse=True), RACE | {"lapse": positive(N)}),
        (Logical, Wiring("logical", 2, 2), LOGICAL),
        (Logical, Wiring("logical", 2, 2), CHANNELS | {"rule": RULES}),
        (Logical, Wiring("logical", 2, 2), CHANNELS | {"rule": pd.Series(RULES, dtype="category")}),
        (Logical, Wiring("logical", 3, 2), LOGICAL | {"v": positive(3, 1), "B": positive(N, 1, 2)}),
        (
            Logical,
            Wiring("logical", 2, 2, rule_breaking=True, lapse=True),
            CHANNELS
            | {"sv": positive(N, 2, 2), "rule": RULES, "p": positive(N), "q": 0.2, "lapse": 0.1},
        ),
        (Coactive, Wiring("coactive", 3, 2), CHANNELS | {"v": positive(N, 3, 2), "B": [0.5, 0.9]}),
        (Coactive, Wiring("coactive", 2, 2), CHANNELS | {"B": [[0.5, 0.9], [0.5, 0.9]]}),
        (
            Coactive,
            Wiring("coactive", 2, 2, rule_breaking=True),
            CHANNELS | {"sv": positive(2, 2), "rule": RULES, "p": 0.7, "q": positive(N)},
        ),
    ],
)
def test_arguments_broadcast_over_trials_and_units(distribution, wiring, arguments):
    logp = pm.logp(distribution.dist(**arguments), OBSERVED).eval(mode=PYTHON)
    np.testing.assert_allclose(logp, trial_by_trial(wiring, arguments), rtol=1e-12)


def test_gradients_reach_broadcast_parameters():
    def logp(v, B, p):
        arguments = LOGICAL | {"v": v, "B": [B, 2 * B], "p": p, "q": p[0], "rule": RULES}
        return pm.logp(Logical.dist(**arguments), OBSERVED)

    point = [positive(N, 2, 2), np.array(0.6), positive(N)]
    inputs = [pt.tensor(shape=x.shape) for x in point]
    function = pytensor.function(
        inputs, [logp(*inputs).sum(), *pt.grad(logp(*inputs).sum(), inputs)]
    )
    for i, gradient in enumerate(function(*point)[1:]):
        step = 1e-6 * np.random.default_rng(i).normal(size=point[i].shape)
        moved = ([*point[:i], point[i] + x, *point[i + 1 :]] for x in (step, -step))
        up, down = (function(*x)[0] for x in moved)
        assert np.sum(gradient * step) == pytest.approx((up - down) / 2, rel=1e-6)


def test_rules_may_be_a_tensor_of_codes():
    codes = pytensor.shared((RULES == "OR").astype("int32"))
    logp = pm.logp(Logical.dist(**CHANNELS, rule=codes), OBSERVED)
    expected = trial_by_trial(Wiring("logical", 2, 2), CHANNELS | {"rule": RULES})
    np.testing.assert_allclose(logp.eval(mode=PYTHON), expected, rtol=1e-12)
    codes.set_value(np.full(N, 2, "int32"))
    with pytest.raises(InputError, match="out of range"):
        logp.eval(mode=PYTHON)


def test_densities_and_draws_take_any_batch_shape():
    by_trial = RACE | {"t0": positive(N, 1) / 3}
    for trials, shape in [
        (Race.dist(**RACE), (2,)),
        (Race.dist(**RACE, size=5), (5, 2)),
        (Race.dist(**by_trial), (N, 2)),
        (Race.dist(**by_trial, shape=(3, N, 2)), (3, N, 2)),
        (pm.distributions.shape_utils.change_dist_size(Race.dist(**by_trial), (4, N)), (4, N, 2)),
    ]:
        draws = pm.draw(trials, random_seed=1, mode=PYTHON)
        assert draws.shape == shape
        assert len(np.unique(draws[..., 0])) == draws[..., 0].size
        logp = pm.logp(trials, draws).eval(mode=PYTHON)
        assert logp.shape == shape[:-1]
        assert np.isfinite(logp).all()


def test_draws_follow_each_trials_rule():
    """With one channel sure of yes and the other of no, the rule decides the response."""
    sure = CHANNELS | {"v": [[20, 1], [1, 20]], "sv": 0.01}
    draws = pm.draw(Logical.dist(**sure, rule=RULES), random_seed=1, mode=PYTHON)
    np.testing.assert_array_equal(draws[:, 1], RULES == "AND")


def test_a_mixture_weights_the_gradient_by_trial():
    B = pt.dscalar()
    mixture = pm.Mixture.dist([0.3, 0.7], [Race.dist(**RACE | {"B": B}), Race.dist(**RACE)])
    logp = pm.logp(mixture, OBSERVED).sum()
    function = pytensor.function([B], [logp, pt.grad(logp, B)])
    parts = [trial_by_trial(Wiring("race", 1, 2), RACE | {"B": x}) for x in (0.4, RACE["B"])]
    assert function(0.4)[0] == pytest.approx(np.log([0.3, 0.7] @ np.exp(parts)).sum(), rel=1e-12)
    slope = (function(0.4 + 1e-6)[0] - function(0.4 - 1e-6)[0]) / 2e-6
    assert function(0.4)[1] == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize(
    ("distribution", "arguments", "message"),
    [
        (Race, RACE | {"b": 1}, "no parameter b. Its parameters are v, sv, B, A, t0"),
        (Race, RACE | {"p": 0.5, "q": 0.5}, "no parameter p, q"),
        (Race, RACE | {"rule": "OR"}, "no parameter rule"),
        (Race, RACE | {"t0": None}, "also needs t0"),
        (Race, RACE | {"drift": "positive"}, "truncated, untruncated, not 'positive'"),
        (Race, RACE | {"accumulator": "ddm"}, "one of lba.*not 'ddm'"),
        (Race, RACE | {"sv": [1, 0]}, "sv must be .*above 0, but got 0"),
        (Race, RACE | {"v": [1, np.nan]}, "v must be .*finite number, but got nan"),
        (Race, RACE | {"v": ["fast", "slow"]}, "`v` must hold numbers"),
        (Race, RACE | {"lapse": 5}, "from 0 to 1, but got 5"),
        (Race, RACE | {"lapse": positive(N, 1)}, "lapse has 2 axes"),
        (Race, CHANNELS | {"v": positive(N, 2, 2)}, r"broadcast to \(trial, response\)"),
        (Race, RACE | {"t0": positive(N)}, "responses differs: 2 in v, 6 in t0"),
        (Race, RACE | {"v": positive(4, 2), "lapse": positive(5)}, "4 in v, 5 in lapse"),
        (Race, RACE | {"v": pt.dvector()}, "specify_shape"),
        (Logical, CHANNELS, "needs rule"),
        (Logical, CHANNELS | {"rule": ["AND", "NOR", None]}, "AND, OR, XOR, not 'NOR', None"),
        (Logical, CHANNELS | {"rule": [["AND"]]}, "one for each trial"),
        (Logical, CHANNELS | {"rule": pt.dvector()}, "integers"),
        (Logical, LOGICAL | {"p": 0.8}, "also needs q"),
        (Logical, LOGICAL | {"v": [2, 1]}, "two or more channels"),
        (Logical, LOGICAL | {"v": positive(2, 3)}, "yes or no"),
        (Logical, LOGICAL | {"v": positive(3, 2), "p": 0.8, "q": [[[1.0]]]}, "q has 3 axes"),
        (Coactive, CHANNELS | {"B": positive(2, 2)}, "B may not differ by channel"),
        (Coactive, CHANNELS | {"t0": pt.tensor(shape=(2, 1))}, "t0 may not differ by channel"),
        (Coactive, CHANNELS | {"A": [[pt.dscalar()], [0.5]]}, "A may not differ by channel"),
    ],
)
def test_bad_arguments_are_explained(distribution, arguments, message):
    with pytest.raises(InputError, match=message):
        distribution.dist(**arguments)


@pytest.mark.parametrize(
    ("observed", "message"),
    [
        ([[0.5, 0], [0.6, 2], [0.7, 2]], "rows 1, 2; the first is rt = 0.6, response = 2"),
        ([[0.5, 0], [np.nan, 1]], "rows 1;"),
        (np.ma.masked_equal([[0.5, 0], [9, 1]], 9), "rows 1;"),
        (pd.DataFrame({"rt": [0.5, None], "response": [0, 1]}), "rows 1;"),
        ([[np.inf, -1]], "needs a deadline, omissions or drift='untruncated'"),
        ([[0.5, "left"]], "numbers only"),
        (OBSERVED.T, "two columns"),
        (OBSERVED[:, 0], "two columns"),
        (pytensor.shared(np.array([[0.5, 3.0]])), "rows 0;"),
    ],
)
def test_bad_observations_are_refused_before_they_enter_the_model(observed, message):
    with pm.Model() as model, pytest.raises(InputError, match=message):
        Race("y", **RACE, observed=observed)
    assert not model.named_vars


def test_parameters_and_observations_must_agree_in_their_trials():
    with pm.Model(), pytest.raises(InputError, match=r"for 4 trials, but `observed` has shape \(6"):
        Race("y", **RACE | {"v": positive(4, 2)}, observed=OBSERVED)


@pytest.mark.parametrize("lengths", [(N, 2 * N), (N // 2, N), (N, 1), (1, N), (N + 1, N + 1)])
def test_lengths_that_differ_only_at_run_time_are_errors(lengths):
    v, lapse = pt.tensor(shape=(None, 2)), pt.dvector()
    logp = pm.logp(Race.dist(**RACE | {"v": v}, lapse=lapse), OBSERVED).sum()
    function = pytensor.function([v, lapse], logp, mode=PYTHON.clone(optimizer="fast_run"))
    assert np.isfinite(function(positive(N, 2), positive(N)))
    with pytest.raises((ValueError, AssertionError), match=r"(?i)shape|broadcast|dimension|trials"):
        function(positive(lengths[0], 2), positive(lengths[1]))


def test_drawing_with_an_invalid_value_names_the_parameter():
    trials = Race.dist(**RACE | {"B": pytensor.shared(-1.0)})
    with pytest.raises(InputError, match=r"B must be .*above 0, but got -1"):
        pm.draw(trials)
