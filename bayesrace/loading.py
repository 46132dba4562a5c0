"""`load`: a fit from the file that `Fit.save` wrote."""

from os import PathLike

from bayesrace.api import Model
from bayesrace.errors import InputError
from bayesrace.fit import Fit
from bayesrace.results.storage import read_fit


def load(path: str | PathLike[str]) -> Fit:
    """Read a saved fit whole, and close its file. Loading runs no code from the file."""
    saved = read_fit(path)
    try:
        model = Model(**saved.model)
        hierarchy = model.hierarchy(saved.trials)
    except (TypeError, InputError) as error:
        raise InputError(f"{path} holds a model that this release cannot use: {error}") from error
    return Fit(model, hierarchy, saved.datatree, saved.diagnostics, scores=saved.scores)
