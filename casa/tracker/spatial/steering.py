"""Steering vectors h: what a direction does to the two ears, kept as h h^H with a trace of 2."""

from dataclasses import dataclass
from math import factorial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import hrtf
from casa.compute import inlined, kernel
from casa.filterbanks.protocol import RATE
from casa.tracker.hermitian import Angles, Floats

WIDEST_LATERAL_DEG = 110
"""A smoothed HRTF runs on past 90 degrees, where it stands for a larger head than was measured."""

OUTLINE_PATH = Path(__file__).with_name("kemar_outline.npz")

_STEP_DEG = 5
_LATERAL_DEG = np.arange(-WIDEST_LATERAL_DEG, WIDEST_LATERAL_DEG + 1, _STEP_DEG)
_USUAL_POLAR_DEG = np.array([-20, -10, 0, 0, 10, 20, 35, 170, 190])
_SIZE = 256
_SIN = tuple(np.float32((-1) ** n / factorial(2 * n + 1)) for n in range(1, 6))
_COS = tuple(np.float32((-1) ** n / factorial(2 * n)) for n in range(1, 6))


def measured_steering(
    head: hrtf.Head, lateral_deg: Angles, polar_deg: Angles, size: int, balance: float = 1.0
) -> Floats:
    """Steering of a measured head on a `size`-point grid, (n_directions, 4, n_bins).

    `balance` is the left microphone's gain over the right one's, in amplitude.
    """
    indices, weights = head.weights(*hrtf.from_lateral_polar(lateral_deg, polar_deg))
    used, corners = np.unique(indices, return_inverse=True)
    lead = head.delay[used, 1] - head.delay[used, 0]
    gains = np.array([[balance], [1]], np.float32)
    return _mix(head.aligned_spectra(used, size) * gains, lead, corners, weights)


