"""Power scaling, against ArviZ given densities from SciPy."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from detection_data import CHANNELS, QUIET, design
from evidence_cases import BETWEEN_SD, LOG_CENTRES, SD, by_person, fitted, log_likelihood, study
from scipy import stats
from test_results_draws import known, make_known

import bayesrace as br

SMALL = (5, 20)


def by_hand(fit, pooling):
    posterior, dims = fit.datatree["posterior"].to_dataset(), ("chain", "draw")
    B = posterior["B"].to_numpy()[..., 0]
    if pooling == "none":
        prior = stats.norm.logpdf(np.log(B), LOG_CENTRES[0], np.hypot(SD, BETWEEN_SD)).sum(axis=2)
    else:
        prior = stats.norm.logpdf(posterior["group_mean"][..., 0], LOG_CENTRES[0], SD)
    if pooling == "partial":
        prior += stats.gamma.logpdf(posterior["group_sd"][..., 0], 3, scale=BETWEEN_SD / 3)
    likelihood = sum(
        log_likelihood(rows, B[..., i]) for i, rows in enumerate(by_person(fit.trials))
    )
    groups = {
        "posterior": posterior[["B_group", "B"]],
        "log_prior": xr.Dataset({"prior": (dims, prior)}),
        "log_likelihood": xr.Dataset({"trials": (dims, likelihood)}),
    }
    with pytest.warns(FutureWarning, match="DataTree.ds"):
        return az.psense_summary(xr.DataTree.from_dict(groups), round_to=10)


@pytest.mark.parametrize("pooling", ["partial", "none", "complete"])
def test_only_the_top_level_priors_are_scaled(pooling):
    fit = fitted(("B",), SMALL, pooling=pooling)
    expected = by_hand(fit, pooling)
    group, people = br.prior_sensitivity(fit), br.prior_sensitivity(fit, participants=True)
    for found, rows in ((group, expected.iloc[:1]), (people, expected.iloc[1:])):
        columns = ["prior", "likelihood"]
        np.testing.assert_allclose(found[columns], rows[columns], atol=1e-5)
        assert found["diagnosis"].tolist() == rows["diagnosis"].tolist()


def test_a_prior_that_the_data_contradict_is_diagnosed():
    agreeable = fitted(("B",), SMALL, pooling="complete")
    settings = agreeable.model.to_dict() | {"priors": {"B": br.Prior(0.4, 0.05)}}
    contradicted = br.Model(**settings).fit(study(*SMALL), seed=1, cores=1, progress=False)
    assert br.prior_sensitivity(agreeable)["diagnosis"].item() == "✓"
    assert br.prior_sensitivity(contradicted)["diagnosis"].item() == "potential prior-data conflict"


@pytest.mark.parametrize("pooling", ["partial", "complete"])
def test_an_estimate_that_the_taper_holds_back_is_diagnosed(pooling):
    held = {"mu": 2.5, "sigma": 0.5, "rho": 0, "lapse": 0.01, "omission": 0}
    fixed, wide = [f"{name} = {x}" for name, x in held.items()], {"eta": br.Prior(-0.3, 5)}
    model = br.Model("redundant", fixed=fixed, priors=wide, pooling=pooling)
    trials = model.simulate(design(3, 8), held | {"eta": -0.47}, seed=1, channels=CHANNELS)
    found = br.prior_sensitivity(model.fit(trials, cores=1, **QUIET))
    assert found["diagnosis"].item() == "potential prior-data conflict"


@pytest.mark.parametrize(("kind", "statistic"), [("full", "sd"), ("fixed", "median")])
def test_the_rows_are_those_of_the_summary(kind, statistic):
    fit = known(kind).fit
    table = br.prior_sensitivity(fit, statistic)
    assert table.iloc[:, :-3].equals(fit.summary(statistic).loc[:, :"statistic"])
    assert (table[["prior", "likelihood"]] > 0).all(axis=None)


def test_bad_requests_are_refused_and_doubtful_fits_warned_of():
    fit = known("partial").fit
    with pytest.raises(br.InputError, match="but got a Model"):
        br.prior_sensitivity(fit.model)
    with pytest.raises(br.InputError, match="describes the group"):
        br.prior_sensitivity(fit, "sd", participants=True)
    with pytest.warns(br.ConvergenceWarning):
        br.prior_sensitivity(make_known(fit.model, fit.trials, converged=False).fit)
