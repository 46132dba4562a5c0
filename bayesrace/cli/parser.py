"""The commands and their options. An option that is not given keeps the library's default."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from bayesrace.errors import InputError

_EXIT_STATUS = "Exit status: 0 done, 2 bad input, 3 done but not converged, 130 interrupted."


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False, argument_default=argparse.SUPPRESS, epilog=_EXIT_STATUS, **settings
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that the user set, as keyword arguments."""
    return {name: getattr(options, name) for name in names if name in options}


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bayesrace", description="Fit hierarchical Bayesian race models to response times."
    )
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, purpose, add_options in (
        ("demo", "fit and compare two models on a small simulated study", _demo_options),
        ("fit", "fit a model, and write its draws, tables and plots", _fit_options),
        ("compare", "rank fits of the same trials", _compare_options),
    ):
        add_options(commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}."))
    return parser


def _demo_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=_path, default="demo-results", metavar="DIR", help="default: demo-results")
    add("--overwrite", action="store_true", default=False, help="replace results in DIR")


def _compare_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("fits", nargs="+", metavar="DIR", help="folders that 'fit' wrote, or saved fits")
    add(
        "--criterion",
        choices=("loo", "waic", "kfold", "aic", "bic"),
        help="default: loo, or aic for maximum-likelihood fits",
    )
    add("--by", type=_names, metavar="COLUMNS", help="rank within each, such as participant")


def _fit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a CSV or TSV file with a row per trial, a folder, or a glob")
    add(
        "--model",
        required=True,
        metavar="NAME_OR_FILE",
        help="lba, {logical,coactive}-{following,breaking}-{joint,separate}, or a TOML file",
    )
    add(
        "--method",
        choices=("bayes", "ml"),
        default="bayes",
        help="ml is maximum likelihood, by participant; default: bayes",
    )
    add("--out", required=True, type=_path, metavar="DIR", help="the folder for the results")
    add("--overwrite", action="store_true", default=False, help="replace results in DIR")
    add("--quiet", action="store_true", default=False, help="print only warnings and errors")
    _data_options(parser.add_argument_group("data").add_argument)
    _model_options(parser.add_argument_group("changes to the model").add_argument)
    _sampling_options(parser.add_argument_group("sampling").add_argument)
    add_search = parser.add_argument_group("maximum likelihood").add_argument
    add_search("--starts", type=int, metavar="N", help="for each search; default: 16")


def _data_options(add: Any) -> None:
    add("--channels", type=_names, metavar="COLUMNS", help="the signals, such as lower,upper")
    add(
        "--participant",
        type=lambda name: None if name == "none" else name,
        metavar="COLUMN",
        help="default: participant; 'none' if each file is one person",
    )
    add("--rt", metavar="COLUMN", help="default: rt")
    add("--response", metavar="COLUMN", help="default: response")
    add("--rule", metavar="COLUMN", help="default: rule; or AND or OR for every trial")
    add("--stimulus", metavar="COLUMN", help="the correct response in a plain race")
    add("--rt-unit", choices=("s", "ms"), help="default: seconds, if the RTs look like seconds")
    add("--factors", type=_names, metavar="COLUMNS", help="numeric columns that are categories")
    add("--responses", type=_names, metavar="LABELS", help="every response of a plain race")
    add("--subset", metavar="QUERY", help="the trials to fit, such as \"rule == 'OR'\"")


def _model_options(add: Any) -> None:
    add(
        "--formula",
        dest="formulas",
        action="append",
        metavar="FORMULA",
        help="replace one parameter's formula, as in 'B ~ emphasis'; may be repeated",
    )
    add("--pooling", choices=("partial", "none", "complete"), help="of participants")
    add("--covariance", choices=("diagonal", "full"), help="of parameters over participants")
    add("--no-lapse", dest="lapse", action="store_false", help="assume that no one guesses")


def _sampling_options(add: Any) -> None:
    add("--seed", type=int, metavar="N", help="default: a random one, which is printed and saved")
    add("--chains", type=int, metavar="N", help="default: 4")
    add("--draws", type=int, metavar="N", help="per chain; default: until converged")
    add("--cores", type=int, metavar="N", help="default: all")
    add("--target-accept", type=float, metavar="P", help="higher means smaller steps")
    add("--no-compress", dest="compress", action="store_false", help="use every trial as it is")


def _names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not all(names):
        raise argparse.ArgumentTypeError(f"expected names between commas, but got {text!r}")
    return names


def _path(text: str) -> Path:
    # An unset shell variable would otherwise mean the current folder.
    if not text:
        raise argparse.ArgumentTypeError("expected a folder, but got nothing")
    return Path(text).expanduser()
