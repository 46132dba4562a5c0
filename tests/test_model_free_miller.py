"""Miller's test: its arithmetic, its level at the bound, and its power."""

import numpy as np
import pytest
from model_free_data import race, rows, trials
from scipy import stats

import bayesrace as br
from bayesrace.model_free.miller import sign_flip_test


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def studies(cells, count, people, **settings):
    """One set of trials for many studies; `cells` holds RTs by signals, person and trial."""
    n = next(iter(cells.values())).shape[1]
    frame = rows({signals: rt.ravel() for signals, rt in cells.items()})
    study, person = np.divmod(np.arange(len(frame)) // n % (count * people), people)
    return trials(frame.assign(study=study, participant=person), **settings)


def at_the_bound(rng, people, n):
    """One channel is fast exactly when the other is slow."""
    a, b, both = rng.standard_normal((3, people, n))
    cells = {(1, 0): a, (0, 1): b, (1, 1): -np.abs(both)}
    return {signals: 0.4 * np.exp(0.25 * z) for signals, z in cells.items()}


def test_sign_flips_match_scipy(rng):
    excess = rng.normal(0.4, 1, (9, 4))

    def largest_t(values, axis):
        return stats.ttest_1samp(values, 0, axis=axis).statistic

    signs = 1 - 2 * np.indices([2] * 9).reshape(9, -1).T
    null = largest_t(signs[:, :, None] * excess, 1).max(axis=1)
    expected = (null[:, None] >= largest_t(excess, 0) - 1e-12).mean(axis=0)
    exact, sampled = sign_flip_test(excess, 9999, rng), sign_flip_test(excess, 499, rng)
    np.testing.assert_allclose(exact[["t", "p"]].T, [largest_t(excess, 0), expected])
    assert (abs(sampled["p"] - expected) < 0.002 + 3.5 * np.sqrt(expected / 499)).all()


def test_the_level_holds_at_the_bound(rng):
    result = br.miller_test(studies(at_the_bound(rng, 1200, 30), 200, 6), by="study")
    for p in result.group["p"], result.table["p"]:
        assert (p <= 0.05).mean() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / len(p))
    assert abs(result.group["p"].mean() - 0.5) < 3.5 * np.sqrt(1 / 12 / 200)


def test_time_points_from_the_same_trials_bias_nothing(rng):
    # So few trials make the bias plain in the mean excess, and so many people make it matter.
    data = studies(at_the_bound(rng, 1000, 4), 1, 1000)
    result = br.miller_test(data, quantiles=[0.3], permutations=99)
    assert result.group["excess"].item() > 0.015
    assert abs(result.group["t"].item()) < 3


def test_coactivation_is_found(rng):
    cells = {s: 0.2 + rng.gamma(8, 0.02 / sum(s), (160, 40)) for s in [(1, 0), (0, 1), (1, 1)]}
    assert (br.miller_test(studies(cells, 20, 8), by="study").group["p"] < 0.05).all()


def test_catch_trials_undo_the_masking_by_fast_guesses(rng):
    cells = at_the_bound(rng, 12, 300) | {(0, 0): np.full((12, 300), np.inf)}
    cells[1, 1] -= 0.02
    for rt in cells.values():
        rt[rng.random(rt.shape) < 0.2] = 0.1
    data = studies(cells, 1, 12, withheld="no")
    assert br.miller_test(data).group["p"].item() < 0.01
    assert br.miller_test(data.subset("a + b > 0")).group["p"].item() > 0.5


def test_missed_redundant_signals_count_against_a_violation(rng):
    cells = at_the_bound(rng, 12, 200)
    cells[1, 1] -= 0.005
    cells[1, 1][:, :100] = np.nan
    assert br.miller_test(studies(cells, 1, 12)).group["p"].item() > 0.5


def test_one_participant_has_their_own_p_and_no_group_test(rng):
    cells = race(rng, 100)
    result = br.miller_test(trials(rows(cells | {(1, 1): cells[1, 1] - 0.1})))
    assert result.table["p"].item() < 0.001
    assert np.isnan(result.group["p"].item())
    assert "Read each participant's own p" in " ".join(result.notes)
    assert np.isnan(br.miller_test(trials(rows(race(rng, 19)))).table["p"].item())
