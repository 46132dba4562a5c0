"""What a report says about a fit, in one shape for both kinds of fit."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from bayesrace.bayesian import BayesianFit
from bayesrace.design.design import Design
from bayesrace.maximised import MaximisedFit
from bayesrace.model.describing import Assumption
from bayesrace.model.priors import Hierarchy
from bayesrace.predictive import describe_extent, describe_model
from bayesrace.report.assumptions import assumptions_in_force


@dataclass(frozen=True)
class Subject:
    fit: BayesianFit | MaximisedFit

    @property
    def design(self) -> Design:
        return self.fit.hierarchy.design if isinstance(self.fit, BayesianFit) else self.fit.design

    @property
    def hierarchy(self) -> Hierarchy | None:
        """The priors, of which maximum likelihood has none."""
        return self.fit.hierarchy if isinstance(self.fit, BayesianFit) else None

    @cached_property
    def assumptions(self) -> dict[str, Assumption]:
        return assumptions_in_force(self.fit.model, self.design, self.hierarchy)

    @property
    def title(self) -> str:
        return self.fit.model.name or describe_model(self.fit.model).capitalize()

    @property
    def extent(self) -> str:
        return describe_extent(self.fit.trials)

    @property
    def sound(self) -> bool:
        """Whether every estimate may be reported."""
        found = self.fit.diagnostics
        return found.converged and not (isinstance(self.fit, MaximisedFit) and found.distorted)

    @property
    def verdict(self) -> list[str]:
        """A sentence, and then any advice."""
        return [line.removeprefix("- ") for line in self.fit.diagnostics.advice.splitlines()]

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.fit.summary()
