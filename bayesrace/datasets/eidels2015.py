"""The two dot-detection studies of Eidels, Townsend, Hughes & Perry (2015)."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rdata

from bayesrace.data import Trials
from bayesrace.datasets.sources import Cache, Source, load

_AUTHORS = "Eidels, Townsend, Hughes & Perry (2015)"
_CHANNELS = ("lower", "upper")
_STUDY1_PARTICIPANTS = ("AW", "BJ", "JG", "JS", "LB", "MB", "RM", "RS", "WY")


def _read_r_object(path: Path, name: str) -> pd.DataFrame:
    with warnings.catch_warnings():
        # A tibble is read as the plain data frame that it also is.
        warnings.filterwarnings("ignore", "Missing constructor for R class", UserWarning)
        return rdata.read_rda(path, default_encoding="ascii")[name].reset_index(drop=True)


def _read_study1(path: Path) -> pd.DataFrame:
    dots = _read_r_object(path, "dots")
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


def _read_study2(path: Path) -> pd.DataFrame:
    data = _read_r_object(path, "all_data_acc")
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
    authors=_AUTHORS,
    repository="cran/sft",
    commit="3740c44b5e275e69a338cfbbd0a1030f785f2708",
    folder="data",
    sha256={"dots.rda": "a2fef70cc1ed8cc24bd0788ebcd81c228c7b7b650e55edca1d22b365c6e54e0c"},
    licence="GPL 2 or later",
    read=_read_study1,
    channels=_CHANNELS,
    csv="eidels2015_study1.csv.gz",
    n_trials=57_600,
)
STUDY2 = Source(
    title="Study 2",
    authors=_AUTHORS,
    repository="Howchie/EMC2",
    commit="94362e1085e27bb9fceac85f854a1c040cff657c",
    folder="LogicalRules Test",
    sha256={"Eidels2015.RData": "1dae50f23da59680491fc022e7a016525ae7b0636766ffc8507380b8f78af8fb"},
    licence="the repository's GPL 3",
    read=_read_study2,
    channels=_CHANNELS,
    csv="eidels2015_study2.csv",
    n_trials=14_400,
)


def load_study1(*, cache: Cache = None, quiet: bool = False) -> Trials:
    """Bright dots at two levels of salience (1 low, 2 high): 9 people, 57,600 untrimmed trials.

    The arguments are those of `load_study2`.
    """
    return load(STUDY1, cache, quiet)


def load_study2(*, cache: Cache = None, quiet: bool = False) -> Trials:
    """Dots near threshold, as Bushmakin et al. (2017) modelled: 9 people, 14,400 untrimmed trials.

    Parameters
    ----------
    cache
        The folder that keeps downloads. By default, the user's cache folder.
    quiet
        Whether to leave out the printed credit and licence.
    """
    return load(STUDY2, cache, quiet)
