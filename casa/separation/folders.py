"""Which folder each input's result goes to, and what a rerun may replace there."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from casa.audio.reading import AudioLike
from casa.errors import InputError
from casa.report import page
from casa.separation import estimate_file, tracks_file
from casa.separation.estimate_file import origin_of, read_record
from casa.synthesis.names import canonical

_ARRAY_NAME = "recording"
_USUAL_FILES = (
    "voice_[1-9].wav",
    "background.wav",
    "remix.wav",
    tracks_file.FILE_NAME,
    estimate_file.FILE_NAME,
)


def result_folders(sources: Sequence[AudioLike], output: Path) -> list[Path]:
    """`output/<name>` for each input, unless that belongs to another recording.

    Inputs of one name are told apart by their folders or their endings, and then by a number.
    """
    paths = [Path(s if isinstance(s, str | os.PathLike) else _ARRAY_NAME) for s in sources]
    paths = [Path(os.path.abspath(path)) for path in paths]
    namesakes = Counter(_key(path.stem) for path in paths)
    neighbours = Counter((path.parent, _key(path.stem)) for path in paths)
    folders: dict[str, Path] = {}
    for source, path in zip(sources, paths, strict=True):
        name = path.stem if path.stem.strip(".") else _ARRAY_NAME
        if neighbours[path.parent, _key(path.stem)] > 1:
            name = f"{name}-{path.suffix[1:]}"
        elif namesakes[_key(path.stem)] > 1:
            name = f"{path.parent.name}-{name}"
        for number in count(1):
            folder = output / (name if number == 1 else f"{name}-{number}")
            if _key(folder.name) not in folders and _is_free_for(source, folder):
                folders[_key(folder.name)] = folder
                break
    return list(folders.values())


def earlier_files(folder: Path) -> list[str]:
    """Glob patterns for what an earlier separation wrote in this folder."""
    if not (folder / estimate_file.FILE_NAME).exists():
        return []
    patterns = [*_USUAL_FILES, *page.FILES]
    with suppress(InputError):
        patterns += [f"{glob.escape(name)}.wav" for name in read_record(folder).stems]
    return patterns


def _is_free_for(source: AudioLike, folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    if not (folder / estimate_file.FILE_NAME).exists():
        return not any(any(folder.glob(pattern)) for pattern in _USUAL_FILES)
    try:
        earlier = read_record(folder).origin
    except InputError:
        return False
    origin = origin_of(source)
    return earlier.place == origin.place or earlier.content == origin.content


def _key(name: str) -> str:
    """Equal for names that some file system takes to be the same."""
    return canonical(name).casefold()
