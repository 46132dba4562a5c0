"""From a command's data options to trials."""

from argparse import Namespace
from inspect import signature

import bayesrace as br
from bayesrace.cli.console import say
from bayesrace.cli.options.values import given


def read_data(options: Namespace) -> "br.Trials":
    """Read `options.data`. Each data option but --subset is an argument of `read_trials`."""
    _, *arguments = signature(br.read_trials).parameters
    trials = br.read_trials(options.data, **given(options, *arguments))
    if "subset" not in options:
        return trials
    kept = trials.subset(options.subset)
    quiet = getattr(options, "quiet", False)
    say(f"--subset keeps {len(kept):,} of {len(trials):,} trials.", quiet=quiet)
    return kept
