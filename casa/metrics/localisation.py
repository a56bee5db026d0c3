"""How far tracks are from where the talkers were.

Images only tell when a talker speaks, so their amplitude envelopes, at any rate, do as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.errors import InputError
from casa.metrics.activity import speaking_at
from casa.metrics.sdr import Audio
from hrtf import lateral_polar, wrap_deg

LOCKED_DEG = 5.0
HOLD_S = 0.2
_SPEECH_WINDOW_S = 0.1
_LOCK_STEP_S = 0.01

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True, eq=False)
class DirectionTrack:
    """One talker's direction over time. All three are (n_moments,), with time rising."""

    time_s: Floats
    azimuth_deg: Floats
    elevation_deg: Floats

    def nearest(self, time_s: Floats) -> Floats:
        """Azimuth, elevation and left-right angle at the nearest moments: (3, len(time_s))."""
        index = np.searchsorted((self.time_s[1:] + self.time_s[:-1]) / 2, time_s)
        azimuth, elevation = self.azimuth_deg[index], self.elevation_deg[index]
        return np.stack([azimuth, elevation, lateral_polar(azimuth, elevation)[0]])


def direction_errors_deg(
    found: Sequence[DirectionTrack],
    true: Sequence[DirectionTrack],
    images: Sequence[Audio],
    rate: float,
) -> Floats:
    """Mean azimuth, elevation and left-right error over the true moments at which talkers speak."""
    errors = [
        np.abs(wrap_deg(track.nearest(truth.time_s) - truth.nearest(truth.time_s)))[
            :, speaking_at(image, rate, truth.time_s, _SPEECH_WINDOW_S)
        ]
        for track, truth, image in zip(found, true, images, strict=True)
    ]
    if not (pooled := np.concatenate(errors, axis=1)).size:
        raise InputError("No talker speaks at a moment whose direction is known.")
    return pooled.mean(1)


def lock_on_s(found: DirectionTrack, true: DirectionTrack, image: Audio, rate: float) -> float:
    """Time from a talker's first sound until its left-right angle stays within 5 degrees for 0.2 s.

    A track that never does so is charged the rest of the recording.
    """
    time_s = np.arange(0, image.shape[1] / rate, _LOCK_STEP_S)
    time_s = time_s[speaking_at(image, rate, time_s, _LOCK_STEP_S).argmax() :]
    true_deg = np.interp(time_s, true.time_s, true.nearest(true.time_s)[2])
    misses = np.cumsum(np.abs(found.nearest(time_s)[2] - true_deg) > LOCKED_DEG)
    misses, hold = np.concatenate([[0], misses]), round(HOLD_S / _LOCK_STEP_S)
    locked = np.flatnonzero(misses[hold:] == misses[:-hold])
    return float(_LOCK_STEP_S * (locked[0] if len(locked) else len(time_s)))
