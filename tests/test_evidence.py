"""Marginal likelihoods against quadrature, and their errors against their spread."""

import numpy as np
import pytest
from evidence_cases import (
    BETWEEN_SD,
    LOG_CENTRES,
    SD,
    by_person,
    fitted,
    hierarchical_threshold,
    later_case,
    log_likelihood,
    model,
    normal_rule,
    study,
    unpooled_threshold,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special, stats
from studies import race_study
from test_results_draws import known, make_known

import bayesrace as br
from bayesrace.cli import main
from bayesrace.evidence.bridge import bridge
from bayesrace.evidence.group import Groups, read_draws
from bayesrace.inference.target import Target

THRESHOLD, SMALL = ("B",), (5, 20)


def assert_near(found, expected, error=0.0):
    assert abs(found.log_ml - expected) < 4 * np.hypot(found.mcse, error)


def test_one_participant_with_one_parameter():
    found = br.marginal_likelihood(fitted(THRESHOLD, (1, 20)))
    assert found.mcse < 0.005
    assert_near(found, unpooled_threshold(study(1, 20))[0])


def test_complete_pooling_of_two_parameters_with_t0_bounded_by_the_fastest_rt():
    (B, by_B), (t0, by_t0) = (normal_rule(LOG_CENTRES[i], SD, 301) for i in (0, 2))
    grid = {"B": np.exp(B)[:, None], "t0": np.exp(t0)}
    terms = sum(log_likelihood(rows, **grid) for rows in by_person(study(2, 10)))
    found = br.marginal_likelihood(fitted(("B", "t0"), (2, 10), pooling="complete"))
    assert found.mcse < 0.02
    assert_near(found, special.logsumexp(terms + by_B[:, None] + by_t0))


def test_no_pooling_gives_each_participants_own():
    found = br.marginal_likelihood(fitted(THRESHOLD, SMALL, pooling="none"))
    expected = unpooled_threshold(study(*SMALL))
    assert_near(found, expected.sum())
    for own, value in zip(found.participants.itertuples(), expected, strict=True):
        assert_near(own, value)


def test_a_hierarchy_over_repeated_fits_scatters_about_its_quadrature_by_the_stated_error():
    found = [br.marginal_likelihood(fitted(THRESHOLD, SMALL, seed)) for seed in range(1, 5)]
    expected = hierarchical_threshold(study(*SMALL))
    z = np.array([(each.log_ml - expected) / each.mcse for each in found])
    assert max(each.mcse for each in found) < 0.02
    assert 1e-3 < stats.chi2.cdf(z @ z, len(z)) < 1 - 1e-3


def test_a_full_covariance_with_bends_and_particles_matches_an_average_over_the_prior():
    rng, count, size = np.random.default_rng(0), 150_000, (3, 3)
    # The correlations of a Wishart matrix with 2 eta + 3 - 1 degrees of freedom are LKJ(eta).
    root = rng.normal(size=(count, 3, 6))
    root *= rng.gamma(3, BETWEEN_SD / 3, (count, 3, 1)) / np.linalg.norm(root, axis=2)[..., None]
    mean = rng.normal(LOG_CENTRES, SD, (count, 3))
    likelihood = np.exp(
        sum(
            log_likelihood(rows, *np.exp(mean + np.matvec(root, rng.normal(size=(count, 6)))).T)
            for rows in by_person(study(*size))
        )
    )
    error = stats.sem(likelihood) / likelihood.mean()
    found = br.marginal_likelihood(
        fitted(("B", "A", "t0"), size, covariance="full"), target_mcse=0.015
    )
    assert np.hypot(found.mcse, error) < 0.04
    assert_near(found, np.log(likelihood.mean()), error)


@pytest.mark.parametrize("pooling", ["partial", "none", "complete"])
def test_a_tapered_prior_is_normalised(pooling):
    fit, expected = later_case(pooling)
    found = br.marginal_likelihood(fit)
    assert found.mcse < 0.05
    assert_near(found, expected)


def test_the_groups_prior_is_normalised_in_its_own_coordinates():
    """Against LKJ's constant (Lewandowski et al., 2009) and a numerical Jacobian."""
    case, step = known("full"), 1e-6
    target, hierarchy, size = Target.of(case.hierarchy), case.hierarchy, case.hierarchy.design.size
    groups = read_draws(target, case.fit.datatree["posterior"].to_dataset(), np.array([0]))[0]

    def natural(scatter):
        moved = Groups(target, groups.mean, scatter[None])
        factor = moved.root[0] / moved.sd[0, target.term, None]
        return np.append(moved.sd, (factor @ factor.T)[np.tril_indices(size, -1)])

    at, (mean, sd, correlation) = groups.scatter[0], (x[0, 0] for x in case.draws[:3])
    np.testing.assert_allclose(natural(at), np.append(sd, correlation))
    jacobian = [(natural(at + d) - natural(at - d)) / (2 * step) for d in step * np.eye(len(at))]
    matrix = np.eye(size)
    matrix[np.tril_indices(size, -1)] = correlation
    k = size - np.arange(1, size)
    constant = (k * ((2 + k) * np.log(2) + special.betaln(1.5 + k / 2, 1.5 + k / 2))).sum()
    stated = (
        stats.norm.logpdf(mean, hierarchy.mean, hierarchy.sd).sum()
        + stats.gamma.logpdf(sd, 3, scale=hierarchy.between_sd / 3).sum()
        + np.log(np.linalg.eigvalsh(matrix)).sum()
    )
    assert groups.log_stated_prior()[0] == pytest.approx(stated)
    assert groups.log_prior()[0] == pytest.approx(
        stated - constant + np.linalg.slogdet(jacobian)[1]
    )


def normal_ratios(rng, distance, memory):
    """Log ratios of unit normals this far apart, so the constant is 1, along AR(1) chains."""
    chains = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(4, 600)))
    ours, theirs = distance + chains[:, 100:, None], rng.normal(size=(2000, 1))
    return distance * (ours - distance / 2), distance * (theirs - distance / 2)


