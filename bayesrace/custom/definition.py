"""`define_accumulator`, and how what it defines reaches another process."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np

from bayesrace.custom.checking import check
from bayesrace.custom.generating import generate
from bayesrace.custom.parameters import check_name, read_parameters
from bayesrace.custom.tracing import Expression, trace
from bayesrace.errors import InputError, listing, warn
from bayesrace.numerics.accumulators import ACCUMULATORS, Accumulator
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.parameters import Parameter

type Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class _Recipe:
    """A definition without its compiled code. The formulas are f, F and S."""

    name: str
    parameters: tuple[Parameter, ...]
    formulas: tuple[Expression, ...]
    simulator: Function
    always_finishes: bool

    def simulate(self, rng: np.random.Generator, truncated: bool, *values: Floats) -> Floats:
        # Copies, in case the simulator works in place.
        named = {x.name: np.array(value) for x, value in zip(self.parameters, values, strict=True)}
        times = np.asarray(self.simulator(rng, **named), dtype=float)
        if times.shape != values[0].shape:
            raise InputError(
                f"simulate must return a time for each value of its parameters, which are arrays "
                f"of shape {values[0].shape}, but its result has shape {times.shape}."
            )
        return times

    def build(self) -> "OwnAccumulator":
        code = generate(len(self.parameters), *self.formulas)
        drift = "truncated" if self.always_finishes else "untruncated"
        ending = "" if self.always_finishes else ", which may never finish"
        meaning = (
            [(x.name, x.link, x.coactivation, x.in_evidence_units) for x in self.parameters],
            [formula.digest for formula in self.formulas],
            drift,
        )
        return OwnAccumulator(
            name=self.name,
            parameters=self.parameters,
            drifts={drift: f"your own definition{ending}"},
            simulate=self.simulate,
            **code._asdict(),
            recipe=self,
            fingerprint=hashlib.sha256(repr(meaning).encode()).hexdigest()[:16],
        )


@dataclass(frozen=True, repr=False)
class OwnAccumulator(Accumulator):
    """An accumulator that a user defined. Unpickling it defines it in that process.

    `fingerprint` identifies its likelihood in any release, whereas `key` follows the compiled code.
    """

    recipe: _Recipe = field(kw_only=True, compare=False)
    fingerprint: str = field(kw_only=True)

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle cannot send a simulator that was written in a notebook.
        return _restore, (cloudpickle.dumps(self.recipe),)

    def __repr__(self) -> str:
        return f"Accumulator {self.name}: {listing((x.name for x in self.parameters), 20)}"


def _restore(pickled: bytes) -> Accumulator:
    accumulator = pickle.loads(pickled).build()
    ACCUMULATORS[accumulator.name] = accumulator
    return accumulator


def own_accumulators() -> list[OwnAccumulator]:
    return [x for x in ACCUMULATORS.values() if isinstance(x, OwnAccumulator)]


def fingerprint(name: str) -> str:
    """What a file records of an accumulator: nothing, unless it is the user's."""
    return next((x.fingerprint for x in own_accumulators() if x.name == name), "")


def check_defined(name: str, recorded: str, source: object) -> None:
    """Refuse a saved fit unless its accumulator is defined as it was for that fit."""
    if recorded == fingerprint(name):
        return
    state = "has a different definition now" if name in ACCUMULATORS else "is not defined"
    raise InputError(
        f"{source} was fitted with an accumulator of your own, {name!r}, which {state}. A file "
        "holds no code, so first run the same br.define_accumulator call as for that fit."
    )


def define_accumulator(
    name: str,
    *,
    parameters: Mapping[str, Mapping[str, Any]],
    density: Function,
    cdf: Function,
    simulate: Function,
    survival: Function | None = None,
    always_finishes: bool = True,
) -> Accumulator:
    """Make ``Model(..., accumulator=name)`` use your own distribution of decision times.

    The formulas are differentiated and compiled, and checked against each other and against the
    simulator. If they disagree, an `InputError` says where, and nothing is defined.

    Parameters
    ----------
    parameters
        For each name, a dict with its ``link`` (``"identity"``, ``"log"`` or ``"logit"``) and its
        default ``prior`` (a `Prior` with at least `centre` and `sd`). It may also have ``meaning``,
        ``formula``, ``channel_formula``, ``detection_formula``, ``time_power``, ``coactivation``
        and ``in_evidence_units``: see docs/accumulators.md. `t0` is added for you.
    density, cdf
        Functions of the decision time ``t > 0``, in seconds, and of every parameter by name. They
        may use arithmetic and the common functions of NumPy and `scipy.special`.
    simulate
        A function of a NumPy generator and of an array for every parameter, by name. It returns an
        array of decision times of the same shape.
    survival
        ``1 - cdf``. Needed only if the check finds that subtracting loses the late tail.
    always_finishes
        False if the cdf may stay below 1. `simulate` then gives infinity for "never".
    """
    check_name(name, "An accumulator")
    if name in ACCUMULATORS and not isinstance(ACCUMULATORS[name], OwnAccumulator):
        raise InputError(f"{name!r} is a built-in accumulator. Give yours another name.")
    if not isinstance(always_finishes, bool):
        raise InputError(f"always_finishes is True or False, not {always_finishes!r}.")
    own = read_parameters(parameters)
    names = [parameter.name for parameter in own]
    f, F = _trace("density", density, names), _trace("cdf", cdf, names)
    S = 1 - F if survival is None else _trace("survival", survival, names)
    _check_signature("simulate", simulate, "rng", names)
    accumulator = _Recipe(name, own, (f, F, S), simulate, always_finishes).build()

    def total(t: Floats, *values: Floats) -> Any:
        named = dict(zip(names, values, strict=True))
        return sum(function(t, **named) for function in (cdf, survival) if function)

    check(accumulator, None if survival is None else total)
    if fingerprint(name) not in ("", accumulator.fingerprint):
        warn(f"{name} now has other formulas or parameters. Fit again whatever used the old ones.")
    ACCUMULATORS[name] = accumulator
    return accumulator


def _check_signature(role: str, function: Any, first: str, names: list[str]) -> None:
    try:
        inspect.signature(function).bind(None, **dict.fromkeys(names))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{role} must be a function of ({', '.join([first, *names])}): {error}."
        ) from error


def _trace(role: str, function: Function, names: list[str]) -> Expression:
    _check_signature(role, function, "t", names)
    formula = trace(function, names)
    if unused := [name for i, name in enumerate([*names, "t"]) if i not in formula.inputs]:
        raise InputError(f"{role} does not depend on {listing(unused)}, but must.")
    return formula
