"""report.html of a comparison: one file, with its pictures and sound inside."""

from base64 import b64encode
from collections.abc import Sequence

from casa import __version__
from casa.compare import tables
from casa.compare.columns import HEADLINE
from casa.compare.listening import LONGEST_S, auditions
from casa.compare.results import Comparison
from casa.compare.trial import Trial


def render_page(comparison: Comparison, trials: Sequence[Trial]) -> str:
    """The page's HTML."""
    from jinja2 import Environment, PackageLoader

    from casa.compare import plots

    environment = Environment(loader=PackageLoader("casa.compare"), autoescape=True)
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    others = [column for column in comparison.columns if column != HEADLINE]
    by_kind = len(comparison.kinds) > 1
    paired = tables.difference_table(comparison)
    return environment.get_template("report.html").render(
        version=__version__,
        n_scenes=len(comparison.scores) // len(comparison.methods),
        n_methods=len(comparison.methods),
        legend=tables.LEGEND,
        told=tables.told_table(comparison),
        failures=tables.failure_table(comparison),
        means=list(tables.mean_tables(comparison)),
        scenes_plot=plots.draw_scenes(comparison),
        paired=paired,
        paired_plot=plots.draw_differences(comparison) if paired.rows else None,
        more_paired=[tables.difference_table(comparison, c) for c in others if c.section],
        kinds=tables.kind_table(comparison) if by_kind else None,
        more_kinds=[tables.kind_table(comparison, column) for column in others if by_kind],
        each_scene=tables.scene_table(comparison),
        auditions=auditions(comparison, trials),
        longest_s=LONGEST_S,
    )
