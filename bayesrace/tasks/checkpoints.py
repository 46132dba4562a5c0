"""A folder that holds each finished task's result, and what they were computed from."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.errors import InputError, listing
from bayesrace.model.specification import Specification
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.results.storage import replacing
from bayesrace.tasks.seeds import given_or_new

type Folder = str | PathLike[str] | None

_MANIFEST = "checkpoint.json"


class Checkpoint:
    """Opening one refuses a folder that was begun with other `inputs`. No folder keeps nothing.

    Without a `seed`, it takes the folder's, or else draws one.
    """

    def __init__(self, folder: Folder, seed: int | None, inputs: Mapping[str, object]) -> None:
        self.folder = None if folder is None else Path(folder).expanduser()
        self._unwritten: dict[str, str] | None = None
        begun = self.read(_MANIFEST)
        self.seed = int(given_or_new(seed))
        if seed is None and begun:
            self.seed = int(begun.get("seed", self.seed))
        if self.folder is None:
            return
        manifest = {name: _fingerprint(value) for name, value in inputs.items()}
        manifest |= {"seed": str(self.seed), "bayesrace version": version("bayesrace")}
        if begun is None:
            _check_empty(self.folder)
            self._unwritten = manifest
        elif changed := [key for key in manifest | begun if manifest.get(key) != begun.get(key)]:
            raise InputError(
                f"Cannot resume from {self.folder}, because these changed since it was begun: "
                f"{listing(changed)}. Change them back, or use a new folder."
            )

    def begin(self) -> None:
        """Claim the folder: only once the input is checked, or the mended call would be refused."""
        if self.folder is None or self._unwritten is None:
            return
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}.") from error
        self.write(_MANIFEST, self._unwritten)

    def read(self, name: str) -> Any:
        """What `write` kept under this name, or None."""
        if self.folder is None or not (self.folder / name).is_file():
            return None
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {self.folder / name}: {error}. Delete it.") from error

    def write(self, name: str, record: object) -> None:
        """Keep plain data. The file appears whole or not at all."""
        if self.folder is not None:
            with replacing(self.folder / name, overwrite=True) as temporary:
                temporary.write_text(json.dumps(record, default=_plain), encoding="utf-8")


def _check_empty(folder: Path) -> None:
    """Files of unknown origin must not pass for finished fits, nor be overwritten."""
    found = sorted(path.name for path in folder.glob("[!.]*"))
    if found:
        raise InputError(
            f"{folder} holds {listing(found, 3)}, and is not a checkpoint. Use a new folder."
        )


def _fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, Specification):
        # A user's accumulator can change under the same name.
        return [value.to_dict(), ACCUMULATORS[value.accumulator].key]
    if isinstance(value, Trials):
        return {entry.name: getattr(value, entry.name) for entry in fields(value)}
    if isinstance(value, pd.DataFrame):
        levels = [
            list(column.cat.categories) for _, column in value.select_dtypes("category").items()
        ]
        rows = pd.util.hash_pandas_object(value, index=False).to_numpy()
        return [list(value), levels, hashlib.sha256(rows.tobytes()).hexdigest()]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return repr(value)
