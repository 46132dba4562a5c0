"""`Model.build` and `Model.prior_predictive`, against densities that are written out here."""

import re
from itertools import combinations, product

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy import special, stats

import bayesrace as br
from bayesrace.model.graph import draw_coefficients
from bayesrace.model.priors import LKJ_SHAPE, SD_SHAPE

# Compiling these small graphs would take far longer than running them.
QUICK = Mode("py", optimizer=None)
FORMULAS = ["v ~ match", "sv ~ 1", "B ~ group", "A ~ 1", "t0 ~ 1"]
FIXED = ["A = 0.4", "t0 = 0.15"]
PRIORS = {
    "v": br.Prior(1.5, 0.9, 1.1, 0.45, 0.35),
    "B": br.Prior(0.8, 0.6, 0.25, 0.2, 0.1),
    "lapse": br.Prior(0.03, 0.7, 0.5, 0.55, 0.3),
}
PEOPLE = ["1", "2", "3"]
GROUP_SIGN = np.array([1, 1, -1])


def race(**settings):
    return br.Model("race", formulas=FORMULAS, fixed=FIXED, priors=PRIORS, **settings)


def values(coefficients):
    """From each participant's average v, effect of match, log B and logit lapse."""
    average, effect, log_B, logit_lapse = np.transpose(coefficients)
    rates = {"participant": PEOPLE * 2, "match": np.repeat([True, False], 3)}
    return {
        "v": pd.DataFrame(rates | {"value": np.r_[average + effect, average - effect]}),
        "B": pd.DataFrame({"participant": PEOPLE, "value": np.exp(log_B)}),
        "lapse": pd.DataFrame({"participant": PEOPLE, "value": special.expit(logit_lapse)}),
    } | {"sv": 1, "A": 0.4, "t0": 0.15}


@pytest.fixture(scope="module")
def trials():
    frame = pd.DataFrame(
        product(range(8), "lr", PEOPLE), columns=["repeat", "stimulus", "participant"]
    )
    frame["group"] = np.where(frame.participant == "3", "young", "old")
    design = br.read_design(frame, stimulus="stimulus")
    return race().simulate(design, values([[1.5, 1, 0, -4]] * 3), seed=1)


def expected_group(mean):
    """Each participant's expected coefficients, and the group's log prior."""
    average, effect, log_B, by_group, logit_lapse = mean
    rows = [[average, effect, log_B + sign * by_group, logit_lapse] for sign in GROUP_SIGN]
    centres = [1.5, 0, np.log(0.8), 0, special.logit(0.03)]
    return np.array(rows), stats.norm.logpdf(mean, centres, [0.9, 1.1, 0.6, 0.25, 0.7]).sum()


def evaluate(model, point):
    """The log density without Jacobians, and every variable, at a point."""
    names = [variable.name for variable in model.unobserved_RVs]
    outputs = [model.logp(jacobian=False), *model.replace_rvs_by_values(model.unobserved_RVs)]
    found = model.compile_fn(outputs, inputs=model.value_vars, mode=QUICK)(point)
    return found[0], dict(zip(names, found[1:], strict=True))


def random_point(model, seed):
    rng = np.random.default_rng(seed)
    shapes = {"group_mean": 5, "group_sd": 4, "correlation_factor": 6}
    return {
        model.rvs_to_values[x].name: rng.normal(0, 0.5, shapes.get(x.name, (3, 4)))
        for x in model.free_RVs
    }


def expected_prior(pooling, drawn):
    if pooling == "none":
        centres = [1.5, 0, np.log(0.8), special.logit(0.03)]
        sd = np.hypot([0.9, 1.1, 0.6, 0.7], [0.45, 0.35, 0.2, 0.55])
        return drawn["coefficients"], stats.norm.logpdf(drawn["coefficients"], centres, sd).sum()
    coefficients, density = expected_group(drawn["group_mean"])
    if pooling == "partial":
        sd, scale = drawn["group_sd"], np.array([0.45, 0.35, 0.2, 0.55]) / SD_SHAPE
        factor = drawn.get("correlation_factor", np.eye(4))
        coefficients += drawn["offset"] @ (sd[:, None] * factor).T
        density += stats.gamma.logpdf(sd, SD_SHAPE, scale=scale).sum()
        density += stats.norm.logpdf(drawn["offset"]).sum()
    return coefficients, density


@pytest.mark.parametrize(
    ("pooling", "covariance"), list(product(["partial", "none", "complete"], ["diagonal", "full"]))
)
def test_the_density_is_the_priors_plus_the_likelihood(trials, pooling, covariance):
    model = race(pooling=pooling, covariance=covariance)
    graph = model.build(trials)
    actual, drawn = evaluate(graph, random_point(graph, 0))
    coefficients, expected = expected_prior(pooling, drawn)
    if (pooling, covariance) == ("partial", "full"):
        factor = drawn["correlation_factor"]
        assert_allclose(np.diag(factor @ factor.T), 1)
        assert_allclose(np.triu(factor, 1), 0)
        expected += pm.logp(pm.LKJCorr.dist(n=4, eta=LKJ_SHAPE), factor).eval(mode=QUICK)
    given = values(coefficients)
    assert actual == pytest.approx(expected + model.log_likelihood(trials, given).sum(), rel=1e-9)
    assert graph.coords["v_cell"] == ("match=True", "match=False")
    for name in PRIORS:
        assert_allclose(drawn[name].T.ravel(), given[name].value)


