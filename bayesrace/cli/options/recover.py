"""Options of `bayesrace recover`."""

import argparse
from pathlib import Path
from typing import Any

from bayesrace.cli.options.data import add_data_options
from bayesrace.cli.options.executors import add_executor_options
from bayesrace.cli.options.fit import add_sampling_options
from bayesrace.cli.options.values import folder, names


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "design",
        nargs="?",
        metavar="DESIGN",
        help="a file with a row per trial, whose outcomes are ignored; default: the fit's trials",
    )
    add(
        "--study",
        choices=("parameters", "models", "calibration"),
        help="default: parameters for one model, and models for several",
    )
    add("--out", required=True, type=folder, metavar="DIR", help="running again resumes from it")
    add("--quiet", action="store_true", default=False, help="print only warnings and errors")
    _add_truth(parser.add_argument_group("true values").add_argument)
    _add_study(parser.add_argument_group("the study").add_argument)
    add_executor_options(parser.add_argument_group("where fits run").add_argument)
    add_data_options(parser.add_argument_group("reading the design").add_argument)
    add_sampling_options(parser.add_argument_group("sampling").add_argument)


def _add_truth(add: Any) -> None:
    repeated = {"dest": "origins", "action": "append"}
    add("--model", **repeated, metavar="NAME_OR_FILE", help="from its prior; may be repeated")
    add("--fit", **repeated, type=Path, metavar="DIR", help="from its estimates; may be repeated")
    add(
        "--value",
        dest="values",
        action="append",
        type=_assignment,
        metavar="NAME=VALUE",
        help="such as p=0.9, or v=rates.csv for a table; may be repeated",
    )
    add("--simulate-from", metavar="NAME_OR_FILE", help="calibrate on another model's data")


def _add_study(add: Any) -> None:
    add(
        "--participants", type=_counts, metavar="COUNTS", help="such as 10,20; default: as designed"
    )
    add("--trials", type=_counts, metavar="COUNTS", help="for each participant, such as 100,400")
    add("--datasets", type=int, metavar="N", help="at each size; default: 50, 20 or 200, by study")
    add("--method", choices=("bayes", "ml"), help="for parameters; default: bayes")
    add("--interval", type=float, metavar="P", help="for parameters; default: 0.9")
    add("--criterion", choices=("loo", "waic", "aic", "bic"), help="for models; default: loo")
    add("--starts", type=int, metavar="N", help="for maximum likelihood; default: 16")


def _counts(text: str) -> list[int]:
    if not all(count.isdecimal() for count in names(text)):
        raise argparse.ArgumentTypeError(f"expected whole numbers between commas, not {text!r}")
    return [int(count) for count in names(text)]


def _assignment(text: str) -> tuple[str, float | Path]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected a value such as p=0.9, but got {text!r}")
    try:
        return name, float(value)
    except ValueError:
        return name, Path(value).expanduser()
