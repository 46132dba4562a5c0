"""`calibrate`: simulation-based calibration (Talts et al., 2018; Modrák et al., 2025)."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrace.batch import ModelLike, as_model
from bayesrace.data import Trials
from bayesrace.errors import InputError, check_whole, listing
from bayesrace.fit import Fit
from bayesrace.fitter import Fitter
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.results.draws import recover_coefficients, spread_draws
from bayesrace.tasks.checkpoints import Checkpoint, Folder
from bayesrace.tasks.running import Workers
from bayesrace.validation import scoring
from bayesrace.validation.scoring import QUANTITY
from bayesrace.validation.sizing import plans
from bayesrace.validation.sources import Source, Truth
from bayesrace.validation.study import DATASET, Job, Record, Study, run_study, stack_records
from bayesrace.validation.uniformity import GRID, UniformityTest, counts_below, holm

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALPHA, INTERVAL = 0.05, 0.9
# With fewer draws than the least, a rank would be mostly the noise that breaks its ties.
_LEAST_DRAWS, _MOST_DRAWS = 19, 999


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Study):
    """What `calibrate` returns.

    Attributes
    ----------
    ranks
        A row for each quantity of each data set: its `truth`, `estimate`, 90% interval, and `rank`
        from 0 to 1 among thinned draws. If all is well, the ranks are uniform.
    """

    ranks: pd.DataFrame

    def __repr__(self) -> str:
        table = self.table
        failing = table[~table["passed"]].sort_values("p_value")
        names = failing["level"] + " " + failing["parameter"] + "[" + failing["cell"] + "]"
        found = f"{len(failing)} fail: {listing(names, 4)}" if len(failing) else "none fails"
        verdict = "NOT CALIBRATED" if len(failing) else "Passed" if self.passed else "INCOMPLETE"
        return (
            f"{verdict}. Of {len(table)} quantities over {self.ranks['dataset'].nunique()} data "
            f"sets, {found}. The smallest Holm-adjusted p is {table['p_adjusted'].min():.2g}.\n"
            f"{self.account}"
        )

    @property
    def passed(self) -> bool:
        """Whether no fit failed, and no quantity fails at 5% after correction for their number."""
        return bool(self.table["passed"].all()) and not self.failed

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each quantity's `mean_rank`, `coverage`, `p_value`, `p_adjusted` and whether it `passed`.

        The participant level is the first participant's, since ranks of one data set are related.
        """
        groups = self._tested.assign(covered=scoring.covered).groupby(QUANTITY, sort=False)
        table = groups.agg(
            mean_rank=("rank", "mean"),
            coverage=("covered", "mean"),
            p_value=("rank", lambda ranks: self._test.p_value(ranks.to_numpy())),
        )
        adjusted = holm(table["p_value"].to_numpy())
        return table.assign(p_adjusted=adjusted, passed=adjusted > ALPHA).reset_index()

    def coverage(self) -> pd.DataFrame:
        """How often 90% intervals hold the truth at each level, over all cells and participants."""
        found = scoring.clustered_mean(scoring.covered(self.ranks), self.ranks, ["level"])
        return found.set_axis(["coverage", "coverage_se"], axis=1).reset_index()

    def plot(self) -> "Figure":
        """Each quantity's rank ECDF less the uniform one, in a 95% band for all at once."""
        from bayesrace.plots.validation import plot_ranks

        n, groups = self.ranks["dataset"].nunique(), self._tested.groupby(QUANTITY, sort=False)
        curves = np.array([counts_below(ranks.to_numpy()) for _, ranks in groups["rank"]])
        band = np.array(self._test.band(ALPHA / len(curves)))
        return plot_ranks(self.table, GRID, curves / n - GRID, band / n - GRID, n)

    @cached_property
    def _tested(self) -> pd.DataFrame:
        return self.ranks.drop_duplicates(["dataset", *QUANTITY])

    @cached_property
    def _test(self) -> UniformityTest:
        return UniformityTest(self.ranks["dataset"].nunique())


