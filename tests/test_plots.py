"""What the predictive plots show, for each kind of design."""

import io
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.text import Text

import bayesrace as br
from bayesrace.results.predictions import Predictions

PLOTS = [br.plot_quantiles, br.plot_accuracy, br.plot_cdf]
each_plot = pytest.mark.parametrize("plot", PLOTS)


def predicted(levels, repeats=30, observed=True, **reading):
    """Random outcomes on a crossed design; observed and simulated alike."""
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product(levels.values(), names=levels).repeat(repeats)
    trials = br.read_design(cells.to_frame(index=False), **reading)
    shape = 41, len(trials)
    rt, response = rng.lognormal(-0.6, 0.3, shape), rng.integers(len(trials.responses), size=shape)
    if observed:
        trials = trials.with_outcomes(rt[0], response[0])
    return Predictions(trials, rt[1:], response[1:], tuple(levels))


def dots(people=("S1", "S2"), signals=(0, 1), **options):
    levels = {"participant": people, "rule": ["AND", "OR"], "lower": signals, "upper": signals}
    return predicted(levels, channels=["lower", "upper"], **options)


def texts(figure):
    """Every label, after drawing, so that a layout or a label that cannot be drawn fails."""
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return {text.get_text() for text in figure.findobj(Text) if text.get_visible()}


def titles(figure):
    return [ax.get_title() for ax in figure.axes if ax.get_title()]


def observed_points(ax):
    return [line.get_ydata() for line in ax.lines if line.get_label() == "observed"]


def test_the_default_is_the_group_by_rule_and_stimulus():
    figure = br.plot_quantiles(dots())
    assert titles(figure) == ["AND rule", "OR rule"]
    assert figure.get_suptitle().startswith("Mean of 2 participants")
    assert {"Response: yes", "Response: no", "Predicted (95% interval)"} <= texts(figure)
    assert len(br.plot_cdf(dots()).axes) == 8


def test_each_point_stands_over_its_own_label():
    data = dots(people=["S1"])
    frame = data.trials.frame
    rt = 1 + frame["lower"] + 2 * frame["upper"] + 4 * (frame["rule"] == "OR")
    data = replace(data, trials=data.trials.with_outcomes(rt, np.zeros(len(frame), int)))
    ax = br.plot_quantiles(data).axes[3]
    ticks = [tick.get_text() for tick in ax.get_xticklabels()]
    medians = dict(zip(ticks, observed_points(ax)[1], strict=True))
    assert medians == {"neither": 5, "lower": 6, "upper": 7, "both": 8}
    assert ax.get_ylim()[1] > 8


def test_right_times_with_wrong_accuracy_look_wrong_in_the_quantile_plot():
    data = predicted({"stimulus": ["left", "right"]}, repeats=400)
    frame = data.trials.frame
    response = frame["stimulus"].cat.codes ^ (np.arange(len(frame)) % 5 == 0)
    data = replace(data, trials=data.trials.with_outcomes(frame["rt"], response.astype(int)))
    ax = br.plot_quantiles(data).axes[0]
    (_, lower), (_, upper) = ax.collections[0].get_segments()[0]
    assert 0.4 < lower < upper < 0.6
    assert observed_points(ax)[0][0] == 0.8


def test_salience_levels_are_spelled_out():
    assert {"0, 2", "Signal (lower, upper)"} <= texts(br.plot_accuracy(dots(signals=(0, 1, 2))))


def test_the_factors_of_the_model_make_panels_and_by_overrides_them():
    data = predicted({"emphasis": ["care", "speed"], "stimulus": ["a", "b", "c"]})
    assert titles(br.plot_quantiles(data)) == ["emphasis = care", "emphasis = speed"]
    assert {"care", "speed", "Response: error"} <= texts(br.plot_quantiles(data, by="emphasis"))
    assert "all trials" in texts(br.plot_accuracy(data, by=[]))


def test_without_a_correct_response_accuracy_shows_each_response():
    figure = br.plot_accuracy(predicted({"participant": ["S1"]}, responses=["a", "b", "c"]))
    assert {"Proportion of trials", "Response: c", "Participant S1"} <= texts(figure)
    assert np.sum(observed_points(figure.axes[0])) == pytest.approx(1)


def test_participants_get_panels_for_the_conditions_that_they_met():
    data = dots(people=[1, 2])
    kept = data.trials.frame.eval("participant == '1' or rule == 'OR'").to_numpy()
    data = Predictions(data.trials.subset(kept), data.rt[:, kept], data.response[:, kept], ())
    everyone = br.plot_accuracy(data, participant="all")
    assert titles(everyone) == ["1: AND rule", "1: OR rule", "2: OR rule"]
    one = br.plot_accuracy(data, participant=2)
    assert (one.get_suptitle(), titles(one)) == ("Participant 2", ["OR rule"])


@each_plot
def test_a_design_without_outcomes_shows_predictions_alone(plot):
    shown = texts(plot(dots(observed=False), interval=0.5))
    assert "Predicted (50% interval)" in shown
    assert not any("Observed" in text for text in shown)


@each_plot
def test_a_handful_of_trials_and_a_model_that_never_responds_can_be_drawn(plot):
    data = predicted({"stimulus": ["a", "b"]}, repeats=2)
    silent = replace(data, rt=data.rt * np.nan, response=np.full_like(data.response, -1))
    assert "Predicted (median)" in texts(plot(silent))


@each_plot
def test_labels_stay_text(plot):
    levels = {"participant": ["$x^$", "_p"], "$c_$": ["$\\no$"], "stimulus": ["_a", "$b^$"]}
    shown = " ".join(texts(plot(predicted(levels), participant="all")))
    assert all(label in shown for label in ("$x^$", "_p", "$c_$", "$\\no$", "_a", "$b^$"))


@each_plot
def test_figures_leave_pyplot_alone_and_show_in_a_notebook(plot):
    before = plt.get_fignums(), dict(mpl.rcParams)
    assert plot(predicted({"stimulus": ["a", "b"]}))._repr_png_().startswith(b"\x89PNG")
    assert (plt.get_fignums(), dict(mpl.rcParams)) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"participant": "S9"}, "no participant S9. The participants are S1, S2"),
        ({"participant": []}, "No one was chosen"),
        ({"by": "rt"}, "can name rule, lower, upper, stimulus, but not rt"),
        ({"by": "participant"}, "participant='all'"),
        ({"interval": 95}, "between 0 and 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(br.InputError, match=message):
        br.plot_quantiles(dots(), **options)


def test_absurd_figures_are_refused():
    with pytest.raises(br.InputError, match="160 panels"):
        br.plot_cdf(dots(people=range(20), repeats=1), participant="all")
    for n_items, message in (200, "200 conditions"), (40, "at most 32 conditions"):
        items = predicted({"item": range(n_items)}, 1, responses=["a", "b"], factors=["item"])
        with pytest.raises(br.InputError, match=message):
            br.plot_accuracy(items)
    with pytest.raises(br.InputError, match="6 responses apart, not 7"):
        br.plot_cdf(predicted({"participant": ["S1"]}, responses=list("abcdefg")))
