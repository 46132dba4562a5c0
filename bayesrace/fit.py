"""A fitted model."""

import xarray as xr

from bayesrace.inference.diagnostics import Diagnostics
from bayesrace.model.priors import Hierarchy
from bayesrace.model.specification import Specification


class Fit:
    def __init__(
        self,
        model: Specification,
        hierarchy: Hierarchy,
        datatree: xr.DataTree,
        diagnostics: Diagnostics,
    ) -> None:
        self.model, self.trials, self.datatree = model, hierarchy.design.trials, datatree
        self._hierarchy, self.diagnostics = hierarchy, diagnostics
