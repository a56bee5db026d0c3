"""Hearing a codebook: speech rebuilt from quantised magnitudes and its own phase."""

from os import PathLike

import numpy as np
from numpy.typing import NDArray

from casa.audio.origin import origin_of
from casa.audio.reading import AudioLike, load_audio, time_is_first
from casa.audio.recording import Recording
from casa.audio.resampling import Resampler
from casa.audio.samples import spans
from casa.audio.writing import open_wav
from casa.models.codebooks import files
from casa.models.codebooks.band_power import band_power, speech_power, stft_of
from casa.progress import announce_compiling, progress_bar
from codebook import Codebook
from codebook.quantise import Quantiser

_SECONDS_AT_ONCE = 30


def encode_speech(
    codebook: files.CodebookLike,
    speech: AudioLike,
    output: str | PathLike[str] | None = None,
    *,
    entries: int | None = None,
    rate: int | None = None,
    force: bool = False,
) -> NDArray[np.float32] | None:
    """Replace each frame's magnitudes by those of the nearest entry, channel by channel.

    The result has the input's rate, length and channels, and nothing above the codebook's top band.
    It goes to the WAV file `output` or, without one, is returned: shaped like an array that was
    given, and (n_channels, n_samples) for a file. It takes `force` to replace a file that is not an
    earlier encoding of the same speech.
    """
    announce_compiling()
    recording = Recording(load_audio(speech, rate))
    coded = _Coded(files.as_codebook(codebook, entries), recording)
    audio = recording.audio
    resampler, n_samples = Resampler(coded.book.analysis.rate, audio.rate), audio.samples.n_samples
    pieces = list(spans(0, n_samples, _SECONDS_AT_ONCE * audio.rate))
    if output is None:
        result = np.concatenate([resampler.read(coded.read, *span) for span in pieces], axis=1)
        if isinstance(speech, np.ndarray):
            return (result.T if time_is_first(speech.shape) else result).reshape(speech.shape)
        return result
    inputs = (files.BUILT_IN, codebook, speech)
    mark = origin_of(speech, audio).mark("casa codebook encode")
    with (
        open_wav(
            output, audio.rate, recording.n_channels, n_samples, inputs, mark=mark, force=force
        ) as writer,
        progress_bar("Encoding", len(pieces)) as advance,
    ):
        for start, stop in pieces:
            writer.write(start, resampler.read(coded.read, start, stop))
            advance(1)
    return None


class _Coded:
    """The quantised version of a recording, at the analysis rate and on the input's scale."""

    def __init__(self, book: Codebook, recording: Recording) -> None:
        self.book, self._recording = book, recording
        self._quantiser = Quantiser.of(book.spectra_db)
        self._speech_power = speech_power(recording, book.analysis).astype(np.float32)[
            :, None, None
        ]

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        analysis, stft = self.book.analysis, stft_of(self.book.analysis)
        reach = -(-analysis.window // analysis.hop)
        first, last = start // stft.hop - reach, stop // stft.hop + reach
        spectra = stft.analyse(self._recording.read(first * stft.hop, last * stft.hop))
        power = band_power(self._recording, analysis, first, last + 1)
        frames_db = analysis.to_db(power / np.maximum(self._speech_power, 1e-30))
        entries = self._quantiser(frames_db.reshape(-1, analysis.n_bands)).reshape(power.shape[:2])
        quantised = analysis.from_db(self.book.spectra_db[entries]) * self._speech_power
        band = analysis.band_of(stft.frequencies_hz)
        inside = (stft.frequencies_hz > 0) & (stft.frequencies_hz < analysis.edges_hz[-1])
        phase = spectra / np.maximum(np.abs(spectra), 1e-30)
        rebuilt = (np.sqrt(quantised)[..., band] * inside * phase).astype(np.complex64)
        samples = stft.synthesise(rebuilt, (last - first) * stft.hop) * np.float32(
            self._recording.scale
        )
        return samples[:, start - first * stft.hop : stop - first * stft.hop]