def test_the_printed_priors_are_those_in_the_graph(trials):
    model = br.Model("race", formulas=["B ~ group"], priors={"t0": br.Prior(0.31, 0.17)})
    graph, printed = model.build(trials), {}
    for line in repr(model).splitlines():
        if heading := re.match(r"  (\w+) ~", line):
            name = heading[1]
        elif found := re.match(
            r" +(\w+) ~ Normal\(([a-z]+ )?(\S+), (\S+)\).*shape (\S+), mean (\S+)\)",
            re.sub(
                r"\((\S+) x median RT\)",
                lambda m: str(float(m[1]) * trials.frame.rt.median()),
                line,
            ),
        ):
            link = {"log ": np.log, "logit ": special.logit, None: float}[found[2]]
            printed[name, found[1]] = [link(float(found[3])), *map(float, found.groups()[3:])]

    def arguments(variable, dimension):
        keys = [
            (x.split(":")[0], "effects" if ":" in x else "average") for x in graph.coords[dimension]
        ]
        node = graph[variable].owner
        return keys, [x.eval(mode=QUICK) * np.ones(len(keys)) for x in node.op.dist_params(node)]

    keys, (mean, sd) = arguments("group_mean", "group_coefficient")
    assert set(keys) == set(printed)
    assert_allclose(np.c_[mean, sd], [printed[key][:2] for key in keys], rtol=1e-5)
    keys, (shape, scale) = arguments("group_sd", "term")
    assert_allclose(np.c_[shape, shape * scale], [printed[key][2:] for key in keys], rtol=1e-5)
    assert printed["t0", "average"][:2] == [np.log(0.31), 0.17]


def test_correlations_have_the_lkj_prior(trials):
    factor = race(covariance="full").build(trials)["correlation_factor"]
    drawn = pm.draw(factor, 400, random_seed=1, mode=QUICK)
    # Each of n variables' correlations is a beta on (-1, 1), with both shapes eta - 1 + n/2.
    marginal = stats.beta(LKJ_SHAPE + 1, LKJ_SHAPE + 1, -1, 2)
    for i, j in combinations(range(4), 2):
        assert stats.kstest((drawn @ drawn.mT)[:, i, j], marginal.cdf).pvalue > 1e-4


def test_the_sampled_coordinates_have_the_lkj_density(trials):
    graph = race(covariance="full").build(trials)
    factor = graph["correlation_factor"]
    outputs = [graph.logp(factor), *graph.replace_rvs_by_values([factor])]
    at = graph.compile_fn(outputs, inputs=[graph.rvs_to_values[factor]], mode=QUICK, point_fn=False)

    def correlation(x):
        return at(x)[1] @ at(x)[1].T

    constants = []
    for x in np.random.default_rng(0).normal(size=(3, 6)):
        steps = [correlation(x + h) - correlation(x - h) for h in 1e-5 * np.eye(6)]
        jacobian = np.linalg.slogdet([step[np.triu_indices(4, 1)] for step in steps])[1]
        density = (LKJ_SHAPE - 1) * np.linalg.slogdet(correlation(x))[1]
        constants.append(at(x)[0] - density - jacobian)
    assert np.ptp(constants) < 1e-6


@pytest.mark.parametrize("pooling", ["partial", "none", "complete"])
def test_prior_draws_have_the_stated_moments(trials, pooling):
    hierarchy = race(pooling=pooling, covariance="diagonal").hierarchy(trials)
    log_B = draw_coefficients(hierarchy, 1000, np.random.default_rng(1))[..., 2] - np.log(0.8)
    between = {"partial": 0.2**2 * (1 + 1 / SD_SHAPE), "none": 0.2**2, "complete": 0}[pooling]
    shared = 0.6**2 + 0.25**2 * np.outer(GROUP_SIGN, GROUP_SIGN)
    expected = (0.6**2 * np.eye(3) if pooling == "none" else shared) + between * np.eye(3)
    for drawn, moment in [(log_B, 0), (log_B[:, :, None] * log_B[:, None], expected)]:
        assert (np.abs(drawn.mean(axis=0) - moment) < 4.5 * stats.sem(drawn)).all()


def test_prior_predictions_follow_the_priors_and_the_seed(trials):
    priors = {"t0": br.Prior(5, 1e-3, between_sd=1e-3), "lapse": br.Prior(1e-12)}
    model = br.Model("race", priors=priors, covariance="full")
    first, again = (model.prior_predictive(trials, draws=20, seed=1) for _ in range(2))
    assert first.rt.shape == (20, len(trials))
    assert first.rt.min() > 4.9
    assert first.frame.equals(again.frame)
    assert br.Model("race").prior_predictive(trials, draws=1, seed=1).rt.shape == (1, len(trials))


def test_pymc_can_predict_and_score_the_trials(trials):
    model, quick = race(), {"compile_kwargs": {"mode": QUICK}}
    with model.build(trials):
        prior = pm.sample_prior_predictive(3, random_seed=1, **quick)
        tree = xr.DataTree.from_dict({"posterior": prior["prior"].dataset})
        predicted = pm.sample_posterior_predictive(tree, random_seed=1, progressbar=False, **quick)
        pm.compute_log_likelihood(tree, progressbar=False, **quick)
    for drawn in (prior["prior_predictive"], predicted["posterior_predictive"]):
        assert drawn["trials"].shape == (1, 3, len(trials), 2)
        assert (drawn["trials"].sel(outcome="rt") > 0).all()
    expected = model.log_likelihood(trials, values(tree["posterior"]["coefficients"].values[0, 2]))
    assert_allclose(tree["log_likelihood"]["trials"][0, 2], expected, rtol=1e-9)
