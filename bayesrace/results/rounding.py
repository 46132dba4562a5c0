"""Tables as they are shown to a reader. Those that are returned or saved are never rounded."""

import pandas as pd

_FORMATS = {
    "ess_bulk": ".0f",
    "ess_tail": ".0f",
    **dict.fromkeys(("elpd", "se", "p", "elpd_diff", "dse"), ".1f"),
    **dict.fromkeys(("deviance", "aic", "bic", "aic_diff", "bic_diff", "log_weight"), ".1f"),
    **dict.fromkeys(("estimate", "median", "minimum", "maximum"), ".3f"),
    **dict.fromkeys(("mean", "sd", "lower", "upper", "r_hat", "weight"), ".3f"),
}


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers as text, with blanks where a factor does not apply."""
    shown = table.astype(object)
    for name in table.select_dtypes("float"):
        shown[name] = [format(value, "z" + _FORMATS.get(name, "g")) for value in table[name]]
    return shown.mask(table.isna(), "")
