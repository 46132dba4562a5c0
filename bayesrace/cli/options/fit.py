"""Options of `bayesrace fit`."""

import argparse
from typing import Any

from bayesrace.cli.options.data import add_data_options
from bayesrace.cli.options.executors import add_executor_options
from bayesrace.cli.options.values import folder


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a CSV or TSV file with a row per trial, a folder, or a glob")
    add(
        "--model",
        dest="models",
        action="append",
        required=True,
        metavar="NAME_OR_FILE",
        help="lba, {logical,coactive}-{following,breaking}-{joint,separate}, "
        "later-{raab,rho,eta,rho-eta,history}, or a TOML file; repeat it to compare several",
    )
    add(
        "--method",
        choices=("bayes", "ml"),
        default="bayes",
        help="ml is maximum likelihood, by participant; default: bayes",
    )
    add("--out", required=True, type=folder, metavar="DIR", help="the folder for the results")
    add("--overwrite", action="store_true", default=False, help="replace results in DIR")
    add("--quiet", action="store_true", default=False, help="print only warnings and errors")
    add_data_options(parser.add_argument_group("data").add_argument)
    add_model_options(parser.add_argument_group("changes to the model").add_argument)
    add_sampling_options(parser.add_argument_group("sampling").add_argument)
    add_search = parser.add_argument_group("maximum likelihood").add_argument
    add_search("--starts", type=int, metavar="N", help="for each search; default: 16")
    add_search("--two-step", action="store_true", help="single signals first, then rho and eta")
    add_executor_options(parser.add_argument_group("where to fit").add_argument)


def add_model_options(add: Any) -> None:
    add(
        "--formula",
        dest="formulas",
        action="append",
        metavar="FORMULA",
        help="replace one parameter's formula, as in 'B ~ emphasis'; may be repeated",
    )
    add("--accumulator", metavar="NAME", help="lba, lognormal, wald or later")
    add(
        "--settled", action="store_true", help="a channel's first finisher settles it; XOR needs it"
    )
    add("--pooling", choices=("partial", "none", "complete"), help="of participants")
    add("--covariance", choices=("diagonal", "full"), help="of parameters over participants")
    add(
        "--omission",
        action=argparse.BooleanOptionalAction,
        help="whether people sometimes miss a trial; default: only in detection models",
    )
    add("--no-lapse", dest="lapse", action="store_false", help="assume that no one guesses")


def add_sampling_options(add: Any) -> None:
    add("--seed", type=int, metavar="N", help="default: a random one, which is printed and saved")
    add("--chains", type=int, metavar="N", help="default: 4")
    add("--draws", type=int, metavar="N", help="per chain; default: until converged")
    add("--cores", type=int, metavar="N", help="default: all")
    add("--target-accept", type=float, metavar="P", help="higher means smaller steps")
    add("--no-compress", dest="compress", action="store_false", help="use every trial as it is")
