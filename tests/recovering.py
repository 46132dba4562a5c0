"""Simulate one participant, fit them, and say how far each estimate is from the truth."""

import pandas as pd

import bayesrace as br
from bayesrace.design.levels import describe_cells

# With some 60 estimates in all, a right posterior puts one this far out once in 250 runs.
MOST_SDS = 4


def by(name, **values):
    levels = [{"yes": True, "no": False}[x] if name == "match" else x for x in values]
    return pd.DataFrame({name: levels, "value": values.values()})


def crossed(repeats, **levels):
    return pd.MultiIndex.from_product(levels.values(), names=levels).repeat(repeats).to_frame(False)


def errors_in_sds(model, trials, truth):
    """By parameter: the largest distance of a cell's posterior mean from the truth."""
    fit = model.fit(trials, seed=1, progress=False)
    assert fit.diagnostics.converged
    errors = {}
    for name, rows in fit.participants().groupby("parameter", sort=False, observed=True):
        true = truth[name]
        if isinstance(true, pd.DataFrame):
            keys = list(true.columns[:-1])
            true = true["value"].set_axis(describe_cells(true[keys]))[describe_cells(rows[keys])]
            true = true.to_numpy()
        errors[name] = float((abs(rows["mean"] - true) / rows["sd"]).max())
    return pd.Series(errors), fit


def assert_recovers(model, design, truth, **reading):
    trials = model.simulate(br.read_design(design, **reading), truth, seed=2)
    errors, fit = errors_in_sds(model, trials, truth)
    assert (errors < MOST_SDS).all(), errors
    return fit
