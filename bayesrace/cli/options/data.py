"""Options that say how to read trials."""

from typing import Any

from bayesrace.cli.options.values import names


def add_data_options(add: Any) -> None:
    add("--channels", type=names, metavar="COLUMNS", help="the signals, such as lower,upper")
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
    add("--factors", type=names, metavar="COLUMNS", help="numeric columns that are categories")
    add("--responses", type=names, metavar="LABELS", help="every response of a plain race")
    add("--subset", metavar="QUERY", help="the trials to fit, such as \"rule == 'OR'\"")
