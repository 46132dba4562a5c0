import gc

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from test_results_criteria import values_at
from test_results_draws import ARMS, MODELS, PEOPLE, known, make_known, study

import bayesrace as br
from bayesrace.predictive import shared_predictions
from bayesrace.results import predictions, reuse, threads

CELLS = pd.DataFrame({"rule": "OR", "lower": [0, 1], "upper": [0, 1], "speed": "fast"})


@pytest.mark.parametrize("kind", MODELS)
def test_predictions_repeat_unless_the_seed_changes(kind):
    fit = known(kind).fit
    first = fit.predict(draws=4)
    assert first.rt.shape == (4, len(fit.trials))
    np.testing.assert_array_equal(first.rt, fit.predict(draws=4).rt)
    np.testing.assert_array_equal(first.rt, fit.predict(fit.trials.frame, draws=4).rt)
    assert not np.array_equal(first.rt, fit.predict(draws=4, seed=1).rt, equal_nan=True)


def test_a_prediction_is_the_model_simulated_at_a_draw():
    fit = known("full").fit
    predicted = fit.predict(CELLS, draws=1, seed=4)
    expected = fit.model.simulate(predicted.trials, values_at(fit, 1, 0), seed=4)
    pd.testing.assert_frame_equal(predicted[0].frame, expected.frame)


def test_a_design_without_participants_goes_to_everyone_in_their_own_group():
    frame = known("full").fit.predict(CELLS, draws=2).trials.frame
    assert frame["participant"].tolist() == np.repeat(PEOPLE, 2).tolist()
    assert frame["lower"].tolist() == [0, 1] * 4
    assert frame["arm"].tolist() == [ARMS[name] for name in frame["participant"]]


def test_a_design_that_names_a_group_goes_to_its_members():
    predicted = known("full").fit.predict(CELLS.assign(arm="drug"), draws=2)
    assert predicted.trials.participants == ("9", "b")


def test_a_participant_column_is_known_in_any_case():
    predicted = known("full").fit.predict(CELLS.assign(Participant="007"), draws=2)
    assert predicted.trials.frame["participant"].tolist() == ["007"] * 2


def test_the_only_rule_need_not_be_repeated():
    fit = make_known(br.Model("logical"), study().subset("rule == 'OR'"), (2, 20)).fit
    assert set(fit.predict(CELLS.drop(columns="rule"), draws=2).trials.frame["rule"]) == {"OR"}


def test_a_plain_race_keeps_its_responses_and_numeric_factors():
    frame = study().frame.assign(stimulus=lambda frame: frame["response"].iloc[::-1].to_numpy())
    frame["stimulus"] = frame["stimulus"].where(frame.index % 10 == 0, frame["response"])
    trials = br.read_trials(frame.drop(columns="rule"), factors=["block"])
    fit = make_known(br.Model("race", formulas=["B ~ block"]), trials, (2, 20)).fit
    predicted = fit.predict(pd.DataFrame({"stimulus": ["no"], "block": [2]}), draws=2)
    assert predicted.trials.responses == trials.responses
    assert predicted.trials.frame["block"].cat.categories.tolist() == [2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": CELLS.assign(participant="z")}, "participants z, but the fit has only"),
        ({"design": CELLS.assign(participant="9", arm="control")}, "changes it for 9"),
        ({"design": CELLS.assign(arm="placebo")}, "No fitted participant has the arm"),
        ({"design": CELLS.assign(speed="medium")}, "not fitted for medium"),
        ({"design": CELLS.drop(columns="speed")}, "'speed', which is not a column"),
        ({"design": CELLS.iloc[:0]}, "no rows"),
        ({"design": 100}, "Trials or a DataFrame"),
        ({"draws": 0}, "draws must be a whole number"),
        ({"seed": -1}, "seed must be a whole number"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(br.InputError, match=message):
        known("full").fit.predict(**options)


@pytest.mark.parametrize("plot", ["plot_quantiles", "plot_accuracy", "plot_cdf"])
def test_plots_take_their_options(plot):
    draw = getattr(known("partial").fit, plot)
    figure = draw(draws=10, participant="007")
    assert isinstance(figure, Figure)
    plt.close(figure)
    with pytest.raises(br.InputError, match="nobody"):
        draw(draws=10, participant="nobody")


def test_threads_and_blocks_of_trials_keep_each_draw_and_trial_in_its_place(monkeypatch):
    fit = known("partial").fit
    monkeypatch.setattr(predictions, "_BLOCK_TRIALS", 50)
    alone = fit.predict(draws=30)
    monkeypatch.setattr(threads, "_LEAST_TRIALS", 0)
    monkeypatch.setattr(threads, "usable_cores", lambda: 3)
    np.testing.assert_array_equal(fit.predict(draws=30).rt, alone.rt)
    assert len(np.unique(alone.rt)) == alone.rt.size

    # With t0 far longer than any decision, an RT shows whose values it came from.
    binding, design = fit.hierarchy.design.binding, fit.hierarchy.design
    seconds = 1e6 * np.arange(1, 81).reshape(20, 4)
    coefficients = fit._coefficients(20)
    coefficients[..., design.spans["t0"]] = np.log(seconds)[..., None]
    coefficients[..., design.spans["lapse"]] = -50
    rt = predictions.predict(binding, coefficients, np.random.default_rng(0)).rt
    np.testing.assert_allclose(rt, seconds[:, fit.trials.frame["participant"].cat.codes], atol=1e5)


def test_plots_and_tests_share_the_latest_predictions_while_they_hold(monkeypatch):
    fit, calls = make_known(br.Model("logical"), study(), (2, 20)).fit, []
    monkeypatch.setattr(reuse, "predict", lambda *x: calls.append(1) or predictions.predict(*x))
    fit.plot_accuracy(draws=5)
    br.race_bounds(fit, draws=5)
    shared, own = shared_predictions(fit, 5), fit.predict(draws=5)
    assert len(calls) == 1
    np.testing.assert_array_equal(shared.rt, own.rt)
    own.rt[:] = 0
    assert shared.rt.all()
    assert not shared.rt.flags.writeable
    for draws, seed in (5, 1), (6, 1), (5, None):
        expected = fit.predict(draws=draws, seed=seed).rt
        np.testing.assert_array_equal(shared_predictions(fit, draws, seed).rt, expected)
    fit.datatree["posterior"]["t0"].to_numpy()[:] *= 2
    np.testing.assert_array_equal(shared_predictions(fit, 5).rt, fit.predict(draws=5).rt)
    assert len(reuse._latest) == 1
    del fit
    gc.collect()
    assert not reuse._latest
