"""The scores of a comparison, and the statistics that are drawn from them."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from casa.compare.columns import COLUMNS, HEADLINE, Column
from casa.errors import InputError

OK, FAILED, NOT_APPLICABLE = "ok", "failed", "not applicable"
CONFIDENCE = 0.95
LABELS, NOTES = ("scene", "method", "kind", "status", "told"), ("failed_metrics", "note")
"""The columns of scores.csv before and after the numbers."""

_BY_KEY = {column.key: column for column in COLUMNS}


@dataclass(frozen=True, slots=True)
class Score:
    """One method on one scene.

    Attributes
    ----------
    told
        What the method was given beside the mixture.
    note
        Why it failed or does not apply.
    values
        By the column names of scores.csv, averaged over the talkers.
    failed_metrics
        Why, for each metric that failed although the method ran.
    order
        For each talker, the index of the stem that was matched to it, or None.
    """

    scene: str
    method: str
    kind: str
    status: str
    told: str = ""
    note: str = ""
    values: Mapping[str, float] = field(default_factory=dict)
    failed_metrics: Mapping[str, str] = field(default_factory=dict)
    order: tuple[int | None, ...] = ()

    def failed(self, column: Column) -> bool:
        return self.status == FAILED or column.metric in self.failed_metrics

    @property
    def remarks(self) -> str:
        return self.note or " ".join(f"{k}: {why}" for k, why in self.failed_metrics.items())


@dataclass(frozen=True, slots=True)
class Mean:
    """The mean over `scored` scenes, or None without any. `failed` more scenes gave no value."""

    value: float | None
    scored: int
    failed: int


@dataclass(frozen=True, slots=True)
class Difference(Mean):
    """One method less another, on the scenes where both have a value.

    `interval` is Student's 95% interval of the mean, which needs two scenes. The first method is
    better on `wins` scenes. `failed` counts scenes that are left out because either failed.
    """

    interval: tuple[float, float] | None
    wins: int


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """A score for every scene and method, in that order, and the folder that holds the files."""

    scores: Sequence[Score]
    folder: Path

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(score.method for score in self.scores))

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(score.kind for score in self.scores))

    @property
    def columns(self) -> list[Column]:
        """Those that were measured, or failed to be."""
        keys = {HEADLINE.key}.union(*(score.values for score in self.scores))
        failed = {name for score in self.scores for name in score.failed_metrics}
        return [column for column in COLUMNS if column.key in keys or column.metric in failed]

    def of(self, method: str, kind: str | None = None) -> list[Score]:
        """One method's scores, perhaps on one kind of scene."""
        if not (own := [score for score in self.scores if score.method == method]):
            raise InputError(f"{method!r} was not compared: only {', '.join(self.methods)}.")
        return [score for score in own if kind in (None, score.kind)]

    def mean(self, method: str, column: str = HEADLINE.key, kind: str | None = None) -> Mean:
        """Over the scenes on which the method has a value."""
        scores, shown = self.of(method, kind), _column(column)
        values = [score.values[column] for score in scores if column in score.values]
        failed = sum(score.failed(shown) for score in scores)
        return Mean(float(np.mean(values)) if values else None, len(values), failed)

    def difference(
        self, first: str, second: str, column: str = HEADLINE.key, kind: str | None = None
    ) -> Difference:
        """`first` less `second`, paired by scene."""
        from scipy.special import stdtrit

        shown, gaps, failed = _column(column), [], 0
        for one, other in zip(self.of(first, kind), self.of(second, kind), strict=True):
            if column in one.values and column in other.values:
                gaps.append(one.values[column] - other.values[column])
            else:
                failed += all(column in s.values or s.failed(shown) for s in (one, other))
        count, mean, interval = len(gaps), float(np.mean(gaps)) if gaps else None, None
        if mean is not None and count > 1:
            reach = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.std(gaps, ddof=1))
            interval = (mean - reach / count**0.5, mean + reach / count**0.5)
        wins = sum(gap > 0 if shown.higher_is_better else gap < 0 for gap in gaps)
        return Difference(mean, count, failed, interval, wins)


def write_scores(path: Path, comparison: Comparison) -> None:
    """A row a scene and method. A value that was not measured is empty."""
    keys = [column.key for column in comparison.columns]
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        table = csv.writer(stream)
        table.writerow([*LABELS, *keys, *NOTES])
        for score in comparison.scores:
            labels = (score.scene, score.method, score.kind, score.status, score.told)
            numbers = (f"{score.values[k]:z.4f}" if k in score.values else "" for k in keys)
            notes = (" ".join(score.failed_metrics), score.remarks)
            table.writerow([*map(_as_text, labels), *numbers, *map(_as_text, notes)])


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from taking text for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _column(key: str) -> Column:
    if key not in _BY_KEY:
        raise InputError(f"There is no column {key!r}. Choose from {', '.join(_BY_KEY)}.")
    return _BY_KEY[key]
