from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from test_results_draws import PEOPLE, known, make_known, refit, study

import bayesrace as br
from bayesrace.errors import ReliabilityWarning
from bayesrace.results.alignment import align
from bayesrace.results.ranking import rank_by_evidence, stacking_weights


@pytest.fixture(scope="module")
def fits():
    return {kind: known(kind).fit for kind in ("partial", "covariates", "fixed")}


def rebuilt(frame):
    return br.Trials(frame.reset_index(drop=True), study().channels)


def test_the_table_is_arvizs(fits):
    table = br.compare(fits)
    expected = az.compare({name: fit.loo() for name, fit in fits.items()}, round_to="none")
    assert table.index.tolist() == expected.index.tolist()
    # ArviZ divides the variance by n for dse, but by n - 1 for se.
    expected["dse"] *= np.sqrt(168 / 167)
    columns = ["rank", "elpd", "se", "p", "elpd_diff", "dse"]
    np.testing.assert_allclose(table[columns], expected[columns].astype(float), atol=1e-9)
    # ArviZ stops its search early.
    np.testing.assert_allclose(table["weight"], expected["weight"], atol=5e-3)
    assert table["converged"].all()
    assert (table["high_k"] == 0).all()


def test_differences_can_be_from_any_model(fits):
    worst = br.compare(fits).index[-1]
    table = br.compare(fits, reference=worst)
    for name, fit in fits.items():
        difference = (fit.loo().elpd_i - fits[worst].loo().elpd_i).to_numpy()
        expected = difference.sum(), np.sqrt(len(difference) * difference.var(ddof=1))
        assert table.loc[name, ["elpd_diff", "dse"]].tolist() == pytest.approx(expected)
    assert table["rank"].tolist() == [0, 1, 2]
    assert f"minus {worst}" in table._repr_html_()
    with pytest.raises(br.InputError, match="reference is one of 'partial'"):
        br.compare(fits, reference="other")


def test_a_narrow_terminal_still_shows_the_differences(fits):
    table = br.compare(fits, by="participant")
    with pd.option_context("display.max_columns", 4):
        assert repr(table).splitlines()[0].split() == list(table)


def test_a_bayes_factor_can_be_against_any_model():
    table = rank_by_evidence("abc", np.array([-5.0, -2, 900]), np.array([0.3, 0.4, 0]), "a")
    assert table["log_bf"].tolist() == [905, 3, 0]
    assert table["log_bf_mcse"].tolist() == pytest.approx([0.3, 0.5, 0])


def test_waic_ranks_by_waic(fits):
    fits = {name: fits[name] for name in ("partial", "fixed")}
    table = br.compare(fits, "waic")
    assert table["elpd"].to_dict() == pytest.approx({n: fit.waic().elpd for n, fit in fits.items()})


@pytest.mark.parametrize("scale", [0.01, 1, 30, 3000])
def test_stacking_weights_are_optimal_at_any_scale(scale):
    elpd = scale * (np.random.default_rng(0).normal(size=(6, 500)) - np.arange(6)[:, None] / 2)
    weights = stacking_weights(elpd - 5000)
    density = np.exp(elpd - elpd.max(axis=0))
    slopes = (density / (weights @ density)).mean(axis=1)
    assert weights.sum() == pytest.approx(1)
    # By concavity, the largest slope less 1 bounds what any other weights could gain.
    assert slopes.max() < 1 + 1e-5


def test_equal_models_share_the_weight_and_a_hopeless_one_gets_none():
    weights = stacking_weights(np.array([[-1000.0] * 3, [-1000.0] * 3, [-9000.0] * 3]))
    np.testing.assert_allclose(weights, [0.5, 0.5, 0], atol=1e-9)


def test_groups_sum_their_trials(fits):
    table = br.compare(fits, by=["participant", "rule"])
    assert table.index.names == ["participant", "rule", "model"]
    assert table.index.unique("participant").tolist() == PEOPLE
    for (person, rule), rows in study().frame.groupby(["participant", "rule"], observed=True):
        part = table.xs((person, rule))
        elpd = np.array([fits[name].loo().elpd_i[rows.index] for name in part.index])
        np.testing.assert_allclose(part["elpd"], elpd.sum(axis=1))
        np.testing.assert_allclose(
            part["dse"], np.sqrt(len(rows) * (elpd - elpd[0]).var(axis=1, ddof=1))
        )
        assert part["rank"].tolist() == [0, 1, 2]
        assert part["elpd"].is_monotonic_decreasing


