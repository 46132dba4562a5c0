"""`bayesrace fit`."""

from argparse import Namespace

import bayesrace as br
from bayesrace.cli.console import format_table, say
from bayesrace.cli.options.values import given
from bayesrace.cli.output import FIT_FILES, check_folder, write_fit
from bayesrace.cli.reading import read_data
from bayesrace.errors import InputError, listing

_MODEL = ("formulas", "pooling", "covariance", "lapse")
_SAMPLING = ("chains", "draws", "cores", "target_accept", "compress")
_SEARCH = ("starts",)
_UNUSED = {"bayes": _SEARCH, "ml": (*_SAMPLING, "pooling", "covariance")}


def run(options: Namespace) -> bool:
    """Fit, write and print. Return whether the fit converged."""
    _refuse_unused(options)
    check_folder(options.out, FIT_FILES, options.overwrite)
    trials = read_data(options)
    model = br.Model.load(options.model, **given(options, *_MODEL))
    say(trials, quiet=options.quiet)
    method = model.fit_ml if options.method == "ml" else model.fit
    fit = method(trials, progress=not options.quiet, **given(options, "seed", *_SAMPLING, *_SEARCH))
    write_fit(fit, options.out, options.overwrite)
    if isinstance(fit, br.MLFit):
        estimates = f"Participants' estimates:\n{format_table(fit.summary())}"
        report, seed = [estimates, format_table(fit.table), str(fit)], fit.seed
    else:
        estimates = f"Group estimates, with 95% intervals:\n{format_table(fit.summary())}"
        report, seed = [estimates, verdict(fit)], fit.datatree["sample_stats"].attrs["seed"]
    say(*report, f"Results are in {options.out}. The seed was {seed}.", quiet=options.quiet)
    return fit.diagnostics.converged


def verdict(fit: "br.Fit") -> str:
    """One line. If the fit failed, its warning has already said what to try."""
    return f"{fit.name}: {fit.diagnostics.advice.splitlines()[0]}"


def _refuse_unused(options: Namespace) -> None:
    if unused := given(options, *_UNUSED[options.method]):
        flags = (
            f"--{name}".replace("_", "-").replace("compress", "no-compress") for name in unused
        )
        raise InputError(f"--method {options.method} has no use for {listing(flags)}.")
