"""The two studies of Eidels, Townsend, Hughes & Perry (2015), from their public sources.

The data are their authors', and are not part of this package. They are read from the folder that
the environment variable `BAYESRACE_DATA` names or, without it, downloaded once and cached.
"""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pooch
import rdata

from bayesrace.data import Trials, read_trials
from bayesrace.errors import InputError

__all__ = ["STUDY1", "STUDY2", "load_study1", "load_study2"]

_HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30
_CHANNELS = ("lower", "upper")
_STUDY1_PARTICIPANTS = ("AW", "BJ", "JG", "JS", "LB", "MB", "RM", "RS", "WY")


@dataclass(frozen=True)
class Source:
    """Where a study's original file is, and how its R data frame becomes a table of trials."""

    title: str
    repository: str
    commit: str
    path: str
    sha256: str
    licence: str
    r_object: str
    tidy: Callable[[pd.DataFrame], pd.DataFrame]
    csv: str
    n_trials: int

    @property
    def file_name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def url(self) -> str:
        return f"{_HOST}/{self.repository}/{self.commit}/{quote(self.path)}"

    @property
    def credit(self) -> str:
        return (
            f"{self.title} of Eidels, Townsend, Hughes & Perry (2015). Please cite them.\n"
            f"Source: {self.path} in the GitHub repository {self.repository}, at commit "
            f"{self.commit[:7]}. Licence: {self.licence}."
        )


def _tidy_study1(dots: pd.DataFrame) -> pd.DataFrame:
    initials = {f"S{number}": name for number, name in enumerate(_STUDY1_PARTICIPANTS, 1)}
    rule = dots["Condition"].astype(str)
    lower, upper = (dots[name].astype(int) for name in ("Channel2", "Channel1"))
    target = np.where(rule == "AND", (lower > 0) & (upper > 0), (lower > 0) | (upper > 0))
    return pd.DataFrame(
        {
            "participant": dots["Subject"].astype(str).map(initials),
            "rule": rule,
            "lower": lower,
            "upper": upper,
            "response": np.where(target == dots["Correct"].to_numpy(bool), "yes", "no"),
            # Rounding removes only the division's error: the file has hundredths of a millisecond.
            "rt": (dots["RT"] / 1000).round(8),
        }
    )


def _tidy_study2(data: pd.DataFrame) -> pd.DataFrame:
    # The file's UT is the lower target of Bushmakin et al. (2017), whose labels we follow.
    return pd.DataFrame(
        {
            "participant": data["subjects"].astype(str),
            "rule": data["LogicalRule"].astype(str),
            "lower": data["S"].isin(["DT", "UT"]).astype(int),
            "upper": data["S"].isin(["DT", "LT"]).astype(int),
            "response": data["R"].astype(str),
            "rt": data["rt"].round(8),
        }
    )


STUDY1 = Source(
    title="Study 1",
    repository="cran/sft",
    commit="3740c44b5e275e69a338cfbbd0a1030f785f2708",
    path="data/dots.rda",
    sha256="a2fef70cc1ed8cc24bd0788ebcd81c228c7b7b650e55edca1d22b365c6e54e0c",
    licence="GPL 2 or later",
    r_object="dots",
    tidy=_tidy_study1,
    csv="eidels2015_study1.csv.gz",
    n_trials=57_600,
)
STUDY2 = Source(
    title="Study 2",
    repository="Howchie/EMC2",
    commit="94362e1085e27bb9fceac85f854a1c040cff657c",
    path="LogicalRules Test/Eidels2015.RData",
    sha256="1dae50f23da59680491fc022e7a016525ae7b0636766ffc8507380b8f78af8fb",
    licence="the repository's GPL 3",
    r_object="all_data_acc",
    tidy=_tidy_study2,
    csv="eidels2015_study2.csv",
    n_trials=14_400,
)


def load_study1(*, cache: str | PathLike[str] | None = None, quiet: bool = False) -> Trials:
    """Bright dots at two levels of salience (1 low, 2 high): 9 people, 57,600 untrimmed trials.

    The arguments are those of `load_study2`.
    """
    return _load(STUDY1, cache, quiet)


def load_study2(*, cache: str | PathLike[str] | None = None, quiet: bool = False) -> Trials:
    """Dots near threshold, as Bushmakin et al. (2017) modelled: 9 people, 14,400 untrimmed trials.

    Parameters
    ----------
    cache
        The folder that keeps downloads. By default, the user's cache folder.
    quiet
        Whether to leave out the printed credit and licence.
    """
    return _load(STUDY2, cache, quiet)


def _load(source: Source, cache: str | PathLike[str] | None, quiet: bool) -> Trials:
    folder = os.environ.get("BAYESRACE_DATA")
    path = _find(source, Path(folder).expanduser()) if folder else _download(source, cache)
    table = path if path.name == source.csv else _read_original(source, path)
    trials = read_trials(table, channels=_CHANNELS)
    if len(trials) != source.n_trials:
        raise InputError(
            f"{path} has {len(trials):,} trials, but {source.title} has {source.n_trials:,}."
        )
    if not quiet:
        print(source.credit)
    return trials


def _find(source: Source, folder: Path) -> Path:
    names = f"originals/{source.file_name}", source.file_name, source.csv
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise InputError(
        f"BAYESRACE_DATA is {folder}, which has none of {', '.join(names)}. Put one of them "
        f"there, or unset BAYESRACE_DATA to download {source.title}."
    )


def _download(source: Source, cache: str | PathLike[str] | None) -> Path:
    folder = pooch.os_cache("bayesrace") if cache is None else Path(cache).expanduser()
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    remedy = "Or get the file another way, and set BAYESRACE_DATA to its folder."
    try:
        checksum = f"sha256:{source.sha256}"
        return Path(
            pooch.retrieve(source.url, checksum, source.file_name, folder, downloader=downloader)
        )
    except OSError as error:
        raise InputError(
            f"Could not download {source.url} to {folder} ({type(error).__name__}). Check the "
            f"connection and the folder, and try again. {remedy}"
        ) from error
    except ValueError as error:
        raise InputError(
            f"What came from {source.url} has the wrong checksum, so it was not kept. Try again. "
            f"{remedy}"
        ) from error


def _read_original(source: Source, path: Path) -> pd.DataFrame:
    if pooch.file_hash(str(path)) != source.sha256:
        raise InputError(
            f"{path} has the wrong checksum, so it is not the original of {source.title}. "
            f"Get it again from {source.url}."
        )
    with warnings.catch_warnings():
        # A tibble is read as the plain data frame that it also is.
        warnings.filterwarnings("ignore", "Missing constructor for R class", UserWarning)
        objects = rdata.read_rda(path, default_encoding="ascii")
    return source.tidy(objects[source.r_object].reset_index(drop=True))