def test_grouping_keeps_missing_values_and_clashing_names(fits):
    frame = study().frame
    first = refit(fits["partial"], rebuilt(frame.assign(weight=frame["age"].where(frame.age > 20))))
    table = br.compare({"a": first, "b": fits["fixed"]}, by="weight").reset_index()
    assert table["weight_level"].isna().sum() == 2
    assert table.query("model == 'a'")["elpd"].sum() == pytest.approx(first.loo().elpd)


def test_another_order_is_aligned(fits):
    shuffled = rebuilt(study().frame.sample(frac=1, random_state=0))
    moved = fits | {"fixed": refit(fits["fixed"], shuffled)}
    pd.testing.assert_frame_equal(
        br.compare(moved, by="speed"), br.compare(fits, by="speed"), atol=1e-5
    )


def test_tied_trials_are_told_apart_by_the_columns_that_agree():
    frame = study().frame.assign(rt=0.5)
    order = np.random.default_rng(0).permutation(len(frame))
    other = frame.iloc[order].assign(age=0, rt=0.5 + 1e-15)
    np.testing.assert_array_equal(
        order[align(rebuilt(frame), rebuilt(other), ("a", "b"))], frame.index
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda trials: trials.subset("participant != '007'"), "only one .* participant 007"),
        (lambda trials: trials.subset("rt < 0.8"), "168 trials with RTs from .* and the other"),
        (
            lambda trials: rebuilt(
                trials.frame.assign(rt=trials.frame.rt + (trials.frame.index == 5))
            ),
            "rows 5 of 'a' have no equal",
        ),
    ],
)
def test_different_trials_are_refused(fits, change, reason):
    other = refit(fits["partial"], change(study()))
    with pytest.raises(br.InputError, match=f"different trials.*{reason}"):
        br.compare({"a": fits["partial"], "b": other})


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ({"window": (0.01, 9.0)}, r"window: one has None, and the other \(0.01, 9.0\)"),
        ({"deadline": 9.0}, "deadline: one has None, and the other 9.0"),
        ({"withheld": "no"}, "withheld: one has None, and the other 'no'"),
    ],
)
def test_trials_that_were_recorded_differently_are_refused(fits, setting, reason):
    other = refit(fits["partial"])
    other.trials = replace(study(), **setting)
    with pytest.raises(br.InputError, match=f"differ in {reason}.*different outcomes"):
        br.compare({"a": fits["partial"], "b": other})


def test_deadlines_are_compared_trial_by_trial_and_not_by_name():
    frame = study().frame.assign(limit=9.0, mixed=np.resize([8.0, 9.0], len(study())))
    trials, names = rebuilt(frame), ("a", "b")
    constant, column = replace(trials, deadline=9.0), replace(trials, deadline="limit")
    np.testing.assert_array_equal(align(constant, column, names), frame.index)
    swapped = rebuilt(frame.assign(mixed=17 - frame["mixed"]))
    with pytest.raises(br.InputError, match="deadline: they give some trials different ones"):
        align(replace(trials, deadline="mixed"), replace(swapped, deadline="mixed"), names)


def test_a_notebook_shows_a_rounded_table_under_its_legend(fits):
    table = br.compare({"<b>a</b>": fits["partial"], "b": fits["fixed"]})
    shown = table._repr_html_()
    assert shown.startswith("<p>Ranked by LOO, best first.")
    assert f"<td>{table['elpd'].iloc[0]:.1f}</td>" in shown
    assert "&lt;b&gt;a" in shown
    assert "<b>" not in shown
    assert type(table[["elpd"]]) is pd.DataFrame


def test_doubtful_fits_are_marked_and_warned_of(fits):
    model = br.Model("logical", name="rough")
    rough = make_known(model, study(), spread=0.15, converged=False).fit
    with (
        pytest.warns(br.ConvergenceWarning, match="NOT CONVERGED: rough"),
        pytest.warns(ReliabilityWarning, match="rough: LOO"),
    ):
        table = br.compare([fits["partial"], rough])
    assert table["converged"].to_dict() == {"logical": True, "rough": False}
    assert "NOT CONVERGED" in table._repr_html_()
    assert table.loc["rough", "high_k"] == len(rough.influential_trials())


def test_fits_with_one_name_are_numbered(fits):
    assert set(br.compare(list(fits.values())).index) == {f"logical ({n})" for n in (1, 2, 3)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fits: br.compare(fits, "dic"), "criterion is one of"),
        (lambda fits: br.compare(fits, by="subject"), "'subject'.*participant"),
        (lambda fits: br.compare(fits["fixed"]), "two or more"),
        (lambda fits: br.compare([]), "two or more"),
        (lambda fits: br.compare(["a.nc", "b.nc"]), "br.load, but got a str"),
    ],
)
def test_bad_requests_are_refused(fits, call, message):
    with pytest.raises(br.InputError, match=message):
        call(fits)
