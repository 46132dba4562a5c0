"""The files that a command writes: checked before sampling, and whole or absent afterwards."""

import os
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import bayesrace as br
from bayesrace.cli.interrupts import cleaning_up_first
from bayesrace.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

DRAWS_FILE = "fit.nc"
_PLOTS = {"quantiles.png": "plot_quantiles", "accuracy.png": "plot_accuracy", "cdf.png": "plot_cdf"}
_DERIVED_FILES = ("summary.csv", "participants.csv", "deviance.csv", *_PLOTS)
FIT_FILES = (DRAWS_FILE, *_DERIVED_FILES)

_DOTS_PER_INCH = 200
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def check_folder(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    """Refuse a folder in which these files cannot, or should not, be written. Leave no trace."""
    with _naming_failure(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {folder}: {nearest} is not a folder.")
        missing = [part for part in folder.relative_to(nearest).parts if part != ".."]
        with tempfile.TemporaryDirectory(dir=nearest) as trial:
            # Making the same folders there also finds a name that the file system will not take.
            Path(trial, *missing).mkdir(parents=True, exist_ok=True)
        existing = [name for name in names if os.path.lexists(folder / name)]
    if blocked := [name for name in existing if not (folder / name).is_file()]:
        raise InputError(f"Cannot write to {folder}: {listing(blocked)} there is not a file.")
    if existing and not overwrite:
        raise InputError(
            f"{folder} already holds {listing(existing)}. Change --out, or pass --overwrite."
        )


def write_fit(
    fit: "br.Fit | br.MLFit", folder: Path, overwrite: bool, simulated: bool = False
) -> None:
    """Save the draws, and only then work out the tables and plots."""
    with _naming_failure(folder), cleaning_up_first():
        folder.mkdir(parents=True, exist_ok=True)
        fit.save(folder / DRAWS_FILE, overwrite=overwrite)
        # An earlier fit's tables must never pass for this one's.
        for name in _DERIVED_FILES:
            (folder / name).unlink(missing_ok=True)
    with staging(folder) as stage:
        write_csv(fit.summary(), stage / "summary.csv", simulated)
        write_csv(fit.participants(), stage / "participants.csv", simulated)
        if isinstance(fit, br.MLFit):
            write_csv(fit.table, stage / "deviance.csv", simulated)
        _write_plots(fit, stage, simulated)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A place for files, which move into the folder together once all of them are written."""
    with (
        _naming_failure(folder),
        cleaning_up_first(),
        tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as stage,
    ):
        yield Path(stage)
        for path in list(Path(stage).iterdir()):
            path.replace(folder / path.name)


def write_csv(table: "pd.DataFrame", path: Path, simulated: bool = False) -> None:
    """Numbers at full precision, and text that a spreadsheet will not run as a formula."""
    table = table.assign(source="simulated") if simulated else table.copy()
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype(object).map(_as_text)
    table.rename(columns=_as_text).to_csv(path, index=False)


def _as_text(value: object) -> object:
    if isinstance(value, str) and _FORMULA_START.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def _write_plots(fit: "br.Fit | br.MLFit", folder: Path, simulated: bool) -> None:
    predictions = fit.predict()
    caveats = ["Simulated data"] * simulated + ["NOT CONVERGED"] * (not fit.diagnostics.converged)
    for name, plot in _PLOTS.items():
        try:
            figure = getattr(br, plot)(predictions)
        except InputError as error:
            cause = str(error).partition(". ")[0]
            advice = f"In Python, {plot} can pool conditions"
            warnings.warn(f"{name} was left out. {cause}. {advice}.", stacklevel=1)
            continue
        heading = figure.texts[0]
        heading.set_text(". ".join([*caveats, heading.get_text()]))
        figure.savefig(folder / name, dpi=_DOTS_PER_INCH)


@contextmanager
def _naming_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from error
