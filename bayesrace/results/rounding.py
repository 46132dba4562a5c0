"""Tables as they are shown to a reader. Those that are returned or saved are never rounded."""

import pandas as pd

_FORMATS = {
    "ess_bulk": ".0f",
    "ess_tail": ".0f",
    **dict.fromkeys(("elpd", "elpd_diff", "dse"), ".1f"),
    **dict.fromkeys(("deviance", "aic", "bic", "aic_diff", "bic_diff", "log_weight"), ".1f"),
    **dict.fromkeys(("estimate", "median", "minimum", "maximum"), ".3f"),
    **dict.fromkeys(("mean", "sd", "lower", "upper", "r_hat", "weight"), ".3f"),
    **dict.fromkeys(("log_ml", "mcse", "log_bf", "log_bf_mcse"), ".2f"),
    "bayes_factor": ".3g",
}
# Only beside an elpd: elsewhere these may be a user's covariate, or a p-value.
_BESIDE_ELPD = {"se": ".1f", "p": ".1f"}


def rounded(table: pd.DataFrame, every: str | None = None) -> pd.DataFrame:
    """Numbers as text, with blanks where a factor does not apply.

    Each column has the format that suits its name, unless one is given for `every` column.
    """
    formats = _FORMATS | (_BESIDE_ELPD if "elpd" in table else {})
    shown = table.astype(object)
    for name in table.select_dtypes("float"):
        style = "z" + (every or formats.get(name, "g"))
        shown[name] = [format(value, style) for value in table[name]]
    return shown.mask(table.isna(), "")
