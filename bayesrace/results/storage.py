"""A fit as one netCDF file of plain data. docs/results.md describes the format."""

import json
import os
import platform
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cache
from importlib.metadata import version
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.custom.definition import check_defined, fingerprint
from bayesrace.data import Trials
from bayesrace.errors import InputError
from bayesrace.inference.diagnostics import Diagnostics

FORMAT_VERSION = 1
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# HDF5 reports damage as any of these, depending on where it lies.
_DAMAGE = (OSError, RuntimeError, LookupError, TypeError, ValueError, AttributeError)
_SOFTWARE = ("bayesrace", "PyMC", "nutpie", "Numba", "NumPy", "SciPy")


@cache
def _installed() -> dict[str, str]:
    return {name: version(name) for name in _SOFTWARE} | {"Python": platform.python_version()}


def current_versions() -> dict[str, str]:
    """The software on which a fit's numbers depend, as it is installed now."""
    return dict(_installed())


@dataclass(frozen=True)
class SavedFit:
    """What a file holds. `scores` are the pointwise LOO and WAIC, if they had been computed."""

    model: dict[str, Any]
    trials: Trials
    datatree: xr.DataTree
    diagnostics: Diagnostics
    scores: xr.Dataset | None
    versions: dict[str, str] = field(default_factory=current_versions)


@dataclass(frozen=True)
class SavedEstimates:
    """What the file of a maximum-likelihood fit holds."""

    model: dict[str, Any]
    trials: Trials
    estimates: xr.Dataset
    versions: dict[str, str] = field(default_factory=current_versions)


type Saved = SavedFit | SavedEstimates


def write_fit(saved: Saved, path: str | PathLike[str], overwrite: bool) -> None:
    tree = _to_tree(saved)
    # With checksums, a damaged number is an error and not a different number.
    encoding = {
        node.path: {
            name: {"fletcher32": True}
            for name, variable in node.data_vars.items()
            if variable.dtype.kind in "biuf" and variable.ndim and variable.size
        }
        for node in tree.subtree
    }
    with replacing(Path(path).expanduser(), overwrite) as temporary:
        tree.to_netcdf(temporary, engine="h5netcdf", encoding=encoding)


def read_fit(path: str | PathLike[str]) -> Saved:
    path = Path(path).expanduser()
    _check_signature(path)
    try:
        with h5py.File(path, "r") as file:
            _check_version(path, dict(file.attrs))
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            groups = {node.path: node.to_dataset().load().drop_encoding() for node in tree.subtree}
        recorded = groups["/"].attrs.get("accumulator_fingerprint", "")
        saved = _from_groups(groups)
        check_defined(saved.model["accumulator"], recorded, path)
        return saved
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is cut short or damaged, so it cannot be loaded. Copy it again from where it "
            f"was saved, or fit again. ({type(error).__name__}: {error})"
        ) from error


def _to_tree(saved: Saved) -> xr.DataTree:
    header = {
        "bayesrace_format": FORMAT_VERSION,
        "bayesrace_version": version("bayesrace"),
        "kind": "bayes" if isinstance(saved, SavedFit) else "ml",
        "model": json.dumps(saved.model),
        "accumulator_fingerprint": fingerprint(saved.model["accumulator"]),
        "fitted_with": json.dumps(saved.versions),
    }
    own = _draw_groups(saved) if isinstance(saved, SavedFit) else {"/estimates": saved.estimates}
    shared = {"/": xr.Dataset(attrs=header), "/trials": saved.trials.to_dataset()}
    return xr.DataTree.from_dict(own | shared)


def _draw_groups(saved: SavedFit) -> dict[str, xr.Dataset]:
    diagnostics = saved.diagnostics
    checks = {entry.name: getattr(diagnostics, entry.name) for entry in fields(diagnostics)}
    table = checks.pop("table")
    groups = saved.datatree.to_dict() | {
        "/convergence": xr.Dataset(
            {name: ("row", column.to_numpy()) for name, column in table.items()},
            attrs={"checks": json.dumps(checks)},
        ),
    }
    return groups | ({"/scores": saved.scores} if saved.scores else {})


def _from_groups(groups: dict[str, xr.Dataset]) -> Saved:
    header = groups.pop("/").attrs
    model, trials = json.loads(header["model"]), Trials.from_dataset(groups.pop("/trials"))
    versions = json.loads(header["fitted_with"])
    if header.get("kind") == "ml":
        return SavedEstimates(model, trials, groups["/estimates"], versions)
    convergence, scores = groups.pop("/convergence"), groups.pop("/scores", None)
    table = pd.DataFrame({name: column.to_numpy() for name, column in convergence.items()})
    checks: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in json.loads(convergence.attrs["checks"]).items()
    }
    draws = {name: groups.pop(name) for name in ("/posterior", "/sample_stats")}
    datatree = xr.DataTree.from_dict(draws | groups)
    return SavedFit(model, trials, datatree, Diagnostics(table, **checks), scores, versions)


def _check_signature(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file, such as {path / 'fit.nc'}.")
    try:
        with path.open("rb") as file:
            start = file.read(len(_HDF5_SIGNATURE))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not _HDF5_SIGNATURE.startswith(start):
        raise InputError(f"{path} is not a saved fit: it is not a netCDF-4 file.")


def _check_version(path: Path, header: dict[str, Any]) -> None:
    # netCDF keeps a number as an array of one.
    found = np.squeeze(header.get("bayesrace_format", []))[()]
    if not isinstance(found, Integral):
        raise InputError(f"{path} is not a saved fit: it was not written by fit.save().")
    if int(found) > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved in format {found} by bayesrace {header.get('bayesrace_version')}, "
            f"and this release reads formats up to {FORMAT_VERSION}. Upgrade bayesrace."
        )


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """A file to write, which takes the name `path` only once it is whole and on disk."""
    try:
        _check_target(path, overwrite)
        temporary = path.with_name(f".{secrets.token_hex(8)}.partial")
        temporary.touch(exist_ok=False)
        try:
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            # Another process may have saved there meanwhile.
            _check_target(path, overwrite)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _check_target(path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a file. Name one, such as fit.nc.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Pass overwrite=True to replace it.")
