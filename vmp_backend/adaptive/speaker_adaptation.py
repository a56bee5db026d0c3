"""Particular talkers, as variations of the model of speech in general."""

from dataclasses import replace

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.inference import separate_block
from vmp_backend.adaptive.noise_estimation import quiet_background
from vmp_backend.adaptive.pitch import LOW_BANDS, pitch_evidence, preference_around
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.arrays import Floats

_FLOOR = 1e-4
_LEAST_CONTRAST_DB, _LEAST_HARMONICITY, _MOST_STEADINESS = 15, 13, 0.7
_MOST_FRAMES = 4000
_LOWEST_VOICE_HZ, _HIGHEST_VOICE_HZ, _VOICE_SPREAD = 110, 210, 0.3


def sounds_like_talker(power: Floats, speech: SpectralModel, *, spoken: bool = False) -> bool:
    """Whether frames of unit power, (n_frames, N_BANDS), have pauses and harmonics that glide.

    A crowd has too little of either, a machine has no pauses, and notes hold their pitch.
    If other evidence says that it is `spoken`, noise and echoes may hide all but the glides.
    """
    power = power[:_MOST_FRAMES] + _FLOOR
    smooth = bands.smoothed(power)
    level_db = 10 * np.log10(smooth[:, LOW_BANDS].mean(axis=1))
    loud_db = np.percentile(level_db, 95)
    if loud_db - np.percentile(level_db, 5) < _LEAST_CONTRAST_DB and not spoken:
        return False
    loud = level_db > loud_db - _LEAST_CONTRAST_DB
    detail = power / smooth
    detail /= np.median(detail, axis=0)
    harmonicity = np.median(pitch_evidence(detail[loud], speech.harmonics).max(axis=1))
    ripple = np.sqrt(detail[:, LOW_BANDS])
    ripple = (ripple / ripple.mean(axis=1, keepdims=True) - 1) * loud[:, None]
    soon, later = (np.vdot(ripple[lag:], ripple[:-lag]) for lag in (1, 4))
    return bool((spoken or harmonicity > _LEAST_HARMONICITY) and later < _MOST_STEADINESS * soon)


def enrol(power: Floats, speech: SpectralModel) -> SpectralModel:
    """Speech with the long-term spectrum and the pitch range of the talker in these frames."""
    power = power[:: -(-len(power) // _MOST_FRAMES)]
    return separate_block(power, [speech, quiet_background(power)]).adapted[0]


def unknown_voices(speech: SpectralModel, count: int) -> list[SpectralModel]:
    """Talkers that nobody enrolled. Several can only be told apart by pitch: lowest first."""
    if count < 2:
        return [speech] * count
    pitch, centres = speech.harmonics, np.geomspace(_LOWEST_VOICE_HZ, _HIGHEST_VOICE_HZ, count)
    preferences = (preference_around(centre, _VOICE_SPREAD, pitch) for centre in centres)
    return [replace(speech, pitch=replace(pitch, preference=row)) for row in preferences]
