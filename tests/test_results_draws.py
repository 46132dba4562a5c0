"""Reading draws by label. Also builds the fits that the other tests of results use."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesrace as br
from bayesrace.inference.coordinates import Parameters
from bayesrace.inference.diagnostics import Diagnostics, convergence_table
from bayesrace.inference.labelling import label_posterior
from bayesrace.results.draws import recover_coefficients, spread_draws

PEOPLE = ["9", "007", "b", "a"]
ARMS = dict(zip(PEOPLE, ["drug", "control", "drug", "control"], strict=True))
TRUTH = {
    "v": pd.DataFrame({"match": [True, False], "value": [3.0, 0.5]}),
    "sv": 1.0,
    "B": 1.0,
    "A": 0.5,
    "t0": 0.2,
    "lapse": 0.02,
}
FORMULAS = ["v ~ match", "B ~ accumulator * rule", "t0 ~ 1"]
MODELS = {
    "partial": {},
    "full": {"covariance": "full", "formulas": ["v ~ match", "B ~ rule * speed + arm"]},
    "none": {"pooling": "none"},
    "complete": {"pooling": "complete", "formulas": ["v ~ match", "B ~ arm"]},
    "alone": {},
    "covariates": {"formulas": ["v ~ match * contrast", "B ~ block + age", "t0 ~ lower"]},
    "fixed": {"rule_breaking": True, "fixed": ["A = 0.4", "p[rule=AND] = 1"]},
}


@cache
def study():
    """Four people, of whom 'a' never met the AND rule."""
    rng = np.random.default_rng(1)
    levels = [PEOPLE, ["OR", "AND"], [0, 1], [0, 1], ["slow", "fast"], [1, 2, 3]]
    names = ["participant", "rule", "lower", "upper", "speed", "block"]
    frame = pd.MultiIndex.from_product(levels, names=names).to_frame(index=False)
    frame = frame.query("participant != 'a' or rule == 'OR'").sample(frac=1, random_state=rng)
    frame = frame.assign(
        arm=frame["participant"].map(ARMS),
        age=frame["participant"].map(dict(zip(PEOPLE, [20, 31, 45, 28], strict=True))),
        contrast=rng.uniform(size=len(frame)),
        speed=pd.Categorical(frame["speed"], ["slow", "fast"]),
        participant=pd.Categorical(frame["participant"], PEOPLE),
    )
    return br.Model("logical").simulate(frame, TRUTH, seed=2, channels=["lower", "upper"])


@dataclass(frozen=True)
class Known:
    fit: br.Fit
    draws: Parameters
    hierarchy: object


def known_draws(hierarchy, shape, spread):
    rng, design = np.random.default_rng(3), hierarchy.design
    centre = hierarchy.mean + 0.1 * rng.normal(size=len(hierarchy.mean))
    mean = centre + spread * rng.normal(size=(*shape, len(centre)))
    sd = rng.uniform(0.1, 0.5, len(design.term_names))
    sd = sd * np.exp(spread * rng.normal(size=(*shape, len(sd))))
    roots = rng.normal(size=(design.size, 2 * design.size))
    roots = roots + spread * rng.normal(size=(*shape, *roots.shape))
    roots /= np.linalg.norm(roots, axis=-1, keepdims=True)
    correlation = (roots @ roots.mT)[..., *np.tril_indices(design.size, -1)]
    if hierarchy.pooling == "complete":
        return Parameters(mean, sd, correlation, mean[:, :, None])
    own = np.tensordot(mean, design.group_map, (-1, -1))
    own += 0.1 * rng.normal(size=own.shape[2:]) + spread * rng.normal(size=own.shape)
    return Parameters(mean, sd, correlation, own)


def make_known(model, trials, shape=(2, 300), spread=0.01, converged=True):
    """A fit whose draws are made up. Its verdict is set, whatever their R-hat happens to be."""
    hierarchy = model.hierarchy(trials)
    draws = known_draws(hierarchy, shape, spread)
    posterior = label_posterior(hierarchy, draws)
    table = convergence_table(posterior)
    if converged:
        table = table.assign(r_hat=table["r_hat"].clip(upper=1.01))
        table[["ess_bulk", "ess_tail"]] = table[["ess_bulk", "ess_tail"]].clip(lower=400)
    diverging = ("chain", "draw"), np.full(shape, not converged)
    stats = xr.Dataset({"diverging": diverging}, attrs={"seed": "5"})
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})
    diagnostics = Diagnostics(table, int(stats["diverging"].sum()), np.prod(shape).item(), (), 0.0)
    return Known(br.Fit(model, hierarchy, tree, diagnostics), draws, hierarchy)


@cache
def known(kind):
    trials = study().subset("participant == '007'") if kind == "alone" else study()
    return make_known(br.Model("logical", **{"formulas": FORMULAS} | MODELS[kind]), trials)


def refit(fit, trials=None, posterior=None):
    """The same fit afresh, with other trials or with its posterior laid out differently."""
    tree, diagnostics = fit.datatree.copy(), fit.diagnostics
    if posterior is not None:
        tree["posterior"] = posterior
        diagnostics = Diagnostics.of(posterior, tree["sample_stats"].to_dataset())
    return br.Fit(fit.model, fit.model.hierarchy(trials or fit.trials), tree, diagnostics)


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "complete"])
def test_coefficients_come_back_from_cells_in_any_order(kind):
    case = known(kind)
    posterior = case.fit.datatree["posterior"].to_dataset()
    backwards = {
        dim: slice(None, None, -1) for dim in posterior.dims if dim not in ("chain", "draw")
    }
    found = recover_coefficients(case.hierarchy.design, posterior.isel(backwards), np.arange(600))
    np.testing.assert_allclose(found, np.concatenate(case.draws.coefficients), atol=1e-11)


def test_draws_of_another_model_are_refused():
    posterior = known("partial").fit.datatree["posterior"].to_dataset()
    with pytest.raises(br.InputError, match=r"do not belong to this model.*B_cell"):
        recover_coefficients(known("full").hierarchy.design, posterior, np.arange(2))


@pytest.mark.parametrize("count", [2, 100, 600, 1200])
def test_chosen_draws_are_spread_evenly_over_chains(count):
    chosen = spread_draws(known("partial").fit.datatree["posterior"].to_dataset(), count)
    assert np.bincount(chosen // 300).tolist() == [count // 2] * 2
    assert len(set(chosen)) == min(count, 600)


def test_the_datatree_holds_the_observations():
    frame, observed = study().frame, known("partial").fit.datatree["observed_data"]
    np.testing.assert_array_equal(observed["rt"], frame["rt"])
    np.testing.assert_array_equal(observed["response"], frame["response"] == "no")
