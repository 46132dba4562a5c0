"""What the command prints, in a command-line user's terms."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_OPTIONS = (
    "channels|stimulus|participant|rt_unit|rt|responses|response|rule|factors|by|pooling|condition|"
    "correct|keys|signals|misses|withheld|window|deadline|onsets|history|trial|block|sheet|"
    "encoding|rows|accumulator"
)
_PHRASES = {
    "participant=None": "--participant none",
    "response=None": "--response none",
    "responses=['go', 'nogo']": "--responses go,nogo",
    "window=(0.1, None)": "--window 0.1,inf",
    "history=True": "--history",
    "settled=True": "--settled",
    "omission=True (--omission)": "--omission",
    "omission=True": "--omission",
    "two_step (--two-step)": "--two-step",
    "without two_step.": "without --two-step.",
    "lapse=False": "--no-lapse",
    "lapse=True": "the lapse (drop --no-lapse, or set lapse = true in the model file)",
    "compress=False": "--no-compress",
    "overwrite=True": "--overwrite",
    "Ask for more draws": "Ask for more with --draws",
    "target_accept": "--target-accept",
    "rule_breaking=True": "rule_breaking = true in the model file",
    "use fixed=": "list it under fixed in the model file",
    "pass scale='none'": 'set scale = "none" in the model file',
    "channels= (--channels on the command line)": "--channels",
    "file or DataFrame": "file",
    ", or load it with pandas and pass the DataFrame": "",
    "br.kfold(fit), or criterion='kfold'": "--criterion kfold",
    "Try more starts": "Try more --starts",
    "fit.influential_trials()": "bayesrace.load(path).influential_trials() in Python",
}
_PYTHON = re.compile(
    "|".join(
        [
            r'"[^"]*"',  # the user's own words, such as a query, stay as typed
            *map(re.escape, _PHRASES),
            r"(?<!\S)deadline=(?P<seconds>[\d.]*\d)",
            # Not rule=OR, which names a cell.
            rf"(?<!\S)(?P<option>{_OPTIONS})=(?:(?P<value>'[^']*')|(?=[.,]?(?:\s|$)))",
        ]
    )
)


def in_command_line_terms(message: str) -> str:
    """Turn advice such as ``rt_unit='ms'`` into ``--rt-unit ms``."""

    def reword(match: re.Match[str]) -> str:
        if match["seconds"]:
            return f"--deadline {match['seconds']}"
        if not match["option"]:
            return _PHRASES.get(match[0], match[0])
        value = re.sub(r"^'(\w[\w-]*)'$", r"\1", match["value"] or "")
        return f"--{match['option'].replace('_', '-')} {value}".strip()

    return _PYTHON.sub(reword, message)


def complain(kind: str, message: str) -> None:
    print(f"bayesrace: {kind}: {in_command_line_terms(message)}", file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each distinct warning once, without its file and line."""
    seen = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            complain("warning", str(message))

    with warnings.catch_warnings():
        warnings.filterwarnings("always", category=UserWarning)
        warnings.showwarning = show
        yield


def say(*paragraphs: object, quiet: bool = False) -> None:
    """Print to standard output. Neither a closed pipe nor its encoding is worth a fit."""
    if quiet:
        return
    text, encoding = "\n\n".join(map(str, paragraphs)), sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), end="\n\n", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def format_table(table: "pd.DataFrame") -> str:
    from bayesrace.results.rounding import rounded

    return rounded(table).to_string(index=False)
