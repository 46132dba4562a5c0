"""The numbers in predictive checks, against plain pandas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesrace as br
from bayesrace.plots.grouping import Grouping
from bayesrace.plots.statistics import Check
from bayesrace.results.predictions import Predictions

CONDITION = ["rule", "lower", "upper"]


def random_outcomes(rng, shape, chances=(0.05, 0.8, 0.15)):
    """Misses, a common response, and one so rare that some cells have too few of it."""
    response = rng.choice([-1, 0, 1], shape, p=chances)
    return np.where(response < 0, np.nan, rng.lognormal(-0.6, 0.3, shape).round(2)), response


@pytest.fixture(scope="module")
def predictions():
    rng, n = np.random.default_rng(0), 900
    design = pd.DataFrame(
        {
            "participant": rng.choice(["S1", "S2", "S3"], n, p=[0.5, 0.3, 0.2]),
            "rule": rng.choice(["AND", "OR"], n),
            "lower": rng.integers(2, size=n),
            "upper": rng.integers(2, size=n),
            "delay": rng.uniform(1, 2, n),
        }
    ).query("not (participant == 'S3' and rule == 'AND')")
    trials = br.read_design(design, channels=["lower", "upper"])
    trials = trials.with_outcomes(*random_outcomes(rng, len(trials)))
    return Predictions(trials, *random_outcomes(rng, (12, len(trials))), ("participant", "delay"))


def check_of(predictions, participant=None, by=None, **options):
    return Check(predictions, Grouping.of(predictions, participant, by), 0.8, **options)


def by_pandas(trials, statistic, participant):
    """By condition, response and point."""
    frame = (
        trials.frame if participant is None else trials.frame.query("participant == @participant")
    )
    return np.array(
        [
            [
                pd.DataFrame(
                    statistic(own, own["response"] == response)
                    for _, own in cell.groupby("participant", observed=True)
                ).mean()
                for response in trials.responses
            ]
            for _, cell in frame.groupby(CONDITION, observed=True)
        ]
    )


def quantiles(own, chosen):
    return (
        own["rt"][chosen].quantile([0.1, 0.5, 0.9]).tolist() if chosen.sum() >= 5 else [np.nan] * 3
    )


TIMES = np.array([0.3, 0.5, 0.55, 0.9])
STATISTICS = {
    "quantiles": (Check.quantiles, quantiles),
    "proportions": (Check.proportions, lambda own, chosen: [chosen.mean()]),
    "cdfs": (
        lambda check: check.cdfs(TIMES),
        lambda own, chosen: [(chosen & (own["rt"] <= time)).mean() for time in TIMES],
    ),
}


@pytest.mark.parametrize("participant", [None, "S2", "S3"])
@pytest.mark.parametrize("name", STATISTICS)
def test_statistics_match_pandas(predictions, name, participant):
    ours, plain = STATISTICS[name]
    estimates = ours(check_of(predictions, participant))[0]
    assert_allclose(estimates.observed, by_pandas(predictions.trials, plain, participant))
    draws = np.array([by_pandas(predictions[i], plain, participant) for i in range(12)])
    draws = pd.DataFrame(draws.reshape(12, -1))
    expected = draws.quantile([0.1, 0.5, 0.9]).to_numpy() + np.where(draws.count() >= 6, 0, np.nan)
    found = np.stack([estimates.lower, estimates.median, estimates.upper]).reshape(3, -1)
    assert_allclose(found, expected)


def test_a_list_of_participants_keeps_its_order(predictions):
    both = check_of(predictions, ["S2", "S1"]).quantiles()
    for who, name in enumerate(["S2", "S1"]):
        assert_allclose(both.observed[who], check_of(predictions, name).quantiles().observed[0])


def test_accuracy_counts_a_miss_as_not_correct(predictions):
    frame = predictions.trials.frame.assign(right=predictions.trials.correct.fillna(False))
    own = frame.groupby([*CONDITION, "participant"], observed=True)["right"].mean()
    expected = own.groupby(CONDITION, observed=True).mean().to_numpy(float)
    assert_allclose(check_of(predictions, scored=True).proportions().observed[0, :, 0, 0], expected)


def test_sparse_cells_do_not_bias_observed_against_predicted():
    # A slow participant often has too few errors to count, which moves the mean a long way.
    rng, n_blocks, n_draws = np.random.default_rng(1), 120, 200
    cells = pd.MultiIndex.from_product(
        [["S1", "S2", "S3"], range(n_blocks), range(40)], names=["participant", "block", "trial"]
    )
    design = br.read_design(cells.to_frame(index=False), responses=["a", "b"], factors=["block"])
    slow = (design.frame["participant"] == "S3").to_numpy()
    shape = n_draws + 1, len(design)
    response = (rng.random(shape) < np.where(slow, 0.11, 0.3)).astype(int)
    rt = rng.lognormal(-0.6, 0.2, shape) + slow
    data = Predictions(design.with_outcomes(rt[0], response[0]), rt[1:], response[1:], ("block",))
    errors = check_of(data).quantiles()[0, :, 1, 1]
    for share, expected in (
        ((errors.observed < errors.lower).mean(), 0.1),
        ((errors.observed < errors.median).mean(), 0.5),
        ((errors.observed > errors.upper).mean(), 0.1),
    ):
        assert abs(share - expected) < 3.5 * np.sqrt(expected * (1 - expected) / n_blocks)


def test_pooled_stimuli_are_split_into_correct_responses_and_errors(predictions):
    assert check_of(predictions).outcomes == ("yes", "no")
    assert check_of(predictions, by=["rule", "stimulus"]).outcomes == ("yes", "no")
    assert check_of(predictions, by="rule").outcomes == ("correct", "error")


def test_a_covariate_is_pooled_over_unless_named_and_then_cut_in_thirds(predictions):
    assert len(Grouping.of(predictions, None, None).conditions) == 8
    grouping = Grouping.of(predictions, None, "delay")
    delay = predictions.trials.frame["delay"]
    assert (grouping.condition == pd.qcut(delay, 3, labels=False)).all()
    for condition, name in enumerate(grouping.conditions["tick"]):
        ends = delay[grouping.condition == condition].agg(["min", "max"])
        assert_allclose([float(end) for end in name.split(" to ")], ends, rtol=5e-3)


def test_a_continuous_signal_keeps_absence_apart():
    design = pd.DataFrame({"sound": np.r_[np.zeros(4), 1:10], "light": 0})
    trials = br.read_design(design, channels=["sound", "light"], rule="OR")
    data = Predictions(trials, np.ones((1, 13)), np.zeros((1, 13), int), ())
    ticks = Grouping.of(data, None, None).conditions["tick"].tolist()
    assert ticks == ["0, 0", "1 to 3, 0", "4 to 6, 0", "7 to 9, 0"]
