import numpy as np
import pandas as pd
import pytest
from test_results_draws import TRUTH, known, make_known, study

import bayesrace as br

CAUSES = {
    "p_followed": {"p": 1, "q": 0.5, "lapse": 0},
    "p_only_lower": {"p": 0, "q": 1, "lapse": 0},
    "p_only_upper": {"p": 0, "q": 0, "lapse": 0},
    "p_lapse": {"p": 0.5, "q": 0.5, "lapse": 1},
}
# Four standard errors: the tests make some tens of comparisons.
LIMIT = 4


@pytest.mark.parametrize(
    ("architecture", "drift"), [("logical", "truncated"), ("coactive", "untruncated")]
)
def test_probabilities_are_calibrated_on_trials_of_known_cause(architecture, drift):
    rng, n = np.random.default_rng(0), 20_000
    design = pd.DataFrame(rng.integers(2, size=(n, 2)), columns=["lower", "upper"])
    design = design.assign(rule=rng.choice(["AND", "OR"], n))
    fixed = ["v[match=True] = 3", "v[match=False] = 0.5", "sv = 1", "B = 1", "A = 0.5", "t0 = 0.2"]
    fixed += ["p[rule=AND] = 0.9", "p[rule=OR] = 0.6", "lapse = 0.1"]
    model = br.Model(architecture, rule_breaking=True, drift=drift, fixed=fixed, scale="none")
    blank = br.read_design(design, channels=["lower", "upper"])
    q = make_known(model, blank, (2, 50), 1e-9).fit.summary()["mean"].item()
    p = np.where(design["rule"] == "AND", 0.9, 0.6)
    chances = np.column_stack([0.9 * p, 0.9 * (1 - p) * q, 0.9 * (1 - p) * (1 - q), [0.1] * n])
    happened = rng.multinomial(1, chances).astype(bool)
    rt, response = np.empty(n), np.empty(n, dtype=int)
    for index, values in enumerate(CAUSES.values()):
        rows = happened[:, index]
        frame = model.simulate(blank, TRUTH | values, seed=index + 1).frame[rows]
        rt[rows], response[rows] = frame["rt"], frame["response"].cat.codes

    fit = make_known(model, blank.with_outcomes(rt, response), (2, 50), 1e-9).fit
    table = fit.classify_trials(draws=2)
    np.testing.assert_allclose(table[list(CAUSES)].sum(axis=1), 1)
    for index, name in enumerate(CAUSES):
        said, truth = table[name], happened[:, index]
        for _, rows in said.groupby(pd.qcut(said.rank(method="first"), 4), observed=True):
            error = np.sqrt((rows * (1 - rows)).sum())
            assert abs(truth[rows.index].sum() - rows.sum()) <= LIMIT * error + 1
        # Each rule's base rate would be calibrated too, but would say less.
        assert ((said - truth) ** 2).mean() < ((chances[:, index] - truth) ** 2).mean()


def test_each_draw_is_normalised_before_averaging():
    model = br.Model("logical", formulas=["v ~ match", "B ~ 1", "A ~ 1"], fixed=["sv = 1"])
    fit = make_known(model, study(), (2, 10), spread=0.5).fit
    frame = study().frame
    lapse = fit.datatree["posterior"]["lapse"].values[..., frame["participant"].cat.codes, 0]
    guess = 0.5 / (1 + frame["rt"].to_numpy()) ** 2
    expected = (lapse * guess / np.exp(fit.log_likelihood().values)).mean(axis=(0, 1))
    table = fit.classify_trials()
    np.testing.assert_allclose(table["p_lapse"], expected, rtol=1e-9)
    pd.testing.assert_frame_equal(table.drop(columns=["p_followed", "p_lapse"]), frame)


def test_a_rule_that_is_fixed_as_followed_is_never_broken():
    table = known("fixed").fit.classify_trials(draws=10)
    broke = table["p_only_lower"] + table["p_only_upper"]
    assert (broke[table["rule"] == "AND"] == 0).all()
    assert broke[table["rule"] == "OR"].mean() > 0.01


def test_a_model_with_one_cause_is_refused():
    fit = make_known(br.Model("logical", lapse=False), study(), (2, 10)).fit
    with pytest.raises(br.InputError, match="rule_breaking=True, lapse=True or omission=True"):
        fit.classify_trials()
