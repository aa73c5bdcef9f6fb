"""Matplotlib figures, as every plot is shaped and saved."""

from pathlib import Path

from matplotlib.figure import Figure

from fastgrid._io.output import replacing

_DPI = 110
_MAX_ASPECT = 8  # A thinner strip is stretched, or it would vanish.


def figure_of(aspect: float, inches: float) -> Figure:
    """A figure whose height is `aspect` times its width, and whose longer side is `inches`."""
    aspect = min(max(aspect, 1 / _MAX_ASPECT), _MAX_ASPECT)
    return Figure((inches / max(aspect, 1), inches * min(aspect, 1)))


def save_figure(figure: Figure, path: Path) -> None:
    """Write a PNG, which is widened to take in the labels."""
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=_DPI, bbox_inches="tight")
