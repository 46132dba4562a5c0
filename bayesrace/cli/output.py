"""The files that a command writes: checked before sampling, and whole or absent afterwards."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import bayesrace as br
from bayesrace.cli.interrupts import cleaning_up_first
from bayesrace.errors import ConvergenceWarning, InputError, listing, warn

if TYPE_CHECKING:
    import pandas as pd

    from bayesrace.report.comparison import Comparison

DRAWS_FILE, REPORT_FILE, _RANKING_FILE = "fit.nc", "report.html", "comparison.csv"
_PLOTS = ("quantiles.png", "accuracy.png", "cdf.png")
_DERIVED_FILES = ("summary.csv", "participants.csv", "deviance.csv", *_PLOTS, REPORT_FILE)
FIT_FILES = (DRAWS_FILE, *_DERIVED_FILES)
_COMPARISON_FILES = (_RANKING_FILE, REPORT_FILE)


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


def check_folders(folder: Path, models: Iterable[str], overwrite: bool) -> None:
    """The same for several models, each of which gets a folder inside this one."""
    check_folder(folder, _COMPARISON_FILES, overwrite)
    for name in models:
        check_folder(folder / name, FIT_FILES, overwrite)


def save_draws(fit: "br.Fit | br.MLFit", folder: Path, overwrite: bool) -> None:
    """The first thing to do with a fit, since all else can be worked out from it again."""
    with _naming_failure(folder), cleaning_up_first():
        folder.mkdir(parents=True, exist_ok=True)
        fit.save(folder / DRAWS_FILE, overwrite=overwrite)
        _remove(folder, _DERIVED_FILES)


def save_one_of_several(name: str, fit: "br.Fit | br.MLFit", folder: Path, overwrite: bool) -> None:
    save_draws(fit, folder / name, overwrite)
    with _naming_failure(folder):
        _remove(folder, _COMPARISON_FILES)


def _remove(folder: Path, names: Iterable[str]) -> None:
    """An earlier fit's tables must never pass for this one's."""
    for name in names:
        (folder / name).unlink(missing_ok=True)


def unwarned() -> warnings.catch_warnings:
    """For reading a fit's tables: it gave its warning when it ended."""
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def write_results(
    fit: "br.Fit | br.MLFit",
    folder: Path,
    comparison: "Comparison | None" = None,
    simulated: bool = False,
) -> None:
    """A fit's tables, plots and report."""
    from bayesrace.report.figures import draw_checks
    from bayesrace.report.page import render_page

    with staging(folder) as stage, unwarned():
        write_csv(fit.summary(), stage / "summary.csv", simulated)
        write_csv(fit.participants(), stage / "participants.csv", simulated)
        if isinstance(fit, br.MLFit):
            write_csv(fit.table, stage / "deviance.csv", simulated)
        pictures = draw_checks(fit, simulated)
        for picture in pictures:
            if picture.png:
                (stage / f"{picture.name}.png").write_bytes(picture.png)
            else:
                warn(f"{picture.name}.png was left out. {picture.obstacle}")
        page = render_page(fit, pictures, comparison, simulated)
        (stage / REPORT_FILE).write_text(page, encoding="utf-8")


def write_comparison(
    fits: Mapping[str, "br.Fit | br.MLFit"], folder: Path, simulated: bool = False
) -> "Comparison":
    """Each fit's results and, beside their folders, the ranking and the best one's report."""
    from bayesrace.report.comparison import Comparison

    try:
        comparison = Comparison.of(fits)
    except InputError as error:
        for name, fit in fits.items():
            write_results(fit, folder / name, simulated=simulated)
        raise InputError(f"The fits are in {folder}, but cannot be compared. {error}") from error
    for name, fit in fits.items():
        write_results(fit, folder / name, comparison, simulated)
    with staging(folder) as stage:
        write_csv(comparison.ranking.reset_index(), stage / _RANKING_FILE, simulated)
        shutil.copyfile(folder / comparison.ranking.index[0] / REPORT_FILE, stage / REPORT_FILE)
    return comparison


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


def draws_file(name: str | Path) -> Path:
    """A saved fit, named by its file or by the folder that `fit` wrote."""
    path = Path(name).expanduser()
    return path / DRAWS_FILE if path.is_dir() else path


def write_csv(table: "pd.DataFrame", path: Path, simulated: bool = False) -> None:
    from bayesrace.data.text import write_escaped

    write_escaped(table.assign(source="simulated") if simulated else table, path)


@contextmanager
def _naming_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from error
