"""The HTML report, and how fits and models show in a notebook."""

import base64
import re
from dataclasses import replace
from html.parser import HTMLParser
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from evidence_cases import fitted
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import RACE, race_study
from test_custom_definition import EXPONENTIAL
from test_results_draws import FORMULAS, known, make_known, study

import bayesrace as br
from bayesrace.model.describing import Description
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.architectures import ARCHITECTURES
from bayesrace.report.assumptions import prior_table
from bayesrace.report.comparison import Comparison
from bayesrace.report.methods import Methods
from bayesrace.report.page import render_page
from bayesrace.report.rendering import render
from bayesrace.report.subject import Subject
from bayesrace.results.rounding import rounded

LABELS = ["=1+1", "<b>", "$x", "a&amp;b\"'"]


class Page(HTMLParser):
    """What a browser would make of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.tables, self._text, self._in_cell = [], [], [], [], False
        self.feed(html)
        self.text = "".join(self._text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name == "src"]
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self._text.append(data)
        if self._in_cell:
            self.tables[-1][-1][-1] += data

    def table_with(self, *headings):
        head, *rows = next(rows for rows in self.tables if set(headings) <= set(rows[0]))
        return pd.DataFrame(rows, columns=head)


def methods(fit):
    return Methods.of(Subject(fit), None).text


@pytest.fixture(scope="module")
def maximised():
    trials = race_study(2, 80, seed=1)[0]
    models = replace(RACE, name="rates"), br.Model("race", formulas=["v ~ 1", "sv ~ 1", "B ~ 1"])
    return [model.fit_ml(trials, seed=7, starts=2, progress=False) for model in models]


def test_the_page_is_self_contained_and_holds_the_fits_own_numbers(tmp_path):
    fit, rival = known("full").fit, known("none").fit
    page = Page(fit.report(tmp_path / "r.html", {"unpooled": rival}).read_text("utf-8"))
    assert not {"script", "link"} & set(page.tags)
    images = [base64.b64decode(s.removeprefix("data:image/png;base64,")) for s in page.sources]
    assert [image[:4] for image in images] == [b"\x89PNG"] * 3
    assert page.table_with("accuracy")["trials"].astype(int).sum() == len(fit.trials)
    assert fit.diagnostics.advice in page.text
    ranking = br.compare({"logical": fit, "unpooled": rival}).reset_index()
    for shown, table, column, precision in (
        (page.table_with("parameter", "mean"), fit.summary(), "mean", 5e-4),
        (page.table_with("participant", "mean"), fit.participants(), "upper", 5e-4),
        (page.table_with("first", "second"), fit.correlations(), "lower", 5e-4),
        (page.table_with("elpd"), ranking, "elpd", 0.05),
    ):
        np.testing.assert_allclose(shown[column].astype(float), table[column], 0, precision)
    for reference in ("Brown, S. D.", "Bushmakin, M. A.", "Hoffman, M. D.", "Yao, Y."):
        assert reference in page.text


def test_maximum_likelihood_claims_no_priors_or_sampler(maximised):
    page = Page(render_page(maximised[0], [], Comparison.of(maximised, "bic"), False))
    assert not re.search("prior|posterior|pooling|R-hat|No-U-Turn|elpd", page.text, re.I)
    assert "rates has the lowest BIC" in page.text
    assert all(text in page.text for text in ("2 starting points", "seed 7", "Schwarz, G."))
    shown = page.table_with("participant", "deviance")["deviance"].astype(float)
    np.testing.assert_allclose(shown, maximised[0].table["deviance"], 0, 0.05)


def test_an_unconverged_fit_says_so_and_warns_once(tmp_path):
    fit = make_known(br.Model("logical"), study(), converged=False).fit
    with pytest.warns(br.ConvergenceWarning) as caught:
        text = Page(fit.report(tmp_path / "r.html").read_text("utf-8")).text
    assert len(caught) == 1
    assert all(each in text for each in ("NOT CONVERGED", "did NOT converge", "Raise target_acc"))
    assert "passed" not in text
    assert "NOT CONVERGED" in fit._repr_html_()


def test_a_bad_request_is_refused_before_any_work_and_leaves_nothing(
    tmp_path, maximised, monkeypatch
):
    fit, path = known("partial").fit, tmp_path / "r.html"
    monkeypatch.setattr(br.Fit, "summary", None)
    path.write_text("old")
    for arguments, message in (
        ((path,), "already exists"),
        ((tmp_path / "absent" / "r.html",), "no folder"),
        ((tmp_path / "new.html", known("none").fit), "list of fits"),
        ((tmp_path / "new.html", maximised), "share no criterion"),
    ):
        with pytest.raises(br.InputError, match=message):
            fit.report(*arguments)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_labels_stay_text(tmp_path):
    frame = study().frame
    frame = frame.assign(
        participant=frame["participant"].cat.rename_categories(LABELS),
        **{"<i>": frame["speed"].cat.rename_categories(["<b>x</b>", "$x^$"])},
    )
    model = br.Model("logical", formulas=["B ~ `<i>`"], name="<script>alert(1)</script>")
    fit = make_known(model, replace(study(), frame=frame)).fit
    report = Page(fit.report(tmp_path / "r.html").read_text("utf-8"))
    assert report.table_with("participant")["participant"].unique().tolist() == LABELS
    assert {"<b>x</b>", "$x^$"} < set(report.table_with("<i>")["<i>"])
    for page in report, Page(fit._repr_html_()), Page(model._repr_html_()):
        assert not {"b", "i", "script"} & set(page.tags)
        assert model.name in page.text


@settings(max_examples=25)
@given(st.text(st.sampled_from("<>&\"'/b;#{}%$="), min_size=1))
def test_any_label_comes_back_from_a_table(label):
    description = Description({label: label}, [])
    assert Page(render("model.html", name="", description=description)).tables[0] == [[label] * 2]


@pytest.mark.parametrize("pooling", ["partial", "none", "complete"])
def test_the_priors_shown_are_those_asked_for(pooling):
    prior = br.Prior(centre=2, sd=0.3, effect_sd=0.6, between_sd=0.4, between_effect_sd=0.8)
    model = br.Model("logical", formulas=["B ~ rule"], priors={"B": prior}, pooling=pooling)
    table = prior_table(model.hierarchy(study())).set_index(["parameter", "term"])
    sds = ("0.5", "1") if pooling == "none" else ("0.3", "0.6")
    expected = [f"Normal(0.693, {sds[0]})", f"Normal(0, {sds[1]})"]
    assert table.loc["B", "prior on each"].tolist() == expected
    assert ("SD between participants" in table) == (pooling == "partial")
    if pooling == "partial":
        expected = ["Gamma(shape 3, mean 0.4)", "Gamma(shape 3, mean 0.8)"]
        assert table.loc["B", "SD between participants"].tolist() == expected
    t0 = np.log(0.4 * study().frame["rt"].median())
    assert table.loc["t0", "prior on each"].item().startswith(f"Normal({t0:.3g}, ")


def test_methods_name_what_was_assumed_and_nothing_else():
    plain, breaking, alone = (methods(known(kind).fit) for kind in ("partial", "fixed", "alone"))
    assert not re.search("breaking|window|renormalised|deadline|left out|LKJ", plain)
    assert all(text in breaking for text in ("rule breaking", "A = 0.4", "p[rule=AND] = 1"))
    assert "from 1 participant." in alone
    assert "no pooling" in alone
    assert "gamma" not in alone
    race = methods(make_known(replace(RACE, lapse=False), race_study(2, 20, 1)[0]).fit)
    assert not re.search("Bushmakin|lapse|channel", race)


@pytest.mark.parametrize(
    ("accumulator", "author"),
    [("lba", "Brown"), ("lognormal", "Heathcote"), ("wald", "Tillman"), ("later", "Carpenter")],
)
def test_methods_describe_and_cite_the_accumulator_that_was_used(accumulator, author):
    model = br.Model("logical", accumulator=accumulator, settled=True)
    written = Methods.of(Subject(make_known(model, study(), (2, 20)).fit), None)
    assert f"({ACCUMULATORS[accumulator].drifts[model.drift]}; {author}" in written.text
    assert "settled channels (" in written.text
    assert ("Brown" in str(written.references)) == (accumulator == "lba")


def test_methods_for_detection_cite_the_redundant_signals_race():
    frame = study().frame.query("rule == 'OR' and lower + upper > 0").drop(columns="response")
    frame = frame.assign(rt=frame["rt"].mask(np.arange(len(frame)) < 2))
    trials = br.read_trials(frame, channels=study().channels)
    text = methods(make_known(br.Model.load("later-rho"), trials, (2, 20)).fit)
    expected = "Otto & Mamassian", "LATER", "omissions", "t0 = 0", "eta = 0", "rho ~ 1", "2 in all"
    assert "always an overt response" in text
    assert all(each in text for each in expected)
    assert not re.search("Bushmakin|ballistic|deadline", text)


def test_methods_follow_the_window_the_deadline_and_the_exclusions():
    frame = study().frame
    trials = br.read_trials(frame, channels=study().channels, window=(0.6, 9), deadline=1.0)
    text = methods(make_known(br.Model("logical", formulas=FORMULAS), trials).fit)
    assert f"left out {(frame['rt'] < 0.6).sum()} rows" in text
    assert "from 0.6 to 9 s" in text
    assert f"({(frame['rt'] > 1).sum()} in all)" in text
    assert "by the deadline of 1 s" in text


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_printed_model_comes_apart_without_loss(architecture):
    model = br.Model(architecture)
    description = Description.of(model)
    assert description.assumptions["architecture"].choice == architecture
    drifts = ACCUMULATORS[model.accumulator].drifts
    assert description.assumptions["accumulator"] == (model.accumulator, drifts[model.drift])
    shown = Page(model._repr_html_().replace("<br>", " ").replace("</t", " </t")).text
    shown = shown.replace("parameter priors", "")
    assert shown.split() == [
        word.strip("[]") if "=" not in word else word for word in repr(model).split()
    ]


@pytest.mark.parametrize(
    ("behind", "dse", "close"),
    [([30, 40], [5, 5], None), ([3, 40], [1, 5], "b:"), ([30, 40], [5, 25], "c:")],
)
def test_a_winner_is_clear_only_of_rivals_that_are_well_behind(behind, dse, close):
    columns = {"elpd": 0.0, "elpd_diff": -np.array([0, *behind]), "dse": [0, *dse]}
    ranking = pd.DataFrame(columns, index=list("abc")).assign(converged=True)
    ranking.attrs["criterion"] = "loo"
    conclusion = Comparison(ranking, []).conclusion
    assert conclusion.startswith(f"a predicts best, ahead of b by {behind[0]}.0")
    assert f"separate a from {close}" in conclusion if close else "separate" not in conclusion
    assert "unreliable" in Comparison(ranking, ["b: LOO may be too optimistic"]).conclusion
    assert "best" not in Comparison(ranking.assign(converged=False), []).conclusion


def test_a_notebook_shows_the_verdict_and_the_summary(maximised):
    for fit in known("partial").fit, maximised[0]:
        page = Page(fit._repr_html_())
        assert fit.diagnostics.advice in page.text
        assert len(page.table_with("parameter")) == len(fit.summary())
        assert "style" not in page.tags


def test_a_report_can_compare_by_bayes_factors():
    fits = {kind: fitted(("B",), (5, 20), pooling=kind) for kind in ("complete", "none")}
    comparison = Comparison.of(fits, "bayes_factor")
    page, ranking = Page(render_page(fits["none"], [], comparison, False)), comparison.ranking
    shown = page.table_with("log_ml")["log_ml"].astype(float)
    np.testing.assert_allclose(shown, ranking["log_ml"], 0, 0.005)
    assert f"factor of {-ranking['log_bf'].iloc[1]:.2f} over {ranking.index[1]}" in page.text
    assert all(text in page.text for text in ("Meng, X.-L.", "equal prior probabilities"))
    assert not re.search("elpd|stacking|Lower is better", page.text)


@pytest.mark.parametrize(
    ("factor", "mcse", "clear"), [(2, 0, False), (4, 0.2, False), (4, 0.1, True)]
)
def test_a_bayes_factor_is_clear_only_beyond_three_and_its_error(factor, mcse, clear):
    columns = {"log_bf": [0, -np.log(factor)], "log_bf_mcse": [0, mcse], "converged": True}
    conclusion = Comparison(pd.DataFrame(columns, index=list("ab")), []).conclusion
    assert ("do not clearly separate a from b" not in conclusion) == clear


def test_two_step_fits_say_so_and_their_comparison_is_doubted():
    rows = pd.DataFrame([(1, 0), (0, 1), (1, 1)] * 40, columns=["audio", "visual"])
    plain = {"lapse": False, "omission": False}
    models = [br.Model.load(name, **plain) for name in ("later-raab", "later-rho")]
    values = {"mu": 2.5, "sigma": 0.4, "rho": -0.5}
    trials = models[1].simulate(rows.assign(rule="OR"), values, 1, channels=list(rows))
    search = {"seed": 1, "starts": 2, "executor": 1, "progress": False}
    fits = br.fit_models(models, trials, method="ml", two_step=True, **search)
    with pytest.warns(br.ReliabilityWarning, match="two-step"):
        comparison = Comparison.of(fits)
    assert "may mislead" in comparison.conclusion
    text = Page(render_page(fits["later-rho"], [], comparison, False)).text
    assert all(
        each in text for each in ("Two-step maximum", "in two steps, by", "parameters (rho)")
    )
    assert "steps" not in methods(models[1].fit_ml(trials, **search))


def test_a_covariate_is_not_rounded_like_an_elpds_column():
    assert rounded(pd.DataFrame({"se": [0.25], "mean": [1.0]})).iloc[0].tolist() == [
        "0.25",
        "1.000",
    ]
    assert rounded(pd.DataFrame({"se": [0.26], "elpd": [1.0]})).iloc[0].tolist() == ["0.3", "1.0"]


def test_an_own_accumulator_borrows_no_source_by_its_name():
    with mock.patch.dict(ACCUMULATORS):
        br.define_accumulator("loo", **EXPONENTIAL)
        text = methods(make_known(br.Model("logical", accumulator="loo"), study(), (2, 20)).fit)
    assert 'accumulators of our own definition ("loo")' in text
    assert not re.search("your|Vehtari et al., 2017", text)
