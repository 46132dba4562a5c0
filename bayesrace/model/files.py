"""Model files: TOML whose keys are the arguments of `Model`. They hold data, and run no code."""

import tomllib
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from bayesrace.design.fixing import parse_fixing
from bayesrace.design.formulas import parse_formula
from bayesrace.errors import InputError, listing
from bayesrace.model.priors import CORRELATIONS
from bayesrace.model.specification import Specification

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the files inside the package; a checkout has them beside it.
_FOLDER = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


def model_names() -> list[str]:
    """The names of the models that ship with the package."""
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def read_settings(name_or_path: str | PathLike[str], overrides: dict[str, Any]) -> dict[str, Any]:
    """A model file's settings. An override for one parameter keeps what is said of the others."""
    path = _FOLDER / f"{name_or_path}.toml" if name_or_path in model_names() else Path(name_or_path)
    try:
        settings = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"There is no model or file called {str(name_or_path)!r} that can be read "
            f"({error.strerror}). The models are {listing(model_names(), 30)}."
        ) from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}") from error
    known = [entry.name for entry in fields(Specification)]
    if unknown := [key for key in (*settings, *overrides) if key not in known]:
        raise InputError(
            f"A model has no setting {listing(unknown)}. The settings are {listing(known, 30)}."
        )
    if "architecture" not in settings | overrides:
        raise InputError(f'{path} needs an architecture, such as: architecture = "logical"')
    return _override(settings, overrides) if overrides else settings


def _override(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    # A file may leave the architecture to the overrides.
    settings = {"architecture": overrides.get("architecture"), **settings}
    stored = Specification(**settings)
    changed: dict[str, Any] = settings | {"formulas": (), "priors": None, "fixed": ()} | overrides
    new = Specification(**{**changed, "scale": "none"})
    # What the file says of a parameter goes if that is switched off, as by lapse=False.
    kept = {*new.parameters, *[CORRELATIONS] * (new.covariance == "full")}
    replaced = {parse_formula(text).parameter for text in new.formulas}
    formulas = [
        text for text in stored.formulas if parse_formula(text).parameter in kept - replaced
    ]
    priors = {name: prior for name, prior in (stored.priors or {}).items() if name in kept}
    refixed = {parse_fixing(text).parameter for text in new.fixed}
    if "fixed" in overrides and not refixed:
        refixed = kept
    fixed = [
        text
        for text, fixing in zip(stored.fixed, map(parse_fixing, stored.fixed), strict=True)
        # A formula frees a parameter that the file held everywhere.
        if fixing.parameter in kept - refixed and (fixing.where or fixing.parameter not in replaced)
    ]
    return changed | {
        "formulas": [*formulas, *new.formulas],
        "priors": priors | dict(new.priors or {}),
        "fixed": [*fixed, *new.fixed],
    }
