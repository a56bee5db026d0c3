"""Output that appears whole or not at all, and never in place of an input.

Work goes to a hidden name ending in `.partial`, which is renamed on success and removed on failure.
What a killed process leaves under such a name is removed by the next run with the same output.
"""

import os
import platform
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from casa.errors import InputError


@contextmanager
def output_file(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block ends well.

    Items of `inputs` that are not paths (arrays, None) are ignored.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Give the name of a file to write.")
    _protect(inputs, [target])
    with _partial(target, target.parent) as partial:
        partial.touch()
        yield partial
        partial.replace(target)


@contextmanager
def output_folder(
    path: str | os.PathLike[str], inputs: Iterable[object] = (), *, replaces: Sequence[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder to fill, whose content appears in `path` if the block ends well.

    `replaces` are glob patterns for what an earlier run wrote there, all of which goes. Anything
    else in the folder is the user's: it stays, and output that would take its place is refused.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file, but the output is a folder. Choose another name.")
    _protect(inputs, _split(target, replaces)[0])
    beside = _can_swap(target, replaces)
    with _partial(target, target.parent if beside else target) as partial:
        partial.mkdir(parents=True)  # A neighbour that failed may just have removed the parent.
        yield partial
        if beside and _can_swap(target, replaces):
            _exchange(partial, [target] if target.exists() else [], {partial: target})
            return
        earlier, others = _split(target, replaces)
        for other in others:
            if (partial / other.name).exists():
                raise InputError(f"{other} is in the way. Move it, or choose another folder.")
        _exchange(partial, earlier, {new: target / new.name for new in partial.iterdir()})


def _split(folder: Path, patterns: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """The entries that match one of the patterns, and the others."""
    entries = list(folder.iterdir()) if folder.exists() else []
    matching = [e for e in entries if any(fnmatchcase(e.name, pattern) for pattern in patterns)]
    return matching, [entry for entry in entries if entry not in matching]


def _can_swap(folder: Path, replaces: Sequence[str]) -> bool:
    """Whether the folder as a whole can give way to a new one."""
    if not folder.exists():
        return True
    fixed = folder == Path.cwd() or folder.is_mount() or not os.access(folder.parent, os.W_OK)
    return not fixed and not _split(folder, replaces)[1]


def _exchange(partial: Path, earlier: list[Path], arrivals: dict[Path, Path]) -> None:
    """Move `earlier` away and `arrivals` in, or undo it all."""
    aside = partial.with_suffix(".earlier")
    aside.mkdir()
    moves = [*((old, aside / old.name) for old in earlier), *arrivals.items()]
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not source.exists():
                destination.rename(source)
        aside.rmdir()
        raise
    _remove(aside)


def _protect(inputs: Iterable[object], doomed: list[Path]) -> None:
    doomed = [path for path in doomed if path.exists()]
    for source in inputs if doomed else ():
        if isinstance(source, str | os.PathLike) and (real := Path(source).resolve()).exists():
            for path in doomed:
                if any(path.samefile(place) for place in (real, *real.parents)):
                    raise InputError(
                        f"The output would overwrite the input {source}. Choose another place."
                    )


@contextmanager
def _partial(target: Path, folder: Path) -> Iterator[Path]:
    """A free hidden name in `folder`, cleared afterwards, as are folders made for it in vain."""
    missing = [place for place in (folder, *folder.parents) if not place.exists()]
    prefix = f".casa-{zlib.crc32(os.fsencode(platform.node() + target.name)):08x}"
    partial = folder / f"{prefix}-{os.getpid()}-{os.urandom(3).hex()}.partial"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for leftover in folder.glob(f"{prefix}-*.partial"):
            if _has_ended(int(leftover.name.split("-")[2])):
                _remove(leftover)
        yield partial
    except BaseException as error:
        _remove(partial)
        with suppress(OSError):
            for made in missing:
                made.rmdir()
        if isinstance(error, OSError) and error.errno and prefix in str(error.filename or prefix):
            error.filename = str(target)
        raise
    _remove(partial)


def _has_ended(process: int) -> bool:
    if os.name != "posix":  # Elsewhere there is no harmless signal to ask with.
        return False
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
