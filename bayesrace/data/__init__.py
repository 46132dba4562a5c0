"""Reading, checking and holding trials."""

from bayesrace.data.trials import Trials

__all__ = ["Trials"]
