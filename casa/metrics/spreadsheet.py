"""Columns of numbers from a CSV file, as people and spreadsheets save one."""

import csv
import math
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casa.errors import InputError

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 50
_REMARK = re.compile(r"#(?![A-Z#])")  # but not a spreadsheet's #DIV/0! or #N/A


def read_columns(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, NDArray[np.float64]]:
    """The named columns, all finite. Other columns, empty rows and title rows are passed over.

    Headings may have any order, case and punctuation. The header tells which delimiter is used.
    """
    try:
        # Headings and numbers are ASCII, so a title or a remark may be in any code page.
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            n_above, delimiter, header = _find_header(path, lines, required)
            places = {name: header.index(name) for name in (*required, *optional) if name in header}
            for name in places:
                if header.count(name) > 1:
                    raise InputError(f"{path} has two columns called {name}. Keep one.")
            columns = {name: array("d") for name in places}
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for row in rows:
                if not (text := "".join(row).strip()) or _REMARK.match(text):
                    continue
                if len(row) > len(header) and "".join(row[len(header) :]).strip():
                    raise InputError(
                        f"{path}, line {n_above + rows.line_num}, has more values than there are "
                        "headings. Write decimals with a point."
                    )
                for name, place in places.items():
                    cell = row[place] if place < len(row) else ""
                    if not math.isfinite(value := _number(cell)):
                        raise InputError(
                            f"{path}, line {n_above + rows.line_num}, has {cell[:40]!r} as its "
                            f"{name}. Give a finite number, or delete the line."
                        )
                    columns[name].append(value)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except csv.Error as error:
        raise InputError(f"{path} is not CSV text ({error}). Save it as CSV in UTF-8.") from error
    return {name: np.array(column) for name, column in columns.items()}


def _find_header(
    path: Path, lines: Iterator[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter, and its headings as plain names."""
    for number, line in enumerate(islice(lines, _LINES_BEFORE_HEADER), 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = ["_".join(re.findall("[a-z0-9]+", cell.lower())) for cell in cells]
            if set(required) <= set(header):
                return number, delimiter, header
    raise InputError(
        f"{path} has no line with the headings {','.join(required)}. "
        "Add one, and save the file as CSV in UTF-8."
    )


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan
