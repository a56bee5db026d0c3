"""Wildcards in file names, which the shells of Windows leave to the program."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path


def expand_wildcards(paths: Iterable[Path]) -> list[Path]:
    """Replace each name that holds * or ?, and is no file's own name, by its matches if any."""
    return [match for path in paths for match in _matches(path) or [path]]


def _matches(path: Path) -> list[Path]:
    if os.path.lexists(path):
        return []
    pattern = str(path).replace("[", "[[]")  # On Windows, brackets are ordinary characters.
    return sorted(map(Path, glob.glob(pattern)))
