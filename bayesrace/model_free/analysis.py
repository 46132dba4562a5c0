"""From a measure of one comparison to tables and curves for participants and for the group."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from bayesrace.errors import InputError, listing
from bayesrace.model_free.comparisons import Comparison, split
from bayesrace.model_free.samples import Samples
from bayesrace.results.estimates import mean_of_existing, ratio

if TYPE_CHECKING:
    from bayesrace.numerics.arrays import Floats
    from bayesrace.plots.grouping import Participants
    from bayesrace.plots.measures import Curves

# Each value is an array whose first axis runs over the data sets, or else the observed value.
type Values = dict[str, Any]
type Measured = dict[Comparison, Values]

PREDICTED = ("predicted", "lower", "upper", "rank")
_N_TIMES = 150
_MOST_DRAWS_FOR_AXES = 10


@dataclass(frozen=True, eq=False)
class Analysis:
    """Comparisons, of which at least one can be made, and the data sets to make them on."""

    samples: Samples
    comparisons: list[Comparison]

    def __post_init__(self) -> None:
        if not self.usable:
            raise InputError(" ".join(dict.fromkeys(one.fault for one in self.comparisons)))

    @cached_property
    def usable(self) -> list[Comparison]:
        return [one for one in self.comparisons if not one.fault]

    @cached_property
    def groups(self) -> list[tuple[dict[str, Any], list[Comparison]]]:
        """The comparisons that differ only in their participant, under the labels they share."""
        keys = self._labels([one.labels for one in self.usable]).drop(columns="participant")
        return [(labels, [self.usable[row] for row in rows]) for labels, rows in split(keys)]

    @property
    def notes(self) -> list[str]:
        """What the source warns of, and which rows are blank and why."""
        faults: dict[tuple[str, str], list[str]] = {}
        for one in self.comparisons:
            if one.fault:
                faults.setdefault((one.rule, one.fault), []).append(one.labels["participant"])
        return self.samples.notes + [
            f"{rule} rows are blank for {listing(dict.fromkeys(people), 4)}. {fault}"
            for (rule, fault), people in faults.items()
        ]

    def measure(self, measure: Callable[[Samples, Comparison], Values]) -> Measured:
        return {one: measure(self.samples, one) for one in self.usable}

    def table(self, measured: Measured, predicted: Sequence[str]) -> pd.DataFrame:
        """A row per comparison. The `predicted` statistics are also set among simulated ones."""
        rows = [self._row(measured.get(one, {}), predicted) for one in self.comparisons]
        return self.labelled([one.labels for one in self.comparisons], rows)

    def group_table(
        self,
        measured: Measured,
        means: Sequence[str],
        predicted: Sequence[str],
        tested: Sequence[str] = (),
        more: Callable[[list[Values]], Values] | None = None,
    ) -> pd.DataFrame:
        """Means over participants with standard errors, and t tests against 0 of those `tested`."""
        rows = []
        for _, members in self.groups:
            values: Values = {"participants": len(members)}
            for name in means:
                own = np.array([measured[one][name] for one in members])
                error = standard_error(own[:, 0])
                values |= {name: mean_of_existing(own), f"{name}_se": error}
                if name in tested:
                    freedom = np.isfinite(own[:, 0]).sum() - 1
                    values[f"{name}_p"] = t_test(values[name][0], error, freedom)
            if more is not None:
                values |= more([measured[one] for one in members])
            rows.append(self._row(values, predicted))
        return self.labelled([labels for labels, _ in self.groups], rows)

    def labelled(self, labels: list[dict[str, Any]], rows: list[Values]) -> pd.DataFrame:
        names, numbers = self._labels(labels), pd.DataFrame(rows)
        if taken := [name for name in names if name in numbers]:
            raise InputError(f"The table has its own column {listing(taken)}: rename the data's.")
        counts = {name: "Int64" for name in ["n"] if name in numbers}
        return pd.concat([names, numbers.astype(counts)], axis=1)

    def curves(
        self,
        participant: Participants,
        points: Callable[[list[Comparison]], Floats],
        measure: Callable[[Comparison, Floats], Values],
        combine: Callable[[Values], Values] = dict,
    ) -> list[Curves]:
        """The mean of a measure at some points, for the group or for each chosen participant."""
        from bayesrace.plots.grouping import chosen_participants
        from bayesrace.plots.layout import refuse_many_panels
        from bayesrace.plots.measures import Curves

        people = chosen_participants(self.samples.trials, participant)
        panels = self.groups
        if participant is not None:
            own = (one for one in self.usable if one.labels["participant"] in people)
            ordered = sorted(own, key=lambda one: people.index(one.labels["participant"]))
            panels = [(one.labels, [one]) for one in ordered]
        if not panels:
            raise InputError(f"There is no result for {listing(people)}: see the result's notes.")
        refuse_many_panels(len(panels))
        found = []
        for labels, members in panels:
            at = points(members)
            means, errors = _average(measure(one, at) for one in members)
            estimates = {name: self.samples.estimates(x) for name, x in combine(means).items()}
            whose = tuple(dict.fromkeys(one.labels["participant"] for one in members))
            found.append(Curves(labels, whose, at, estimates, errors))
        return found

    def span(self, members: list[Comparison], tail: float = 0.005) -> Floats:
        """Times that cover these comparisons' responses, but for the tails."""
        shown = slice(1) if self.samples.observed else slice(_MOST_DRAWS_FOR_AXES)
        cells = [cell for one in members for cell in one.cells]
        rt = np.concatenate([self.samples.outcomes(cell)[0][shown].ravel() for cell in cells])
        rt = rt[np.isfinite(rt) & (rt > 0)]
        first, last = np.quantile(rt, [tail, 1 - 2 * tail]) if len(rt) else (0.1, 1.0)
        return np.geomspace(0.98 * first, 1.02 * last, _N_TIMES)

    def _labels(self, labels: list[dict[str, Any]]) -> pd.DataFrame:
        names = pd.DataFrame(labels)
        factors = self.samples.trials.frame.select_dtypes("category")
        return names.astype({name: factors[name].dtype for name in names if name in factors})

    def _row(self, values: Mapping[str, Any], predicted: Sequence[str]) -> Values:
        samples = self.samples
        row = {
            name: value[0] if np.ndim(value) else value
            for name, value in values.items()
            if not name.startswith("_") and (samples.observed or name in ("n", "participants"))
        }
        if samples.predictions is None:
            return row
        for name in (name for name in predicted if name in values):
            found = samples.estimates(values[name][:, None])[0]
            summary: list[Any] = [found.median, found.lower, found.upper]
            summary += [_rank(values[name])] if samples.observed else []
            row |= {f"{name}_{part}": x for part, x in zip(PREDICTED, summary, strict=False)}
        return row


