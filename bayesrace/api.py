"""`Model`: a specification, with everything that can be done with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.data import Trials, read_design
from bayesrace.design.values import Values, look_up
from bayesrace.errors import (
    ConvergenceWarning,
    InputError,
    ReliabilityWarning,
    check_seed,
    check_whole,
    warn,
)
from bayesrace.fit import Fit
from bayesrace.fitter import Fittable
from bayesrace.inference.cores import usable_cores
from bayesrace.inference.feasibility import check_feasible
from bayesrace.inference.settings import Settings
from bayesrace.ml.estimation import maximise
from bayesrace.ml.steps import TwoStepDesign
from bayesrace.ml_fit import MLFit
from bayesrace.model.describing import describe
from bayesrace.model.files import read_settings
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.simulator import simulate
from bayesrace.results.predictions import Predictions, predict
from bayesrace.tasks.running import Workers
from bayesrace.tasks.seeds import given_or_new
from bayesrace.variation import for_everyone, vary_values

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, repr=False, eq=False)
class Model(Fittable):
    """An immutable description of a race model. Print it to see every assumption and prior.

    Parameters
    ----------
    architecture
        ``"race"``, ``"logical"``, ``"coactive"`` or, for detection, ``"redundant"``.
    formulas
        At most one per parameter, such as ``"B ~ accumulator * rule"``. The rest get defaults.
    priors
        A `Prior` (or a dict of its fields) by parameter name. The rest get defaults. With a full
        covariance, ``"correlation": Prior(shape=1)`` sets the LKJ shape.
    fixed
        Values to hold, everywhere or in some cells: ``["A = 0", "p[rule=AND] = 1"]``.
    accumulator
        ``"lba"``, ``"lognormal"``, ``"wald"``, ``"later"`` or one of your own. The default is the
        LBA, or LATER for ``"redundant"``.
    rule_breaking
        Whether people sometimes answer from one channel alone. Adds `p` and `q`.
    settled
        Whether a channel's first finisher settles it. XOR needs this.
    omission
        Whether people sometimes miss a trial altogether. Adds `omission`. By default only for
        ``"redundant"``.
    lapse
        Whether people sometimes guess. Adds `lapse`.
    drift
        ``"truncated"`` rates are always positive; ``"untruncated"`` ones may never finish. The
        default is the accumulator's own.
    pooling
        ``"partial"`` (hierarchical), ``"none"`` or ``"complete"``.
    covariance
        ``"diagonal"``, or ``"full"`` to estimate how coefficients correlate across participants.
    scale
        Whose `sv` is fixed at 1: ``"match"``, ``"mismatch"`` (as in the paper), or ``"none"`` if
        `fixed` sets the scale.
    name
        A label for tables and plots.
    """

    def __repr__(self) -> str:
        return describe(self)

    def _repr_html_(self) -> str:
        from bayesrace.report.notebook import model_html

        return model_html(self)

    @classmethod
    def load(cls, name_or_path: str | PathLike[str], **overrides: Any) -> "Model":
        """Load a model that ships with the package, or a TOML file, and change any setting."""
        return cls(**read_settings(name_or_path, overrides))

    def count_parameters(self, trials: Trials) -> int:
        """How many free parameters each participant has, given these trials' design."""
        return self.design(trials).size

    def log_likelihood(self, trials: Trials, values: Values) -> Floats:
        """Each trial's log density, in input order.

        `values` maps each parameter to a number, or to a DataFrame with a `value` column and any
        columns to match on. They are on the natural scale, and bypass formulas and fixed values.
        """
        conditions, slots, vector = look_up(
            trials, self.wiring(trials), values, self.default_values
        )
        return conditions.likelihood(slots).pointwise(vector)

    def simulate(
        self,
        design: Trials | pd.DataFrame,
        values: Values,
        seed: int | None = None,
        *,
        channels: Sequence[str] = (),
    ) -> Trials:
        """Simulate each row of a design, at values as `log_likelihood` takes them.

        A DataFrame is read by `read_design`, so for it name the `channels`. If it has no
        `participant` column, each participant whom the values name gets every row.
        """
        withheld = "no" if self.architecture == "redundant" else None
        trials = design
        if isinstance(trials, pd.DataFrame):
            trials = for_everyone(trials, values)
        if not isinstance(trials, Trials):
            trials = read_design(trials, channels=channels, withheld=withheld)
        conditions, slots, vector = look_up(
            trials, self.wiring(trials), values, self.default_values
        )
        of_trial, rng = conditions.of_trial, _generator(seed)
        outcomes = simulate(
            conditions.wiring,
            vector[slots.T][:, of_trial],
            conditions.rule[of_trial],
            rng,
            trials.deadlines,
        )
        return trials.with_outcomes(*outcomes)

    def vary(
        self,
        values: Values,
        participants: int | Sequence[str],
        between_sd: Mapping[str, float],
        *,
        correlation: float = 0.0,
        seed: int | None = None,
    ) -> dict[str, float | pd.DataFrame]:
        """Draw participants' values around a group's, ready for `simulate`.

        Parameters
        ----------
        values
            The population's medians, as `simulate` takes them. One at an end of its range, such as
            a `p` of 1, stays there.
        participants
            Their names, or how many: S1, S2 and so on.
        between_sd
            By parameter, the SD between people on the link scale: ``{"B": 0.2}`` is about 20%.
            The other parameters are the same for everyone.
        correlation
            Over people, between any two rows of one parameter's table. At 1, they move together.
        """
        rng = _generator(seed, *b"vary")
        return vary_values(self.parameters, values, participants, between_sd, correlation, rng)

    def prior_predictive(
        self, trials: Trials, *, draws: int = 200, seed: int | None = None
    ) -> Predictions:
        """Simulate these trials' design from the priors, to see what data the model expects."""
        from bayesrace.model.graph import draw_coefficients

        check_whole("draws", draws, 1)
        hierarchy, rng = self.hierarchy(trials), _generator(seed)
        return predict(hierarchy.design.binding, draw_coefficients(hierarchy, draws, rng), rng)

    def build(self, trials: Trials) -> "pm.Model":
        """A plain, non-centred PyMC model with the exact likelihood."""
        from bayesrace.model.graph import build_model

        hierarchy = self.hierarchy(trials)
        check_feasible(hierarchy.design)
        return build_model(hierarchy)

    def fit(
        self,
        trials: Trials,
        *,
        seed: int | None = None,
        chains: int = 4,
        draws: int | None = None,
        cores: int | None = None,
        target_accept: float | None = None,
        compress: bool = True,
        progress: bool = True,
    ) -> Fit:
        """Sample the posterior with NUTS. A `ConvergenceWarning` says if that failed.

        Parameters
        ----------
        seed
            The same seed gives the same draws on one machine, for any number of cores. Without one,
            a seed is drawn and kept with the fit.
        draws
            Per chain. By default the sampler goes on until it has converged or used its budget.
        cores
            How many chains run at once; by default, one per processor that this process may use, or
            just one inside a worker process.
        target_accept
            NUTS's first acceptance target. Higher means smaller steps.
        compress
            Whether the sampler may summarise each cell's trials by a Gauss rule. The summary is
            checked against the real trials either way.
        """
        from bayesrace.inference.sampling import sample_posterior

        seed = given_or_new(seed)
        cores = usable_cores() if cores is None else cores
        settings = Settings(seed, chains, draws, cores, target_accept, compress, progress)
        hierarchy = self.hierarchy(trials)
        check_feasible(hierarchy.design)
        sample = sample_posterior(hierarchy, settings)
        groups = {"posterior": sample.posterior, "sample_stats": sample.sample_stats}
        if not sample.diagnostics.converged:
            warn(sample.diagnostics.advice, ConvergenceWarning)
        return Fit(self, hierarchy, xr.DataTree.from_dict(groups), sample.diagnostics)

    def fit_ml(
        self,
        trials: Trials,
        *,
        seed: int | None = None,
        starts: int = 16,
        two_step: bool = False,
        executor: Workers = None,
        progress: bool = True,
    ) -> MLFit:
        """Maximise each participant's likelihood. Priors and `pooling` play no part.

        Parameters
        ----------
        seed
            The same seed gives the same estimates on one machine. Without one, a seed is drawn and
            kept with the fit.
        starts
            How many random points each search starts from. More make a local maximum less likely.
        two_step
            Whether to fit a LATER race as Otto & Mamassian (2012) did: rho and eta from the trials
            with several signals, holding everything else at its estimate from the other trials.
        executor
            Where the searches run, as in `fit_models`. It does not change the estimates.
        """
        seed = given_or_new(seed)
        check_whole("starts", starts, 1)
        design = self.design(trials)
        if two_step not in (False, True):
            raise InputError(f"two_step is True or False, not {two_step!r}.")
        check_feasible(design)
        design = TwoStepDesign(design) if two_step else design
        fit = MLFit(self, design, maximise(design, seed, starts, progress, executor))
        if fit.diagnostics.distorted:
            warn(fit.diagnostics.distortion, ReliabilityWarning)
        if not fit.diagnostics.converged:
            warn(fit.diagnostics.advice, ConvergenceWarning)
        return fit


def _generator(seed: int | None, *salt: int) -> np.random.Generator:
    """With a salt, it shares no random numbers with another call that has the same seed."""
    check_seed(seed)
    return np.random.default_rng(None if seed is None else [seed, *salt])
