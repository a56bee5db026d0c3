"""The pictures of a comparison, as PNG."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from casa.compare import tables
from casa.compare.columns import HEADLINE
from casa.compare.results import Comparison, Mean

DOTS_PER_INCH = 150
_WIDTH_IN = 8.0
_INK, _BLUE, _ORANGE, _GREY = "#1c2430", "#2a6fbb", "#c8551b", "#7c8696"


def draw_scenes(comparison: Comparison) -> bytes:
    """Each scene's SI-SDR gain as a dot, and the mean as a bar, a row a method."""
    labels = [_label(method, comparison.mean(method)) for method in comparison.methods]
    axes = _rows(labels, f"{HEADLINE.label} (a dot is a scene, the bar their mean)")
    for row, method in enumerate(comparison.methods):
        gains = [s.values[HEADLINE.key] for s in comparison.of(method) if HEADLINE.key in s.values]
        if gains:
            spread = np.linspace(-0.3, 0.3, len(gains) + 2)[1:-1]
            axes.scatter(gains, row + spread, s=14, color=_BLUE, alpha=0.55, linewidths=0)
            axes.vlines(np.mean(gains), row - 0.38, row + 0.38, color=_INK, linewidth=2)
    return _png(axes)


def draw_differences(comparison: Comparison) -> bytes:
    """The leader's margin over each other method, with its confidence interval."""
    gaps = tables.differences(comparison)
    title = f"{tables.leader(comparison)} minus the other: {HEADLINE.label}, with the 95% interval"
    axes = _rows([_label(other, gap) for other, gap in gaps.items()], title)
    for row, gap in enumerate(gaps.values()):
        if gap.value is not None:
            low, high = gap.interval or (-np.inf, np.inf)
            colour = _BLUE if low > 0 else _ORANGE if high < 0 else _GREY
            if gap.interval:
                axes.hlines(row, low, high, color=colour, linewidth=2.5)
            axes.plot(gap.value, row, "o", color=colour)
    return _png(axes)


def _label(method: str, mean: Mean) -> str:
    return f"{method} (n = {mean.scored}{f', {mean.failed} failed' if mean.failed else ''})"


def _rows(labels: list[str], quantity: str) -> Axes:
    figure = Figure((_WIDTH_IN, 0.8 + 0.34 * len(labels)), DOTS_PER_INCH, layout="constrained")
    axes = figure.add_subplot()
    axes.set_yticks(range(len(labels)), map(tables.printable, labels), parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlabel(tables.printable(quantity), parse_math=False)
    axes.axvline(0, color=_GREY, linewidth=0.8)
    axes.grid(axis="x", alpha=0.25)
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return axes


def _png(axes: Axes) -> bytes:
    image = io.BytesIO()
    axes.figure.canvas.print_figure(image, format="png")
    return image.getvalue()