@pytest.mark.parametrize(("distance", "memory"), [(1, 0.9), (4.5, 0.5)])
def test_the_error_allows_for_autocorrelation_and_for_poor_overlap(distance, memory):
    rng = np.random.default_rng(0)
    found = [bridge(*normal_ratios(rng, distance, memory)) for _ in range(100)]
    z = np.array([each.logs[0] / each.total_error for each in found])
    assert abs(z.mean()) < 4 / np.sqrt(len(z))
    assert abs(z.std() - 1) < 4 / np.sqrt(2 * len(z))


@settings(max_examples=10)
@given(st.floats(-1e5, 1e5), st.floats(0.1, 3))
def test_a_constant_factor_shifts_the_estimate_and_leaves_its_error(shift, distance):
    ours, theirs = normal_ratios(np.random.default_rng(1), distance, 0.3)
    theirs[::50] = -np.inf
    plain, shifted = bridge(ours, theirs), bridge(ours + shift, theirs + shift)
    assert shifted.logs[0] - shift == pytest.approx(plain.logs[0], abs=1e-6)
    assert shifted.total_error == pytest.approx(plain.total_error, rel=1e-5)


def test_forty_participants_get_an_estimate():
    race = br.Model("race", formulas=["sv ~ 1", "B ~ 1"], fixed=["A = 0.6", "lapse = 0.01"])
    fit = race.fit(race_study(40, 24, seed=1)[0], seed=1, cores=1, progress=False)
    found = br.marginal_likelihood(fit)
    assert found.mcse <= 0.1
    # The prior's average likelihood lies below that of the trials left out one at a time.
    assert -100 < found.log_ml - fit.scores["elpd_loo"].sum() < 0


def test_compare_gives_bayes_factors_and_saved_fits_give_the_same(tmp_path, capsys):
    fits = {
        "none": fitted(THRESHOLD, SMALL, pooling="none"),
        "partial": fitted(THRESHOLD, SMALL, 1),
    }
    table = br.compare(fits, "bayes_factor")
    log_bf = unpooled_threshold(study(*SMALL)).sum() - hierarchical_threshold(study(*SMALL))
    worse = table.iloc[1]
    assert worse.name == ("none" if log_bf < 0 else "partial")
    assert abs(worse["log_bf"] + abs(log_bf)) < 4 * worse["log_bf_mcse"]
    assert worse["log_bf_mcse"] == pytest.approx(np.hypot(*table["mcse"]))
    assert worse["weight"] == pytest.approx(worse["bayes_factor"] / (1 + worse["bayes_factor"]))
    for name, fit in fits.items():
        fit.save(tmp_path / name)
    assert br.marginal_likelihood(br.load(tmp_path / worse.name)).log_ml == worse["log_ml"]
    assert main(["compare", *(str(tmp_path / n) for n in fits), "--criterion", "bayes_factor"]) == 0
    assert f" {worse['log_bf']:.2f} " in capsys.readouterr().out


def test_unpooled_fits_compare_by_participant():
    fits = {free: fitted((free,), SMALL, pooling="none") for free in ("B", "A")}
    table = br.compare(fits, "bayes_factor", by="participant").xs("B", level="model")
    assert (abs(table["log_ml"] - unpooled_threshold(study(*SMALL))) < 4 * table["mcse"]).all()


def test_an_unstable_estimate_is_refused():
    # These draws are made up, and so are far from the posterior.
    fits = {"made up": known("partial").fit, "other": known("fixed").fit}
    with pytest.raises(br.InputError, match=r"made up: .*unstable.*more draws \(at least 1200"):
        br.compare(fits, "bayes_factor")


def test_a_fit_that_has_not_converged_is_refused():
    rough = make_known(model(THRESHOLD), study(*SMALL), converged=False).fit
    with pytest.raises(br.InputError, match=r"(?s)'race' is NOT CONVERGED.*target_accept"):
        br.marginal_likelihood(rough)
    with pytest.raises(br.InputError, match="'rough' is NOT CONVERGED"):
        br.compare({"good": fitted(THRESHOLD, SMALL, 1), "rough": rough}, "bayes_factor")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: br.marginal_likelihood("fit.nc"), "br.load, but got a str"),
        (lambda fit: br.marginal_likelihood(fit, target_mcse=1), "at most 0.25"),
        (lambda fit: br.marginal_likelihood(fit, seed=-1), "seed must"),
        (lambda fit: br.compare([fit, fit], "bayes_factor", by="participant"), "pooling='none'"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(br.InputError, match=message):
        call(known("partial").fit)
