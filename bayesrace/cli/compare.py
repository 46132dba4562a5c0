"""`bayesrace compare`."""

from argparse import Namespace
from typing import TYPE_CHECKING

import bayesrace as br
from bayesrace.cli.console import format_table, say
from bayesrace.cli.options.values import given
from bayesrace.cli.output import draws_file
from bayesrace.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def run(options: Namespace) -> bool:
    """Rank the fits under the names that the user typed. Return whether all had converged."""
    paths = {name: draws_file(name) for name in options.fits}
    if len({path.resolve() for path in paths.values()}) < max(2, len(options.fits)):
        raise InputError("Name two or more different fits to compare, each of them once.")
    fits = {name: br.load(path) for name, path in paths.items()}
    ranking = br.compare(fits, **given(options, "criterion", "by", "reference"))
    say(describe_ranking(ranking))
    if "by" in options and "elpd" in ranking:
        say("Each row sums its trials' elpd. Trials are left out one at a time, not as a group.")
    return bool(ranking["converged"].all())


def describe_ranking(ranking: "pd.DataFrame") -> str:
    from bayesrace.results.comparison import legend

    return f"{legend(ranking)}\n{format_table(ranking.reset_index())}"
