"""Output that appears whole or not at all, under the rule of `casa.storage.overwriting`.

Work goes to a hidden name ending in `.partial`, which is renamed on success and removed on failure.
What a killed process leaves under such a name is removed by the next run with the same output.
"""

import os
import platform
import shutil
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from casa.errors import InputError
from casa.storage.overwriting import InTheWay, check_replaceable, protect_inputs


@contextmanager
def output_file(
    path: str | os.PathLike[str],
    inputs: Iterable[object] = (),
    *,
    ours: Callable[[Path], bool] = lambda path: True,
    force: bool = False,
) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block ends well.

    `ours` tells whether a file that is already there is this command's earlier output. Leave it out
    only for a working file, in a folder that is known to be the command's own.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Give the name of a file to write.")
    protect_inputs(inputs, [target])

    def check() -> None:
        if target.exists():
            check_replaceable(Path(path), ours=ours(target), force=force)

    check()
    with _partial(target, target.parent) as partial:
        partial.touch()
        yield partial
        check()
        partial.replace(target)


@contextmanager
def output_folder(
    path: str | os.PathLike[str],
    inputs: Iterable[object] = (),
    *,
    replaces: Sequence[str] = (),
    writes: Iterable[str] = (),
    force: bool = False,
) -> Iterator[Path]:
    """Yield an empty folder to fill, whose content appears in `path` if the block ends well.

    `replaces` are glob patterns for what an earlier run wrote there, all of which goes. Anything
    else in the folder is the user's: it stays, and only with `force` may output take its place.
    `writes` names entries that are sure to come, so that a refusal need not wait for the work.
    """
    inputs = list(inputs)
    with staging_folder(path, inputs, replaces=replaces, writes=writes, force=force) as partial:
        yield partial
        publish_folder(partial, path, inputs, replaces=replaces, force=force)


@contextmanager
def staging_folder(
    path: str | os.PathLike[str],
    inputs: Iterable[object],
    *,
    replaces: Sequence[str],
    writes: Iterable[str],
    force: bool,
) -> Iterator[Path]:
    """The first half of `output_folder`: its checks, and a hidden folder that goes at the end."""
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file, but the output is a folder. Choose another name.")
    _, staying = _make_room(target, inputs, replaces, writes, force)
    beside = not target.exists() or (not staying and _can_move(target))
    with _partial(target, target.parent if beside else target) as partial:
        partial.mkdir(parents=True)  # A neighbour that failed may just have removed the parent.
        yield partial


def publish_folder(
    partial: Path,
    path: str | os.PathLike[str],
    inputs: Iterable[object],
    *,
    replaces: Sequence[str],
    force: bool,
) -> None:
    """The second half of `output_folder`. After a refusal, `partial` is still whole."""
    target, names = Path(path).resolve(), os.listdir(partial)
    if not target.exists():
        try:
            partial.rename(target)
        except OSError as error:
            if target.exists():  # Another run came first.
                raise InTheWay(path) from error
            raise
        return
    going, staying = _make_room(target, inputs, replaces, names, force)
    if not staying and _can_move(target):
        _exchange(partial, [target], {partial: target})
    else:
        _exchange(partial, going, {partial / name: target / name for name in names})


def _make_room(
    folder: Path,
    inputs: Iterable[object],
    replaces: Sequence[str],
    writes: Iterable[str],
    force: bool,
) -> tuple[list[Path], list[Path]]:
    """The entries of a folder that must go, if the rule lets them, and those that stay."""
    entries = list(folder.iterdir()) if folder.exists() else []
    earlier = [e for e in entries if any(fnmatchcase(e.name, pattern) for pattern in replaces)]
    others = [e for e in entries if e not in earlier]
    # On some file systems a name is taken by an entry that is spelled another way.
    taken = {name for name in writes if os.path.lexists(folder / name)}
    respelled = {name_key(name) for name in taken - {e.name for e in entries}}
    in_the_way = [e for e in others if e.name in taken or name_key(e.name) in respelled]
    protect_inputs(inputs, earlier + in_the_way)
    for entry in in_the_way:
        check_replaceable(entry, ours=False, force=force)
    return earlier + in_the_way, [e for e in others if e not in in_the_way]


def name_key(name: str) -> str:
    """Equal for names that some file system takes to be the same."""
    return unicodedata.normalize("NFC", name).casefold()


def _can_move(folder: Path) -> bool:
    return (
        folder != Path.cwd() and not os.path.ismount(folder) and os.access(folder.parent, os.W_OK)
    )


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