def calibrate(
    model: ModelLike,
    design: Trials,
    *,
    simulate_from: ModelLike | None = None,
    participants: int | None = None,
    trials: int | None = None,
    datasets: int = 200,
    seed: int | None = None,
    executor: Workers = None,
    checkpoint: Folder = None,
    progress: bool = True,
    **options: Any,
) -> Calibration:
    """Draw true values from the prior, simulate, fit, and test that the truth's rank is uniform.

    It tests each group mean and SD, one participant's cells, and the log-likelihood. Priors that
    follow the median RT are held at the design's, or at 0.5 s if it has no RTs.

    Parameters
    ----------
    simulate_from
        Another model to make the data, to see whether `model` is misled. Only the quantities that
        they share are tested.
    design, participants, trials, datasets, seed, executor, checkpoint, **options
        As in `recover_parameters`, at one size.
    """
    fitted, fitter = Source.of(as_model(model), design), Fitter("bayes", options)
    source = fitted if simulate_from is None else Source.of(as_model(simulate_from), design)
    check_whole("datasets", datasets, 1)
    plan, *others = plans([source.design, fitted.design], participants, trials)
    if others:
        raise InputError("Calibration takes one number of participants, and one of trials.")
    models = [source.model, fitted.model]
    settings = fitter.settings | {"study": "calibration"}
    inputs = {"model": models, "data": plan.trials, "settings": settings}
    kept = Checkpoint(checkpoint, seed, inputs)
    jobs: dict[tuple[int, ...], Job] = {
        (*plan.size, dataset): Job(truth, fitted.model, _reduce)
        for dataset, truth in enumerate(source.truths(plan, datasets, kept.seed))
    }
    fits, records = run_study(jobs, DATASET, fitter, kept, executor, progress)
    return Calibration(fits, kept.seed, stack_records(records))


def fractional_ranks(truth: Floats, draws: Floats, rng: np.random.Generator) -> Floats:
    """Exactly uniform if the truth is one more draw, whatever their number and their ties."""
    below, tied = (draws < truth).sum(axis=0), (draws == truth).sum(axis=0)
    return (below + rng.random(len(truth)) * (tied + 1)) / (len(draws) + 1)


def _reduce(fit: Fit, truth: Truth) -> Record:
    effective = np.nan_to_num(min(fit.diagnostics.min_ess_bulk, fit.diagnostics.min_ess_tail))
    count = min(int(np.clip(effective, _LEAST_DRAWS, _MOST_DRAWS)), fit.diagnostics.n_draws)
    thinned = spread_draws(fit.datatree["posterior"].to_dataset(), count)
    rng, tables = np.random.default_rng([*truth.entropy, *b"rank"]), []
    rows, draws = scoring.pair_draws(fit, truth)
    # The group's cells follow from its coefficients, and would only add to the correction.
    kept = ((rows["level"] != "group") | ("group_mean" not in set(rows["level"]))).to_numpy()
    parts = [(rows[kept], draws[:, kept], draws[thinned][:, kept])]
    if (heights := _log_likelihoods(fit, truth, thinned)) is not None:
        labels = {"level": "data", "parameter": "log_likelihood", "cell": "all", "participant": ""}
        row = pd.DataFrame([labels | {"truth": heights[0]}])
        parts.append((row, heights[1:, None], heights[1:, None]))
    for rows, draws, independent in parts:
        ranks = fractional_ranks(rows["truth"].to_numpy(), independent, rng)
        tables.append(scoring.describe_draws(rows, draws, INTERVAL).assign(rank=ranks))
    return {"rows": pd.concat(tables).to_dict("list")}


def _log_likelihoods(fit: Fit, truth: Truth, draws: Indices) -> Floats | None:
    """At the truth and then at these draws. Unlike a parameter, it shows data being ignored."""
    design, posterior = fit.hierarchy.design, fit.datatree["posterior"].to_dataset()
    try:
        true = recover_coefficients(design, truth.labelled(), np.array([0]))
    except InputError:
        # The data came from a model that lacks some of this one's cells.
        return None
    coefficients = np.concatenate([true, recover_coefficients(design, posterior, draws)])
    binding = design.binding
    return np.array([binding.likelihood.total(row) for row in binding.value_map(coefficients)])
