"""How to fit a model, for code that refits one and lies below `Model` itself."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from bayesrace.data import Trials
from bayesrace.errors import InputError, check_whole, listing
from bayesrace.inference.settings import Settings
from bayesrace.inference.warming import load_kernels
from bayesrace.model.specification import Specification
from bayesrace.tasks.running import Workers

_OPTIONS = {
    "bayes": ("chains", "draws", "cores", "target_accept", "compress"),
    "ml": ("starts", "two_step"),
}


class Fittable(Specification, ABC):
    """What a fit knows of its `Model`: the specification, and that it can be fitted again."""

    @property
    def label(self) -> str:
        """The model's name or, without one, its architecture."""
        return self.name or self.architecture

    @abstractmethod
    def fit(self, trials: Trials, *, seed: int | None, progress: bool) -> Any: ...

    @abstractmethod
    def fit_ml(self, trials: Trials, *, seed: int | None, progress: bool) -> Any: ...


@dataclass(frozen=True)
class Fitter:
    """A method with its options, checked before the first of many fits."""

    method: str
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.method not in list(_OPTIONS):
            raise InputError(f"method is 'bayes' or 'ml', not {self.method!r}.")
        if unknown := [name for name in self.options if name not in _OPTIONS[self.method]]:
            raise InputError(
                f"The {self.method} method has no option {listing(unknown)}. Its options are "
                f"{listing(_OPTIONS[self.method])}."
            )
        if self.method == "ml":
            check_whole("starts", self.options.get("starts", 1), 1)
        else:
            unset: dict[str, Any] = dict.fromkeys(inspect.signature(Settings).parameters)
            Settings(**unset | dict(self.options))

    @property
    def settings(self) -> dict[str, Any]:
        """All that can change a result."""
        return {"method": self.method} | {k: v for k, v in self.options.items() if k != "cores"}

    def preparing(self, models: Iterable[Fittable]) -> Callable[[], None]:
        accumulators = sorted({model.accumulator for model in models})
        return partial(load_kernels, accumulators, self.method == "bayes")

    def fit(
        self, model: Fittable, trials: Trials, seed: int, cores: int, searchers: Workers = 1
    ) -> Any:
        if self.method == "ml":
            options = {"executor": searchers, **self.options}
            return model.fit_ml(trials, seed=seed, progress=False, **options)
        options = {**self.options, "cores": min(cores, self.options.get("cores") or cores)}
        return model.fit(trials, seed=seed, progress=False, **options)
