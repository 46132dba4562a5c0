"""A distribution inside a user's model, through PyMC's own entry points."""

import numpy as np
import pymc as pm
import pytest
from conformance.setups import bind, by_slot

from bayesrace import Race
from bayesrace.errors import InputError
from bayesrace.numerics.architectures import NO_RESPONSE
from bayesrace.numerics.wiring import Wiring

WIRING = Wiring("race", 1, 2, truncated=False)
FIXED = {"sv": 1, "A": 0.5, "t0": 0.2}
TRUTH = {"v": np.array([1.2, 0.4]), "B": 0.8}
N_TRIALS = 400
SAMPLING = {"draws": 200, "tune": 200, "chains": 2, "random_seed": 1, "progressbar": False}


@pytest.fixture(scope="module")
def observed():
    return pm.draw(Race.dist(**TRUTH, **FIXED, drift="untruncated", size=N_TRIALS), random_seed=1)


def build(observed, mutable=False):
    coords = {"trial": range(len(observed)), "field": ["rt", "response"], "side": ["left", "right"]}
    with pm.Model(coords=coords) as model:
        v, B = pm.Normal("v", 1, 1, dims="side"), pm.LogNormal("B", 0, 0.5)
        dims = "trial", "field"
        observed = pm.Data("data", observed, dims=dims) if mutable else observed
        Race("y", v=v, B=B, **FIXED, drift="untruncated", observed=observed, dims=dims)
    return model


def expected_log_likelihood(observed, v, B):
    likelihood = bind(WIRING, observed[:, 0], observed[:, 1].astype(int))
    return likelihood.pointwise(by_slot(WIRING, {"v": v, "B": B, **FIXED}))


def assert_recovers(posterior):
    for name, truth in TRUTH.items():
        mean, sd = (getattr(posterior[name], x)(("chain", "draw")).values for x in ("mean", "std"))
        assert np.all(np.abs(mean - truth) < 4 * sd)
        assert np.all((sd > 0.01) & (sd < 0.15))


@pytest.fixture(scope="module")
def model(observed):
    return build(observed)


@pytest.fixture(scope="module")
def fitted(model):
    return pm.sample(**SAMPLING, cores=1, nuts_sampler="nutpie", model=model)


def test_nutpie_recovers_the_truth(fitted):
    assert_recovers(fitted.posterior)


def test_pymcs_own_sampler_works_in_spawned_processes(observed):
    with build(observed, mutable=True):
        options = {"nuts_sampler": "pymc", "mp_ctx": "spawn", "compute_convergence_checks": False}
        assert_recovers(pm.sample(**SAMPLING, cores=2, **options).posterior)


def test_unanswered_trials_stay_observed(observed, model, fitted):
    assert (observed[:, 1] == NO_RESPONSE).any()
    assert [x.name for x in model.free_RVs] == ["v", "B"]
    np.testing.assert_array_equal(fitted.observed_data.y, observed)


def test_the_log_likelihood_is_per_trial(observed, model, fitted):
    computed = pm.compute_log_likelihood(
        fitted, model=model, extend_inferencedata=False, progressbar=False
    )
    assert computed.y.dims == ("chain", "draw", "trial")
    v, B = (fitted.posterior[name].values[1, 7] for name in ("v", "B"))
    np.testing.assert_allclose(
        computed.y[1, 7], expected_log_likelihood(observed, v, B), rtol=1e-12
    )


def test_posterior_predictions_resemble_the_data(observed, model, fitted):
    predicted = pm.sample_posterior_predictive(fitted, model, random_seed=1, progressbar=False)
    y = predicted.posterior_predictive.y
    assert y.dims == ("chain", "draw", "trial", "field")
    rt, response = np.moveaxis(y.values.reshape(-1, N_TRIALS, 2), -1, 0)
    np.testing.assert_array_equal(rt == np.inf, response == NO_RESPONSE)
    for replicated, actual in [
        (np.median(rt, axis=1), np.median(observed[:, 0])),
        *(((response == i).mean(axis=1), (observed[:, 1] == i).mean()) for i in (-1, 0, 1)),
    ]:
        assert abs(replicated.mean() - actual) < 4 * replicated.std()


def test_prior_predictions_follow_each_draw(model):
    prior = pm.sample_prior_predictive(100, model, random_seed=1)
    left = (prior.prior_predictive.y.sel(field="response") == 0).mean("trial")
    advantage = prior.prior.v.sel(side="left") - prior.prior.v.sel(side="right")
    assert np.corrcoef(left.values.ravel(), advantage.values.ravel())[0, 1] > 0.8


def test_new_data_reach_a_compiled_function_and_are_checked(observed):
    model = build(observed, mutable=True)
    logp = model.compile_logp(vars=model.observed_RVs)
    point = {"v": TRUTH["v"], "B_log__": np.log(TRUTH["B"])}
    for trials in (observed, observed[::-7]):
        model.set_data("data", trials, coords={"trial": range(len(trials))})
        assert logp(point) == pytest.approx(
            expected_log_likelihood(trials, **TRUTH).sum(), rel=1e-12
        )
    model.set_data("data", np.array([[0.5, 2.0]]), coords={"trial": [0]})
    with pytest.raises(InputError, match="numbered from 0"):
        logp(point)
