"""Files of format 1 open whole, and give what they gave when they were written."""

import json

import h5py
import pytest
import xarray as xr
from format_1.make import FOLDER, describe

import bayesrace as br

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayesrace.ConvergenceWarning", "ignore::bayesrace.ReliabilityWarning"
)


def assert_holds(found, recorded, place):
    """A later release may add a setting or a column, but may not change or lose one."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_holds(found[key], value, f"{place}/{key}")
    elif isinstance(recorded, list):
        for index, pair in enumerate(zip(found, recorded, strict=True)):
            assert_holds(*pair, f"{place}/{index}")
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=1e-8, abs=1e-10), place
    else:
        assert found == recorded, place


@pytest.mark.parametrize("kind", ["bayes", "ml"])
def test_a_file_gives_its_recorded_results(kind):
    with h5py.File(FOLDER / f"{kind}.nc") as file:
        assert file.attrs["bayesrace_format"] == 1
    recorded = json.loads((FOLDER / f"{kind}.json").read_text(encoding="utf-8"))
    assert_holds(describe(br.load(FOLDER / f"{kind}.nc")), recorded, kind)


def test_the_draws_still_give_the_stored_scores():
    stored = br.load(FOLDER / "bayes.nc")
    afresh = br.Fit(stored.model, stored.hierarchy, stored.datatree, stored.diagnostics)
    xr.testing.assert_allclose(afresh.scores, stored.scores, rtol=1e-6)
