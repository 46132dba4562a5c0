"""Our posterior of the Forstmann data beside EMC2's, in EMC2's parameterisation."""

import numpy as np
import pandas as pd

import bayesrace as br
from bayesrace.results.draws import count_draws, recover_coefficients
from benchmarks import workloads
from benchmarks.measuring import in_processes, measured_fit
from benchmarks.options import parser_for
from benchmarks.reporting import Table, heading, note

# EMC2's group means are N(0, 1), and its group SDs half-t(2, 0.3), whose mean is 0.42. Our effects
# are half its differences, and our average B is a sum of its four coefficients. Prior cannot give
# the half-t's tail, its uniform correlations, or its bound of 0.05 s on t0.
_SPREADS = {"effect_sd": 0.5, "between_sd": 0.42, "between_effect_sd": 0.21}
_NEAREST_PRIORS = {
    "v": br.Prior(0, 1, **_SPREADS),
    "B": br.Prior(1, 1.2, **_SPREADS),
    **dict.fromkeys(("sv", "A", "t0"), br.Prior(1, 1, **_SPREADS)),
}
VARIANTS = {
    "diagonal": {"covariance": "diagonal"},
    "full": {"covariance": "full"},
    "full-no-lapse": {"covariance": "full", "lapse": False},
    "nearest": {"covariance": "full", "lapse": False, "priors": _NEAREST_PRIORS},
}


def main():
    options = parser_for(__doc__, only=VARIANTS, jobs=2).parse_args()
    heading("Forstmann: our posterior beside EMC2's")
    note("The mismatching sv is 1. `nearest` has no lapse, and priors as near to EMC2's as can be.")
    theirs = {
        "group": workloads.reference("forstmann_emc2_group.csv").set_index(["level", "parameter"]),
        "people": workloads.reference("forstmann_emc2_participants.csv").set_index(
            ["parameter", "participant"]
        ),
    }
    table, ours = Table("Fit", "Converged", "R-hat", "Bulk ESS", "Divergences", "CPU s"), {}
    results = in_processes(_fit, [(name,) for name in options.only], options.jobs)
    for name, (found, estimates) in zip(options.only, results, strict=True):
        table.row(
            name,
            found.converged,
            f"{found.r_hat:.3f}",
            found.ess_bulk,
            found.divergences,
            found.cpu,
        )
        ours[name] = estimates
    _report_group(theirs["group"], {name: fit["group"] for name, fit in ours.items()})
    people = {name: fit["people"].loc[theirs["people"].index] for name, fit in ours.items()}
    _report_people(theirs["people"], people)
    _report_scale_free(theirs["people"], people)


def _fit(variant):
    model, trials = workloads.forstmann(scale="mismatch", **VARIANTS[variant])
    fit, found = measured_fit(model, trials, 1, cores=1)
    design, posterior = model.design(trials), fit.datatree["posterior"].to_dataset()
    draws, conversion = count_draws(posterior), _conversion(design)
    matrix, names = conversion.to_numpy(), list(conversion.index)
    mean = posterior["group_mean"].to_numpy().reshape(draws, -1) @ matrix.T
    sd = np.sqrt(np.einsum("ij,djk,ik->di", matrix, _covariance(design, posterior), matrix))
    people = recover_coefficients(design, posterior, np.arange(draws)) @ matrix.T
    return found, {
        "group": _moments(np.stack([mean, sd], 1), ["group_mean", "group_sd"], names),
        "people": _moments(people.swapaxes(1, 2), names, trials.participants),
    }


def _conversion(design):
    """EMC2's parameters as rows of weights on our coefficients."""

    def cell(name, **levels):
        parameter, weights = design.free[name], np.zeros(design.size)
        chosen = (parameter.cells[list(levels)] == pd.Series(levels)).all(axis=1)
        (weights[design.spans[name]],) = parameter.cell_basis[chosen]
        return weights

    match, mismatch = cell("v", match=True), cell("v", match=False)
    baseline = cell("B", emphasis="speed", accumulator="left")
    rows = {
        "v": (match + mismatch) / 2,
        "v_lMd": match - mismatch,
        "sv_lMTRUE": cell("sv", match=True),
        "B": baseline,
        "B_Eneutral": cell("B", emphasis="neutral", accumulator="left") - baseline,
        "B_Eaccuracy": cell("B", emphasis="accuracy", accumulator="left") - baseline,
        "B_lRright": cell("B", emphasis="speed", accumulator="right") - baseline,
        "A": cell("A"),
        "t0": cell("t0"),
    }
    return pd.DataFrame(rows).T


