"""Checked trials, in the one layout that the rest of the package reads."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesrace.data.describing import describe, describe_in_html
from bayesrace.data.selecting import selected_rows
from bayesrace.data.storage import frame_from_dataset, frame_to_dataset
from bayesrace.data.text import write_escaped
from bayesrace.errors import InputError, listing
from bayesrace.numerics.architectures import RULES

if TYPE_CHECKING:
    import xarray as xr

YES_NO = ("yes", "no")


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Trials as `read_trials` and `read_design` return them.

    Attributes
    ----------
    frame
        A row per trial, in input order, under a RangeIndex. It has `participant`, `rt` (seconds)
        and `response`; the last two are missing together where there was no response. Channel data
        add `rule` and a signal column per channel; a plain race may add `stimulus`. Any further
        column is a number or a Categorical.
    channels
        The names of the signal columns; empty for a plain race.
    withheld
        The response that is given by not responding, as "no" is in detection and go/no-go tasks.
        It is one of `responses`, but never appears in the `response` column.
    window
        The RTs (seconds) outside which trials were left out. A trial with no response is inside
        if its deadline, which is infinite without one, is no later than the window's end.
    deadline
        When trials timed out: seconds, or the name of a column of seconds.
    onsets
        Pairs of a channel and the column that holds how many seconds late it started.
    exclusions
        Pairs of a reason and the number of rows that were left out for it, in order.
    recoded
        Pairs of a reason and the number of trials that became "no response" for it when read.
    """

    frame: pd.DataFrame
    channels: tuple[str, ...] = ()
    withheld: str | None = None
    window: tuple[float, float] | None = None
    deadline: float | str | None = None
    onsets: tuple[tuple[str, str], ...] = ()
    exclusions: tuple[tuple[str, int], ...] = ()
    recoded: tuple[tuple[str, int], ...] = ()

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        return describe(self)

    def _repr_html_(self) -> str:
        return describe_in_html(self)

    @property
    def participants(self) -> tuple[str, ...]:
        """Participant labels, in the order of their codes."""
        return tuple(self.frame["participant"].cat.categories)

    @property
    def responses(self) -> tuple[str, ...]:
        """Every possible response, given or not, in the order of their codes."""
        return tuple(self.frame["response"].cat.categories)

    @property
    def deadlines(self) -> np.ndarray:
        """Each trial's deadline, which is infinite where there was none."""
        if isinstance(self.deadline, str):
            return self.frame[self.deadline].to_numpy(float)
        return np.full(len(self), np.inf if self.deadline is None else self.deadline)

    @property
    def delays(self) -> np.ndarray:
        """How late each signal started, by trial and channel; 0 where it is absent."""
        frame, late = self.frame, np.zeros((len(self), len(self.channels)))
        for channel, column in self.onsets:
            late[:, self.channels.index(channel)] = frame[column].where(frame[channel] != 0, 0)
        return late.round(9)

    @property
    def hides_misses(self) -> bool:
        """Whether the window leaves out every trial that has no response."""
        return self.window is not None and bool((self.deadlines > self.window[1]).all())

    @property
    def correct_response(self) -> pd.Series | None:
        """The response that each trial called for, or None if the data do not say."""
        if self.channels:
            present = self.frame[list(self.channels)].to_numpy() != 0
            by_rule = present.all(axis=1), present.any(axis=1), present.sum(axis=1) == 1
            yes = np.select([self.frame["rule"] == rule for rule in RULES], by_rule, False)
            labels = pd.Categorical.from_codes(np.where(yes, 0, 1), categories=YES_NO)
            return pd.Series(labels, name="correct_response")
        if "stimulus" in self.frame:
            return self.frame["stimulus"].rename("correct_response")
        return None

    @property
    def correct(self) -> pd.Series | None:
        """Whether each response was right, or None if the data do not say.

        No response is NA, unless that is how a response is given.
        """
        expected = self.correct_response
        if expected is None:
            return None
        given = self.frame["response"]
        if self.withheld is not None:
            given = given.fillna(self.withheld)
        agrees = (given.cat.codes == expected.cat.codes).astype("boolean")
        return agrees.mask(given.isna()).rename("correct")

    def subset(self, mask_or_query: ArrayLike | str) -> Trials:
        """Keep the trials that a boolean mask, or a query such as ``"block > 1"``, selects.

        Levels that no longer occur are dropped, except responses: an accumulator still races when
        it never wins. To trim by RT, read with `window=` instead: a model knows nothing of a
        subset, so one that depends on the RT biases the fit.
        """
        kept, missed = selected_rows(self.frame, mask_or_query), self.frame["rt"].isna()
        on_rt = isinstance(mask_or_query, str) and re.search(r"\brt\b", mask_or_query)
        if on_rt and self.deadline is not None and missed.any() and not kept[missed].any():
            raise InputError(
                f"{mask_or_query!r} drops all {missed.sum()} time-outs, which have no RT, while "
                "models would still expect them. To trim by RT, read the trials with window=."
            )
        frame = self.frame[kept].reset_index(drop=True)
        response_columns = ["response"] if self.channels else ["response", "stimulus"]
        for name in frame.select_dtypes("category"):
            if name not in response_columns:
                frame[name] = frame[name].cat.remove_unused_categories()
        query = f" ({mask_or_query})" if isinstance(mask_or_query, str) else ""
        dropped = [(f"outside the subset{query}", len(self) - len(frame))]
        exclusions = (*self.exclusions, *dropped) if len(frame) < len(self) else self.exclusions
        return replace(self, frame=frame, exclusions=exclusions)

    def with_outcomes(self, rt: ArrayLike, response_codes: ArrayLike) -> Trials:
        """The same design with other outcomes.

        Codes index `responses`. A code of -1 is no response, and its RT is ignored.
        """
        seconds, codes = np.asarray(rt, dtype=float), np.asarray(response_codes)
        if seconds.shape != (len(self),) or codes.shape != (len(self),):
            raise InputError(
                f"Expected an RT and a response code for each of {len(self)} trials, "
                f"but got shapes {seconds.shape} and {codes.shape}."
            )
        unknown = ~np.isin(codes, np.arange(-1, len(self.responses)))
        if unknown.any():
            raise InputError(
                f"Response codes run from -1 (no response) to {len(self.responses) - 1}, "
                f"but got {listing(np.unique(codes[unknown]))}."
            )
        responded = codes >= 0
        impossible = responded & ~(np.isfinite(seconds) & (seconds > 0))
        if impossible.any():
            raise InputError(
                f"A response needs a positive, finite RT: see rows "
                f"{listing(np.flatnonzero(impossible))}."
            )
        response = pd.Categorical.from_codes(codes.astype(int), dtype=self.frame["response"].dtype)
        frame = self.frame.assign(rt=np.where(responded, seconds, np.nan), response=response)
        return replace(self, frame=frame, exclusions=(), recoded=())

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write a file that `read_trials` reads back, with RTs in seconds and misses left empty.

        A label that a spreadsheet would run, such as ``=1+1``, gets a leading apostrophe, which
        reading removes.
        """
        # Detection data are known by having no response column.
        detection = bool(self.channels) and self.withheld == "no"
        write_escaped(self.frame.drop(columns=["response"] if detection else []), path)

    def to_dataset(self) -> xr.Dataset:
        """A Dataset that netCDF can hold, and from which `from_dataset` restores these trials."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        return frame_to_dataset(settings.pop("frame"), settings)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Trials:
        """Restore what `to_dataset` made."""
        frame, settings = frame_from_dataset(dataset)
        return cls(frame, **settings)
