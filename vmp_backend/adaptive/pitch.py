"""Reading pitch from the harmonics of speech."""

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.chain import Chain
from vmp_backend.arrays import Floats, normalised
from vmp_backend.nodes import scale_sum

LOW_BANDS = slice(3, 72)
"""60 to 1,500 Hz, where harmonics stand out."""

_PITCHES_HZ = np.geomspace(70, 350, 200)
_PRIOR_FRAMES = 3
_SPREADING_STEPS = 2


def pitch_evidence(detail: Floats, pitch: Chain) -> Floats:
    """The log likelihood of each component over that of a flat spectrum, (n_frames, n_components).

    `detail` is power over its smooth outline, (n_frames, n_bands).
    """
    seen = normalised(detail[:, LOW_BANDS])
    slopes, offsets = scale_sum.linear_form(
        normalised(pitch.spectra[:, LOW_BANDS][:, : seen.shape[1]])
    )
    return seen @ slopes + offsets + seen.shape[1] * (1 - np.log(seen.shape[1], dtype=np.float32))


def preference_from(heard: Floats, pitch: Chain) -> Floats:
    """A talker's preference, from how often each component was heard and what lies a step away."""
    habit = normalised(heard + _PRIOR_FRAMES * pitch.weights)
    for _ in range(_SPREADING_STEPS):
        habit = (habit @ pitch.transitions.forward + habit @ pitch.transitions.backward) / 2
    return habit / pitch.weights


def preference_around(centre_hz: float, spread: float, pitch: Chain) -> Floats:
    """A preference for fundamentals within about `spread`, in natural log, of `centre_hz`."""
    comb = np.cos(2 * np.pi * bands.CENTRES_HZ[LOW_BANDS, None] / _PITCHES_HZ)
    fit = np.log(pitch.spectra[:, LOW_BANDS]) @ (comb - comb.mean(axis=0)) / len(comb)
    distance = np.log(_PITCHES_HZ[fit.argmax(axis=1)] / centre_hz) / spread
    voicing = np.clip(2 * fit.max(axis=1), 0, 1)
    preference = np.exp(-voicing * distance**2 / 2, dtype=np.float32)
    return preference / (preference @ pitch.weights)