def standard_error(values: Floats) -> Floats:
    """Of the mean along the first axis, over the values that exist."""
    squares = mean_of_existing((values - mean_of_existing(values)) ** 2)
    return np.sqrt(ratio(squares, np.isfinite(values).sum(axis=0) - 1))


def t_test(estimate: Any, error: Any, freedom: Any) -> Floats:
    """The two-sided p-value."""
    return 2 * stdtr(freedom, -np.abs(ratio(estimate, error)))


def welch_test(contrast: float, samples: list[Floats]) -> float:
    """The p-value of a sum of these samples' means, each taken with a sign."""
    variances = np.array([standard_error(sample) ** 2 for sample in samples])
    sizes = np.array([len(sample) for sample in samples])
    freedom = ratio(variances.sum() ** 2, ratio(variances**2, sizes - 1).sum())
    return float(t_test(contrast, np.sqrt(variances.sum()), freedom))


def _rank(values: Floats) -> float:
    """The share of simulated values below the observed one, with ties counting half."""
    return float(mean_of_existing((np.sign(values[0] - values[1:]) + 1) / 2))


def _average(measured: Iterable[Values]) -> tuple[Values, Values]:
    """Running means that skip NaN, but are NaN if any value is infinite; and observed errors."""
    sums: Values = {}
    counts: Values = {}
    observed: dict[str, list[Floats]] = {}
    for values in measured:
        for name, value in values.items():
            exists = ~np.isnan(value)
            value = np.where(np.isinf(value), np.nan, value)  # noqa: PLW2901
            sums[name] = sums.get(name, 0) + np.where(exists, value, 0)
            counts[name] = counts.get(name, 0) + exists
            observed.setdefault(name, []).append(value[0].copy())
    means = {name: ratio(sums[name], counts[name]) for name in sums}
    return means, {name: standard_error(np.array(own)) for name, own in observed.items()}
