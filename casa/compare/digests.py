"""Fingerprints that tell whether a stored result still belongs to its inputs and its code."""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import casa

PACKAGE = Path(casa.__file__).parent
_NOT_SEPARATING = {"cli", "compare", "metrics", "report", "scenes"}


def digest(*parts: object) -> str:
    """Of values with a faithful `repr`."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def files_digest(paths: Iterable[Path]) -> str:
    """Of the names and the content, wherever the files lie. A missing file counts as such."""
    return digest(*((path.name, _content_digest(path)) for path in paths))


def code_digest(*patterns: str, libraries: Iterable[str] = ()) -> str:
    """Of some of casa's source files, and the versions of casa and of some libraries."""
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return digest(casa.__version__, files_digest(paths), *map(_version, libraries))


def separation_digest() -> str:
    """Of all the code and built-in models that `separate` may use."""
    folders = [PACKAGE.with_name(leaf) for leaf in ("codebook", "hrtf", "vmp_backend")]
    folders += [path for path in PACKAGE.iterdir() if path.name not in _NOT_SEPARATING]
    folders += [PACKAGE / "compare/contenders.py"]
    paths = (path for folder in folders for path in (folder, *folder.rglob("*")))
    return files_digest(sorted(p for p in paths if p.is_file() and "__pycache__" not in p.parts))


def callable_digest(function: Callable[..., object]) -> str:
    """Of a user's function: what it has captured, and the source of its file or package."""
    import cloudpickle

    inner = inspect.unwrap(function)
    while isinstance(inner, partial):
        inner = inspect.unwrap(inner.func)
    try:
        state = cloudpickle.dumps((function, getattr(inner, "__code__", None)))
    except Exception:  # What cannot be told from its later versions is never reused.
        state = os.urandom(16)
    module = inspect.getmodule(inner)
    root = sys.modules.get(module.__name__.partition(".")[0]) if module else None
    paths = [path for place in getattr(root, "__path__", ()) for path in Path(place).rglob("*.py")]
    paths += [Path(file)] if (file := getattr(module, "__file__", None)) else []
    return digest(hashlib.sha256(state).hexdigest(), files_digest(sorted(paths)))


def _content_digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None
