"""The two ways in: trials with outcomes, and a design without them."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesrace.data import plausibility
from bayesrace.data.assembling import assemble_design, assemble_trials
from bayesrace.data.history import with_history
from bayesrace.data.layout import History, Layout, Window
from bayesrace.data.sources import Source, load_table
from bayesrace.data.timing import apply_window, with_timing
from bayesrace.data.trials import Trials


def read_trials(
    source: Source,
    *,
    channels: Sequence[str] = (),
    stimulus: str | None = None,
    participant: str | None = "participant",
    rt: str = "rt",
    response: str | None = "response",
    rule: str = "rule",
    rt_unit: str | None = None,
    factors: Sequence[str] = (),
    responses: Sequence[object] | None = None,
    withheld: str | None = None,
    window: Window | None = None,
    deadline: float | str | None = None,
    onsets: Mapping[str, str] | None = None,
    history: History = None,
    trial: str | None = None,
    block: Sequence[str] | None = None,
    condition: str | None = None,
    signals: Mapping[Any, Sequence[float]] | None = None,
    keys: Mapping[Any, object] | None = None,
    correct: str | None = None,
    misses: Sequence[object] | float = (),
    rows: str | None = None,
    sheet: str | None = None,
    encoding: str = "UTF-8",
) -> Trials:
    """Read and check a row per trial. Their order is kept, and any left out are counted.

    Parameters
    ----------
    source
        A pandas or Polars DataFrame; a CSV, TSV or JSON file (which may be compressed), a workbook
        or a Parquet file; or a folder or glob of files.
    channels
        The columns that hold each channel's signal: 0 for absent, or a level of salience.
        Responses are then yes or no. Leave it out for a plain race.
    stimulus
        In a plain race, the column with the correct response. By default "stimulus", if it exists.
    participant
        The column of ids. With None, or no such column under the default name, each file or
        DataFrame is one participant.
    rt, response
        The outcome columns. Both are empty on a trial with no response. Channel data with no
        response column, or with `response=None`, are detection data: "no" is withheld.
    rule
        With channels, the column that holds AND, OR or XOR, or one of those for every trial.
        Where a response is withheld, the default without such a column is OR.
    rt_unit
        "s" or "ms". By default seconds, with an error if the RTs do not look like seconds.
    factors
        Numeric columns that formulas should treat as categories.
    responses
        In a plain race, every possible response, in order. By default the labels that occur.
    withheld
        In a go/no-go task, the response that is given by not responding.
    window
        The fastest and slowest RT to keep, in seconds. Models allow for what was left out.
    deadline
        When trials timed out: seconds, or a column in `rt_unit`. Later RTs become no response.
    onsets
        For a channel that can start late, its column of delays in `rt_unit`. They count from the
        same moment as the RTs.
    history
        The columns to add as `previous_<column>`, or True for the stimulus and response. By
        default the channels, for detection data with a trial column.
    trial, block
        For history: the column that numbers trials ("trial" if it exists, or else row order), and
        those within which it runs ("session" and "block", if they exist).
    condition, signals
        One column that tells every channel's signal. Labels such as A, V and AV, or DT, UT, LT and
        NT, are read by the channels' names. For others, `signals` maps a label to a number for
        each channel.
    keys
        What each recorded response means, as in ``{"f": "left", "j": "right"}``.
    correct
        A column of 1 for right and 0 for wrong, in place of the responses.
    misses
        The codes that mean no response in the RT or response column, such as ``[-999, "timeout"]``.
    rows
        Which rows are trials: a query on the source's columns, or a column that only trials fill.
    sheet
        The sheet of a workbook, or "*" for all that hold trials. By default the only such sheet.
    encoding
        That of text files.

    Raises
    ------
    InputError
        If the data cannot be read safely. Data that are only suspicious give a `DataWarning`.
    """
    layout = Layout.of(**locals())
    table = load_table(source, layout)
    trials = with_timing(assemble_trials(table, layout), table, layout)
    plausibility.check_signals(trials)
    if responses is None:
        plausibility.check_choices(trials)
    plausibility.check_accuracy(trials)
    plausibility.check_withholding(trials)
    return apply_window(with_history(trials, table, layout))


def read_design(
    source: Source | Trials,
    *,
    channels: Sequence[str] = (),
    responses: Sequence[object] | None = None,
    stimulus: str | None = None,
    participant: str | None = "participant",
    rt: str = "rt",
    response: str | None = "response",
    rule: str = "rule",
    rt_unit: str | None = None,
    factors: Sequence[str] = (),
    withheld: str | None = None,
    window: Window | None = None,
    deadline: float | str | None = None,
    onsets: Mapping[str, str] | None = None,
    history: History = None,
    trial: str | None = None,
    block: Sequence[str] | None = None,
    condition: str | None = None,
    signals: Mapping[Any, Sequence[float]] | None = None,
    rows: str | None = None,
    sheet: str | None = None,
    encoding: str = "UTF-8",
) -> Trials:
    """Read trials to simulate: as `read_trials`, but every RT and response is left missing.

    `responses` names a plain race's responses, and defaults to the levels of the stimulus. If the
    source has outcomes, they are discarded.
    """
    if isinstance(source, Trials):
        channels = channels or source.channels
        responses = source.responses if responses is None else responses
        withheld, window = withheld or source.withheld, window or source.window
        deadline, onsets = deadline or source.deadline, onsets or dict(source.onsets)
        source = source.frame
    layout = Layout.of(**locals())
    table = load_table(source, layout)
    trials = with_timing(assemble_design(table, layout), table, layout)
    plausibility.check_signals(trials)
    return with_history(trials, table, layout)
