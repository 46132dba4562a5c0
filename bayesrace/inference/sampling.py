"""From a model and its trials to checked draws: approximate, pilot, sample, and repair."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from bayesrace.inference import laplace
from bayesrace.inference.approximation import Approximation
from bayesrace.inference.chains import Chains
from bayesrace.inference.compression import EXACT, Compressor
from bayesrace.inference.coordinates import Coordinates, Parameters
from bayesrace.inference.diagnostics import MOST_LIKELIHOOD_ERROR, Diagnostics
from bayesrace.inference.labelling import label_posterior
from bayesrace.inference.policy import (
    EARLY_DRAWS,
    FIRST_DRAWS,
    Remedy,
    checks_early,
    choose_remedy,
    draws_wanted,
    early_remedy,
    most_draws,
)
from bayesrace.inference.progress import Progress
from bayesrace.inference.settings import Settings
from bayesrace.inference.target import Target
from bayesrace.model.priors import Hierarchy
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.parameters import NON_DECISION_TIME

_TUNE = 150
# Measured: effective draws per gradient are the same from 0.9 up to here, and divergences fewer.
_TARGET_ACCEPT = 0.96
_PILOT = {"count": 4, "tune": 50, "most_draws": 100, "maxdepth": 6}
_PILOT_ORDERS = (12, 32)
# In log-likelihood: the error's interquartile range, and its size per trial.
_PILOT_ERROR, _PILOT_BIAS = 1.0, 0.002
_PROBED_TRIALS = 5000
_TOLERANCE = MOST_LIKELIHOOD_ERROR / 5


@dataclass(frozen=True)
class Sample:
    posterior: xr.Dataset
    sample_stats: xr.Dataset
    diagnostics: Diagnostics


def sample_posterior(hierarchy: Hierarchy, settings: Settings) -> Sample:
    # The matrices are small, and BLAS's idle threads would spin on the cores that chains need.
    with threadpool_limits(1), Progress(settings.progress) as progress:
        return _Sampler(Target.of(hierarchy), settings, progress).sample()


class _Sampler:
    """Each run is guided by the draws of the one before, and mends what went wrong in it."""

    def __init__(self, exact: Target, settings: Settings, progress: Progress) -> None:
        self.exact, self.settings, self.progress = exact, settings, progress
        self.rng = np.random.default_rng(settings.seed)
        self.compressor = Compressor(exact.likelihood)
        self.target_accept = settings.target_accept or _TARGET_ACCEPT
        self.tolerance = _TOLERANCE if settings.compress else 0.0
        self.suspects = np.zeros((0, *exact.shape))

    def sample(self) -> Sample:
        draws, run = self._pilot(), 1
        while True:
            remedy, draws, sample = self._run(self._coordinates(draws), run)
            if sample is not None:
                return sample
            if remedy is Remedy.MORE_NODES:
                self.tolerance = self.tolerance / 10 if self.tolerance == _TOLERANCE else 0.0
            elif remedy is Remedy.SHORTER_STEPS:
                self.target_accept = 1 - (1 - self.target_accept) / 3
            run += 1

    def _pilot(self) -> Parameters:
        """Short chains, on the coarsest rules that are roughly right where those chains go.

        Rules that are too coarse have peaks of their own, in which every later run would start.
        """
        for order in _PILOT_ORDERS if self.tolerance else ():
            target = self._target(self.compressor.uniform(order))
            found = laplace.approximate(target, self.rng)
            if self._roughly_right(target, found.draw_coefficients(16, self.rng)):
                draws = self._pilot_from(found)
                if self._roughly_right(target, draws.thinned(16).coefficients):
                    return draws
        return self._pilot_from(laplace.approximate(self.exact, self.rng))

    def _pilot_from(self, found: Approximation) -> Parameters:
        coordinates = Coordinates(found.target, found)
        with Chains(coordinates, self.rng, cores=self.settings.cores, **_PILOT) as chains:
            chains.extend_to(_PILOT["most_draws"], self.progress.stage("Pilot"))
            return chains.parameters()

    def _roughly_right(self, target: Target, coefficients: Floats) -> bool:
        errors = self.compressor.errors(target.likelihood, target.value_map(coefficients))
        # A few far draws do no harm in a pilot, so judge the middle half.
        low, high = np.quantile(
            np.nan_to_num(errors, nan=1e9, posinf=1e9, neginf=-1e9), [0.25, 0.75]
        )
        return bool(
            high - low <= _PILOT_ERROR and high <= _PILOT_BIAS * len(self.exact.likelihood.rt)
        )

    def _target(self, orders: np.ndarray) -> Target:
        return replace(self.exact, likelihood=self.compressor.likelihood(orders))

    def _coordinates(self, draws: Parameters) -> Coordinates:
        orders = self.compressor.uniform(EXACT)
        if self.tolerance:
            probes = np.concatenate([self._probes(draws, 32, 400), self.suspects])
            orders = self.compressor.choose(self.exact.value_map(probes), self.tolerance)
        target, kept = self._target(orders), draws.thinned(1000)
        correlation = np.eye(target.shape[1])
        if target.hierarchy.correlated:
            below = np.tril_indices(len(correlation), -1)
            correlation[below] = correlation.T[below] = kept.correlation.mean(axis=0)
        group_sd = np.exp(np.log(kept.group_sd).mean(axis=0))
        return Coordinates(
            target, Approximation.from_draws(target, kept.coefficients, group_sd, correlation)
        )

    def _run(self, coordinates: Coordinates, run: int) -> tuple[Remedy, Parameters, Sample | None]:
        """How a run ended, its draws, and its sample unless another run is needed."""
        settings, count = self.settings, self.settings.draws or FIRST_DRAWS
        most = None if settings.draws else most_draws(settings.chains, coordinates.size)
        report = self.progress.stage("Sampling" if run == 1 else f"Sampling again ({run})")
        sizes = settings.chains, settings.cores, _TUNE, most or count
        with Chains(coordinates, self.rng, *sizes, target_accept=self.target_accept) as chains:
            if checks_early(most, run):
                chains.extend_to(EARLY_DRAWS, report, planned=count)
                error = self._verify(coordinates.target, chains.parameters())
                divergences = int(chains.statistics()["diverging"].sum())
                remedy = early_remedy(error, divergences, count * settings.chains)
                if remedy is not Remedy.MORE_DRAWS:
                    return remedy, chains.parameters(), None
            while True:
                chains.extend_to(count, report)
                sample = self._check(
                    coordinates.target, chains.parameters(), chains.statistics(), run
                )
                remedy = choose_remedy(sample.diagnostics, count, most, run)
                if remedy is not Remedy.MORE_DRAWS:
                    return remedy, chains.parameters(), sample if remedy is Remedy.NONE else None
                count = min(draws_wanted(sample.diagnostics, count), 3 * count, most or count)
                del sample

    def _check(
        self, target: Target, draws: Parameters, statistics: dict[str, Any], run: int
    ) -> Sample:
        posterior = label_posterior(target.hierarchy, draws)
        record = {
            "seed": str(self.settings.seed),
            # What the user asked for, in types that netCDF keeps: 0 draws is "until converged".
            "requested_draws": int(self.settings.draws or 0),
            "compress": int(bool(self.settings.compress)),
            "runs": run,
            "target_accept": self.target_accept,
            "likelihood_points": len(target.likelihood.rt),
            "likelihood_error": self._verify(target, draws),
        }
        variables = {name: (("chain", "draw"), values) for name, values in statistics.items()}
        sample_stats = xr.Dataset(
            variables, {"chain": posterior.chain, "draw": posterior.draw}, record
        )
        return Sample(posterior, sample_stats, Diagnostics.of(posterior, sample_stats))

    def _probes(self, draws: Parameters, least: int, most: int) -> Floats:
        """As many draws of the coefficients as can be tried on the real trials in a moment."""
        affordable = most * _PROBED_TRIALS // len(self.exact.likelihood.rt)
        return draws.thinned(min(max(affordable, least), most)).coefficients

    def _latest_starts(self, draws: Parameters) -> Floats:
        """The draws with each t0 at its largest, if no lapse explains an RT that t0 has passed.

        Nodes lie above the fastest RT, so they alone would not forbid that.
        """
        wiring, shape = self.exact.likelihood.wiring, self.exact.shape
        if wiring.lapse:
            return np.zeros((0, *shape))
        values = np.unique(self.exact.likelihood.slots[:, wiring.slots_of(NON_DECISION_TIME.name)])
        flat = draws.coefficients.reshape(-1, np.prod(shape))
        t0 = self.exact.value_map.matrix[values[:: 1 + len(values) // 1000]] @ flat.T
        return flat[np.unique(t0.argmax(axis=1))].reshape(-1, *shape)

    def _verify(self, target: Target, draws: Parameters) -> float:
        """Compare the sampler's likelihood with the real trials', and remember the worst draws."""
        if len(target.likelihood.rt) == len(self.exact.likelihood.rt):
            return 0.0
        probes = np.concatenate([self._probes(draws, 100, 1000), self._latest_starts(draws)])
        errors = self.compressor.errors(target.likelihood, target.value_map(probes))
        if not np.isfinite(errors).all():
            self.suspects = probes[~np.isfinite(errors)][:8]
            return np.inf
        self.suspects = probes[np.argsort(-np.abs(errors - np.median(errors)))[:8]]
        return float(errors.std())
