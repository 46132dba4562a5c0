"""The taper of sigma + eta, priors that follow the time scale, and the LKJ shape."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from detection_data import CHANNELS, FULL, PAPER, QUIET, by_channel, design
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy import stats
from studies import race_study

import bayesrace as br
from bayesrace.evidence.group import Groups
from bayesrace.inference.target import Target
from bayesrace.model.graph import draw_coefficients
from bayesrace.validation.sizing import plans
from bayesrace.validation.sources import Source, draw_prior

QUICK = Mode("py", optimizer=None)


def log_taper(share):
    """As the printed model states it."""
    return -2 * np.log(np.minimum(share / 0.5, 1)) ** 2


@pytest.fixture(scope="module")
def detections():
    """The second person has fewer pairs of sigma and eta than the first, and the third none."""
    cells = design(3, 4, rules=("OR", "AND"))
    lacking = "participant == 'p02' or (participant == 'p01' and rule == 'AND')"
    cells = cells.query(f"not (audio == visual and ({lacking}))")
    return FULL.simulate(cells, PAPER | {"lapse": 0.1}, seed=1, channels=CHANNELS)


def ruled(**settings):
    held = ["mu = 2.5", "rho = 0", "lapse = 0.1", "omission = 0.1"]
    return br.Model("redundant", formulas=["eta ~ rule"], fixed=held, **settings)


@settings(max_examples=10)
@given(seed=st.integers(0, 1000))
def test_the_sampler_and_the_plain_model_have_the_printed_taper(detections, seed):
    model, rng = ruled(pooling="none"), np.random.default_rng(seed)
    hierarchy = model.hierarchy(detections)
    target, free = Target.of(hierarchy), hierarchy.design.free
    sigma, eta = rng.uniform(0.4, 0.5, (3, 2)), rng.uniform(-0.39, -0.1, (3, 2))
    pairs = (("sigma", np.log(sigma)), ("eta", eta))
    theta = np.hstack([np.linalg.solve(free[name].cell_basis, x.T).T for name, x in pairs])
    under_or = list(free["eta"].cells["rule"]).index("OR")
    least = 1 + np.array([eta[0].min(), eta[1, under_or], 0]) / sigma.min(axis=1)

    pointwise = target.likelihood.pointwise(target.value_map(theta[None])[0])
    own = pd.Series(pointwise).groupby(detections.frame["participant"].cat.codes).sum()
    assert_allclose(target.by_unit(theta), own + log_taper(least))
    steps = 1e-7 * np.eye(4)
    slopes = [(target.by_unit(theta + h) - target.by_unit(theta - h)) / 2e-7 for h in steps]
    assert_allclose(target.gradient(theta), np.transpose(slopes), rtol=1e-4, atol=1e-4)

    graph = model.build(detections)
    density, slope = graph.compile_fn([graph.logp(), graph.dlogp()], mode=QUICK)(
        {"coefficients": theta}
    )
    mean, sd = hierarchy.unpooled
    expected = stats.norm.logpdf(theta, mean, sd).sum() + own.sum() + log_taper(least).sum()
    assert density == pytest.approx(expected)
    assert_allclose(slope, (target.gradient(theta) - (theta - mean) / sd**2).ravel(), rtol=1e-6)


@pytest.mark.parametrize(
    ("fixed", "tapered"), [([], True), (["eta = -0.1"], True), (["eta = 0"], False)]
)
def test_the_taper_is_printed_where_it_applies(detections, fixed, tapered):
    model = br.Model("redundant", fixed=fixed)
    assert bool(model.hierarchy(detections).taper) == tapered
    assert ("multiplied by exp(-2 log(x / 0.5)^2)" in repr(model)) == tapered


@pytest.mark.parametrize("pooling", ["none", "complete"])
def test_prior_draws_are_tapered_once_for_each_unit(pooling):
    trials = br.read_design(design(2, 1), channels=CHANNELS, withheld="no")
    held = ["mu = 2.5", "sigma = 1", "rho = 0", "lapse = 0", "omission = 0"]
    prior = {"eta": br.Prior(-0.6, 0.3, between_sd=1e-6)}
    model = br.Model("redundant", fixed=held, priors=prior, pooling=pooling)
    eta = np.linspace(-0.999, 1.5, 5000)
    cdf = np.cumsum(stats.norm.pdf(eta, -0.6, 0.3) * np.exp(log_taper(1 + eta)))
    source = Source.of(model, trials)
    truths = source.truths(plans([source.design], 2, 3)[0], 1000, 1)
    for drawn in (
        draw_coefficients(model.hierarchy(trials), 1000, np.random.default_rng(1))[:, 0, 0],
        [truth.parameters.coefficients[0, 0] for truth in truths],
    ):
        assert stats.kstest(drawn, lambda x: np.interp(x, eta, cdf / cdf[-1])).pvalue > 1e-3


def test_a_signal_whose_sd_is_hardly_seen_does_not_make_the_sampler_diverge():
    values = {"mu": by_channel(2, 3.5), "sigma": by_channel(0.25, 0.4), "rho": 0, "eta": -0.15}
    trials = FULL.simulate(design(4, 40), values | {"lapse": 0.01}, seed=1, channels=CHANNELS)
    fit = FULL.fit(trials, **QUIET)
    assert fit.diagnostics.converged
    eta = fit.summary().set_index("parameter").loc["eta"]
    assert eta["upper"] < 0
    assert abs(eta["mean"] + 0.15) < 4 * eta["sd"]


@pytest.mark.parametrize("accumulator", ["lba", "wald", "lognormal", "later"])
def test_default_priors_expect_the_same_of_a_slow_task_as_of_a_fast_one(accumulator):
    model, fast = br.Model("race", accumulator=accumulator, lapse=False), race_study(2, 20, 1)[0]
    slow = fast.with_outcomes(20 * fast.frame["rt"], fast.frame["response"].cat.codes)
    first, second = (model.prior_predictive(x, draws=20, seed=1).rt for x in (fast, slow))
    assert_allclose(second, 20 * first, rtol=1e-6)


def test_a_centre_for_m_is_taken_as_given_and_a_spread_leaves_it_relative():
    trials = race_study(2, 20, 1, time_scale=16)[0]
    given, usual = (
        br.Model("race", accumulator="lognormal", priors={"m": prior})
        for prior in ({"centre": 1}, {"sd": 2})
    )
    assert given.hierarchy(trials).priors["m"].centre == 1
    found = usual.hierarchy(trials).priors["m"]
    assert (found.centre, found.sd) == pytest.approx((0.2 + np.log(trials.frame["rt"].median()), 2))
    assert "Normal(0.2 + log median RT, 2)" in repr(usual)


@pytest.mark.parametrize("shape", [0.5, 8])
def test_every_draw_of_correlations_has_the_chosen_shape(shape):
    trials, rng = race_study(2, 20, 1)[0], np.random.default_rng(1)
    settings = {"formulas": ["sv ~ 1", "B ~ 1"], "fixed": ["A = 0.4", "t0 = 0.1"]}
    model = br.Model(
        "race", covariance="full", priors={"correlation": {"shape": shape}}, **settings
    )
    assert f"LKJ({shape})" in repr(model)
    assert br.Model(**model.to_dict()) == model != br.Model("race", covariance="full", **settings)
    hierarchy = Source.of(model, trials).model.hierarchy(trials)
    plain = pm.draw(model.build(trials)["correlation_factor"], 400, random_seed=1, mode=QUICK)
    root = Groups.from_prior(Target.of(hierarchy), 400, rng).root
    bridged = root / np.linalg.norm(root, axis=2, keepdims=True)
    truths = [draw_prior(hierarchy, rng).correlation[-1] for _ in range(400)]
    # Each of n variables' correlations is a beta on (-1, 1), with both shapes eta - 1 + n/2.
    marginal = stats.beta(shape + 1, shape + 1, -1, 2)
    for drawn in (*(np.vecdot(x[:, 2], x[:, 3]) for x in (plain, bridged)), truths):
        assert stats.kstest(drawn, marginal.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"correlation": {"shape": 0.1}}, "at least 0.5"),
        ({"correlation": {"sd": 1}}, "only a shape"),
        ({"correlation": 1}, r"br.Prior\(shape=1\)"),
        ({"B": br.Prior(shape=1)}, "takes centre, sd"),
        ({"correlation": br.Prior(shape=1)}, "needs covariance='full'"),
    ],
)
def test_a_misplaced_shape_is_explained(priors, message):
    with pytest.raises(br.InputError, match=message):
        br.Model("race", priors=priors).hierarchy(race_study(2, 20, 1)[0])


def test_a_files_shape_goes_with_its_full_covariance(tmp_path):
    path = tmp_path / "full.toml"
    path.write_text('architecture = "race"\ncovariance = "full"\npriors.correlation.shape = 1\n')
    assert "LKJ(1)" in repr(br.Model.load(path, lapse=False))
    assert not br.Model.load(path, covariance="diagonal").priors


def test_many_unpooled_people_are_each_drawn_from_the_tapered_prior():
    trials = FULL.simulate(design(200, 1), PAPER | {"lapse": 0}, seed=1, channels=CHANNELS)
    model, rng = br.Model("redundant", pooling="none"), np.random.default_rng(1)
    hierarchy, one = model.hierarchy(trials), np.random.default_rng(2)

    def log_weights(coefficients):
        return hierarchy.taper.log_weights(hierarchy.design.binding.value_map(coefficients))

    stated = np.exp(log_weights(one.normal(*hierarchy.unpooled, (200, 200, hierarchy.design.size))))
    expected = (stated * (stated < 1)).sum() / stated.sum()
    source = Source.of(model, trials)
    truths = source.truths(plans([source.design], 200, 3)[0], 20, 1)
    simulated = np.array([truth.parameters.coefficients for truth in truths])
    for drawn in (draw_coefficients(hierarchy, 20, rng), simulated):
        logs = log_weights(drawn)
        assert np.isfinite(logs).all()
        assert (logs < 0).mean() == pytest.approx(expected, abs=4 * np.sqrt(expected / logs.size))
