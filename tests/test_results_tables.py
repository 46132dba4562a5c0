import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from test_results_draws import ARMS, MODELS, PEOPLE, known, make_known, refit, study

import bayesrace as br
from bayesrace.results.population import natural_moments

ESTIMATES = ["mean", "sd", "lower", "upper", "ess_bulk", "r_hat"]


@pytest.fixture(scope="module")
def unconverged():
    return make_known(br.Model("logical"), study(), converged=False).fit


def rows_of(table, parameter):
    return table[table["parameter"] == parameter]


def test_rows_agree_with_arviz_whatever_the_posterior_order(unconverged):
    posterior = unconverged.datatree["posterior"].to_dataset()
    fit = refit(
        unconverged, posterior=posterior.isel(B_cell=[2, 0, 3, 1], participant=[3, 1, 0, 2])
    )
    with pytest.warns(br.ConvergenceWarning):
        people, group = fit.participants(interval=0.8), fit.summary(interval=0.8)
    reference = az.summary(fit.datatree, ["B", "B_group"], ci_prob=0.8, round_to="none")
    reference = reference.rename(columns={"eti80_lb": "lower", "eti80_ub": "upper"})
    cell = "accumulator={0.accumulator}, rule={0.rule}]"
    for table, label in ((people, "B[{0.participant}, " + cell), (group, "B_group[" + cell)):
        rows = rows_of(table, "B")
        expected = reference.loc[[label.format(row) for row in rows.itertuples()], ESTIMATES]
        np.testing.assert_allclose(rows[ESTIMATES], expected.astype(float), rtol=1e-10)


@pytest.mark.parametrize("table", ["summary", "participants", "loo", "waic"])
def test_an_unconverged_fit_says_so_every_time(unconverged, table):
    with pytest.warns(br.ConvergenceWarning, match="NOT CONVERGED") as caught:
        getattr(unconverged, table)()
    assert caught[0].filename == __file__
    assert "NOT CONVERGED" in repr(unconverged)


@pytest.mark.parametrize(
    ("kind", "statistic"),
    [
        ("partial", "median"),
        ("none", "link-scale average"),
        ("alone", "link-scale average"),
        ("complete", "shared value"),
    ],
)
def test_the_group_statistic_is_named_as_what_it_is(kind, statistic):
    assert set(known(kind).fit.summary()["statistic"]) == {statistic}


@pytest.mark.parametrize("kind", MODELS)
def test_each_free_cell_has_one_complete_row(kind):
    fit = known(kind).fit
    posterior = fit.datatree["posterior"]
    for table, suffix in ((fit.summary(), "_group"), (fit.participants(), "")):
        assert table[ESTIMATES].notna().all(axis=None)
        assert not table.drop(columns=ESTIMATES).duplicated().any()
        for name, rows in table.groupby("parameter"):
            np.testing.assert_allclose(
                rows["mean"], posterior[name + suffix].mean(axis=(0, 1)).values.ravel()
            )


def test_a_lognormal_population_has_its_closed_form_moments():
    fit = known("partial").fit
    posterior = fit.datatree["posterior"].to_dataset().copy(deep=True)
    jitter = 1 + 1e-9 * np.random.default_rng(0).normal(size=(2, 300))
    posterior["t0_group"].loc[{"t0_group_cell": "all"}] = 0.2 * jitter
    posterior["group_sd"].loc[{"term": "t0"}] = 0.5 * jitter
    tree = fit.datatree.copy()
    tree["posterior"] = posterior
    fit = br.Fit(fit.model, known("partial").hierarchy, tree, fit.diagnostics)
    population = stats.lognorm(0.5, scale=0.2)
    for statistic, expected in (("median", 0.2), ("mean", 0.2266297), ("sd", population.std())):
        (row,) = rows_of(fit.summary(statistic), "t0").itertuples()
        assert (row.statistic, row.mean) == (statistic, pytest.approx(expected, rel=1e-6))


def test_population_moments_use_the_correlations_and_each_group():
    case = known("full")
    design, draws = case.hierarchy.design, case.draws
    correlation = np.zeros((2, 300, design.size, design.size))
    correlation[..., *np.tril_indices(design.size, -1)] = draws.correlation
    correlation += correlation.mT + np.eye(design.size)
    sd = draws.group_sd[..., design.term_of_coefficient]
    span, basis = design.spans["B"], design.free["B"].cell_basis
    covariance = (sd[..., None] * correlation * sd[..., None, :])[..., span, span]
    variance = np.einsum("ci,...ij,cj->...c", basis, covariance, basis)
    means, sds = (rows_of(case.fit.summary(name), "B") for name in ("mean", "sd"))
    for person, arm in enumerate(["drug", "control"]):
        centre = (draws.group_mean @ design.group_map[person].T)[..., span] @ basis.T
        population = stats.lognorm(np.sqrt(variance), scale=np.exp(centre))
        for table, expected in ((means, population.mean()), (sds, population.std())):
            rows = table[table["arm"] == arm]
            np.testing.assert_allclose(rows["mean"], expected.mean(axis=(0, 1)))
            np.testing.assert_allclose(rows["upper"], np.quantile(expected, 0.975, axis=(0, 1)))
            np.testing.assert_allclose(rows["r_hat"].iloc[0], az.rhat(expected[..., 0]))


