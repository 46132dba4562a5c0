"""Tidy tables of a posterior, on the natural scale, with a row per free cell."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.design.design import Design
from bayesrace.design.fixing import fixed_values
from bayesrace.design.levels import describe_cells, distinct, is_factor
from bayesrace.design.parameter import ParameterDesign
from bayesrace.errors import InputError, check_probability, listing
from bayesrace.inference.diagnostics import convergence_table
from bayesrace.inference.labelling import group_cells, pair_label
from bayesrace.model.priors import Hierarchy
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.links import LINKS
from bayesrace.results.draws import Labels, count_draws, participant_labels, positions, select
from bayesrace.results.population import link_scale_sd, natural_moments

_STATISTICS = ("median", "mean", "sd")
_CHECKS = ["ess_bulk", "r_hat"]
_OWN_COLUMNS = ("parameter", "statistic", "trials", "mean", "sd", "lower", "upper", *_CHECKS)
# Without a population there is no median over it, and `<name>_group` holds these instead.
STAND_INS = {"none": "link-scale average", "complete": "shared value"}


@dataclass(frozen=True)
class Tables:
    """The tables of one posterior, given its `convergence_table` and the intervals' probability."""

    hierarchy: Hierarchy
    posterior: xr.Dataset
    convergence: pd.DataFrame
    interval: float

    def __post_init__(self) -> None:
        check_probability("interval", self.interval)

    def group(self, statistic: str) -> pd.DataFrame:
        rows, estimates = self.group_rows(statistic), []
        for name, parameter in self.hierarchy.design.free.items():
            if statistic == "median":
                estimates.append(self._stored(f"{name}_group", self._group_labels(parameter)))
            else:
                estimates.append(self.derived(self.group_draws(parameter, statistic)))
        return rows.join(pd.concat(estimates, ignore_index=True))

    def participants(self) -> pd.DataFrame:
        design = self.hierarchy.design
        estimates = [
            self._stored(name, participant_labels(design, parameter))
            for name, parameter in design.free.items()
        ]
        return self.participant_rows().join(pd.concat(estimates, ignore_index=True))

    def group_rows(self, statistic: str) -> pd.DataFrame:
        """The columns of `group` that do not depend on the draws."""
        pooling = self.hierarchy.pooling
        if statistic not in _STATISTICS:
            raise InputError(
                f"statistic is one of {listing(map(repr, _STATISTICS))}, not {statistic!r}."
            )
        if statistic != "median" and pooling != "partial":
            raise InputError(
                f"Only partial pooling of two or more participants estimates a population's "
                f"{statistic}. For this fit, use summary() or participants()."
            )
        free = self.hierarchy.design.free
        cells = {name: group_cells(parameter, pooling) for name, parameter in free.items()}
        return stack_cells(cells).assign(statistic=STAND_INS.get(pooling, statistic))

    def participant_rows(self) -> pd.DataFrame:
        """The columns of `participants` that do not depend on the draws."""
        design = self.hierarchy.design
        people = group_level_predictors(design)
        cells, counts = {}, []
        for name, parameter in design.free.items():
            own = people.drop(columns=parameter.within_columns, errors="ignore")
            cells[name] = own.merge(parameter.cells, how="cross")
            counts.append(count_trials(design, parameter, cells[name]))
        return stack_cells(cells).assign(trials=np.concatenate(counts))

    def group_draws(self, parameter: ParameterDesign, statistic: str) -> Floats:
        """By draw, and by the parameter's own `group_rows`."""
        median = select(self.posterior, f"{parameter.name}_group", self._group_labels(parameter))
        if statistic == "median":
            return median
        link = LINKS[parameter.parameter.link]
        sd = link_scale_sd(self.hierarchy, self.posterior, parameter.name)
        in_each_group = np.tile(sd, median.shape[1] // sd.shape[1])
        return natural_moments(link.inverse, link.forward(median), in_each_group)[statistic]

    def participant_draws(self, parameter: ParameterDesign) -> Floats:
        """By draw, and by the parameter's own `participant_rows`."""
        labels = participant_labels(self.hierarchy.design, parameter)
        return select(self.posterior, parameter.name, labels).reshape(
            count_draws(self.posterior), -1
        )

    def correlations(self) -> pd.DataFrame:
        if not self.hierarchy.correlated:
            raise InputError(
                "This fit estimates no correlations. That needs covariance='full', partial "
                "pooling, and two or more participants and coefficients."
            )
        names = self.hierarchy.design.coefficient_names
        pairs = pd.DataFrame(combinations(names, 2), columns=["first", "second"])
        labels = [pair_label(*pair) for pair in combinations(names, 2)]
        return pairs.join(self._stored("correlation", {"pair": labels}))

    def _group_labels(self, parameter: ParameterDesign) -> Labels:
        cells = group_cells(parameter, self.hierarchy.pooling)
        return {f"{parameter.name}_group_cell": describe_cells(cells)}

    def _stored(self, name: str, labels: Labels) -> pd.DataFrame:
        """A row per element of one of the posterior's variables, whose checks are known."""
        draws = select(self.posterior, name, labels)
        places = np.ix_(*(positions(self.posterior, dim, labels[dim]) for dim in labels))
        rows = np.ravel_multi_index(places, self.posterior[name].shape[2:]).ravel()
        checks = self.convergence[self.convergence["variable"] == name].iloc[rows]
        return self._describe(draws.reshape(len(draws), -1), checks)

    def derived(self, draws: Floats) -> pd.DataFrame:
        """A row per column of draws that were computed from the posterior's."""
        by_chain = draws.reshape(self.posterior.sizes["chain"], -1, draws.shape[1])
        checks = convergence_table(xr.Dataset({"derived": (("chain", "draw", "cell"), by_chain)}))
        return self._describe(draws, checks)

    def _describe(self, draws: Floats, checks: pd.DataFrame) -> pd.DataFrame:
        lower, upper = np.quantile(draws, [(1 - self.interval) / 2, (1 + self.interval) / 2], 0)
        moments = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1)}
        table = pd.DataFrame(moments | {"lower": lower, "upper": upper})
        return table.join(checks[_CHECKS].reset_index(drop=True))