def _covariance(design, posterior):
    draws = count_draws(posterior)
    sd = posterior["group_sd"].to_numpy().reshape(draws, -1)[:, design.term_of_coefficient]
    correlation = np.tile(np.eye(design.size), (draws, 1, 1))
    if "correlation" in posterior:
        i, j = np.tril_indices(design.size, -1)
        pairs = posterior["correlation"].to_numpy().reshape(draws, -1)
        correlation[:, i, j] = correlation[:, j, i] = pairs
    return correlation * sd[:, :, None] * sd[:, None, :]


def _moments(draws, *labels):
    moments = {"mean": draws.mean(axis=0).ravel(), "sd": draws.std(axis=0).ravel()}
    return pd.DataFrame(moments, pd.MultiIndex.from_product(labels))


def _distance(ours, theirs):
    return (ours["mean"] - theirs["mean"]) / theirs["sd"]


def _report_group(theirs, ours):
    note("Group: posterior mean ± SD (difference from EMC2, in its posterior SDs).")
    table = Table("Level", "Parameter", "EMC2", *ours)
    for key, reference in theirs.iterrows():
        rows = [fit.loc[key] for fit in ours.values()]
        cells = [f"{_estimate(row)} ({_distance(row, reference):+.1f})" for row in rows]
        table.row(*key, _estimate(reference), *cells)


def _estimate(row):
    return f"{row['mean']:.2f} ± {row['sd']:.2f}"


def _report_people(theirs, ours):
    note("Participants: correlation with EMC2's means (RMS difference, in its posterior SDs).")
    table = Table("Parameter", *ours)
    for name, reference in theirs.groupby(level=0, sort=False):
        cells = []
        for fit in ours.values():
            rows = fit.loc[reference.index]
            distance = np.sqrt((_distance(rows, reference) ** 2).mean())
            cells.append(f"{rows['mean'].corr(reference['mean']):.2f} ({distance:.1f})")
        table.row(name, *cells)


def _report_scale_free(theirs, ours):
    note(
        "Quantities free of the evidence scale, at each participant's posterior means (all that "
        "the reference holds): the median over participants (correlation with EMC2)."
    )
    means = {name: fit["mean"].unstack(0) for name, fit in {"EMC2": theirs, **ours}.items()}
    reference, *others = map(_scale_free, means.values())
    table = Table("Quantity", *means)
    for name, column in reference.items():
        cells = [f"{fit[name].median():.3f} ({fit[name].corr(column):.2f})" for fit in others]
        table.row(name, f"{column.median():.3f}", *cells)
    note("The scale ridge: correlations over participants' posterior means, within each fit.")
    table = Table("Pair", *means)
    for first, second in (("B", "v"), ("B", "sv_lMTRUE"), ("B", "A"), ("B", "t0")):
        cells = [f"{fit[first].corr(fit[second]):.2f}" for fit in means.values()]
        table.row(f"{first} with {second}", *cells)


def _scale_free(means):
    B, A, sv, t0 = (np.exp(means[name]) for name in ("B", "A", "sv_lMTRUE", "t0"))
    matching_rate = means["v"] + means["v_lMd"] / 2
    decision_time = (B + A / 2) / matching_rate
    return {
        "matching v / sv": matching_rate / sv,
        "A / (A + B)": A / (A + B),
        "decision time, (B + A/2) / matching v": decision_time,
        "t0": t0,
        "t0 + decision time": t0 + decision_time,
        "B under accuracy / B under speed": np.exp(means["B_Eaccuracy"]),
    }


if __name__ == "__main__":
    main()
