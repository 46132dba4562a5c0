"""What the caller said about a source's columns and their coding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bayesrace.data.table import fold, quoted
from bayesrace.data.trials import RULES, YES_NO
from bayesrace.errors import InputError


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
    onsets: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.responses, str):
            raise InputError(f"responses= is a list of labels, not the text {self.responses!r}.")
        if not isinstance(self.onsets, Mapping):
            raise InputError("onsets= maps a channel to its column of delays: {'visual': 'soa'}.")
        if unknown := [name for name in self.onsets if name not in self.channels]:
            raise InputError(
                f"onsets= names {quoted(unknown)}, but the channels are {quoted(self.channels)}."
            )
        if self.channels:
            self._check_channels()
        elif self.rule != "rule":
            raise InputError("A rule combines channels. Name their columns with channels=.")

    def _check_channels(self) -> None:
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
        roles |= {channel: channel for channel in self.channels}
        if self.response is not None:
            roles["response"] = self.response
        return roles | {"rt": self.rt}

    def timing_columns(self) -> list[str]:
        """The columns of deadlines and onsets."""
        deadline = [self.deadline] if isinstance(self.deadline, str) else []
        return [*deadline, *dict.fromkeys(self.onsets.values())]

    def expected(self) -> list[str]:
        """The names by which to know a file's header."""
        return [*self.by_role().values(), *self.factors, *self.timing_columns()]


def names(listed: Sequence[str]) -> tuple[str, ...]:
    """Column names, of which one may be given bare."""
    found = (listed,) if isinstance(listed, str) else tuple(listed)
    if len(set(found)) < len(found):
        raise InputError(f"A column is named twice in {quoted(found)}.")
    return found
