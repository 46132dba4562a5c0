"""A user's accumulator in saved fits and in other processes."""

import numpy as np
import pandas as pd
import pytest
from test_custom_definition import TWICE_AS_FAST, define

import bayesrace as br
from bayesrace.numerics.accumulators import ACCUMULATORS


@pytest.fixture
def study():
    define()
    model = br.Model("race", accumulator="mine", formulas=["r ~ match"], fixed=["lapse = 0.01"])
    design = pd.DataFrame({"participant": np.repeat(["a", "b"], 100), "stimulus": ["x", "y"] * 100})
    rates = pd.DataFrame({"match": [True, False], "value": [4, 1]})
    yield model, model.simulate(design, {"r": rates, "t0": 0.2, "lapse": 0}, seed=1)
    ACCUMULATORS.pop("mine", None)


@pytest.mark.filterwarnings("ignore::bayesrace.errors.ConvergenceWarning")
def test_a_file_needs_the_definition_that_it_was_fitted_with(study, tmp_path):
    model, trials = study
    fit, path = model.fit_ml(trials, seed=1, starts=1, progress=False), tmp_path / "fit.nc"
    fit.save(path)
    del ACCUMULATORS["mine"]
    with pytest.raises(br.InputError, match=r"'mine', which is not defined.*define_accumulator"):
        br.load(path)
    define(**TWICE_AS_FAST)
    with pytest.raises(br.InputError, match="different definition"):
        br.load(path)
    del ACCUMULATORS["mine"]
    define()
    assert br.load(path).estimates.equals(fit.estimates)


@pytest.mark.filterwarnings("ignore::bayesrace.errors.ConvergenceWarning")
def test_workers_are_sent_the_definition(study):
    model, trials = study
    here, there = (
        model.fit_ml(trials, seed=1, starts=1, progress=False, executor=count) for count in (1, 2)
    )
    assert here.estimates.equals(there.estimates)
