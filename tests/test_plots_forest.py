import numpy as np
import pytest
from test_results_draws import PEOPLE, known

import bayesrace as br


def drawn(ax, *kinds):
    """Rows of (place, lower, mean, upper), from the top."""
    ends = [s for c in ax.collections if c.get_label() in kinds for s in c.get_segments()]
    means = [x for line in ax.lines if line.get_label() in kinds for x in line.get_xdata()]
    return np.array(sorted((a[1], a[0], x, b[0]) for (a, b), x in zip(ends, means, strict=True)))


def test_the_default_shows_the_free_cells_of_p_and_q():
    figure = known("fixed").fit.plot_forest()
    assert [ax.get_title() for ax in figure.axes] == ["p: rule=OR", "q"]
    assert "(lower)" in figure.axes[1].get_xlabel()
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_each_interval_is_the_tables_on_the_row_of_its_name():
    fit = known("full").fit
    figure = fit.plot_forest("B", interval=0.8)
    (ax,) = (ax for ax in figure.axes if ax.get_title() == "B: rule=AND, speed=fast")
    names = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    assert names == [*PEOPLE, "arm=control", "arm=drug"]
    query, ends = (
        "parameter == 'B' and rule == 'AND' and speed == 'fast'",
        ["lower", "mean", "upper"],
    )
    expected = [t.query(query)[ends] for t in (fit.participants(0.8), fit.summary(interval=0.8))]
    rows = drawn(ax, "participants", "unseen", "group")
    np.testing.assert_allclose(rows, np.column_stack([ax.get_yticks(), np.vstack(expected)]))
    assert drawn(ax, "unseen")[:, 0].tolist() == [PEOPLE.index("a")]


def test_without_rule_breaking_it_shows_everything_and_names_the_group_figure():
    fit = known("alone").fit
    figure = fit.plot_forest()
    assert len(figure.axes) == len(fit.summary())
    assert "Group (link-scale average)" in [text.get_text() for text in figure.legends[0].texts]


@pytest.mark.parametrize("parameters", ["A", ["p", "rho"], [], 3])
def test_only_free_parameters_can_be_shown(parameters):
    with pytest.raises(br.InputError, match="free parameters, v, sv, B, t0, p, q, lapse"):
        known("fixed").fit.plot_forest(parameters)
