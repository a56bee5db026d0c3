"""NAL-R (Byrne and Dillon, 1986), with its rule for severe losses, as a filter for each ear."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from casa.metrics.audiogram import Audiogram

FREQUENCIES_HZ = np.array([250.0, 500, 1000, 2000, 4000, 6000])
_CORRECTIONS_DB = np.array([-17.0, -8, 1, -1, -2, -2])
_SEVERE_SUM_DB = 180
_LENGTH_S = 0.024
_UNEQUAL_EARS_DELAY_S = 0.0015


def nal_r_db(audiogram: Audiogram) -> NDArray[np.float64]:
    """The gains, (2, 6): left ear and right ear, at `FREQUENCIES_HZ`. No loss gets no gain."""
    gains = []
    for ear in (audiogram.left_db_hl, audiogram.right_db_hl):
        loss = np.interp(np.log(FREQUENCIES_HZ), np.log(audiogram.frequency_hz), ear)
        total = loss[1:4].sum()
        overall = 0.05 * min(total, _SEVERE_SUM_DB) + 0.116 * max(total - _SEVERE_SUM_DB, 0)
        gains.append(np.maximum(overall + 0.31 * loss + _CORRECTIONS_DB, 0) * (loss.max() > 0))
    return np.array(gains)


class Equaliser:
    """Applies gains in dB, (n_channels, 6), at `FREQUENCIES_HZ`, with straight lines between them.

    Equal ears get a minimum-phase filter, which has no delay. Unequal ears would then differ in
    phase, which moves every talker, so they share the phase of their mean at a short delay.
    """

    def __init__(self, gains_db: NDArray[np.float64], rate: int) -> None:
        unequal = bool(np.ptp(gains_db, axis=0).any())
        self.delay_samples = round(_UNEQUAL_EARS_DELAY_S * rate) if unequal else 0
        self._taps = _design(gains_db, rate, self.delay_samples)
        self._past = np.zeros((len(gains_db), self._taps.shape[1] - 1))

    def process(self, block: NDArray[np.float64]) -> NDArray[np.float64]:
        """(n_channels, n_samples) -> the same shape."""
        sound = np.concatenate([self._past, block], axis=1)
        self._past = sound[:, block.shape[1] :]
        return np.stack([np.convolve(*ear, "valid") for ear in zip(sound, self._taps, strict=True)])


def _design(gains_db: NDArray[np.float64], rate: int, delay: int) -> NDArray[np.float64]:
    length = round(_LENGTH_S * rate)
    size = 16 * length
    frequency_hz = np.fft.rfftfreq(size, 1 / rate)
    wanted = 10 ** (np.array([np.interp(frequency_hz, FREQUENCIES_HZ, g) for g in gains_db]) / 20)
    mean = np.exp(np.log(wanted).mean(axis=0))
    # A short linear-phase filter makes most of the difference between the ears. The minimum-phase
    # one makes the rest of each ear's response, which is then nearly the same for both.
    difference = np.roll(np.fft.irfft(wanted / mean), delay, axis=1)[:, : 2 * delay + 1]
    linear = np.fft.rfft(difference, size)
    rest = _minimum_phase(wanted / np.maximum(np.abs(linear), 1e-3))
    return np.fft.irfft(linear * rest)[:, :length]


def _minimum_phase(magnitude: ArrayLike) -> NDArray[np.complex128]:
    """The spectrum of this magnitude whose cepstrum is causal."""
    cepstrum = np.fft.irfft(np.log(magnitude))
    half = cepstrum.shape[-1] // 2
    cepstrum[..., 1:half] *= 2
    cepstrum[..., half + 1 :] = 0
    return np.exp(np.fft.rfft(cepstrum))
