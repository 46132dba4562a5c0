"""The kernel against independently computed tables."""

import numpy as np
import pandas as pd
import pytest
from conformance.exact import assert_close
from conformance.setups import bind, by_slot, lone_accumulator

from bayesrace.numerics.wiring import Wiring

TOLERANCE = 1e-8


@pytest.mark.parametrize("drift", ["truncated", "untruncated"])
@pytest.mark.parametrize(
    ("which", "column"), list(enumerate(["log_pdf", "log_cdf", "log_survival"]))
)
def test_every_accumulator_row(reference_dir, drift, which, column):
    table = pd.read_csv(reference_dir / "lba_accumulator.csv")
    assert set(table.drift) == {"truncated", "untruncated"}
    rows = table[table.drift == drift]
    wiring = lone_accumulator("lba", drift == "truncated")
    values = rows.assign(t0=0.0)[["v", "sv", "B", "A", "t0"]].to_numpy()
    together = bind(wiring, rows.t, which, condition=np.arange(len(rows)))
    assert_close(together.pointwise(values.ravel()), rows[column], TOLERANCE)
    # Alone, no neighbour sends a row down the log-space path.
    alone = [bind(wiring, t, which).pointwise(x)[0] for t, x in zip(rows.t, values, strict=True)]
    assert_close(alone, rows[column], TOLERANCE)


def integration_likelihood(row, rule_breaking):
    wiring = Wiring(
        row.architecture, 2, 2, truncated=row.drift == "truncated", rule_breaking=rule_breaking
    )
    present = np.array([[row.lower], [row.upper]]) != 0
    parameters = row._asdict() | {
        "v": np.where(
            present, [row.v_yes_present, row.v_no_present], [row.v_yes_absent, row.v_no_absent]
        ),
        "sv": np.where(present, [row.sv_match, 1], [1, row.sv_match]),
        "B": [row.B_yes, row.B_no],
    }
    likelihood = bind(wiring, row.rt, ["yes", "no"].index(row.response), row.rule)
    return likelihood.pointwise(by_slot(wiring, parameters))[0]


@pytest.mark.parametrize("rule_breaking", [True, False])
def test_every_integration_row(reference_dir, rule_breaking):
    rows = pd.read_csv(reference_dir / "integration_models.csv")
    rows = rows if rule_breaking else rows[rows.p == 1]
    assert len(rows) > 0
    actual = [integration_likelihood(row, rule_breaking) for row in rows.itertuples()]
    assert_close(actual, rows.log_likelihood, TOLERANCE)
