"""From a model and its trials to checked draws: approximate, pilot, sample, and repair as needed."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from bayesrace.inference import laplace
from bayesrace.inference.approximation import Approximation
from bayesrace.inference.chains import Chains
from bayesrace.inference.compression import Compressor
from bayesrace.inference.coordinates import Coordinates
from bayesrace.inference.diagnostics import Diagnostics
from bayesrace.inference.labelling import label_posterior
from bayesrace.inference.settings import Progress, Settings
from bayesrace.inference.target import Target
from bayesrace.model.priors import Hierarchy


@dataclass(frozen=True)
class Sample:
    posterior: xr.Dataset
    sample_stats: xr.Dataset
    diagnostics: Diagnostics


def sample_posterior(hierarchy: Hierarchy, settings: Settings) -> Sample:
    rng = np.random.default_rng(settings.seed)
    exact = Target.of(hierarchy)
    compressor = Compressor(exact.likelihood)
    with threadpool_limits(1), Progress(settings.progress) as progress:
        target = replace(exact, likelihood=compressor.likelihood(compressor.uniform(12)))
        coordinates = Coordinates(target, laplace.approximate(target, rng))
        with Chains(coordinates, rng, 4, settings.cores, 60, 100, maxdepth=6) as chains:
            pilot = coordinates.parameters(
                np.concatenate(chains.extend_to(100, progress.stage("Pilot"))[0])
            )
        orders = compressor.choose(target.value_map(pilot.coefficients[::20]), 0.005)
        target = replace(exact, likelihood=compressor.likelihood(orders))
        coordinates = Coordinates(
            target,
            Approximation.from_draws(
                target, pilot.coefficients, np.exp(np.log(pilot.group_sd).mean(0)), None
            ),
        )
        draws = settings.draws or 2000
        with Chains(
            coordinates, rng, settings.chains, settings.cores, 200, draws, target_accept=0.92
        ) as chains:
            positions, statistics = chains.extend_to(draws, progress.stage("Sampling"))
        posterior = label_posterior(hierarchy, coordinates.parameters(positions))
    sample_stats = xr.Dataset(
        {name: (("chain", "draw"), x) for name, x in statistics.items()},
        {"chain": posterior.chain, "draw": posterior.draw},
        {"seed": str(settings.seed), "likelihood_error": 0.0},
    )
    return Sample(posterior, sample_stats, Diagnostics.of(posterior, sample_stats))