@dataclass(frozen=True, slots=True, eq=False)
class SmoothedHrtf:
    """The part of a head that depends on the lateral angle alone, smooth over frequency.

    Attributes
    ----------
    lead : (n_angles,)
        How many samples sooner the sound reaches the left ear.
    log_ratio : (n_angles, n_bins)
        The complex logarithm of left over right, without that lead.
    """

    lead: NDArray[np.float64]
    log_ratio: NDArray[np.complex128]

    @classmethod
    def of(cls, head: hrtf.Head | None) -> "SmoothedHrtf":
        """Average `head` over the heights where talkers usually are, and smooth it.

        None is the built-in head, for which that is stored.
        """
        if head is None:
            with np.load(OUTLINE_PATH) as stored:
                return cls(**stored)
        lateral = np.clip(_LATERAL_DEG, -80, 80)[:, None]
        directions = hrtf.from_lateral_polar(lateral, _USUAL_POLAR_DEG)
        indices, weights = head.weights(*directions)
        lead = ((head.delay[indices] @ [-1, 1]) * weights).sum(1).reshape(len(lateral), -1).mean(1)
        ears = head.response(*directions, _SIZE).reshape(len(lateral), -1, 2, _SIZE // 2 + 1)
        hz = np.linspace(0, RATE / 2, _SIZE // 2 + 1)
        omega, cross = 2j * np.pi * hz / RATE, np.sign(ears[:, :, 0] * ears[:, :, 1].conj()).mean(1)
        # Onsets give the delay only roughly: take the one nearby that suits the high phases best.
        shifts, high = np.linspace(-1.5, 1.5, 61), (hz > 1500) & (hz < 6500)
        fit = (cross * np.exp(-omega * lead[:, None]) * high) @ np.exp(-np.outer(omega, shifts))
        lead += shifts[fit.real.argmax(1)]
        phase = np.angle(cross * np.exp(-omega * lead[:, None]) @ _smoothing(hz, 60, 0.1))
        level = np.log(np.abs(ears) + 1e-6).mean(1)
        level = (level[:, 0] - level[:, 1]) @ _smoothing(hz, 100, 0.15)
        # Past the last usable angle the delay goes on growing, a little slower than ahead.
        slope = 0.6 * (lead[_LATERAL_DEG == 20] - lead[_LATERAL_DEG == -20]) / 40
        lead += slope * (_LATERAL_DEG - lateral[:, 0])
        return cls(lead, level + 1j * phase * np.interp(hz, [0, 200, 1500, 3000], [0, 1, 1, 0]))

    def steering(self, lateral_deg: Angles, size: int) -> Floats:
        """(n_directions, 4, n_bins) on a `size`-point grid."""
        place = np.interp(lateral_deg, _LATERAL_DEG, np.arange(len(_LATERAL_DEG)))
        below = np.minimum(place.astype(np.intp), len(_LATERAL_DEG) - 2)
        used, corners = np.unique(below[:, None] + [0, 1, 0], return_inverse=True)
        weights = np.stack([1 - (place - below), place - below, 0 * place], axis=1)
        wanted, known = np.fft.rfftfreq(size), np.fft.rfftfreq(_SIZE)
        half = np.array([np.interp(wanted, known, row) for row in self.log_ratio[used]]) / 2
        shapes = np.exp(np.stack([half, -half], axis=1).astype(np.complex64))
        return _mix(shapes, self.lead[used], corners, weights)


def _smoothing(hz: Angles, least_hz: float, share: float) -> Angles:
    """A matrix that averages over a bell whose width grows with frequency."""
    bells = np.exp(-0.5 * ((hz[:, None] - hz) / (least_hz + share * hz)) ** 2)
    return bells / bells.sum(0)


def _mix(
    shapes: NDArray[np.complex64],
    lead: NDArray[np.floating],
    corners: NDArray[np.intp],
    weights: Angles,
) -> Floats:
    """Interpolate aligned spectra (n, 2, n_bins) and leads (n,) apart, between three corners."""
    planes = np.concatenate([shapes.real, shapes.imag], axis=1)
    steering = np.empty((len(corners), 4, shapes.shape[-1]), np.float32)
    turns = (lead[corners] * weights).sum(1) / (2 * shapes.shape[-1] - 2)
    _fill_steering(planes, turns.astype(np.float32), corners, weights.astype(np.float32), steering)
    return steering


@inlined
def _cos_sin(turns: float) -> tuple[float, float]:
    half = np.float32(np.pi) * (turns - np.floor(turns + np.float32(0.5)))
    x, one = half * half, np.float32(1)
    sin = half * (one + x * (_SIN[0] + x * (_SIN[1] + x * (_SIN[2] + x * (_SIN[3] + x * _SIN[4])))))
    cos = one + x * (_COS[0] + x * (_COS[1] + x * (_COS[2] + x * (_COS[3] + x * _COS[4]))))
    return cos * cos - sin * sin, np.float32(2) * sin * cos


@kernel
def _fill_steering(
    planes: Floats, turns: Floats, corners: NDArray[np.intp], weights: Floats, steering: Floats
) -> None:
    n_bins = steering.shape[2]
    for row in range(len(steering)):
        out, step = steering[row], turns[row]
        first, second, third = weights[row, 0], weights[row, 1], weights[row, 2]
        a, b, c = planes[corners[row, 0]], planes[corners[row, 1]], planes[corners[row, 2]]
        for part in range(4):
            for f in range(n_bins):
                out[part, f] = first * a[part, f] + second * b[part, f] + third * c[part, f]
        for f in range(n_bins):
            left_re, right_re, left_im, right_im = out[0, f], out[1, f], out[2, f], out[3, f]
            left = left_re * left_re + left_im * left_im + np.float32(1e-15)
            right = right_re * right_re + right_im * right_im + np.float32(1e-15)
            scale = np.float32(2) / (left + right)
            real = (left_re * right_re + left_im * right_im) * scale
            imag = (left_im * right_re - left_re * right_im) * scale
            cos, sin = _cos_sin(step * np.float32(np.int32(f)))
            out[0, f], out[1, f] = left * scale, right * scale
            out[2, f], out[3, f] = real * cos - imag * sin, real * sin + imag * cos
