"""Which folder each input's result goes to, and what a rerun may replace there."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from casa.audio.origin import origin_of
from casa.audio.reading import AudioLike, join_ears, load_audio
from casa.audio.samples import spans
from casa.errors import InputError
from casa.estimate.types import BACKGROUND, voice_name
from casa.report import page
from casa.separation import estimate_file, tracks_file
from casa.separation.estimate_file import Record, read_record
from casa.separation.options import Options
from casa.separation.stem_readers import open_stems
from casa.storage.atomic import name_key
from casa.storage.overwriting import unchanged
from casa.synthesis.names import REMIX

_ARRAY_NAME = "recording"
_USUAL_FILES = ("voice_[1-9].wav", "background.wav", "remix.wav", tracks_file.FILE_NAME)
_ROUNDING = 1e-5  # Of the highest sample in a block.

_log = logging.getLogger(__name__)


def folder_names(sources: Sequence[AudioLike]) -> list[str]:
    """A different name for each input: its own, then with its folder or its ending, or a number."""
    paths = [Path(s if isinstance(s, str | os.PathLike) else _ARRAY_NAME) for s in sources]
    paths = [Path(os.path.abspath(path)) for path in paths]
    namesakes = Counter(name_key(path.stem) for path in paths)
    neighbours = Counter((path.parent, name_key(path.stem)) for path in paths)
    names: dict[str, str] = {}
    for path in paths:
        name = path.stem if path.stem.strip(".") else _ARRAY_NAME
        if neighbours[path.parent, name_key(path.stem)] > 1:
            name = f"{name}-{path.suffix[1:]}"
        elif namesakes[name_key(path.stem)] > 1:
            name = f"{path.parent.name}-{name}"
        name = next(n for n in (_numbered(name, k) for k in count(1)) if name_key(n) not in names)
        names[name_key(name)] = name
    return list(names.values())


def choose_folder(
    wanted: Path, source: AudioLike, options: Options, reserved: Collection[str] = ()
) -> Path:
    """`wanted`, unless it holds something other than this recording's result: then a numbered one.

    `reserved` are the `name_key`s of the folders that other inputs of the batch want.
    """
    if (options.force and not wanted.is_file()) or is_free_for(source, options, wanted):
        return wanted
    folder = next(
        folder
        for folder in (wanted.with_name(_numbered(wanted.name, k)) for k in count(2))
        if name_key(folder.name) not in reserved and is_free_for(source, options, folder)
    )
    _log.warning(
        "%s is not this recording's result, so it stays (--force overwrites it). Writing to %s.",
        wanted,
        folder,
    )
    return folder


def is_free_for(source: AudioLike, options: Options, folder: Path) -> bool:
    """Whether a folder holds no result yet, or that of this recording."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    if not (folder / estimate_file.FILE_NAME).exists():
        return not any(any(folder.glob(pattern)) for pattern in _USUAL_FILES)
    try:
        record, origin = read_record(folder), origin_of(source)
        if origin.content and origin.content == record.origin.content:
            return True
        readable_twice = bool(origin.content) or not origin.place
        same_place = origin.place == record.origin.place
        return readable_twice and same_place and _adds_up_to(source, options, folder, record)
    except InputError:
        return False


def earlier_files(folder: Path) -> list[str]:
    """Glob patterns for what an earlier separation wrote in this folder, and nobody changed."""
    try:
        record = read_record(folder)
    except InputError:
        return []
    if record.files is not None:
        return [estimate_file.FILE_NAME, *unchanged(folder, record.files)]
    sounds = [f"{glob.escape(name)}.wav" for name in record.stems + [REMIX] * record.remixed]
    return [estimate_file.FILE_NAME, tracks_file.FILE_NAME, *page.FILES, *sounds]


def certain_files(options: Options) -> list[str]:
    """What a separation with these options is sure to write."""
    sounds = [*map(voice_name, range(options.voices or 0)), *options.sources, BACKGROUND]
    sounds += [REMIX] * options.remixes
    return [estimate_file.FILE_NAME, *(f"{n}.wav" for n in sounds), *[page.PAGE] * options.report]


def _adds_up_to(source: AudioLike, options: Options, folder: Path, record: Record) -> bool:
    """Whether the stems are those of this sound: an array, or a file that was saved again."""
    audio = load_audio(source, options.rate, channels=options.channels, scratch=folder)
    if options.right is not None:
        audio = join_ears(audio, load_audio(options.right, options.rate, scratch=folder), folder)
    samples = audio.samples
    with open_stems(folder, record.stems) as stems:
        if stems.shape != (audio.rate, samples.n_channels, samples.n_samples):
            return False
        for span in spans(0, samples.n_samples):
            parts = np.stack(list(stems.read(*span).values()))
            error = np.abs(parts.sum(axis=0) - samples.read(*span)).max()
            if error > _ROUNDING * np.abs(parts).max():
                return False
    return True


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}-{number}"