def group_level_predictors(design: Design) -> pd.DataFrame:
    """A row per participant, in order, with their value of each group-level predictor."""
    names = [name for parameter in design.free.values() for name in parameter.between_columns]
    return distinct(design.binding.conditions.frame, [*dict.fromkeys(["participant", *names])])[0]


def clear_of(reserved: Collection[str], names: Sequence[str]) -> list[str]:
    """The user's column names, with `_level` added to any that a table needs for itself."""
    cleared: list[str] = []
    for name in names:
        free = name
        while free in reserved or (free != name and free in (*names, *cleared)):
            free += "_level"
        cleared.append(free)
    return cleared


def stack_cells(cells: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Every parameter's cells in turn. A factor is missing where a parameter does not use it."""
    nullable = [
        frame.astype(dict.fromkeys(frame.select_dtypes("integer"), "Int64"))
        for frame in cells.values()
    ]
    table = pd.concat(nullable, ignore_index=True)
    table = table[sorted(table, key=lambda name: name == "participant")]
    table.columns = clear_of(_OWN_COLUMNS, list(table))
    table.insert(0, "parameter", [name for name, frame in cells.items() for _ in frame.index])
    return table


def count_trials(
    design: Design, parameter: ParameterDesign, cells: pd.DataFrame, *, fixed_too: bool = False
) -> Indices:
    """How many of a participant's trials have each cell among their accumulators.

    `cells` has `participant`, and any columns that tell one of their cells from another.
    """
    conditions = design.binding.conditions
    rows = conditions.rows(parameter.parameter)
    free = np.isnan(fixed_values(parameter.fixings, rows)) | fixed_too
    condition = conditions.condition_of_rows(parameter.parameter)
    rows, condition = rows[free], condition[free]
    # A covariate that is reported at a few chosen values is informed by trials at any value.
    matched = [
        name for name in cells if is_factor(rows[name]) or rows[name].isin(cells[name]).all()
    ]
    key = distinct(pd.concat([rows[matched], cells[matched]], ignore_index=True), matched)[1]
    used_key, used_condition = np.unique([key[: len(rows)], condition], axis=1)
    counts = np.bincount(used_key, np.bincount(conditions.of_trial)[used_condition], key.max() + 1)
    return counts[key[len(rows) :]].astype(np.int64)
