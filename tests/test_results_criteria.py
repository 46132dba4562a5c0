import tracemalloc

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats
from test_results_draws import MODELS, TRUTH, known, make_known, refit, study

import bayesrace as br
from bayesrace.errors import ReliabilityWarning
from bayesrace.results import criteria, pointwise
from bayesrace.results.psis import leave_one_out


def with_log_likelihood(fit):
    tree = fit.datatree.copy()
    tree["log_likelihood"] = fit.log_likelihood().to_dataset()
    return tree


def values_at(fit, chain, draw):
    """One draw as `model.log_likelihood` takes it, read from the posterior's labels alone."""
    values = {}
    for name in set(fit.model.parameters) & set(fit.datatree["posterior"]):
        rows = fit.datatree["posterior"][name][chain, draw].to_dataframe("value").reset_index()
        cells = [
            dict(part.split("=") for part in label.split(", ") if label != "all")
            for label in rows[f"{name}_cell"]
        ]
        values[name] = rows[["participant", "value"]].join(pd.DataFrame(cells))
    scale = pd.DataFrame({"participant": fit.trials.participants, "match": "True", "value": 1.0})
    return values | {"sv": pd.concat([values["sv"], scale], ignore_index=True)}


@pytest.mark.parametrize("kind", ["partial", "full", "none", "complete", "alone"])
def test_log_likelihood_is_the_models_at_each_draw(kind):
    fit = known(kind).fit
    expected = fit.model.log_likelihood(fit.trials, values_at(fit, 1, 70))
    np.testing.assert_allclose(fit.log_likelihood().sel(chain=1, draw=70), expected, atol=1e-10)


@pytest.mark.parametrize("kind", ["covariates", "fixed"])
def test_chunks_agree_with_the_whole(kind, monkeypatch):
    monkeypatch.setattr(pointwise, "CHUNK_TRIALS", 50)
    case = known(kind)
    binding = case.hierarchy.design.binding
    values = binding.value_map(np.concatenate(case.draws.coefficients))
    expected = np.reshape([binding.likelihood.pointwise(row) for row in values], (2, 300, -1))
    np.testing.assert_allclose(case.fit.log_likelihood(), expected, atol=1e-10)


@pytest.mark.parametrize("kind", MODELS)
def test_loo_is_arvizs(kind):
    fit = known(kind).fit
    ours = fit.loo()
    theirs = az.loo(with_log_likelihood(fit), pointwise=True, reff=fit.scores.attrs["r_eff"])
    for field in ("elpd", "se", "p", "elpd_i", "pareto_k", "good_k", "n_samples", "n_data_points"):
        np.testing.assert_allclose(ours[field], theirs[field], rtol=1e-9, atol=1e-8)
    assert str(ours) == str(theirs)


@pytest.mark.parametrize(("n_draws", "efficiency"), [(30, 1.0), (400, 0.3), (4000, 0.7)])
def test_psis_is_arvizs_from_light_tails_to_hopeless_ones(n_draws, efficiency):
    shapes = np.linspace(0.02, 3, 40)[:, None]
    log_likelihood = -900 - shapes * np.random.default_rng(0).exponential(size=(40, n_draws))
    labelled = xr.DataArray(log_likelihood, dims=["trial", "draw"])
    log_weights, k = labelled.azstats.psislw(r_eff=efficiency, dim="draw")
    expected = special.logsumexp((labelled + log_weights).to_numpy(), axis=1), k
    np.testing.assert_allclose(leave_one_out(log_likelihood, efficiency), expected, atol=1e-9)


def test_psis_finds_the_exact_answer_for_a_normal_mean():
    rng = np.random.default_rng(0)
    y = rng.normal(size=30)
    log_likelihood = stats.norm.logpdf(y[:, None], rng.normal(y.mean(), 30**-0.5, 4000))
    exact = stats.norm.logpdf(y, (y.sum() - y) / 29, np.sqrt(1 + 1 / 29))
    error = stats.variation(np.exp(-log_likelihood), axis=1) / np.sqrt(4000)
    assert (np.abs(leave_one_out(log_likelihood, 1.0)[0] - exact) < 5 * error).all()


