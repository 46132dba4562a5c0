"""`load`: a fit from the file that its `save` wrote."""

from os import PathLike

from bayesrace.api import Model
from bayesrace.errors import InputError
from bayesrace.fit import Fit
from bayesrace.ml_fit import MLFit
from bayesrace.results.storage import SavedEstimates, read_fit


def load(path: str | PathLike[str]) -> Fit | MLFit:
    """Read a saved fit whole, and close its file. Loading runs no code from the file."""
    saved = read_fit(path)
    try:
        model = Model(**saved.model)
        if isinstance(saved, SavedEstimates):
            return MLFit(model, model.design(saved.trials), saved.estimates, saved.versions)
        hierarchy = model.hierarchy(saved.trials)
    except (TypeError, InputError) as error:
        raise InputError(f"{path} holds a model that this release cannot use: {error}") from error
    return Fit(
        model,
        hierarchy,
        saved.datatree,
        saved.diagnostics,
        scores=saved.scores,
        versions=saved.versions,
    )
