"""Formulas past a limit are refused cheaply, and predictions take little beyond their own size."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from test_results_draws import known

import bayesrace as br
from bayesrace.results import predictions

N_TRIALS = 9000


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def design():
    rng, row = np.random.default_rng(1), np.arange(N_TRIALS)
    columns = {"participant": row // 900, "stimulus": rng.choice(["left", "right"], N_TRIALS)}
    columns |= {"uid": row, "trial": row % 900, "item": row % 100, "x": rng.normal(size=N_TRIALS)}
    columns |= {name: rng.integers(20, size=N_TRIALS) for name in "ab"}
    return br.read_design(pd.DataFrame(columns), factors=["uid", "trial", "item", "a", "b"])


@pytest.mark.parametrize("right_side", ["uid", "trial", "trial + x", "a * b * x", "item * x"])
def test_too_many_coefficients_are_refused_before_encoding(design, right_side):
    def attempt():
        with pytest.raises(br.InputError, match=r"formula for B.*Is one of those an identifier"):
            br.Model("race", formulas=[f"B ~ {right_side}"]).design(design)

    br.Model("race").design(design)  # Imports take memory too.
    # Encoding even 200 columns takes 1,600 bytes a trial.
    assert peak_bytes(attempt) < 1000 * N_TRIALS


def test_many_levels_within_the_limit_are_accepted(design):
    assert br.Model("race", formulas=["B ~ item + x"]).design(design).free["B"].size == 101


@pytest.mark.parametrize(
    ("right_side", "message"),
    [(" + ".join("abcdefghi"), "8 columns"), (" + ".join("a" * 200), "500 characters")],
)
def test_too_large_a_formula_is_refused_without_data(right_side, message):
    with pytest.raises(br.InputError, match=message):
        br.Model("race", formulas=[f"B ~ {right_side}"])


def test_large_predictions_are_the_same_from_disk(monkeypatch):
    fit = known("partial").fit
    exact = fit.predict(draws=20)
    monkeypatch.setattr(predictions, "MOST_IN_MEMORY", 100)
    compact = fit.predict(draws=20)
    np.testing.assert_array_equal(compact.rt, exact.rt.astype(np.float32), strict=True)
    np.testing.assert_array_equal(compact.response, exact.response)
    assert compact[0].frame["rt"].dtype == np.float64


def test_predictions_without_room_on_disk_say_so(monkeypatch, tmp_path):
    monkeypatch.setattr(predictions, "MOST_IN_MEMORY", 100)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(br.InputError, match="fewer draws, or set TMPDIR"):
        known("partial").fit.predict(draws=2)


def test_a_covariate_is_not_expanded_for_every_draw_at_once():
    fit = known("covariates").fit
    design = pd.concat([fit.trials.frame] * 5, ignore_index=True)
    design["contrast"] = np.linspace(0, 1, len(design))
    fit.predict(design, draws=1)
    # The result takes 9 bytes per draw and trial, and two rates would take 16 more.
    assert peak_bytes(lambda: fit.predict(design, draws=600)) < 15 * 600 * len(design)
