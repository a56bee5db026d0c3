"""The two places for results: arrays, and files."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from casa.audio.reading import Audio
from casa.audio.writing import WavWriter, open_wav
from casa.estimate.types import Spectra
from casa.separation.estimate_file import COMMAND
from casa.separation.stem_readers import stem_path
from casa.storage.overwriting import Mark
from casa.synthesis.stems import Stems


class MemorySink:
    """Collects whole stems, (n_channels, n_samples), and the pieces of the spectra."""

    def __init__(self, audio: Audio) -> None:
        self._shape = (audio.samples.n_channels, audio.samples.n_samples)
        self.sound: Stems = {}
        self.spectra: list[Spectra] = []

    def add_sound(self, start: int, stems: Stems) -> None:
        for name, block in stems.items():
            if name not in self.sound:
                self.sound[name] = np.zeros(self._shape, np.float32)
            self.sound[name][:, start : start + block.shape[1]] = block

    def add_spectra(self, spectra: Spectra) -> None:
        self.spectra.append(spectra)


class FolderSink:
    """Writes each stem to a WAV file, which gets its name when `files` closes without an error."""

    def __init__(
        self,
        audio: Audio,
        folder: Path,
        files: ExitStack,
        store_spectra: Callable[[Spectra], None],
    ) -> None:
        self._audio, self._folder, self._files = audio, folder, files
        self._store_spectra = store_spectra
        self._writers: dict[str, WavWriter] = {}

    def add_sound(self, start: int, stems: Stems) -> None:
        rate, samples = self._audio.rate, self._audio.samples
        for name, block in stems.items():
            if name not in self._writers:
                path = stem_path(self._folder, name)
                mark = Mark(COMMAND)
                writer = open_wav(path, rate, samples.n_channels, samples.n_samples, mark=mark)
                self._writers[name] = self._files.enter_context(writer)
            self._writers[name].write(start, block)

    def add_spectra(self, spectra: Spectra) -> None:
        self._store_spectra(spectra)
