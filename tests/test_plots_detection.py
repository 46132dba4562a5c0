"""Predictive plots of tasks in which some trials have no response."""

import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text
from model_free_data import rows, trials
from numpy.testing import assert_allclose
from scipy import stats

import bayesrace as br
from bayesrace.results.predictions import Predictions


def answered(count, n=20):
    return np.where(np.arange(n) < count, np.linspace(0.3, 0.6, n), np.nan)


# Yes is said on 10%, 80%, 90% and 100% of trials.
CELLS = {(0, 0): answered(2), (0, 1): answered(16), (1, 0): answered(18), (1, 1): answered(20)}


def echoed(data):
    """Predictions that repeat the data."""
    rt, response = data.frame["rt"].to_numpy(), data.frame["response"].cat.codes.to_numpy()
    return Predictions(data, np.tile(rt, (3, 1)), np.tile(response, (3, 1)), ())


def observed(ax):
    return [line.get_ydata() for line in ax.lines if line.get_label() == "observed"]


def labels(figure):
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.parametrize(
    ("rule", "accuracy"),
    [("OR", [0.9, 0.8, 0.9, 1]), ("AND", [0.9, 0.2, 0.1, 1]), ("XOR", [0.9, 0.8, 0.9, 0])],
)
def test_withholding_is_correct_where_the_rule_calls_for_no(rule, accuracy):
    ax = br.plot_accuracy(echoed(trials(rows(CELLS, rule=rule), withheld="no"))).axes[0]
    assert_allclose(observed(ax), [accuracy])
    assert_allclose(ax.lines[0].get_ydata(), accuracy)


def test_misses_and_false_alarms_show_and_a_withheld_response_has_no_rt():
    data = echoed(trials(rows(CELLS), withheld="no"))
    figure = br.plot_quantiles(data)
    assert_allclose(observed(figure.axes[0]), [[np.nan, 0.2, 0.1, 0], [0.1, *[np.nan] * 3]])
    assert {"Miss", "False alarm", "Response: yes"} <= labels(figure)
    assert len(observed(figure.axes[1])) == 3
    assert not any("Response: no" in text for text in labels(figure) | labels(br.plot_cdf(data)))
    assert_allclose(observed(br.plot_quantiles(data, by=[]).axes[0]), [[0.1], [0.1]])


def test_time_outs_show_and_limits_are_stated():
    figure = br.plot_quantiles(echoed(trials(rows(CELLS), deadline=0.6, window=(0.2, np.inf))))
    assert_allclose(observed(figure.axes[0])[-1], [0.9, 0.2, 0.1, 0])
    assert "No response" in labels(figure)
    assert "RTs from 0.2 s on; deadline at 0.6 s" in figure.get_suptitle()


def test_each_delay_has_its_own_panel():
    data = trials(*(rows(CELLS, late=late) for late in (0, 0.05)), onsets=(("b", "late"),))
    titles = [ax.get_title() for ax in br.plot_accuracy(echoed(data)).axes]
    assert titles == ["OR rule, late = 0", "OR rule, late = 0.05"]


def test_a_later_unit_is_a_straight_line_on_reciprobit_axes():
    rt = 1 / stats.norm.ppf((np.arange(4000) + 0.5) / 4000, 4, 0.7)
    figure = br.plot_cdf(echoed(trials(rows({(1, 0): rt}), withheld="no")), reciprobit=True)
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    ax = figure.axes[0]
    points = ax.lines[-1].get_xydata()
    x, y = ax.transData.transform(points[points[:, 1] > 0.01]).T
    assert np.corrcoef(x, y)[0, 1] > 0.9999


def test_vincent_averages_keep_the_shape_and_the_share_of_responses():
    rt = answered(10)
    people = rows({(1, 0): rt}), rows({(1, 0): rt + 1}, participant="S2")
    data = echoed(replace(trials(*people), withheld="no"))
    times, heights = br.plot_cdf(data, vincent=True).axes[0].lines[-1].get_data()
    assert heights[-1] == pytest.approx(0.5 * 0.99)
    assert_allclose(times, np.nanquantile(rt + 0.5, 2 * heights))
