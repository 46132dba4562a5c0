"""Options of `bayesrace compare`."""

import argparse

from bayesrace.cli.options.values import names


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("fits", nargs="+", metavar="DIR", help="folders that 'fit' wrote, or saved fits")
    add(
        "--criterion",
        choices=("loo", "waic", "kfold", "bayes_factor", "aic", "bic"),
        help="default: loo, or aic for maximum-likelihood fits",
    )
    add("--by", type=names, metavar="COLUMNS", help="rank within each, such as participant")
    add("--reference", metavar="DIR", help="measure differences from this fit; default: the best")
