import numpy as np
import pandas as pd
import pytest
from scipy import stats
from test_results_draws import MODELS, PEOPLE, known, make_known, refit, study

import bayesrace as br
from bayesrace.results.quantities import truncated_mean

RULES, MATCH = ("AND", "OR"), (True, False)


def fit_of(model, trials=None):
    return make_known(model, trials or study(), shape=(2, 100), spread=0.2).fit


@pytest.fixture(scope="module")
def final():
    return fit_of(br.Model.load("logical-breaking-or"))


@pytest.fixture(scope="module")
def capacity():
    return fit_of(br.Model.load("logical-breaking-or-capacity"))


def cell(fit, name, label):
    """By draw, the group's value and then each participant's, straight from the posterior."""
    posterior = fit.datatree["posterior"]
    group = posterior[f"{name}_group"].sel({f"{name}_group_cell": label}).values
    people = posterior[name].sel({f"{name}_cell": label}).values
    return np.column_stack([group.ravel(), people.reshape(group.size, -1)])


def assert_describes(table, draws, interval=0.95):
    lower, upper = np.quantile(draws, [0.5 - interval / 2, 0.5 + interval / 2], axis=0)
    expected = {
        "mean": draws.mean(0),
        "sd": draws.std(0, ddof=1),
        "lower": lower,
        "upper": upper,
        "p_positive": (draws > 0).mean(0),
        "p_negative": (draws < 0).mean(0),
    }
    np.testing.assert_allclose(table[list(expected)], pd.DataFrame(expected), atol=1e-10)


def thresholds(fit):
    return [cell(fit, "B", f"accumulator={a}, rule={r}") for r in RULES for a in ("yes", "no")]


def test_caution_averages_over_accumulators_on_the_natural_scale(final):
    yes_and, no_and, yes_or, no_or = thresholds(final)
    table = final.contrast("B", rule=RULES, interval=0.8)
    assert_describes(table, (yes_and + no_and - yes_or - no_or) / 2, 0.8)
    assert table["participant"].isna().tolist() == [True] + [False] * 4
    assert table["participant"].tolist()[1:] == PEOPLE
    assert table["trials"].tolist()[1:] == [24, 24, 24, 0]
    assert table.loc[0, ["contrast", "averaged_over", "statistic"]].tolist() == [
        "rule (AND - OR)",
        "accumulator",
        "from each cell's population median",
    ]


def test_two_pairs_give_the_interaction_and_one_level_selects(final):
    yes_and, no_and, yes_or, no_or = thresholds(final)
    bias = final.contrast("B", accumulator=("yes", "no"), rule=RULES)
    assert_describes(bias, (yes_and - no_and) - (yes_or - no_or))
    assert_describes(final.contrast("B", {"rule": ["OR", "AND"]}, accumulator="no"), no_or - no_and)
    assert_describes(final.contrast("B", rule="OR"), (yes_or + no_or) / 2)


@pytest.mark.parametrize("name", ["v", "mean_rate"])
def test_quality_finds_match_in_the_cells(final, name):
    def rate(accumulator, present, rule):
        v = cell(final, "v", f"accumulator={accumulator}, present={present}, rule={rule}")
        matches = (accumulator == "yes") == present
        sv = 1.0 if matches else cell(final, "sv", f"match=False, rule={rule}")
        return v if name == "v" else v + sv * stats.norm.pdf(v / sv) / stats.norm.cdf(v / sv)

    quality = {
        (rule, present): (rate("yes", present, rule) - rate("no", present, rule)) * sign
        for rule in RULES
        for present, sign in ((True, 1), (False, -1))
    }
    split = final.contrast(name, match=MATCH, by=["rule", "present"])
    for (rule, present), draws in quality.items():
        assert_describes(split[(split["rule"] == rule) & (split["present"] == present)], draws)
    by_rule = {rule: (quality[rule, True] + quality[rule, False]) / 2 for rule in RULES}
    assert_describes(final.contrast(name, match=MATCH, rule=RULES), by_rule["AND"] - by_rule["OR"])


def test_the_truncated_mean_holds_in_both_tails():
    v = np.array([-20.0, -2, 0, 3, 200])
    np.testing.assert_allclose(truncated_mean(v, 2.0), stats.truncnorm.mean(-v / 2, np.inf, v, 2))
    np.testing.assert_allclose(truncated_mean(np.array(-1e3), 1.0), 1e-3, rtol=1e-5)


def test_the_mean_rate_follows_the_model():
    fit = fit_of(br.Model("logical", drift="untruncated"))
    np.testing.assert_array_equal(
        *(fit.contrast(x, match=MATCH)["mean"] for x in ("v", "mean_rate"))
    )
    with pytest.raises(br.InputError, match="truncates the sum"):
        fit_of(br.Model("coactive")).contrast("mean_rate", match=MATCH)


