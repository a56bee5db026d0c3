"""A rectangular room at two ears: image sources (Allen and Berkley 1979), then a diffuse tail.

Places are in metres from a corner: x is ahead at a yaw of 0, y to the left, and z up. Responses
leave out the direct sound, which `FreeField` renders. They are on its scale and its time axis.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

import hrtf
from casa.filterbanks.protocol import RATE
from hrtf.directions import Floats

SOUND_M_S = 343.0
EARLY_TAPS = 1024

_IMAGES = np.array([n for n in np.mgrid[-2:3, -2:3, -2:3].reshape(3, -1).T if 0 < sum(abs(n)) < 3])
_HEAD_TAPS = 256
_ONSET_S = (0.008, 0.04)  # over this time after the direct sound, the tail takes over
_BAND_HZ = np.array([0, 500, 2000, 8000])


@dataclass(frozen=True, slots=True)
class Shoebox:
    """`t60_s` is the reverberation time up to 500 Hz; at 8 kHz it is `brightness` times that."""

    size_m: tuple[float, float, float]
    t60_s: float
    brightness: float = 0.6

    def early_response(
        self, head: hrtf.Head, listener_m: Floats, source_m: Floats, yaw_deg: float = 0.0
    ) -> NDArray[np.float32]:
        """Reflections to the second order, (2, EARLY_TAPS)."""
        size = np.array(self.size_m)
        ways = _IMAGES * size + np.where(_IMAGES % 2, size - source_m, source_m) - listener_m
        direct, lengths = np.linalg.norm(source_m - listener_m), np.linalg.norm(ways, axis=1)
        lags = (lengths - direct) / SOUND_M_S * RATE - int(head.delay.min())
        azimuth, elevation = hrtf.azimuth_elevation(ways / lengths[:, None])
        hz = fft.rfftfreq(_HEAD_TAPS, 1 / RATE)
        # Eyring's formula gives the walls' loss from the reverberation time.
        free_path_s = 2 * size.prod() / (size * np.roll(size, 1)).sum() / SOUND_M_S
        loss = 3 * np.log(10) * free_path_s / self._t60_s(hz) * abs(_IMAGES).sum(1)[:, None]
        starts = np.floor(lags).astype(int)
        ramps = np.exp(-loss - 2j * np.pi * hz / RATE * (lags - starts)[:, None])
        spectra = head.response(azimuth - yaw_deg, elevation, _HEAD_TAPS)
        pulses = fft.irfft(spectra * (ramps * (direct / lengths)[:, None])[:, None])
        response = np.zeros((2, _HEAD_TAPS + EARLY_TAPS + _HEAD_TAPS), np.float32)
        for start, pulse in zip(starts + _HEAD_TAPS, pulses, strict=True):
            if 0 <= start < EARLY_TAPS + _HEAD_TAPS:
                response[:, start : start + _HEAD_TAPS] += pulse
        return response[:, _HEAD_TAPS:-_HEAD_TAPS]

    def late_response(
        self, head: hrtf.Head, distance_m: float, rng: np.random.Generator
    ) -> NDArray[np.float32]:
        """Fading noise with the head's diffuse-field covariance, (2, n_taps)."""
        n_taps = fft.next_fast_len(int((0.8 * self.t60_s + _ONSET_S[1]) * RATE), real=True)
        hz, time_s = fft.rfftfreq(n_taps, 1 / RATE), np.arange(n_taps) / RATE
        mixing = _diffuse_mixing(head)[np.round(hz / RATE * _HEAD_TAPS).astype(int)]
        white = fft.rfft(rng.standard_normal((2, n_taps)))
        noise = mixing[..., 0].T * white[0] + mixing[..., 1].T * white[1]
        bands = np.array([np.interp(hz, _BAND_HZ, row) for row in np.eye(len(_BAND_HZ))])
        fading = 10 ** (-3 * (time_s + distance_m / SOUND_M_S) / self._t60_s(_BAND_HZ)[:, None])
        tail = (fft.irfft(noise * bands[:, None], n_taps) * fading[:, None]).sum(0)
        density = 4 * np.pi * SOUND_M_S / np.prod(self.size_m) / RATE
        rising = np.interp(time_s, _ONSET_S, (0, 1))
        return (tail * distance_m * np.sqrt(density * rising)).astype(np.float32)

    def _t60_s(self, hz: NDArray[np.number]) -> Floats:
        return self.t60_s * self.brightness ** np.maximum(np.log2((hz + 1) / 501) / 4, 0)


@lru_cache(maxsize=128)
def _diffuse_mixing(head: hrtf.Head) -> NDArray[np.complex128]:
    """Cholesky factors of the ears' covariance for sound from all round, (n_bins, 2, 2)."""
    order = np.arange(200)
    elevation = np.rad2deg(np.arcsin((2 * order + 1) / len(order) - 1))
    ears = head.response(order * 137.508, elevation, _HEAD_TAPS).astype(complex)
    covariance = np.einsum("daf,dbf->fab", ears, ears.conj()) / len(order)
    return np.linalg.cholesky(covariance + 1e-9 * np.eye(2))
