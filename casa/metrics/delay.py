"""Finding a method's constant delay, and taking it out of a sound."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import Samples, padded_slice, spans

LONGEST_S = 0.5
_BLOCK_S, _MOST_BLOCKS = 3, 40
_SINC_REACH = 32
_FRACTIONS = np.arange(-32, 33) / 64


class Advanced:
    """A sound that comes `delay` samples earlier, which need not be a whole number."""

    def __init__(self, sound: Samples, delay: float) -> None:
        self._sound, self._whole, self._fraction = sound, round(delay), delay - round(delay)
        self.n_channels, self.n_samples = sound.n_channels, sound.n_samples

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        from scipy.ndimage import correlate1d

        start, stop = start + self._whole, stop + self._whole
        if not self._fraction:
            return self._sound.read(start, stop)
        wider = self._sound.read(start - _SINC_REACH, stop + _SINC_REACH)
        return correlate1d(wider, _sinc(self._fraction))[:, _SINC_REACH:-_SINC_REACH]


def covered(n_samples: int, delay: float) -> tuple[int, int]:
    """The span of a scene that is still inside a stem with this delay."""
    return math.ceil(max(-delay, 0)), n_samples - math.ceil(max(delay, 0))


def likeliest_delay(stems: Sequence[Samples], images: Sequence[Samples], rate: int) -> float:
    """By how many samples the stems lag the images that they resemble most.

    One delay serves all stems and channels, so errors between the ears or the talkers remain.
    """
    reach = min(round(LONGEST_S * rate), images[0].n_samples // 4)
    correlation = _correlation(stems, images, rate, reach)
    peak = int(_likeness(correlation).argmax())
    near = padded_slice(correlation, peak - _SINC_REACH, peak + _SINC_REACH + 1)
    between = near @ np.stack([_sinc(fraction) for fraction in _FRACTIONS], axis=1)
    return peak - reach + float(_FRACTIONS[_likeness(between).argmax()])


def _correlation(
    stems: Sequence[Samples], images: Sequence[Samples], rate: int, reach: int
) -> NDArray[np.float64]:
    """Normalised, (n_stems, n_images, 2 * reach + 1). A long scene is sampled in blocks."""
    from scipy.fft import irfft, next_fast_len, rfft

    length = min(_BLOCK_S * rate, images[0].n_samples)
    blocks = list(spans(0, images[0].n_samples, length))
    size = next_fast_len(length + 2 * reach, real=True)
    cross = np.zeros((len(stems), len(images), size // 2 + 1), complex)
    stem_energy, image_energy = np.zeros(len(stems)), np.zeros(len(images))
    for start, stop in blocks[:: math.ceil(len(blocks) / _MOST_BLOCKS)]:
        found = np.array([stem.read(start - reach, stop + reach) for stem in stems], float)
        true = np.array([image.read(start, stop) for image in images], float)
        cross += np.einsum("scf,icf->sif", rfft(found, size), rfft(true, size).conj())
        stem_energy += np.square(found).sum((1, 2))
        image_energy += np.square(true).sum((1, 2))
    scale = np.sqrt(np.outer(stem_energy, image_energy))
    return np.asarray(
        irfft(cross, size)[..., : 2 * reach + 1] / np.where(scale, scale, 1)[..., None]
    )


def _likeness(correlation: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.asarray(np.square(correlation).max(1).sum(0))


def _sinc(fraction: float) -> NDArray[np.float64]:
    """Weights of the neighbouring samples for the value at `fraction` past the middle one."""
    offset = np.arange(-_SINC_REACH, _SINC_REACH + 1) - fraction
    return np.sinc(offset) * np.cos(np.pi / 2 * offset / (_SINC_REACH + 1)) ** 2
