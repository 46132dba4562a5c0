"""A fit's plots as PNG images, drawn once for both the page and any files."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure

from bayesrace import plots
from bayesrace.errors import InputError
from bayesrace.predictive import Predictive, shared_predictions

_DOTS_PER_INCH = 200
_PIXELS_PER_INCH = 110
_CHECKS = {
    "quantiles": (plots.plot_quantiles, "Response proportions and RT quantiles"),
    "accuracy": (plots.plot_accuracy, "Accuracy"),
    "cdf": (plots.plot_cdf, "The cumulative distribution of each response"),
}


@dataclass(frozen=True)
class Picture:
    """A plot, or else the `obstacle` that kept it from being drawn."""

    name: str
    caption: str
    png: bytes = b""
    width: int = 0
    obstacle: str = ""

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


def draw_checks(fit: Predictive, simulated: bool) -> list[Picture]:
    """Each image carries the fit's caveats, so that they survive being copied out."""
    predictions = shared_predictions(fit)
    caveats = ["Simulated data"] * simulated + ["NOT CONVERGED"] * (not fit.diagnostics.converged)
    return [
        _draw(name, caption, partial(plot, predictions), caveats)
        for name, (plot, caption) in _CHECKS.items()
    ]


def _draw(name: str, caption: str, plot: Callable[[], Figure], caveats: list[str]) -> Picture:
    try:
        figure = plot()
    except InputError as error:
        cause = str(error).partition(". ")[0]
        return Picture(
            name, caption, obstacle=f"{cause}. In Python, plot_{name} can pool conditions."
        )
    heading = figure.texts[0]
    heading.set_text(". ".join([*caveats, heading.get_text()]))
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=_DOTS_PER_INCH)
    return Picture(name, caption, image.getvalue(), round(figure.get_figwidth() * _PIXELS_PER_INCH))