def test_fixed_cells_take_part_at_their_value(final):
    assert_describes(final.contrast("p", rule=RULES), 1 - cell(final, "p", "rule=OR"))
    assert_describes(known("fixed").fit.contrast("A"), np.full((600, 5), 0.4))


def test_what_a_formula_makes_zero_has_no_sign():
    fit = fit_of(br.Model("logical", formulas=["v ~ match + rule"]))
    assert_describes(fit.contrast("v", match=MATCH, rule=RULES), np.zeros((200, 5)))


def test_empty_cells_are_never_averaged_over(capacity):
    with pytest.raises(br.InputError, match="different levels of present"):
        capacity.contrast("v", n_present=(2, 1))
    with pytest.raises(br.InputError, match="lack some of the cells"):
        capacity.contrast("v", n_present=(2, 1), present=False)
    table = capacity.contrast("v", n_present=(2, 1), accumulator="yes", rule="OR", by="present")
    label = "accumulator=yes, present=True, n_present={}, rule=OR"
    assert_describes(
        table, cell(capacity, "v", label.format(2)) - cell(capacity, "v", label.format(1))
    )
    assert table["present"].tolist() == [True] * 5


def test_a_nested_factor_is_averaged_within_each_side():
    design = study().frame.assign(lower=lambda frame: frame["lower"] * frame["block"].clip(upper=2))
    trials = br.Trials(design, study().channels)
    fit = fit_of(br.Model("logical", formulas=["v ~ accumulator * signal"]), trials)
    absent, low, high = (cell(fit, "v", f"accumulator=yes, signal={level}") for level in range(3))
    assert_describes(fit.contrast("v", present=MATCH, accumulator="yes"), (low + high) / 2 - absent)


def test_groups_are_contrasted_for_the_group_alone():
    fit = known("full").fit
    group = fit.datatree["posterior"]["B_group"].stack(sample=("chain", "draw")).to_pandas()
    drug, control = (group.filter(like=f"arm={arm}", axis=0).mean() for arm in ("drug", "control"))
    assert_describes(fit.contrast("B", arm=("drug", "control")), (drug - control).values[:, None])
    everyone = fit.contrast("B", rule=RULES, by="arm")
    assert everyone["arm"].tolist() == ["control", "drug", "drug", "control", "drug", "control"]
    treated = fit.contrast("B", rule=RULES, arm="drug")
    assert treated["participant"].tolist()[1:] == ["9", "b"]
    np.testing.assert_allclose(treated["mean"], everyone.query("arm == 'drug'")["mean"])


def test_groups_need_pooling():
    fit = fit_of(br.Model("logical", formulas=["B ~ rule + arm"], pooling="none"))
    with pytest.raises(br.InputError, match="without pooling has no groups"):
        fit.contrast("B", arm=("drug", "control"))


@pytest.mark.parametrize("kind", MODELS)
def test_splitting_by_every_factor_gives_the_fits_own_tables(kind):
    fit, design = known(kind).fit, known(kind).hierarchy.design
    for name in ("v", "B", "t0"):
        parameter = design.free[name]
        table = fit.contrast(name, by=[*parameter.between_columns, *parameter.within_columns])
        rows = pd.concat([fit.summary(), fit.participants()]).query("parameter == @name")
        np.testing.assert_allclose(table[["mean", "upper"]], rows[["mean", "upper"]], atol=1e-10)


def test_the_order_of_the_posterior_does_not_matter(final):
    posterior = final.datatree["posterior"].to_dataset()
    order = {"B_cell": [2, 0, 3, 1], "B_group_cell": [1, 3, 2, 0], "participant": [3, 1, 0, 2]}
    with pytest.warns(br.ConvergenceWarning):
        table = refit(final, posterior=posterior.isel(order)).contrast("B", rule=RULES)
    pd.testing.assert_frame_equal(table, final.contrast("B", rule=RULES))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("b", {}, "has no 'b'. Choose from v, sv, B"),
        ("B", {"rule": ("AND", "or")}, "no level 'or', only AND, OR"),
        ("B", {"rule": ("OR", "OR")}, "two different levels"),
        ("B", {"rule": {"AND", "OR"}}, "two different levels"),
        ("B", {"rule": RULES, "by": "rule"}, "named twice"),
        ("B", {"match": MATCH}, "no cells by 'match'.*accumulator, rule"),
        ("t0", {"by": "session"}, "no cells by 'session'"),
        ("B", {"participant": "a"}, "their own rows"),
        ("B", {"by": 3}, "by is the name of a factor"),
        ("B", {"interval": 95}, "between 0 and 1"),
    ],
)
def test_bad_requests_name_their_fault(final, name, options, message):
    with pytest.raises(br.InputError, match=message):
        final.contrast(name, **options)
