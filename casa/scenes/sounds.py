"""The dry sounds that a scene is made of. None need fit in memory."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from casa.audio.recording import open_recording
from casa.audio.resampling import Resampler
from casa.audio.samples import ArraySamples, Samples, Spool, spans
from casa.filterbanks.protocol import RATE
from casa.scenes.spaces import Sound

SPEECH_FILES = tuple(
    Path(__file__).parent / "speech" / name for name in ("english.flac", "italian.flac")
)
"""Two talkers, 7 s each at 16 kHz. CREDITS.md says whose they are."""

COLOURS = {"white": 0.0, "pink": 0.5}
"""Noises that need no file: the power of frequency by which their amplitude falls."""

_LOWEST_HZ = 50
_LONGEST_NOISE = 120 * RATE
_FADE_SAMPLES = RATE // 100


def read_sound(
    files: Iterable[Path], n_samples: int, speed: float, scratch: Path | None
) -> Samples:
    """Up to `n_samples` of the files' first channels, end to end, at the analysis rate.

    Each file has unit power. `speed` changes the pitch and the pace together.
    """
    joined, resampler = Spool(1, scratch), Resampler(100 * round(speed * RATE / 100), RATE)
    for file in files:
        sound = open_recording(file, channels=[1], scratch=scratch)
        for span in spans(0, min(resampler.count(sound.n_samples), n_samples - joined.n_samples)):
            joined.append(resampler.read(sound.read, *span))
        if joined.n_samples >= n_samples:
            break
    return joined


def make_noise(colour: str, n_samples: int, rng: np.random.Generator) -> Samples:
    """Up to two minutes of Gaussian noise that loops without a seam, at one spectral density."""
    n_samples = min(n_samples, _LONGEST_NOISE)
    frequency_hz = np.maximum(np.fft.rfftfreq(n_samples, 1 / RATE), _LOWEST_HZ)
    spectrum = np.fft.rfft(rng.standard_normal(n_samples)) / frequency_hz ** COLOURS[colour]
    return ArraySamples(np.fft.irfft(spectrum, n_samples).astype(np.float32)[None])


class Looped:
    """A sound over and over, before its start too."""

    def __init__(self, sound: Samples) -> None:
        self._sound, self.n_channels, self.n_samples = sound, sound.n_channels, sound.n_samples

    def read(self, start: int, stop: int) -> Sound:
        period, length = self.n_samples, stop - start
        first, needed = start % period, min(length, period)
        once = self._sound.read(first, min(first + needed, period))
        once = np.concatenate([once, self._sound.read(0, needed - once.shape[1])], axis=1)
        return np.tile(once, -(-length // period))[:, :length]


@dataclass(frozen=True, slots=True)
class Excerpt:
    """`length` samples of a sound, from its sample `first`, that play from sample `start`."""

    start: int
    first: int
    length: int
    gain: float = 1.0

    @property
    def stop(self) -> int:
        return self.start + self.length


class Edited:
    """Excerpts of a sound, in order and apart, with silence between them.

    `fade` ramps their ends against clicks.
    """

    def __init__(self, sound: Samples, excerpts: Sequence[Excerpt], *, fade: bool = True) -> None:
        self._sound, self._excerpts, self._fade = sound, excerpts, fade
        self.n_channels, self.n_samples = sound.n_channels, excerpts[-1].stop

    def read(self, start: int, stop: int) -> Sound:
        block = np.zeros((self.n_channels, stop - start), np.float32)
        ended = bisect_right(self._excerpts, start, key=lambda excerpt: excerpt.stop)
        for excerpt in islice(self._excerpts, ended, None):
            if excerpt.start >= stop:
                break
            low, high = max(start - excerpt.start, 0), min(stop - excerpt.start, excerpt.length)
            part = self._sound.read(excerpt.first + low, excerpt.first + high)
            part *= np.float32(excerpt.gain)
            if self._fade:
                place = np.arange(low, high)
                from_end = np.minimum(place, excerpt.length - 1 - place)
                part *= np.minimum(from_end / (_FADE_SAMPLES - 1), 1)
            block[:, excerpt.start + low - start : excerpt.start + high - start] = part
        return block
