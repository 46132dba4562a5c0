"""What every model-free call does with designs, predictions, plots and the command line."""

import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from model_free_data import TOY, finish, predictions, race, rows, study, trials
from numpy.testing import assert_allclose
from scipy.stats import binom

import bayesrace as br
from bayesrace.cli import main
from bayesrace.model_free import check_trials
from bayesrace.model_free.checking import TESTS
from bayesrace.results.predictions import Predictions

STATISTICS = {
    "race_bounds": "violation",
    "miller_test": "excess",
    "capacity": "z",
    "sic": "sic_positive",
    "nrpc": "identity",
    "history_effects": "correlation",
}
each_test = pytest.mark.parametrize("name", TESTS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def predicted():
    rng = np.random.default_rng(1)
    observed = study(rng, people=2, n=25)
    frame = observed.frame
    # Predicted means share the slowest trial, so it is made one that no mean uses.
    frame.loc[frame.query("a == 0 and b == 0")["rt"].idxmax(), "rt"] = 5.0
    return predictions(rng, observed, draws=5)


def texts(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    return " ".join(text.get_text() for text in figure.findobj(Text))


@each_test
def test_predicted_values_are_those_of_each_simulated_data_set(predicted, name):
    test, statistic = TESTS[name], STATISTICS[name]
    result, plain = test(predicted, interval=0.5), test(predicted.trials)
    draws = [test(predicted[draw]) for draw in range(len(predicted))]
    for part in "table", "group":
        found, alone = getattr(result, part), getattr(plain, part)
        pd.testing.assert_frame_equal(found[alone.columns], alone)
        values = np.array([getattr(draw, part)[statistic] for draw in draws])
        ends = found[[f"{statistic}_{end}" for end in ("lower", "predicted", "upper")]]
        assert_allclose(ends.T, np.quantile(values, [0.25, 0.5, 0.75], axis=0))
        below = (np.sign(alone[statistic].to_numpy() - values) + 1) / 2
        assert_allclose(found[f"{statistic}_rank"], below.mean(axis=0))


@each_test
def test_plots_have_a_band_and_keep_labels_as_text(predicted, name):
    frame = predicted.trials.frame.rename(
        columns=lambda column: (
            column.replace("a", "$a^$") if column in ("a", "previous_a") else column
        )
    )
    frame["participant"] = frame["participant"].cat.rename_categories(["$x^$", "_<b>"])
    odd = replace(predicted, trials=replace(predicted.trials, frame=frame, channels=("$a^$", "b")))
    shown = texts(TESTS[name](odd).plot(participant="all"))
    assert all(text in shown for text in ("$x^$", "_<b>", "Predicted (95% interval)"))


@each_test
def test_a_design_without_outcomes_has_predictions_alone(predicted, name):
    n = len(predicted.trials)
    design = predicted.trials.with_outcomes(np.ones(n), np.full(n, -1))
    result = TESTS[name](replace(predicted, trials=design))
    assert STATISTICS[name] not in {*result.table, *result.group}
    assert f"{STATISTICS[name]}_upper" in repr(result)
    assert "Observed" not in [text.get_text() for text in result.plot().findobj(Text)]
    with pytest.raises(br.InputError, match="no responses"):
        TESTS[name](design)


@each_test
def test_a_participant_or_a_model_that_never_responds_breaks_nothing(predicted, name):
    frame = predicted.trials.frame
    codes = np.where(frame["participant"] == "S0", -1, frame["response"].cat.codes)
    observed = predicted.trials.with_outcomes(frame["rt"], codes)
    silent = replace(
        predicted, trials=observed, rt=predicted.rt * np.nan, response=predicted.response * 0 - 1
    )
    result, statistic = TESTS[name](silent), STATISTICS[name]
    assert result.table[statistic][1] == TESTS[name](predicted.trials).table[statistic][1]
    assert result.plot(participant="S0").get_suptitle().startswith("Participant S0")


def test_one_endless_lapse_does_not_swamp_a_predicted_mean(predicted):
    rt = np.where(predicted.rt > np.nanquantile(predicted.rt, 0.98), 1e4, predicted.rt)
    results = check_trials(replace(predicted, rt=rt)).results
    for name, mean in ("race_bounds", "gain"), ("sic", "mic"), ("history_effects", "switch_cost"):
        assert (results[name].table[[f"{mean}_lower", f"{mean}_upper"]].abs() < 0.3).all(axis=None)


def test_a_true_model_with_slow_lapses_covers_the_observed_gain(rng):
    design, studies = trials(rows(race(rng, 30))), 100
    present, ranks = design.frame[["a", "b"]].to_numpy() > 0, []
    for _ in range(studies):
        rt = np.where(present, finish(rng, (20, *present.shape)), np.inf).min(axis=2)
        rt = np.where(rng.random(rt.shape) < 0.03, 1 / rng.random(rt.shape) - 1, rt)
        yes = np.zeros(rt.shape, dtype=int)
        simulated = Predictions(design.with_outcomes(rt[0], yes[0]), rt[1:], yes[1:], ())
        ranks.append(br.race_bounds(simulated).table["gain_rank"][0])
    # Each of 20 data sets is as likely as any other to be the lowest or the highest.
    assert np.isin(ranks, [0, 1]).sum() <= binom.ppf(0.999, studies, 2 / 20)


def test_the_bounds_plot_on_reciprobit_axes_and_as_vincent_averages(rng):
    cells = race(rng, 100)
    slower = {signals: rt + 0.2 for signals, rt in cells.items()}
    result = br.race_bounds(trials(rows(cells), rows(slower, participant="S2")))
    figure = result.plot(vincent=True, reciprobit=True)
    assert "never to fit" in texts(figure)
    both = next(line for line in figure.axes[0].lines if line.get_label() == "observed")
    assert_allclose(
        both.get_xdata(), np.quantile(cells[1, 1] + 0.1, both.get_ydata(), method="hazen")
    )


def test_singles_are_shifted_to_each_delay(rng):
    cells = race(rng, 40)
    singles = rows({s: cells[s] for s in [(1, 0), (0, 1)]}, late=0.0)
    both = [rows({(1, 1): cells[1, 1]}, late=late) for late in (0.0, 0.05)]
    delayed = trials(singles, *both, onsets=(("b", "late"),))
    for test in br.race_bounds, br.miller_test, br.capacity:
        table = test(delayed).table.set_index("late")
        for late in 0, 0.05:
            by_hand = test(trials(rows(cells | {(0, 1): cells[0, 1] + late}))).table
            assert_allclose(
                table.loc[late].iloc[2:].astype(float), by_hand.iloc[0, 2:].astype(float)
            )


def test_a_single_that_already_had_the_delay_is_not_shifted_again():
    delayed = trials(rows(TOY, late=0.05), onsets=(("b", "late"),))
    assert br.race_bounds(delayed).table["gain"].item() == pytest.approx(0.065)


def test_unlike_deadlines_fake_no_violation(rng):
    cells = race(rng, 400)
    frame = rows(cells)
    frame["limit"] = np.where(frame["a"] + frame["b"] == 2, 2, 0.25)
    frame.loc[frame["rt"] > frame["limit"], ["rt", "response"]] = np.nan
    untold, told = trials(frame), trials(frame, deadline="limit")
    assert br.miller_test(untold, quantiles=[0.5, 0.9]).table["p"].item() < 0.001
    assert br.miller_test(told, quantiles=[0.5, 0.9]).table["p"].item() > 0.01


def test_salience_is_pooled_only_if_it_is_mixed_alike(predicted):
    data = predicted.trials
    assert len(br.capacity(data).table) == 2
    assert len(br.capacity(data, by="stimulus").table) == 8
    matched = br.capacity(data.subset("a == b or a * b == 0"))
    assert matched.table[["a", "b"]].to_numpy().tolist() == [[1, 1], [2, 2]] * 2
    strong = br.capacity(data.subset("a * b == 0 or a * b == 4")).table
    assert_allclose(strong["z"], br.capacity(data.subset("a != 1 and b != 1")).table["z"])
    assert_allclose(strong["z"], matched.table["z"][1::2])


def test_and_rows_are_blank_unless_singles_are_borrowed(rng):
    task = rows(
        {(1, 0): -finish(rng, 30), (0, 1): -finish(rng, 30), (1, 1): finish(rng, 30)}, rule="AND"
    )
    data = trials(task, rows(race(rng, 30)))
    assert br.capacity(data).table["z"].isna().tolist() == [True, False]
    assert "singles='OR'" in br.capacity(data).notes[0]
    assert br.capacity(data, singles="OR").table["z"].notna().all()
    with pytest.raises(br.InputError, match="single signal calls for no"):
        br.capacity(trials(task))
    with pytest.raises(br.InputError, match="No OR trials have a, b alone"):
        br.race_bounds(trials(task), singles="OR")


def test_trimmed_trials_are_described_and_set_against_predictions_but_not_tested(predicted):
    trimmed = replace(predicted.trials, window=(0.1, 5.0))
    checks = check_trials(trimmed)
    assert list(checks.results) == ["race_bounds", "history_effects"]
    assert all("without window=" in reason for reason in checks.skipped.values())
    for result in check_trials(replace(predicted, trials=trimmed)).results.values():
        assert not [name for name in (*result.table, *result.group) if name.split("_")[-1] == "p"]
        assert "no p-values" in result.notes[-1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: br.capacity(data.frame), "br.read_trials"),
        (lambda data: br.capacity(data, by="rt"), "but not rt"),
        (lambda data: check_trials(data, by="nothing"), "but not nothing"),
        (lambda data: br.capacity(data, singles="AND"), "'OR' or None"),
        (lambda data: br.capacity(data, interval=95), "between 0 and 1"),
        (lambda data: br.capacity(data).plot(participant="S9"), "no participant S9"),
        (lambda data: br.capacity(data).curves([np.nan]), "finite"),
        (lambda data: br.capacity(data.subset("a * b == 0")), "No trial has two signals"),
        (lambda data: br.capacity(replace(data, channels=())), "two or more signals"),
        (lambda data: br.miller_test(data, quantiles=[10, 20]), "between 0 and 1"),
        (lambda data: br.miller_test(data, permutations=10**9), "at most"),
        (lambda data: br.sic(data.subset("a < 2")), "low and a high level"),
        (lambda data: br.nrpc(data.subset("a + b > 0")), "no signal"),
        (lambda data: br.history_effects(data, bins=2), "at least 3"),
        (lambda _: br.history_effects(trials(rows(TOY))), "no previous_a, previous_b"),
        (lambda _: br.miller_test(trials(rows(TOY, rule="XOR"))), "only under OR"),
        (lambda _: br.capacity(trials(rows(TOY, z=1)), by="z"), "its own column z"),
    ],
)
def test_bad_input_is_named(predicted, call, message):
    with pytest.raises(br.InputError, match=message):
        call(predicted.trials)


