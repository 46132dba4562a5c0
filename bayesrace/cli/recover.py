"""`bayesrace recover`."""

from argparse import ArgumentParser, Namespace
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

import bayesrace as br
from bayesrace.cli.console import say
from bayesrace.cli.executors import open_executor
from bayesrace.cli.options.data import add_data_options
from bayesrace.cli.options.values import given
from bayesrace.cli.output import check_folder, draws_file, staging, write_csv
from bayesrace.errors import InputError, listing

_SHARED = ("participants", "trials", "datasets", "seed")
_FITTING = ("chains", "draws", "cores", "target_accept", "compress", "starts")
_OWN = {
    "parameters": ("values", "method", "interval"),
    "models": ("values", "criterion"),
    "calibration": ("simulate_from",),
}
# The tables of each study, by file name.
_TABLES: dict[str, dict[str, Any]] = {
    "parameters": {
        "recovery": lambda study: study.summary(),
        "estimates": lambda study: study.estimates,
    },
    "models": {"confusion": lambda study: study.confusion().reset_index()},
    "calibration": {
        "calibration": lambda study: study.table,
        "coverage": lambda study: study.coverage(),
        "ranks": lambda study: study.ranks,
    },
}


def run(options: Namespace) -> bool:
    """Run or resume a study, write and print. Return whether every fit and test went well."""
    kind = _choose_study(options)
    tables = _TABLES[kind] | {"fits": lambda study: study.fits}
    figure, checkpoint = f"{next(iter(tables))}.png", options.out / "checkpoint"
    check_folder(options.out, [figure, *(f"{name}.csv" for name in tables)], checkpoint.is_dir())
    origins, design = [_load(origin) for origin in options.origins], _read_design(options)
    arguments = given(options, *_SHARED, *_FITTING, *_OWN[kind])
    if "values" in arguments:
        arguments["values"] = _values(options.values)
    call: Any = {"parameters": br.recover_parameters, "models": br.recover_models}
    with open_executor(options) as executor:
        study = call.get(kind, br.calibrate)(
            origins if kind == "models" else origins[0],
            design,
            executor=executor,
            checkpoint=checkpoint,
            progress=not options.quiet,
            **arguments,
        )
    with staging(options.out) as stage:
        for name, table in tables.items():
            write_csv(table(study), stage / f"{name}.csv", simulated=True)
        study.plot().savefig(stage / figure, dpi=150)
    say(study, f"Results are in {options.out}. The seed was {study.seed}.", quiet=options.quiet)
    return not (study.failed or study.unconverged) and (kind != "calibration" or study.passed)


def _choose_study(options: Namespace) -> str:
    if "origins" not in options:
        raise InputError("Name what to simulate, with --model or --fit.")
    several = len(options.origins) > 1
    kind = getattr(options, "study", "models" if several else "parameters")
    if several != (kind == "models"):
        raise InputError(f"--study {kind} takes {'one model' if several else 'several models'}.")
    if kind == "calibration" and isinstance(options.origins[0], Path):
        raise InputError("Calibration draws from the prior, so it takes --model, not --fit.")
    others = {name for names in _OWN.values() for name in names} - set(_OWN[kind])
    if unused := given(options, *sorted(others)):
        raise InputError(f"--study {kind} has no use for {_flags(unused)}.")
    return kind


def _load(origin: str | Path) -> Any:
    return br.Model.load(origin) if isinstance(origin, str) else br.load(draws_file(origin))


def _read_design(options: Namespace) -> "br.Trials | None":
    declared = ArgumentParser()
    add_data_options(declared.add_argument)
    reading = given(options, *vars(declared.parse_args([])))
    if "design" not in options:
        if not any(isinstance(origin, Path) for origin in options.origins):
            raise InputError("Name a DESIGN file to simulate. Only --fit brings its own.")
        if reading:
            raise InputError(f"Without a DESIGN file there is no use for {_flags(reading)}.")
        return None
    subset = reading.pop("subset", None)
    if unused := [name for name in reading if name not in signature(br.read_design).parameters]:
        raise InputError(f"A design has no use for {_flags(unused)}.")
    design = br.read_design(options.design, **reading)
    return design if subset is None else design.subset(subset)


def _values(assignments: list[tuple[str, float | Path]]) -> dict[str, Any]:
    if len(dict(assignments)) < len(assignments):
        raise InputError("--value names a parameter twice. For several cells, give a table.")
    try:
        return {
            name: pd.read_csv(value) if isinstance(value, Path) else value
            for name, value in assignments
        }
    except (OSError, ValueError) as error:
        raise InputError(f"--value takes a number or a CSV file: {error}") from error


def _flags(names: Any) -> str:
    return listing(f"--{name}".replace("_", "-").replace("--values", "--value") for name in names)
