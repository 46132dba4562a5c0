"""`bayesrace fit`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import bayesrace as br
from bayesrace.cli import output
from bayesrace.cli.compare import describe_ranking
from bayesrace.cli.console import format_table, say
from bayesrace.cli.executors import open_executor
from bayesrace.cli.options.values import given
from bayesrace.cli.reading import read_data
from bayesrace.errors import FitError, InputError, listing

_MODEL = ("formulas", "accumulator", "settled", "pooling", "covariance", "lapse", "omission")
_SAMPLING = ("chains", "draws", "cores", "target_accept", "compress")
_SEARCH = ("starts", "two_step")
_UNUSED = {"bayes": _SEARCH, "ml": (*_SAMPLING, "pooling", "covariance")}


def run(options: Namespace) -> bool:
    """Fit, write and print. Return whether every fit converged."""
    _refuse_unused(options)
    sources = _by_folder(options.models)
    if len(sources) == 1:
        output.check_folder(options.out, output.FIT_FILES, options.overwrite)
    else:
        output.check_folders(options.out, sources, options.overwrite)
    trials = read_data(options)
    changes = given(options, *_MODEL)
    models = {name: br.Model.load(source, **changes) for name, source in sources.items()}
    say(trials, quiet=options.quiet)
    fits = (_fit_one if len(models) == 1 else _fit_several)(models, trials, options)
    say(
        f"Results are in {options.out}: open {output.REPORT_FILE}. The seed was {fits[0].seed}.",
        quiet=options.quiet,
    )
    return all(fit.diagnostics.converged for fit in fits)


def _fit_one(
    models: dict[str, "br.Model"], trials: "br.Trials", options: Namespace
) -> list["br.Fit | br.MLFit"]:
    (model,) = models.values()
    if given(options, "workers", "scheduler"):
        (fit,) = _fit_on_executor([model], trials, options).values()
    else:
        # On its own, a fit shows its progress draw by draw.
        method = model.fit_ml if options.method == "ml" else model.fit
        with naming_crashes(model):
            fit = method(trials, **_settings(options))
    output.save_draws(fit, options.out, options.overwrite)
    output.write_results(fit, options.out)
    with output.unwarned():
        summary = format_table(fit.summary())
        if isinstance(fit, br.MLFit):
            paragraphs = [f"Participants' estimates:\n{summary}", format_table(fit.table), str(fit)]
        else:
            paragraphs = [f"Group estimates, with 95% intervals:\n{summary}", verdict(fit)]
    say(*paragraphs, quiet=options.quiet)
    return [fit]


def _fit_several(
    models: dict[str, "br.Model"], trials: "br.Trials", options: Namespace
) -> list["br.Fit | br.MLFit"]:
    save = partial(output.save_one_of_several, folder=options.out, overwrite=options.overwrite)
    fits = _fit_on_executor(models, trials, options, on_fit=save)
    comparison = output.write_comparison(fits, options.out)
    say(
        "\n".join(map(verdict, fits.values())),
        describe_ranking(comparison.ranking),
        comparison.conclusion,
        quiet=options.quiet,
    )
    return list(fits.values())


def _fit_on_executor(
    models: Any, trials: "br.Trials", options: Namespace, **more: Any
) -> dict[str, "br.Fit | br.MLFit"]:
    with open_executor(options) as executor:
        settings = _settings(options) | more
        return br.fit_models(models, trials, method=options.method, executor=executor, **settings)


def _settings(options: Namespace) -> dict[str, Any]:
    return {"progress": not options.quiet} | given(options, "seed", *_SAMPLING, *_SEARCH)


def _by_folder(sources: list[str]) -> dict[str, str]:
    names = [Path(source).name.removesuffix(".toml") for source in sources]
    # Some file systems ignore letter case.
    folded = [name.casefold() for name in names]
    if twice := sorted({name for name in names if folded.count(name.casefold()) > 1}):
        raise InputError(
            f"Two models would share the folder {listing(twice)}. Name each model once, and give "
            "each file a name of its own."
        )
    return dict(zip(names, sources, strict=True))


@contextmanager
def naming_crashes(model: "br.Model") -> Iterator[None]:
    """A lone fit that fails ends the command as one among several does."""
    from bayesrace.tasks.running import describe_error

    try:
        yield
    except (InputError, FitError):
        raise
    except Exception as error:
        raise FitError(f"The fit failed.\n- {model.label}: {describe_error(error)}") from error


def verdict(fit: "br.Fit | br.MLFit") -> str:
    """One line. If the fit failed, its warning has already said what to try."""
    return f"{fit.name}: {fit.diagnostics.advice.splitlines()[0]}"


def _refuse_unused(options: Namespace) -> None:
    if unused := given(options, *_UNUSED[options.method]):
        flags = (
            f"--{name}".replace("_", "-").replace("compress", "no-compress") for name in unused
        )
        raise InputError(f"--method {options.method} has no use for {listing(flags)}.")