def test_a_fit_is_checked_on_its_own_predictions():
    data = br.example_trials().subset("participant == 'S1' and rule == 'OR'")
    fit = br.Model("logical").fit_ml(data, seed=1, starts=2, progress=False)
    expected = br.capacity(fit.predict(draws=20, seed=3)).table
    pd.testing.assert_frame_equal(br.capacity(fit, draws=20, seed=3).table, expected)


def test_the_command_writes_what_applies_and_says_why_it_skips_the_rest(rng, tmp_path, capsys):
    path, out = tmp_path / "trials.csv", tmp_path / "out"
    trials(rows(race(rng, 30), participant="=1+1")).to_csv(path)
    arguments = ["check", str(path), "--channels", "a,b", "--out", str(out)]
    assert main(arguments) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("Trials: 90", "Miller's test", "Skipped sic: It needs"))
    assert pd.read_csv(out / "capacity.csv")["participant"].item() == "'=1+1"
    assert main(arguments) == 2
    assert main([*arguments, "--overwrite", "--window", "0.1,2"]) == 0
    assert "--window" in (out / "check.txt").read_text()
    left = ["check.txt", "race_bounds.csv", "race_bounds.png", "race_bounds_group.csv"]
    assert sorted(file.name for file in out.iterdir()) == left


def test_tests_on_trials_load_no_compiler(rng, tmp_path):
    study(rng, people=1).to_csv(tmp_path / "trials.csv")
    script = (
        "import sys; from bayesrace.cli import main;"
        "assert main(['check', sys.argv[1], '--channels', 'a,b']) == 0;"
        "assert not {'numba', 'pymc', 'pytensor', 'matplotlib'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path / "trials.csv"]
    assert (
        "Skipped" not in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    )
