"""What every study shares: run its fits, keep each as it ends, and count those that went wrong."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from bayesrace.api import Model
from bayesrace.errors import ConvergenceWarning, warn
from bayesrace.fitter import Fitter
from bayesrace.tasks.checkpoints import Checkpoint
from bayesrace.tasks.running import Workers, check_workers, describe_error, run_tasks
from bayesrace.validation.sources import Truth

SIZE = ["participants", "trials"]
DATASET = [*SIZE, "dataset"]

type Key = tuple[int, ...]
type Record = dict[str, Any]


class Job(NamedTuple):
    """Simulate a truth, fit a model to it, and reduce the fit to plain data."""

    truth: Truth
    model: Model
    reduce: Callable[[Any, Truth], Record]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`fits` has a row per fit: whether it `converged`, its `cpu_seconds`, and any `error`."""

    fits: pd.DataFrame
    seed: int

    @property
    def failed(self) -> int:
        """How many fits gave an error twice, and so have no result."""
        return int(self.fits["error"].notna().sum())

    @property
    def unconverged(self) -> int:
        """How many fits finished without converging. They are in every table."""
        return int((~self.fits["converged"]).sum()) - self.failed

    @property
    def account(self) -> str:
        """What became of the fits, in words."""
        text = (
            f"{len(self.fits) - self.unconverged - self.failed} of {len(self.fits)} fits converged."
        )
        if self.unconverged:
            text += (
                f" {self.unconverged} did not, and are included: leaving them out would flatter."
            )
        if self.failed:
            text += (
                f" {self.failed} FAILED and have no result, which may bias the rest. The first "
                f"error was {self.fits['error'].dropna().iloc[0]}"
            )
        return text

    def __post_init__(self) -> None:
        if self.failed or self.unconverged:
            warn(self.account, ConvergenceWarning)


def run_study(
    jobs: Mapping[Key, Job],
    columns: Iterable[str],
    fitter: Fitter,
    kept: Checkpoint,
    executor: Workers,
    progress: bool,
) -> tuple[pd.DataFrame, dict[Key, Record]]:
    """The table of `Study.fits`, whose first `columns` name the keys' parts, and the records."""
    check_workers(executor)
    kept.begin()
    files = {key: f"{'-'.join(map(str, key))}.json" for key in jobs}
    outcome = run_tasks(
        {key: partial(_run, job, fitter) for key, job in jobs.items()},
        executor,
        prepare=fitter.preparing(job.model for job in jobs.values()),
        label="Simulating and fitting",
        progress=progress,
        known={key: record for key, name in files.items() if (record := kept.read(name))},
        finished=lambda key, record: kept.write(files[key], record),
    )
    records = outcome.results or outcome.complete(lambda key: f"Data set {key[2]}")
    errors = {key: describe_error(error) for key, error in outcome.failures.items()}
    fits = pd.DataFrame(list(jobs), columns=list(columns)).assign(
        converged=[key in records and records[key]["converged"] for key in jobs],
        cpu_seconds=[records[key]["cpu_seconds"] if key in records else None for key in jobs],
        error=pd.array([errors.get(key) for key in jobs], dtype="string"),
    )
    return fits, records


def _run(job: Job, fitter: Fitter, cores: int) -> Record:
    start = time.process_time()
    fit = fitter.fit(job.model, job.truth.simulate(), job.truth.fitting_seed, cores)
    return job.reduce(fit, job.truth) | {
        "converged": bool(fit.diagnostics.converged),
        "cpu_seconds": time.process_time() - start,
    }


def stack_records(records: Mapping[Key, Record]) -> pd.DataFrame:
    """The records' `rows` in one table, each with its data set."""
    tables = {
        key: pd.DataFrame(record["rows"]).assign(converged=record["converged"])
        for key, record in records.items()
    }
    return pd.concat(tables, names=DATASET).reset_index(DATASET).reset_index(drop=True)
