"""The whitened model is the plain one, under a change of variables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from studies import RACE, race_study

import bayesrace as br
from bayesrace.inference import laplace
from bayesrace.inference.bends import Bends
from bayesrace.inference.coordinates import Coordinates
from bayesrace.inference.target import Target
from bayesrace.model.priors import SD_SHAPE

BY_EMPHASIS = ["sv ~ 1", "B ~ emphasis", "A ~ emphasis", "t0 ~ emphasis"]
BY_GROUP = ["v ~ match * group", "sv ~ 1", "B ~ group", "t0 ~ group"]
MODELS = {
    "diagonal": {"formulas": BY_EMPHASIS},
    "full": {"formulas": ["sv ~ 1", "B ~ 1"], "covariance": "full"},
    "full, with a shape": {"covariance": "full", "priors": {"correlation": {"shape": 0.5}}},
    "groups": {"formulas": BY_GROUP},
    "groups, no intercept": {"formulas": ["sv ~ 1", "B ~ 0 + age"]},
    "no pooling": {"formulas": BY_EMPHASIS, "pooling": "none"},
    "complete pooling": {"formulas": BY_GROUP, "pooling": "complete"},
    "A fixed": {"fixed": ["A = 0"]},
    "no bend": {"fixed": ["A = 0", "t0 = 0.1"]},
}


def study(participants):
    trials = race_study(participants, 40, seed=1)[0]
    age = 1 + trials.frame["participant"].cat.codes / participants
    return br.Trials(trials.frame.assign(age=age))


def coordinates_of(model, trials, seed=0):
    target = Target.of(model.hierarchy(trials))
    return Coordinates(target, laplace.approximate(target, np.random.default_rng(seed)))


def central_differences(function, x, step=1e-5):
    return np.array([function(x + e) - function(x - e) for e in step * np.eye(len(x))]) / (2 * step)


def centred_density(target, mean, sd, pairs, theta):
    """The textbook density of the parameters themselves, from SciPy."""
    hierarchy, theta = target.hierarchy, theta.reshape(target.shape)
    if hierarchy.pooling == "complete":
        prior = stats.norm.logpdf(theta[0], hierarchy.mean, hierarchy.sd).sum()
        theta = hierarchy.design.group_map @ theta[0]
    elif hierarchy.pooling == "none":
        prior = stats.norm.logpdf(theta, *hierarchy.unpooled).sum()
    else:
        correlation = np.eye(theta.shape[1])
        if len(pairs):
            below = np.tril_indices(len(correlation), -1)
            correlation[below] = correlation.T[below] = pairs
        own_sd = sd[hierarchy.design.term_of_coefficient]
        people = stats.multivariate_normal(cov=correlation * np.outer(own_sd, own_sd))
        prior = (
            stats.norm.logpdf(mean, hierarchy.mean, hierarchy.sd).sum()
            + stats.gamma.logpdf(sd, SD_SHAPE, scale=hierarchy.between_sd / SD_SHAPE).sum()
            + (hierarchy.lkj_shape - 1) * np.linalg.slogdet(correlation)[1]
            + people.logpdf(theta - hierarchy.design.group_map @ mean).sum()
        )
    binding = hierarchy.design.binding
    return prior + binding.likelihood.pointwise(binding.value_map(theta[None])[0]).sum()


@pytest.mark.parametrize("participants", [4, 18])
@pytest.mark.parametrize("name", MODELS)
def test_the_density_is_the_plain_one_times_the_jacobian(name, participants):
    coordinates = coordinates_of(br.Model("race", **MODELS[name]), study(participants))
    rng, offsets = np.random.default_rng(2), []
    for _ in range(4):
        position = coordinates.start(rng)
        density, gradient, *parameters = coordinates.evaluate(position)
        jacobian = central_differences(
            lambda x: np.concatenate(coordinates.evaluate(x)[2:]), position
        )
        expected = centred_density(coordinates.target, *parameters) + np.linalg.slogdet(jacobian)[1]
        offsets.append(density - expected)
        slopes = central_differences(lambda x: coordinates.evaluate(x)[0], position)
        assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-5)
    assert np.ptp(offsets) < 1e-5


@settings(max_examples=15)
@given(
    formulas=st.tuples(
        *[
            st.sampled_from(
                [f"{name} ~ {side}" for side in ("1", "emphasis", "group", "emphasis * group")]
            )
            for name in ("v", "B", "A", "t0")
        ]
    )
)
def test_a_bend_rescales_the_times_of_its_cells_and_no_others(formulas):
    design = br.Model("race", formulas=formulas).design(study(4))
    bends = Bends.of(design)
    group = bends.for_group(design.group_map)
    assert len(group.values) == len(bends.values) >= 1
    assert_allclose(group.directions @ design.group_map.mT, [bends.directions] * 4, atol=1e-10)
    for name, parameter in design.free.items():
        moved = bends.directions[:, design.spans[name]] @ parameter.cell_basis.T
        assert_allclose(moved.sum(axis=0), name in ("B", "A", "t0"), atol=1e-10)


@pytest.mark.parametrize("lapse", [True, False])
def test_every_seed_finds_a_valid_start(lapse):
    model = br.Model("race", lapse=lapse)
    for seed in range(100 if lapse else 20):
        coordinates = coordinates_of(model, race_study(20, 50, seed)[0], seed)
        density, gradient = coordinates.evaluate(coordinates.start(np.random.default_rng(seed)))[:2]
        assert np.isfinite([density, *gradient]).all()


def test_starts_are_dispersed():
    coordinates = coordinates_of(RACE, study(4))
    starts = pd.DataFrame(coordinates.start(rng) for rng in np.random.default_rng(0).spawn(50))
    assert starts.std().min() > 0.25