@pytest.mark.parametrize(("centre", "sd"), [(-4.0, 0.5), (2.0, 2.0), (1.0, 5.0)])
def test_logit_moments_agree_with_adaptive_quadrature(centre, sd):
    def expect(function):
        return integrate.quad(
            lambda z: function(special.expit(centre + sd * z)) * stats.norm.pdf(z), -10, 10
        )[0]

    found = natural_moments(special.expit, np.array([centre]), np.array([sd]))
    mean = expect(lambda p: p)
    assert found["mean"][0] == pytest.approx(mean, abs=1e-5)
    assert found["sd"][0] == pytest.approx(expect(lambda p: (p - mean) ** 2) ** 0.5, abs=1e-5)


def test_levels_keep_their_type_and_order():
    table = known("full").fit.participants()
    assert table["participant"].cat.categories.tolist() == PEOPLE
    assert rows_of(table, "B")["speed"].tolist()[:2] == ["slow", "fast"]
    assert rows_of(table, "v")["match"].tolist()[:2] == [True, False]
    assert rows_of(table, "v")["speed"].isna().all()
    assert table["arm"].tolist() == [ARMS[name] for name in table["participant"]]
    assert known("covariates").fit.summary()["block"].dtype == "Int64"


def test_a_factor_named_like_an_estimate_keeps_its_own_column():
    fit = known("covariates").fit
    rows = rows_of(fit.summary(), "t0")
    assert rows["lower_level"].tolist() == [0, 1]
    assert (rows["lower"] < rows["mean"]).all()
    assert "lower_level" in fit.participants()


def test_trials_are_counted_by_cell():
    frame = study().frame
    table = known("partial").fit.participants()
    for row in rows_of(table, "B").itertuples():
        assert (
            row.trials == ((frame.participant == row.participant) & (frame.rule == row.rule)).sum()
        )
    assert rows_of(table, "B").query("participant == 'a' and rule == 'AND'")["trials"].sum() == 0
    table = known("covariates").fit.participants().query("participant == '9'")
    assert rows_of(table, "v")["trials"].tolist() == [48] * 6
    assert rows_of(table, "B")["trials"].tolist() == [16] * 3


def test_a_trial_counts_once_however_many_accumulators_share_the_cell():
    fit = make_known(br.Model("logical", formulas=["v ~ present"]), study(), (2, 20)).fit
    assert rows_of(fit.participants(), "v")["trials"].tolist() == [36] * 6 + [18] * 2


def test_fixed_cells_have_no_row():
    table = known("fixed").fit.summary()
    assert "A" not in set(table["parameter"])
    assert rows_of(table, "p")["rule"].tolist() == ["OR"]


def test_correlations_name_their_pairs():
    case = known("full")
    names = case.hierarchy.design.coefficient_names
    table = case.fit.correlations().set_index(["second", "first"])
    pairs = [(names[i], names[j]) for i, j in zip(*np.tril_indices(len(names), -1), strict=True)]
    assert len(table) == len(pairs)
    np.testing.assert_allclose(table.loc[pairs, "mean"], case.draws.correlation.mean(axis=(0, 1)))


@pytest.mark.parametrize(
    ("kind", "call", "message"),
    [
        ("partial", lambda fit: fit.summary("mode"), "statistic is one of"),
        ("partial", lambda fit: fit.summary(interval=95), "such as 0.95, not 95"),
        ("partial", lambda fit: fit.participants(interval="wide"), "interval"),
        ("partial", lambda fit: fit.correlations(), "covariance='full'"),
        ("none", lambda fit: fit.summary("mean"), "partial pooling"),
        ("alone", lambda fit: fit.summary("sd"), "two or more participants"),
    ],
)
def test_bad_requests_are_refused(kind, call, message):
    with pytest.raises(br.InputError, match=message):
        call(known(kind).fit)


def test_a_table_survives_csv(tmp_path):
    table = known("covariates").fit.participants()
    table.to_csv(tmp_path / "table.csv", index=False)
    text = pd.read_csv(tmp_path / "table.csv", dtype=str)
    assert set(text["participant"]) == set(PEOPLE)
    assert set(text["block"].dropna()) == {"1", "2", "3"}
    assert set(text["lower_level"].dropna()) == {"0", "1"}


def test_a_factor_that_does_not_apply_prints_blank_but_is_missing():
    fit = known("covariates").fit
    assert repr(fit).startswith("Fit of a logical model to 168 trials")
    for table in fit.summary(), fit.participants().round(2), fit.contrast("v", match=(True, False)):
        assert table.isna().any(axis=None)
        for shown in repr(table), table._repr_html_():
            assert "mean" in shown
            assert not any(mark in shown for mark in ("NaN", "<NA>", "&lt;NA"))
    assert "NaN" in repr(fit.summary().assign(r_hat=np.nan))
