"""The variants that the paper mentions besides its eight models."""

from itertools import product

import pytest
from test_results_draws import study

import bayesrace as br

ACCUMULATORS, RULES = ("yes", "no"), ("AND", "OR")


def cells(name, parameter, trials=None):
    design = br.Model.load(name).design(trials or study()).parameters[parameter]
    return set(design.cells.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("logical-following-joint-positions", 16),
        ("logical-following-separate-positions", 26),
        ("logical-breaking-or", 20),
        ("logical-breaking-or-capacity", 24),
    ],
)
def test_parameter_counts(name, count):
    assert br.Model.load(name, lapse=False).count_parameters(study()) == count


def test_each_position_has_its_own_rates():
    factors = ACCUMULATORS, (True, False), ("lower", "upper")
    assert cells("logical-following-joint-positions", "v") == set(product(*factors))
    assert cells("logical-following-separate-positions", "v") == set(product(*factors, RULES))


def test_the_final_model_leaves_nothing_of_rule_breaking_free_under_and():
    assert cells("logical-breaking-or", "p") == cells("logical-breaking-or", "q") == {("OR",)}
    under_and = study().subset("rule == 'AND'")
    assert br.Model.load("logical-breaking-or", lapse=False).count_parameters(under_and) == 9


def test_capacity_has_a_rate_for_each_cell_that_can_occur():
    possible = [(True, 1), (True, 2), (False, 0), (False, 1)]
    expected = {(a, *display, rule) for a, display, rule in product(ACCUMULATORS, possible, RULES)}
    assert cells("logical-breaking-or-capacity", "v") == expected
