"""The real data sets, and the models that the benchmarks fit to them."""

import os
import warnings
from itertools import product
from pathlib import Path

import pandas as pd

import bayesrace as br

CHANNELS = ("lower", "upper")
PAPER_MODEL = "logical-breaking-separate"
_CHOICES = ("logical", "coactive"), ("following", "breaking"), ("joint", "separate")
PAPER_MODELS = tuple(map("-".join, product(*_CHOICES)))


def data_folder():
    folder = os.environ.get("BAYESRACE_DATA")
    if not folder or not Path(folder).is_dir():
        raise SystemExit("This benchmark needs real data: set BAYESRACE_DATA to their folder.")
    return Path(folder)


def reference(name):
    return pd.read_csv(data_folder() / ".." / "reference" / name)


def study2(name=PAPER_MODEL, **settings):
    return br.Model.load(name, **settings), _read(_study2_frame(), CHANNELS)


def study2_or():
    frame = _study2_frame().query("rule == 'OR' and 0.2 <= rt <= 2")
    return br.Model.load(PAPER_MODEL), _read(frame, CHANNELS)


def study2_thinned(seed):
    """Ten trials of each of the four stimuli, for each participant and rule."""
    cells = _study2_frame().groupby(["participant", "rule", *CHANNELS])
    return br.Model.load(PAPER_MODEL), _read(cells.sample(10, random_state=seed), CHANNELS)


def study1(*, by_salience):
    """The paper's rates depend on `present`, which pools this study's two levels of `signal`."""
    formulas = br.Model.load(PAPER_MODEL).formulas
    if by_salience:
        formulas = [formula.replace("present", "signal") for formula in formulas]
    trials = _read(data_folder() / "eidels2015_study1.csv.gz", CHANNELS)
    return br.Model.load(PAPER_MODEL, formulas=formulas), trials


def forstmann_file():
    return data_folder() / "forstmann2008.csv"


def forstmann(**settings):
    formulas = ["v ~ match", "sv ~ match", "B ~ emphasis + accumulator", "A ~ 1", "t0 ~ 1"]
    return br.Model("race", formulas=formulas, **settings), _read(forstmann_file())


def audiovisual():
    trials = _read(data_folder() / "crosse2022_adults.csv.gz", ("audio", "visual"))
    return br.Model.load("later-rho-eta"), trials


def _study2_frame():
    return pd.read_csv(data_folder() / "eidels2015_study2.csv")


def _read(source, channels=()):
    with warnings.catch_warnings(action="ignore", category=br.DataWarning):
        return br.read_trials(source, channels=channels)
