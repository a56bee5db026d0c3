"""How likely interaural ratios are, if matched recorders heard them on a head.

Two Gaussian channels with coherence c, whose amplitudes are as m to 1, give a ratio of modulus x
and phase p the density (1 - |c|^2) / (cosh(ln(x / m)) - |c| cos(p - arg c))^2 over (ln x, p), up to
a constant. A mismatch only shifts those two coordinates, so likelihoods compare without a Jacobian.

Each frame has one main direction, heard dry or with diffuse sound. Each of its bins holds that, or
else another direction, diffuse sound alone, or the microphones' own noise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import hrtf
from casa.calibration.observations import SIZE
from casa.compute import kernel
from casa.filterbanks.protocol import RATE
from casa.tracker.spatial.steering import SmoothedHrtf

_EVEN = np.linspace(-1, 1, 32)
_LATERAL_DEG = 105 * (0.7 * _EVEN + 0.3 * _EVEN**3)  # about equal steps of interaural delay
_BLUR, _BLUR_AT_4_KHZ = 0.1, 0.45  # how far one head is from another, in radians and nepers
_LIGHT_SHADOW = 0.6  # of the usual level difference: other heads, and the bright spot at 90 degrees
_NEAR_DB, _NEAR_FROM_DEG = 8, 40  # a source at 25 cm adds this level difference, at the side
_DIFFUSE_NULL_HZ = 650  # the first zero of a diffuse field's coherence across a head
_WET = 0.4  # the diffuse share of the power of a direction that is not dry
_OUTLIER = np.float32(1e-3)  # a floor under the density, for wind and knocks on one microphone
_MAIN, _OTHER, _DIFFUSE, _NOISE = (np.float32(share) for share in (0.6, 0.15, 0.2, 0.05))


@dataclass(frozen=True, slots=True, eq=False)
class RatioDensities:
    """Weights w that give a density as (w . (x, 1 / x, cos p, sin p))^-2.

    Attributes
    ----------
    directional : (n_bins, 4, n_states)
        Each direction: dry, with a lighter head shadow, near the head, and with diffuse sound.
    diffuse : (n_bins, 4)
    """

    directional: NDArray[np.float32]
    diffuse: NDArray[np.float32]

    @classmethod
    def of(cls, head: hrtf.Head | None, hz: NDArray[np.float64]) -> "RatioDensities":
        bins = np.rint(hz * SIZE / RATE).astype(np.intp)
        dry = SmoothedHrtf.of(head).steering(_LATERAL_DEG, SIZE)[..., bins].astype(np.float64)
        coherence = np.sinc(hz / _DIFFUSE_NULL_HZ) / (1 + (hz / 1000) ** 4)
        diffuse = np.outer([1, 1, 0, 0], np.ones(len(hz))) + np.outer([0, 0, 1, 0], coherence)
        light = _with_level_difference(dry, (dry[:, 0] / dry[:, 1]) ** (_LIGHT_SHADOW - 1))
        closer = 10 ** (_NEAR_DB / 10 * np.sin(np.deg2rad(_LATERAL_DEG)))[:, None]
        near = _with_level_difference(dry, closer)[np.abs(_LATERAL_DEG) > _NEAR_FROM_DEG]
        states = np.concatenate([dry, light, near, (1 - _WET) * dry + _WET * diffuse])
        blur = _BLUR + _BLUR_AT_4_KHZ * hz / 4000
        return cls(_weights(states.transpose(1, 0, 2), blur), _weights(diffuse, blur))

    def log_likelihood(
        self, magnitude: NDArray[np.float32], phasor: NDArray[np.complex64]
    ) -> float:
        """The mean over all bins, in nats. Both arguments are (n_frames, n_bins)."""
        states = np.ones((len(magnitude), self.directional.shape[2]))
        _multiply_densities(magnitude, phasor, self.directional, self.diffuse, states)
        return float(np.log(states.mean(axis=1)).sum() / magnitude.size)


def _with_level_difference(
    steering: NDArray[np.float64], factor: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Left over right power times `factor`, with the same phase. (n_directions, 4, n_bins)."""
    root = np.sqrt(factor)
    return steering * np.stack([root, 1 / root, *np.ones((2, *root.shape))], axis=1)


def _weights(covariance: NDArray[np.float64], blur: NDArray[np.float64]) -> NDArray[np.float32]:
    """(left, right, real and imaginary cross power; ..., n_bins) -> (n_bins, 4, ...)."""
    left, right, real, imag = covariance
    kept = np.exp(-(blur**2) / 2)
    weights = np.stack([right / 2, left / 2, -kept * real, -kept * imag])
    weights /= np.sqrt(left * right - kept**2 * (real**2 + imag**2))
    return np.moveaxis(weights, -1, 0).astype(np.float32, order="C")


@kernel
def _multiply_densities(
    magnitude: NDArray[np.float32],
    phasor: NDArray[np.complex64],
    directional: NDArray[np.float32],
    diffuse: NDArray[np.float32],
    states: NDArray[np.float64],
) -> None:
    n_states, one = states.shape[1], np.float32(1)
    density = np.empty(n_states, np.float32)
    for frame in range(len(states)):
        product = states[frame]
        for f in range(magnitude.shape[1]):
            x, cos, sin = magnitude[frame, f], phasor[frame, f].real, phasor[frame, f].imag
            y, w, total = one / x, directional[f], np.float32(0)
            for k in range(n_states):
                form = w[0, k] * x + w[1, k] * y + w[2, k] * cos + w[3, k] * sin
                density[k] = one / (form * form)
                total += density[k]
            form = diffuse[f, 0] * x + diffuse[f, 1] * y + diffuse[f, 2] * cos
            rest = _OTHER * total / np.float32(n_states) + _DIFFUSE / (form * form)
            rest += _NOISE * np.float32(4) / ((x + y) * (x + y)) + _OUTLIER
            for k in range(n_states):
                product[k] *= _MAIN * density[k] + rest
