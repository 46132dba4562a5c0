"""From text on the command line to arguments."""

import argparse
from pathlib import Path
from typing import Any


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that the user set, as keyword arguments."""
    return {name: getattr(options, name) for name in names if name in options}


def names(text: str) -> list[str]:
    listed = [name.strip() for name in text.split(",")]
    if not all(listed):
        raise argparse.ArgumentTypeError(f"expected names between commas, but got {text!r}")
    return listed


def folder(text: str) -> Path:
    # An unset shell variable would otherwise mean the current folder.
    if not text:
        raise argparse.ArgumentTypeError("expected a folder, but got nothing")
    return Path(text).expanduser()
