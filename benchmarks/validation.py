"""Calibration and model recovery, as docs/validation.md reports them. Running again resumes."""

import warnings
from argparse import SUPPRESS
from pathlib import Path

import pandas as pd

import bayesrace as br
from bayesrace.cli.executors import open_executor
from bayesrace.cli.options.executors import add_executor_options
from benchmarks import workloads
from benchmarks.options import parser_for, positive
from benchmarks.reporting import Table, heading, note

_SEED = 1
_RIVALS = [f"{a}-{b}-joint" for a in ("logical", "coactive") for b in ("following", "breaking")]
_LEVELS = {
    "group_mean": "Group means",
    "group_sd": "Group SDs",
    "participant": "Participants' cells",
    "data": "Log-likelihood",
}
# By command: its purpose, then its data sets, participants and trials for each.
_STUDIES = {
    "breaking": ("calibrate the default rule-breaking model", 200, 4, 240),
    "later": ("calibrate later-rho-eta", 200, 4, 240),
    "wrong": ("calibrate a coactive likelihood on logical data, which must fail", 12, 3, 200),
    "confusion-paper": ("recover four models at the paper's design", 8, 9, 1600),
    "confusion-50": ("recover four models at 50 trials per participant", 4, 9, 50),
}
# With all the trials, maximum likelihood is several times quicker. With 50 it is not.
_CRITERIA = {"confusion-paper": "aic", "confusion-50": "loo"}


def main():
    options = _parser().parse_args()
    heading(_STUDIES[options.command][0].capitalize())
    with open_executor(options) as executor, warnings.catch_warnings():
        # The tables count the fits that did not converge.
        warnings.simplefilter("ignore", br.ConvergenceWarning)
        (_confusion if "criterion" in options else _calibration)(options, executor)


def _parser():
    parser = parser_for(__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (purpose, *defaults) in _STUDIES.items():
        add = commands.add_parser(name, help=purpose, argument_default=SUPPRESS).add_argument
        for option, default in zip(("datasets", "participants", "trials"), defaults, strict=True):
            add(f"--{option}", type=positive, default=default, help="default: %(default)s")
        add("--out", type=Path, default=Path("validation-results"), help="default: %(default)s")
        if name in _CRITERIA:
            about = "aic gives BIC too; default: %(default)s"
            add("--criterion", choices=("aic", "loo"), default=_CRITERIA[name], help=about)
        add_executor_options(add)
    return parser


def _shared(options, executor, name):
    return {
        "participants": options.participants,
        "trials": options.trials,
        "datasets": options.datasets,
        "seed": _SEED,
        "executor": executor,
        "checkpoint": options.out / f"{name}-{options.participants}x{options.trials}",
    }


def _logical_design():
    levels = {"rule": ["AND", "OR"], **{channel: [0, 1] for channel in workloads.CHANNELS}}
    cells = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    return br.read_design(cells.assign(participant="S"), channels=workloads.CHANNELS)


def _detection_design():
    cells = pd.DataFrame({"participant": "S", "auditory": [1, 0, 1], "visual": [0, 1, 1]})
    return br.read_design(cells, channels=["auditory", "visual"], withheld="no")


def _calibration(options, executor):
    source = model = br.Model("logical", rule_breaking=True)
    design = _logical_design()
    if options.command == "later":
        source = model = br.Model.load("later-rho-eta")
        design = _detection_design()
    elif options.command == "wrong":
        model = br.Model("coactive", rule_breaking=True)
    shared = _shared(options, executor, options.command)
    found = br.calibrate(model, design, simulate_from=source, **shared)
    note(f"{options.participants} participants with {options.trials} trials each. {found}")
    coverage = found.coverage().set_index("level")
    table = Table("Level", "Quantities", "Failing", "Smallest p", "Adjusted", "90% coverage")
    for level, name in _LEVELS.items():
        rows = found.table[found.table["level"] == level]
        smallest = rows["p_value"].min(), rows["p_adjusted"].min()
        covered = "{:.3f} ± {:.3f}".format(*coverage.loc[level])
        table.row(name, len(rows), int((~rows["passed"]).sum()), *smallest, covered)
    _finish(found, options.out / f"{options.command}.png")


def _confusion(options, executor):
    study2 = workloads.study2()[1]
    sources = br.fit_models(
        _RIVALS, study2, seed=_SEED, executor=executor, checkpoint=options.out / "study2"
    )
    sources = {name.removesuffix("-joint"): fit for name, fit in sources.items()}
    name = f"{options.command}-{options.criterion}"
    shared = _shared(options, executor, name)
    found = br.recover_models(sources, _logical_design(), criterion=options.criterion, **shared)
    note(
        f"{options.datasets} data sets from each model, of {options.participants} participants "
        f"with {options.trials} trials each. Each has new people, from a posterior draw of that "
        f"model's joint fit to Study 2. {found.account}"
    )
    for criterion in ("aic", "bic") if options.criterion == "aic" else ("loo",):
        shares = found.confusion(criterion).droplevel(["participants", "trials"])
        table = Table(f"Generating model, and that chosen by {criterion.upper()}", *shares)
        for generating, row in shares.iterrows():
            table.row(generating, *(f"{share:.0%}" for share in row))
    _finish(found, options.out / f"{name}.png")


def _finish(found, figure):
    seconds = found.fits["cpu_seconds"]
    note(
        f"A fit took a median of {seconds.median():.1f} CPU seconds and at most "
        f"{seconds.max():.0f}; all took {seconds.sum() / 60:.1f} CPU minutes."
    )
    found.plot().savefig(figure, dpi=110)


if __name__ == "__main__":
    main()
