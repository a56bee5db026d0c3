"""The stems of a result, in files or in memory, read side by side a span at a time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from soundfile import SoundFile

from casa.audio.reading import open_sound_file, time_is_first
from casa.errors import InputError
from casa.synthesis.stems import Stems


def stem_path(folder: Path, name: str) -> Path:
    """Where a result folder keeps this stem."""
    return folder / f"{name}.wav"


class HeldStems:
    """Arrays of one `shape`: (rate, n_channels, n_samples), whichever way they are laid out."""

    def __init__(self, stems: Mapping[str, NDArray[np.float32]], rate: int) -> None:
        self._stems = {
            name: stem.T if time_is_first(stem.shape) else np.atleast_2d(stem)
            for name, stem in stems.items()
        }
        n_channels, n_samples = next(iter(self._stems.values())).shape
        self.shape = (rate, n_channels, n_samples)

    def read(self, start: int, stop: int) -> Stems:
        return {name: stem[:, start:stop] for name, stem in self._stems.items()}


class StemFiles:
    """Open stems of one `shape`: (rate, n_channels, n_samples)."""

    def __init__(self, folder: Path, files: Mapping[str, SoundFile]) -> None:
        shapes = {(file.samplerate, file.channels, file.frames) for file in files.values()}
        if len(shapes) > 1:
            raise InputError(
                f"The stems in {folder} differ in rate, channels or length: one was cut or edited."
            )
        self._files = files
        self.shape: tuple[int, int, int] = shapes.pop()

    def read(self, start: int, stop: int) -> Stems:
        for file in self._files.values():
            file.seek(start)
        return {name: f.read(stop - start, "float32", True).T for name, f in self._files.items()}


StemReader = HeldStems | StemFiles


@contextmanager
def open_stems(folder: Path, names: Iterable[str]) -> Iterator[StemFiles]:
    """Yield the named stems, of which there is at least one."""
    with ExitStack() as stack:
        files = {n: stack.enter_context(open_sound_file(stem_path(folder, n))) for n in names}
        yield StemFiles(folder, files)
