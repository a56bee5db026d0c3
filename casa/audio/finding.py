"""The sound files in a folder."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TypeVar

from casa.errors import InputError

SOUND_ENDINGS = {
    *(".wav", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".caf", ".au", ".sph", ".flac"),
    *(".wv", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma", ".amr", ".mka", ".weba"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".avi", ".mts"),
}

Item = TypeVar("Item")


def sound_files(folder: Path, *, deep: bool = False) -> list[Path]:
    """Those with a sound's or a video's ending, in order of name; with `deep`, at every depth.

    Hidden names, such as macOS's `._` files, are passed over. Links to folders are followed.
    """
    if not (found := _search(folder, set() if deep else None)):
        raise InputError(
            f"{folder} holds no audio file (.wav, .flac, .mp3, .m4a and the like). "
            + ("Name files with other endings one by one." if deep else "Subfolders do not count.")
        )
    return found


def with_folders_opened(inputs: Iterable[Item]) -> list[Item | Path]:
    """The inputs, with each folder replaced by the sound files directly in it."""
    opened: list[Item | Path] = []
    for item in inputs:
        if isinstance(item, str | PathLike) and Path(item).is_dir():
            opened += sound_files(Path(item))
        else:
            opened.append(item)
    return opened


def _search(folder: Path, seen: set[Path] | None) -> list[Path]:
    if seen is not None:
        seen.add(folder.resolve())
    found = []
    for entry in sorted(entry for entry in folder.iterdir() if not entry.name.startswith(".")):
        if not entry.is_dir():
            found += [entry] * (entry.suffix.lower() in SOUND_ENDINGS)
        elif seen is not None and entry.resolve() not in seen:
            found += _search(entry, seen)
    return found
