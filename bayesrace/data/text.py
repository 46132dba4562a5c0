"""A file's text, and the escape that keeps a spreadsheet from running a label."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayesrace.data import limits
from bayesrace.errors import InputError

_FORMULA = r"(\s*[=+\-@]|[\t\r])"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_NEEDS_ESCAPE = re.compile(rf"(?!{_NUMBER}\Z)'*{_FORMULA}")
_ESCAPED = re.compile(rf"'+{_FORMULA}")


def _unzip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        if len(members) != 1:
            raise InputError(f"{path} holds {len(members)} files. Unpack it and pass the folder.")
        return archive.open(members[0])


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _unzip,
}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_text(path: Path, encoding: str) -> str:
    """Decompress by suffix, and decode."""
    try:
        with DECOMPRESSORS.get(path.suffix.lower(), lambda file: file.open("rb"))(path) as stream:
            content: bytes = stream.read(limits.MOST_BYTES + 1)
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if len(content) > limits.MOST_BYTES:
        raise InputError(f"{path} holds over {limits.MOST_BYTES:,} bytes of text, the limit.")
    try:
        return content.decode(encoding).lstrip("\ufeff")
    except LookupError as error:
        raise InputError(f"encoding={encoding!r} is not the name of an encoding.") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Pass encoding='utf-16' for what E-Prime and Excel "
            "call Unicode, or encoding='cp1252' for Western Windows, or save it as 'CSV UTF-8'."
        ) from error


def write_escaped(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """A CSV with numbers at full precision, and text that a spreadsheet will not run."""
    table = table.copy()
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype(object).map(escape)
    table.rename(columns=escape).to_csv(path, index=False)


def escape(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and _NEEDS_ESCAPE.match(cell) else cell


def unescape(cell: str) -> str:
    """Undo `escape`."""
    return cell[1:] if _ESCAPED.match(cell) else cell
