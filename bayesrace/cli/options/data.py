"""Options that say how to read trials."""

import argparse
from typing import Any

from bayesrace.cli.options.values import names


def add_data_options(add: Any) -> None:
    _add_columns(add)
    _add_codings(add)
    _add_timing(add)
    _add_selection(add)


def _add_columns(add: Any) -> None:
    add("--channels", type=names, metavar="COLUMNS", help="the signals, such as lower,upper")
    add(
        "--participant",
        type=_column_or_none,
        metavar="COLUMN",
        help="default: participant; 'none' if each file is one person",
    )
    add("--rt", metavar="COLUMN", help="default: rt")
    add(
        "--response",
        type=_column_or_none,
        metavar="COLUMN",
        help="default: response; 'none' for detection data",
    )
    add("--rule", metavar="COLUMN", help="default: rule; or AND, OR or XOR for every trial")
    add("--stimulus", metavar="COLUMN", help="the correct response in a plain race")
    add("--condition", metavar="COLUMN", help="such as A, V and AV, in place of channel columns")
    add("--correct", metavar="COLUMN", help="1 or 0, in place of the response")


def _add_codings(add: Any) -> None:
    add("--keys", type=_pairs, metavar="KEY=RESPONSE", help="such as f=left,j=right")
    add("--signals", type=_signals, metavar="LABEL=LEVELS", help="of conditions: HL=2:1,H=2:0")
    add("--misses", type=names, metavar="CODES", help="for no response: --misses=-999,timeout")
    add("--rt-unit", choices=("s", "ms"), help="default: seconds, if the RTs look like seconds")
    add("--factors", type=names, metavar="COLUMNS", help="numeric columns that are categories")
    add("--responses", type=names, metavar="LABELS", help="every response of a plain race")
    add("--withheld", metavar="LABEL", help="the response that is given by not responding")


def _add_timing(add: Any) -> None:
    add("--window", type=_window, metavar="LOW,HIGH", help="the RTs to fit, in seconds: 0.2,2")
    add("--deadline", type=_number_or_column, metavar="SECONDS", help="of time-outs; or a column")
    add("--onsets", type=_pairs, metavar="CHANNEL=COLUMN", help="delays, such as visual=soa")
    add(
        "--history",
        type=names,
        nargs="?",
        const=True,
        metavar="COLUMNS",
        help="add previous_COLUMN; alone, for the stimulus and response",
    )
    add("--no-history", dest="history", action="store_false", help="not even for detection data")
    add("--trial", metavar="COLUMN", help="the order of trials, for history; default: trial")
    add("--block", type=names, metavar="COLUMNS", help="where history restarts; default: block")


def _add_selection(add: Any) -> None:
    add("--sheet", metavar="NAME", help="of a workbook, or '*' for all; default: that with trials")
    add("--encoding", metavar="NAME", help="of text files, such as utf-16; default: UTF-8")
    add("--rows", metavar="QUERY", help="the rows that are trials, or a column that only they fill")
    add("--subset", metavar="QUERY", help="the trials to fit, such as \"rule == 'OR'\"")


def _signals(text: str) -> dict[str, list[str]]:
    return {label: levels.split(":") for label, levels in _pairs(text).items()}


def _column_or_none(name: str) -> str | None:
    return None if name == "none" else name


def _number_or_column(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _window(text: str) -> tuple[float, float]:
    try:
        low, high = text.split(",")
        return float(low or 0), float(high or "inf")
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected seconds such as 0.2,2, not {text!r}") from None


def _pairs(text: str) -> dict[str, str]:
    pairs = [[side.strip() for side in pair.split("=")] for pair in names(text)]
    if any(len(pair) != 2 or not all(pair) for pair in pairs) or len(dict(pairs)) < len(pairs):
        raise argparse.ArgumentTypeError(f"expected pairs such as a=b,c=d, but got {text!r}")
    return dict(pairs)
