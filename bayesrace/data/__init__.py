"""Reading, checking and holding trials."""

from bayesrace.data.reading import read_design, read_trials
from bayesrace.data.trials import Trials

__all__ = ["Trials", "read_design", "read_trials"]
