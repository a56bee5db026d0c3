"""A comparison as tables of text, which the terminal, Markdown and the page all show."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from casa.compare.columns import HEADLINE, Column
from casa.compare.results import FAILED, NOT_APPLICABLE, OK, Comparison, Difference, Mean

NO_VALUE = "n/a"
LEGEND = (
    "(5/6) is a mean over 5 of 6 scenes. A failed scene is in no mean, and is counted beside it. "
    f"{NO_VALUE}: does not apply."
)


@dataclass(frozen=True, slots=True)
class Table:
    """The first `n_labels` columns are words, and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int = 1


def printable(text: str) -> str:
    """Without control characters, or bytes of a file name that are not text."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def kind_label(kind: str) -> str:
    return kind or "(no kind)"


def told_table(comparison: Comparison) -> Table:
    """What each method was given, and how its scenes ended."""
    rows = []
    for method in comparison.methods:
        scores = comparison.of(method)
        told = Counter(score.told for score in scores if score.told)
        words = [f"{text} ({count})" if len(told) > 1 else text for text, count in told.items()]
        ran, skipped = (sum(s.status == end for s in scores) for end in (OK, NOT_APPLICABLE))
        counts = (ran, len(scores) - ran - skipped, skipped)
        rows.append([method, "; ".join(words) or NO_VALUE, *map(str, counts)])
    header = ["Method", "Told", "Scored", "Failed", "Not applicable"]
    return Table("What each method was told", header, rows, n_labels=2)


def mean_tables(comparison: Comparison) -> Iterator[Table]:
    """A row a method, in tables that are narrow enough for a terminal."""
    shown = (column for column in comparison.columns if column.section)
    for section, group in groupby(shown, lambda column: column.section):
        columns = list(group)
        rows = [
            [method, *(_mean_cell(comparison, method, column) for column in columns)]
            for method in comparison.methods
        ]
        rows = [row for row in rows if set(row[1:]) != {NO_VALUE}]
        if rows:
            yield Table(f"{section}: means", ["Method", *(c.label for c in columns)], rows)


def kind_table(comparison: Comparison, column: Column = HEADLINE) -> Table:
    """A row a kind of scene, a column a method."""
    cells = {
        method: [_mean_cell(comparison, method, column, kind) for kind in comparison.kinds]
        for method in comparison.methods
    }
    cells = {method: own for method, own in cells.items() if set(own) != {NO_VALUE}}
    rows = zip(map(kind_label, comparison.kinds), *cells.values(), strict=True)
    kept = [list(row) for row in rows if set(row[1:]) != {NO_VALUE}]
    return Table(f"{column.label}, by kind of scene", ["Kind", *cells], kept)


def scene_table(comparison: Comparison) -> Table:
    """A row a scene, a column a method."""
    rows = []
    for scene, scores in groupby(comparison.scores, lambda score: score.scene):
        cells = [
            HEADLINE.format(score.values[HEADLINE.key])
            if HEADLINE.key in score.values
            else (FAILED if score.failed(HEADLINE) else NO_VALUE)
            for score in scores
        ]
        rows.append([scene, *cells])
    return Table(f"{HEADLINE.label}, scene by scene", ["Scene", *comparison.methods], rows)


def leader(comparison: Comparison) -> str:
    """The method that the others are set against: the first that has any score."""
    methods = comparison.methods
    return next((method for method in methods if comparison.mean(method).scored), methods[0])


def differences(comparison: Comparison, column: Column = HEADLINE) -> dict[str, Difference]:
    """The leader less each method with which it shares a scene."""
    first = leader(comparison)
    others = (method for method in comparison.methods if method != first)
    gaps = {other: comparison.difference(first, other, column.key) for other in others}
    return {other: gap for other, gap in gaps.items() if gap.scored or gap.failed}


def difference_table(comparison: Comparison, column: Column = HEADLINE) -> Table:
    first, rows = leader(comparison), []
    for other, gap in differences(comparison, column).items():
        interval = " to ".join(column.format(end, "+") for end in gap.interval or ()) or NO_VALUE
        mean = _cell(gap, gap.scored, column, "+")
        rows.append([other, mean, interval, f"{gap.wins} of {gap.scored}"])
    header = ["Other method", "Difference", "95% confidence interval", f"{first} is better on"]
    return Table(f"{column.label}: {first} minus the other method, paired by scene", header, rows)


def failure_table(comparison: Comparison) -> Table:
    rows = [
        [score.scene, score.method, score.remarks]
        for score in comparison.scores
        if score.status != NOT_APPLICABLE and score.remarks
    ]
    return Table("Failures", ["Scene", "Method", "Cause"], rows, n_labels=3)


def _mean_cell(comparison: Comparison, method: str, column: Column, kind: str | None = None) -> str:
    mean = comparison.mean(method, column.key, kind)
    return _cell(mean, len(comparison.of(method, kind)), column)


def _cell(mean: Mean, n_scenes: int, column: Column, sign: str = "") -> str:
    if mean.value is None:
        return f"{mean.failed} failed" if mean.failed else NO_VALUE
    notes = [f"{mean.scored}/{n_scenes}"] if mean.scored < n_scenes else []
    notes += [f"{mean.failed} failed"] if mean.failed else []
    return column.format(mean.value, sign) + (f" ({', '.join(notes)})" if notes else "")
