"""Run every model-free test that a design allows."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayesrace.data import Trials
from bayesrace.errors import InputError, check_seed
from bayesrace.model_free.accuracy import nrpc
from bayesrace.model_free.bounds import race_bounds
from bayesrace.model_free.comparisons import Columns, named_columns, rules_with_detection
from bayesrace.model_free.hazards import capacity
from bayesrace.model_free.history import history_effects
from bayesrace.model_free.miller import miller_test
from bayesrace.model_free.result import Result
from bayesrace.model_free.samples import Samples, Source
from bayesrace.model_free.survivors import sic

TESTS: dict[str, Callable[..., Result]] = {
    test.__name__: test for test in (race_bounds, miller_test, capacity, sic, nrpc, history_effects)
}


@dataclass(frozen=True, eq=False, repr=False)
class Checks:
    """Under the name of each call, its result or else the reason that it was skipped."""

    trials: Trials
    results: dict[str, Result]
    skipped: dict[str, str]

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, reword: Callable[[str], str] = str) -> str:
        """The trials, each group result, and what was skipped. `reword` is applied to advice."""
        reasons = [
            textwrap.fill(f"Skipped {name}: {reword(reason)}", 100, subsequent_indent="  ")
            for name, reason in self.skipped.items()
        ]
        summaries = [result.summary(reword) for result in self.results.values()]
        return "\n\n".join(filter(None, [repr(self.trials), *summaries, "\n".join(reasons)]))


def check_trials(
    source: Source,
    *,
    by: Columns = None,
    singles: str | None = None,
    draws: int = 200,
    seed: int | None = None,
    interval: float = 0.95,
) -> Checks:
    """Describe the trials, run the tests that they allow, and say why each other one is skipped.

    The arguments are those of `race_bounds`.
    """
    samples = Samples.of(source, draws, seed, interval)
    # A mistyped argument is an error, and no reason to skip a test.
    columns, by_level = named_columns(samples.trials, by)
    rules_with_detection(singles)
    check_seed(seed)
    data = samples.trials if samples.predictions is None else samples.predictions
    results, skipped = {}, {}
    for name, test in TESTS.items():
        options: dict[str, Any] = {"by": columns, "interval": interval, "seed": seed}
        if by_level and test not in (sic, history_effects):
            options["by"] = by
        if test in (race_bounds, capacity):
            options["singles"] = singles
        try:
            results[name] = test(data, **options)
        except InputError as error:
            skipped[name] = str(error)
        else:
            results[name].notes = (*samples.notes, *results[name].notes)
    return Checks(samples.trials, results, skipped)
