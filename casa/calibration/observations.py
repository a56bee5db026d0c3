"""The interaural differences of a bounded number of frames, spread over the recording."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.audio.mismatch import Mismatch
from casa.estimate.signal import Signal
from casa.filterbanks.protocol import RATE

SIZE = 512
BINS = np.r_[3:20, 20:64:2, 64:122:3]
"""From 94 Hz to 3.8 kHz, closest at the low end, where heads differ least."""

FEWEST_FRAMES, _MOST_FRAMES = 30, 320

_WINDOW = np.hanning(SIZE + 1)[:-1]


@dataclass(frozen=True, slots=True, eq=False)
class InterauralRatios:
    """Left over right, in each bin of frames that are not digitally silent.

    Attributes
    ----------
    centre, shift : (n_frames,)
        The middle of the left frame, and how many samples later the right frame was cut.
    hz : (n_bins,)
    magnitude, phasor : (n_frames, n_bins)
        The ratio's modulus, and the ratio over its modulus.
    level : (n_frames, n_bins)
        The logarithm of the product of the two amplitudes.
    """

    centre: NDArray[np.intp]
    shift: NDArray[np.intp]
    hz: NDArray[np.float64]
    magnitude: NDArray[np.float32]
    phasor: NDArray[np.complex64]
    level: NDArray[np.float64]

    @classmethod
    def of(cls, signal: Signal, timing: Mismatch) -> "InterauralRatios":
        """`timing` need only be right to a millisecond or two."""
        count = min(signal.n_samples // SIZE, _MOST_FRAMES)
        starts = np.linspace(0, signal.n_samples - SIZE, count).astype(np.intp)
        shift = np.rint(timing.lag(starts)).astype(np.intp)
        frames = np.empty((2, count, SIZE))
        for index, (left, lag) in enumerate(zip(starts.tolist(), shift.tolist(), strict=True)):
            frames[:, index] = signal.read(left, left + SIZE)
            if lag:
                frames[1, index] = signal.read(left + lag, left + lag + SIZE)[1]
        bins = BINS[signal.bandwidth_hz > BINS * RATE / SIZE]
        spectra = np.fft.rfft(frames * _WINDOW)[..., bins]
        sounding = (np.abs(spectra) > 1e-12).all(axis=(0, 2))
        ratio = spectra[0, sounding] / spectra[1, sounding]
        return cls(
            starts[sounding] + SIZE // 2,
            shift[sounding],
            bins * RATE / SIZE,
            np.abs(ratio).clip(1e-4, 1e4).astype(np.float32, order="C"),
            (ratio / np.abs(ratio)).astype(np.complex64, order="C"),
            np.log(np.abs(spectra[:, sounding])).sum(axis=0),
        )

    def without(self, mismatch: Mismatch) -> tuple[NDArray[np.float32], NDArray[np.complex64]]:
        """`magnitude` and `phasor` as matched recorders would have given them."""
        lag = (mismatch.lag(self.centre) - self.shift).astype(np.float32)
        angle = np.outer(lag, (-2 * np.pi / RATE * self.hz).astype(np.float32))
        angle += np.pi * mismatch.inverted
        turn = np.empty_like(self.phasor)
        turn.real, turn.imag = np.cos(angle), np.sin(angle)
        gain = (10 ** (mismatch.level_db(self.hz) / 20)).astype(np.float32)
        return self.magnitude * gain, self.phasor * turn
