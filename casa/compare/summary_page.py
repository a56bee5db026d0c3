"""report.html of a comparison: one file, with its figures and sound inside."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader

from casa import __version__
from casa.compare import tables
from casa.compare.columns import HEADLINE
from casa.compare.listening import LONGEST_S, auditions
from casa.compare.records import DIFFERENCES, GAINS_FIGURE
from casa.compare.results import Comparison
from casa.compare.trial import Trial
from casa.compare.verdict import verdict


def render_page(comparison: Comparison, trials: Sequence[Trial], folder: Path) -> str:
    """The page's HTML. Its figures also go to `folder`, as files."""
    from casa.compare import plots

    paired = tables.difference_table(comparison)
    figures = {GAINS_FIGURE: plots.draw_scenes(comparison).svg().encode()}
    if paired.rows:
        figures[DIFFERENCES] = plots.draw_differences(comparison).svg().encode()
    for name, figure in figures.items():
        (folder / name).write_bytes(figure)
    others = [column for column in comparison.columns if column != HEADLINE]
    by_kind = len(comparison.kinds) > 1
    page = _templates().get_template("report.html")
    return page.render(
        version=__version__,
        n_scenes=len(comparison.scenes),
        n_methods=len(comparison.methods),
        n_failures=len(tables.failure_table(comparison).rows),
        kept=comparison.kept,
        verdict=verdict(comparison),
        legend=tables.LEGEND,
        told=tables.told_table(comparison),
        scoring=tables.scoring_table(comparison),
        skipped=tables.skipped_table(comparison),
        failures=tables.cause_table(comparison),
        means=list(tables.mean_tables(comparison)),
        scenes_plot=figures[GAINS_FIGURE],
        leader=tables.leader(comparison),
        paired=paired,
        paired_plot=figures.get(DIFFERENCES),
        more_paired=tables.other_difference_tables(comparison),
        kinds=tables.kind_table(comparison) if by_kind else None,
        more_kinds=[tables.kind_table(comparison, column) for column in others if by_kind],
        each_scene=tables.scene_table(comparison),
        auditions=auditions(comparison, trials),
        longest_s=LONGEST_S,
    )


def render_summary(comparison: Comparison) -> str:
    """A few lines of HTML for a notebook."""
    shown = [next(tables.mean_tables(comparison), None), tables.scoring_table(comparison)]
    summary = _templates().get_template("summary.html")
    return summary.render(verdict=verdict(comparison), tables=filter(None, shown))


@cache
def _templates() -> Environment:
    environment = Environment(loader=PackageLoader("casa.compare"), autoescape=True)
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    return environment
