"""A listener's hearing thresholds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from casa.errors import InputError
from casa.metrics.spreadsheet import read_columns

COLUMNS = ("frequency_hz", "left_db_hl", "right_db_hl")


@dataclass(frozen=True, slots=True)
class Audiogram:
    """Each ear's thresholds in dB HL, at rising frequencies. The default is normal hearing."""

    frequency_hz: tuple[float, ...] = (250.0, 8000.0)
    left_db_hl: tuple[float, ...] = (0.0, 0.0)
    right_db_hl: tuple[float, ...] = (0.0, 0.0)


def read_audiogram(source: str | PathLike[str]) -> Audiogram:
    """From a CSV file with `COLUMNS`, or from text such as "250:10,4000:55" for both ears."""
    path = Path(source)
    if isinstance(source, str) and source[:1].isdigit() and ":" in source and not path.exists():
        pairs = (pair.split(":") for pair in source.split(",") if pair.strip())
        return _checked(source, ([*pair, pair[-1]] for pair in pairs))
    columns = read_columns(path, COLUMNS)
    return _checked(path, zip(*(columns[name].tolist() for name in COLUMNS), strict=True))


def _checked(label: object, rows: Iterable[Sequence[str | float]]) -> Audiogram:
    points = []
    for row in rows:
        try:
            frequency, left, right = map(float, row)
        except ValueError:
            raise InputError(
                f"The audiogram {label} needs a frequency and thresholds, as numbers, at {row}."
            ) from None
        if not (20 <= frequency <= 20000 and -20 <= left <= 130 and -20 <= right <= 130):
            raise InputError(
                f"The audiogram {label} has {row}; frequencies are 20 to 20000 Hz "
                "(with no mark between thousands) and thresholds -20 to 130 dB HL."
            )
        points.append((frequency, left, right))
    if len(points) < 2 or len({point[0] for point in points}) < len(points):
        raise InputError(f"The audiogram {label} needs two or more frequencies, each once.")
    return Audiogram(*zip(*sorted(points), strict=True))
