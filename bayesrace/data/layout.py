"""What the caller said about a source's columns and their coding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesrace.data.limits import MOST_CHANNELS
from bayesrace.data.table import fold, quoted
from bayesrace.data.trials import YES_NO
from bayesrace.errors import InputError
from bayesrace.numerics.architectures import RULES

type Window = Sequence[float | None]
type History = bool | Sequence[str] | None


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The arguments of `read_trials`, checked against each other."""

    channels: tuple[str, ...]
    stimulus: str | None
    participant: str | None
    rt: str
    response: str | None
    rule: str
    rt_unit: str | None
    factors: tuple[str, ...]
    responses: Sequence[object] | None
    withheld: str | None
    deadline: float | str | None
    window: Window | None
    onsets: Mapping[str, str]
    history: History
    trial: str | None
    block: Sequence[str] | None
    condition: str | None
    signals: Mapping[object, Sequence[float]] | None
    rows: str | None
    sheet: str | None
    encoding: str
    # A design has no outcomes to decode.
    correct: str | None = None
    keys: Mapping[object, object] | None = None
    misses: tuple[object, ...] = ()

    @classmethod
    def of(cls, source: object, **arguments: Any) -> "Layout":
        """From all of a reader's arguments, as its caller wrote them."""
        tidied: dict[str, Any] = {
            "channels": names(arguments["channels"]),
            "factors": names(arguments["factors"]),
            "onsets": arguments["onsets"] or {},
            "misses": tuple(np.ravel(np.array(arguments.get("misses", ()), dtype=object))),
        }
        return cls(**arguments | tidied)

    def __post_init__(self) -> None:
        if isinstance(self.responses, str):
            raise InputError(f"responses= is a list of labels, not the text {self.responses!r}.")
        if not isinstance(self.onsets, Mapping):
            raise InputError("onsets= maps a channel to its column of delays: {'visual': 'soa'}.")
        if unknown := [name for name in self.onsets if name not in self.channels]:
            raise InputError(
                f"onsets= names {quoted(unknown)}, but the channels are {quoted(self.channels)}."
            )
        self._check_codings()
        if self.channels:
            self._check_channels()
        elif self.condition is not None:
            raise InputError("condition= holds the signals of channels. Name them with channels=.")
        elif self.rule != "rule":
            raise InputError("A rule combines channels. Name their columns with channels=.")

    def _check_codings(self) -> None:
        if not isinstance(self.keys, Mapping | None):
            raise InputError("keys= maps each key to its response: {'f': 'left', 'j': 'right'}.")
        if not isinstance(self.signals, Mapping | None):
            raise InputError("signals= maps each condition to its signals: {'AV': (1, 1), ...}.")
        if self.signals is not None and self.condition is None:
            raise InputError("signals= decodes a column of conditions. Name it with condition=.")
        if self.correct is not None and self.response not in ("response", None):
            raise InputError("Pass response= or correct=, not both: either tells the response.")

    def _check_channels(self) -> None:
        if len(self.channels) > MOST_CHANNELS:
            raise InputError(
                f"There are {len(self.channels)} channels, but the limit is {MOST_CHANNELS}."
            )
        if self.stimulus is not None:
            raise InputError("Pass channels= or stimulus=, not both: the signals are the stimulus.")
        if self.responses is not None and tuple(self.responses) != YES_NO:
            raise InputError("With channels the responses are yes and no. Leave responses= out.")
        if self.withheld is not None and fold(self.withheld) not in YES_NO:
            raise InputError(f"With channels, withheld= is 'no' or 'yes', not {self.withheld!r}.")
        if reserved := {"participant", "rt", "response", "rule"}.intersection(self.channels):
            raise InputError(f"A channel cannot be called {quoted(sorted(reserved))}.")

    def by_role(self) -> dict[str, str]:
        """The source's name for each canonical column that it may hold."""
        roles = {} if self.participant is None else {"participant": self.participant}
        if not self.channels:
            roles["stimulus"] = self.stimulus or "stimulus"
        elif fold(self.rule).upper() not in RULES:
            roles["rule"] = self.rule
        if self.condition is None:
            roles |= {channel: channel for channel in self.channels}
        if self.correct is not None:
            roles["correct"] = self.correct
        elif self.response is not None:
            roles["response"] = self.response
        return roles | {"rt": self.rt}

    def timing_columns(self) -> list[str]:
        """The columns of deadlines and onsets."""
        deadline = [self.deadline] if isinstance(self.deadline, str) else []
        return [*deadline, *dict.fromkeys(self.onsets.values())]

    def expected(self) -> list[str]:
        """The names by which to know a file's header."""
        condition = [] if self.condition is None else [self.condition]
        return [*self.by_role().values(), *condition, *self.factors, *self.timing_columns()]


def names(listed: Sequence[str]) -> tuple[str, ...]:
    """Column names, of which one may be given bare."""
    found = (listed,) if isinstance(listed, str) else tuple(listed)
    if len(set(found)) < len(found):
        raise InputError(f"A column is named twice in {quoted(found)}.")
    return found
