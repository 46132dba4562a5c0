"""What the sampler does after each check of its draws, within a fixed budget."""

from enum import Enum

import numpy as np

from bayesrace.inference.diagnostics import (
    LEAST_ESS,
    MOST_DIVERGENT,
    MOST_LIKELIHOOD_ERROR,
    MOST_R_HAT,
    Diagnostics,
)

# The budget: this many runs, each of at most this many draws per chain and this many numbers.
MOST_RUNS = 4
MOST_DRAWS = 10_000
MOST_NUMBERS = 30_000_000
FIRST_DRAWS = 1000
# A run that could be restarted is first looked at after this many draws per chain.
EARLY_DRAWS = 300
# Runs that go on to converge can look hopeless after 1,000 draws per chain, but not after these.
TELLING_DRAWS = 3000


class Remedy(Enum):
    """All but the first two start a new run, whose coordinates are fitted to the last one."""

    NONE = "stop"
    MORE_DRAWS = "carry on"
    MORE_NODES = "finer Gauss rules"
    SHORTER_STEPS = "a higher target_accept"
    NEW_COORDINATES = "nothing else"


def most_draws(chains: int, dimensions: int) -> int:
    return min(MOST_DRAWS, max(MOST_NUMBERS // (chains * dimensions), 2 * FIRST_DRAWS))


def draws_wanted(found: Diagnostics, count: int) -> int:
    """How many draws per chain should bring R-hat and ESS within their limits."""
    # R-hat's excess over 1, like 1/ESS, falls in proportion to the draws.
    excess = (found.max_r_hat - 1) / (MOST_R_HAT - 1)
    shortfall = np.max([LEAST_ESS / found.min_ess_bulk, LEAST_ESS / found.min_ess_tail, excess])
    if shortfall <= 1:
        return count
    return int(np.ceil(count * np.fmin(shortfall, 1000) * 1.15 / 100)) * 100


def checks_early(most: int | None, run: int) -> bool:
    return most is not None and run < MOST_RUNS


def early_remedy(likelihood_error: float, divergences: int, planned: int) -> Remedy:
    """After `EARLY_DRAWS`, give up only on a run that will fail at its `planned` draws in all."""
    if not likelihood_error <= 2 * MOST_LIKELIHOOD_ERROR:
        return Remedy.MORE_NODES
    return Remedy.SHORTER_STEPS if divergences > MOST_DIVERGENT * planned else Remedy.MORE_DRAWS


def choose_remedy(found: Diagnostics, count: int, most: int | None, run: int) -> Remedy:
    """After `count` draws per chain. `most` is None if the user chose how many to make."""
    may_restart = run < MOST_RUNS
    if may_restart and not found.likelihood_error <= MOST_LIKELIHOOD_ERROR:
        return Remedy.MORE_NODES
    if found.converged or most is None:
        return Remedy.NONE
    wanted = draws_wanted(found, count)
    # A slight excess may be chance, so it does not stop a run that has to go on anyway.
    clear_excess = found.divergences > 1.5 * MOST_DIVERGENT * found.n_draws
    if may_restart and found.too_divergent and (clear_excess or wanted == count):
        return Remedy.SHORTER_STEPS
    if _is_hopeless(found, count, most, run):
        return Remedy.NONE
    # The first run's coordinates come from a short pilot, and are the likeliest fault.
    if may_restart and wanted > most and (run == 1 or count == most):
        return Remedy.NEW_COORDINATES
    return Remedy.MORE_DRAWS if count < min(wanted, most) else Remedy.NONE


def _is_hopeless(found: Diagnostics, count: int, most: int, run: int) -> bool:
    """Whether neither the rest of this run nor another like it would converge."""
    if run == MOST_RUNS and found.divergences > MOST_DIVERGENT * found.n_draws * most / count:
        return True
    # After the first run, coordinates are about as good as they will get.
    far_short = found.min_ess_bulk * most / count < LEAST_ESS / 1.5
    return run > 1 and count >= min(TELLING_DRAWS, most) and found.too_slow and far_short
