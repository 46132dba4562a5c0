"""`bayesrace fit`."""

from argparse import Namespace

import bayesrace as br
from bayesrace.cli.console import format_table, say
from bayesrace.cli.output import FIT_FILES, check_folder, write_fit
from bayesrace.cli.parser import given

_COLUMNS = ("channels", "participant", "rt", "response", "rule", "stimulus")
_CODING = ("rt_unit", "factors", "responses")
_MODEL = ("formulas", "pooling", "covariance", "lapse")
_SAMPLING = ("seed", "chains", "draws", "cores", "target_accept", "compress")


def run(options: Namespace) -> bool:
    """Fit, write and print. Return whether the fit converged."""
    check_folder(options.out, FIT_FILES, options.overwrite)
    trials = _read(options)
    model = br.Model.load(options.model, **given(options, *_MODEL))
    say(trials, quiet=options.quiet)
    fit = model.fit(trials, progress=not options.quiet, **given(options, *_SAMPLING))
    write_fit(fit, options.out, options.overwrite)
    say(
        f"Group estimates, with 95% intervals:\n{format_table(fit.summary())}",
        verdict(fit),
        f"Results are in {options.out}. The seed was {fit.datatree['sample_stats'].attrs['seed']}.",
        quiet=options.quiet,
    )
    return fit.diagnostics.converged


def verdict(fit: "br.Fit") -> str:
    """One line. If the fit failed, its warning has already said what to try."""
    return f"{fit.name}: {fit.diagnostics.advice.splitlines()[0]}"


def _read(options: Namespace) -> "br.Trials":
    trials = br.read_trials(options.data, **given(options, *_COLUMNS, *_CODING))
    if "subset" not in options:
        return trials
    kept = trials.subset(options.subset)
    say(f"--subset keeps {len(kept):,} of {len(trials):,} trials.", quiet=options.quiet)
    return kept