def test_a_flat_tail_is_harmless_and_a_lone_spike_is_not():
    log_likelihood = np.full((2, 500), -3.0)
    log_likelihood[1, 7] = -2000
    elpd, k = leave_one_out(log_likelihood, 1.0)
    np.testing.assert_allclose(elpd, [-3, -2000 + np.log(500)])
    np.testing.assert_array_equal(k, [np.nan, np.inf])


def test_waic_follows_its_definition():
    fit = known("partial").fit
    log_likelihood = np.concatenate(fit.log_likelihood().to_numpy())
    penalty = log_likelihood.var(axis=0, ddof=1)
    expected = np.log(np.exp(log_likelihood).mean(axis=0)) - penalty
    waic = fit.waic()
    np.testing.assert_allclose(waic.elpd_i, expected, atol=1e-12)
    assert (waic.elpd, waic.p) == pytest.approx((expected.sum(), penalty.sum()))
    assert isinstance(waic, az.ELPDData)
    assert "elpd_waic" in str(waic)


def test_many_draws_are_thinned_evenly(monkeypatch):
    monkeypatch.setattr(criteria, "MOST_DRAWS", 200)
    fit = refit(known("partial").fit)
    expected = fit.log_likelihood()[:, 1::3].var(["chain", "draw"], ddof=1)
    assert fit.waic().n_samples == 200
    np.testing.assert_allclose(fit.scores["p_waic"], expected)


def test_influential_trials_are_named():
    fit = make_known(br.Model("logical"), study(), spread=0.15).fit
    worst = fit.influential_trials()
    with pytest.warns(ReliabilityWarning, match=rf"{len(worst)} of 168.*rows {worst.index[0]} "):
        loo = fit.loo()
    assert loo.warning
    assert sorted(worst.index) == np.flatnonzero(loo.pareto_k > loo.good_k).tolist()
    np.testing.assert_array_equal(worst["rt"], study().frame["rt"][worst.index])
    with pytest.warns(ReliabilityWarning, match="p_waic is above 0.40"):
        fit.waic()


def test_changing_a_result_leaves_the_fit_alone():
    fit = known("partial").fit
    before = fit.loo().elpd
    fit.loo().elpd_i[:] = 0
    assert fit.loo().elpd == before


def test_too_few_draws_are_refused():
    with pytest.raises(br.InputError, match="30 draws or more, but there are 20"):
        make_known(br.Model("logical"), study(), (2, 10)).fit.loo()


def test_impossible_trials_are_named():
    fit = make_known(br.Model("logical", lapse=False, fixed=["t0 = 5"]), study(), (2, 20)).fit
    with pytest.raises(br.InputError, match=r"Rows .* are impossible"):
        fit.loo()


def test_the_whole_matrix_is_never_held(monkeypatch):
    monkeypatch.setattr(pointwise, "CHUNK_TRIALS", 64)
    model = br.Model("logical")
    design = pd.concat([study().frame] * 40)
    fit = make_known(model, model.simulate(design, TRUTH, 1, channels=study().channels)).fit
    known("partial").fit.loo()  # Loading the kernel takes memory too.
    tracemalloc.start()
    fit.loo()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 600 * len(design) / 2


def test_trials_that_tie_each_get_their_own_likelihood(monkeypatch):
    monkeypatch.setattr(pointwise, "CHUNK_TRIALS", 50)
    frame = study().frame
    trials = br.Trials(frame.assign(rt=np.ceil(frame["rt"] * 2) / 2), study().channels)
    fit = make_known(br.Model("logical"), trials, (2, 20)).fit
    binding = fit.hierarchy.design.binding
    expected = [*map(binding.likelihood.pointwise, binding.value_map(fit._coefficients(40)))]
    assert len(np.unique(expected[0])) < 0.8 * len(trials)
    np.testing.assert_allclose(fit.log_likelihood().to_numpy().reshape(40, -1), expected, 1e-12)
