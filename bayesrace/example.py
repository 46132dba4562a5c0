"""A small simulated study, in which some participants break the rule. No one was tested."""

import numpy as np
import pandas as pd

from bayesrace.api import Model
from bayesrace.data import Trials

CHANNELS = ("lower", "upper")
TRIALS_PER_CONDITION = 150
_SEED = 2017

# Under OR, half the participants often answer from one channel. Under AND, no one does.
_PEOPLE = pd.DataFrame(
    [
        ("S1", 1.00, 0.65, 0.22, 1.00, 0.1),
        ("S2", 0.50, 0.30, 0.25, 0.90, -0.2),
        ("S3", 1.00, 0.50, 0.18, 1.15, 0.3),
        ("S4", 0.60, 0.20, 0.28, 1.05, 0.0),
        ("S5", 1.00, 0.40, 0.20, 0.85, -0.3),
        ("S6", 0.40, 0.70, 0.24, 1.10, 0.2),
    ],
    columns=["participant", "p_under_or", "q", "t0", "caution", "sensitivity"],
)
_RATES = pd.DataFrame(
    [("yes", True, 3.4), ("no", True, 0.6), ("yes", False, 0.4), ("no", False, 3.1)],
    columns=["accumulator", "present", "value"],
)
# The response that needs both channels to agree has the lower threshold.
_THRESHOLDS = pd.DataFrame(
    [("yes", "AND", 0.7), ("no", "AND", 1.0), ("yes", "OR", 1.0), ("no", "OR", 0.7)],
    columns=["accumulator", "rule", "value"],
)


def example_values() -> dict[str, float | pd.DataFrame]:
    """The true values behind `example_trials`, as `Model.simulate` takes them."""
    rates, thresholds, rules = (
        _PEOPLE.merge(table, how="cross")
        for table in (_RATES, _THRESHOLDS, pd.DataFrame({"rule": ["AND", "OR"]}))
    )
    matches = (rates["accumulator"] == "yes") == rates["present"]
    rates["value"] += np.where(matches, 1, -1) * rates["sensitivity"]
    thresholds["value"] *= thresholds["caution"]
    rules["value"] = rules["p_under_or"].where(rules["rule"] == "OR", 1.0)
    return {
        "v": rates[["participant", *_RATES]],
        "sv": 1.0,
        "B": thresholds[["participant", *_THRESHOLDS]],
        "A": 1.0,
        "t0": _PEOPLE[["participant"]].assign(value=_PEOPLE["t0"]),
        "p": rules[["participant", "rule", "value"]],
        "q": _PEOPLE[["participant"]].assign(value=_PEOPLE["q"]),
        "lapse": 0.0,
    }


def example_trials() -> Trials:
    """Simulated trials of six participants, who report two dots under the AND and the OR rule.

    S2, S4 and S6 often break the OR rule. The trials are the same on every call, and their column
    `source` says that they are simulated.
    """
    levels = {"participant": _PEOPLE["participant"], "rule": ["AND", "OR"]}
    levels |= {channel: [0, 1] for channel in CHANNELS}
    conditions = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
    design = conditions.repeat(TRIALS_PER_CONDITION).to_frame(index=False)
    return Model("logical", rule_breaking=True).simulate(
        design.assign(source="simulated"), example_values(), _SEED, channels=CHANNELS
    )
