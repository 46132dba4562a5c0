"""What formulas accept, and that they run no code."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesrace as br
from bayesrace.design.formulas import parse_formula


@pytest.mark.parametrize(
    ("right_side", "terms"),
    [
        ("1", [""]),
        ("a * b", ["", "a", "b", "ab"]),
        ("0 + b:a", ["ab"]),
        ("a - 1", ["a"]),
        ("a / b", ["", "a", "ab"]),
        ("(a + b) * c - b:c", ["", "a", "b", "c", "ac"]),
    ],
)
def test_operators_mean_what_they_do_in_r(right_side, terms):
    assert set(parse_formula(f"v ~ {right_side}").terms) == set(map(tuple, terms))


def test_any_column_can_be_named():
    formula = parse_formula("v ~ `set size (log)` + größe + class + x.1 + x0")
    assert formula.columns == ("set size (log)", "größe", "class", "x.1", "x0")


@pytest.mark.parametrize("form", ["{}", "{{{}}}", "I({})", "a + ({})", "`{}`"])
def test_code_is_refused_and_not_run(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    formula = "v ~ " + form.format("open('ran', 'w')")
    (tmp_path / "model.toml").write_text(f'architecture = "race"\nformulas = ["{formula}"]')
    trials = br.read_design(pd.DataFrame({"stimulus": ["left", "right"]}), stimulus="stimulus")
    with pytest.raises(br.InputError, match="open"):
        br.Model.load("model.toml").design(trials)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("v ~ match + 1 | id", "write 'v ~ match'"),
        ("v ~ match + (1 | participant)", "write 'v ~ match'"),
        ("v ~ participant", "already varies by participant"),
        ("v ~ log(x)", "as a column of the data"),
        ("v ~ 2 * x", "as a column of the data"),
        ("v ~ match +", "operators and brackets"),
        ("v ~", "v ~ 1"),
        ("v ~ 0", "fixed="),
        ("match", "one '~'"),
        ("b ~ 1", "v, sv, B, A, t0"),
        ("p ~ 1", "rule_breaking=True"),
        ("lapse ~ accumulator", "whole trial"),
    ],
)
def test_no_term_is_silently_lost(formula, advice):
    with pytest.raises(br.InputError, match=advice):
        br.Model("race", formulas=[formula])


@given(st.lists(st.sampled_from([*"ab01+-*:/() `.|", " + ", "**"]), max_size=9).map("".join))
def test_any_text_is_parsed_or_refused(text):
    try:
        formula = parse_formula(f"v ~ {text}")
    except br.InputError:
        return
    assert {name for term in formula.terms for name in term} == set(formula.columns)
