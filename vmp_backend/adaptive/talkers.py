"""Particular talkers, as variations of the model of speech in general."""

from dataclasses import replace

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.background import quiet_background
from vmp_backend.adaptive.chain import Chain
from vmp_backend.adaptive.model import SpectralModel
from vmp_backend.adaptive.separation import separate_block
from vmp_backend.arrays import Floats
from vmp_backend.errors import ModelError
from vmp_backend.nodes import scale_sum

_LOW_BANDS = slice(3, 72)  # 60 to 1,500 Hz, where harmonics stand out.
_FLOOR = 1e-4
_LEAST_CONTRAST_DB, _LEAST_HARMONICITY, _MOST_STEADINESS = 15, 13, 0.7
_MOST_FRAMES = 4000
_PITCHES_HZ = np.geomspace(70, 350, 200)
_LOWEST_VOICE_HZ, _HIGHEST_VOICE_HZ, _VOICE_SPREAD = 110, 210, 0.3


def sounds_like_talker(power: Floats, speech: SpectralModel) -> bool:
    """Whether frames of unit power, (n_frames, N_BANDS), have pauses and harmonics that glide.

    A crowd has too little of either, a machine has no pauses, and notes hold their pitch.
    """
    power = power[:_MOST_FRAMES] + _FLOOR
    smooth = bands.smoothed(power)[:, _LOW_BANDS]
    level_db = 10 * np.log10(smooth.mean(axis=1))
    loud_db = np.percentile(level_db, 95)
    if loud_db - np.percentile(level_db, 5) < _LEAST_CONTRAST_DB:
        return False
    detail = power[:, _LOW_BANDS] / smooth
    detail /= np.median(detail, axis=0)
    detail /= detail.mean(axis=1, keepdims=True)
    loud = level_db > loud_db - _LEAST_CONTRAST_DB
    slopes, offsets = scale_sum.linear_form(_pitch(speech).spectra[:, _LOW_BANDS])
    harmonicity = np.median((detail[loud] @ slopes + offsets).max(axis=1)) + detail.shape[1]
    ripple = np.sqrt(detail)
    ripple = (ripple - ripple.mean(axis=1, keepdims=True)) * loud[:, None]
    soon, later = (np.vdot(ripple[lag:], ripple[:-lag]) for lag in (1, 4))
    return bool(harmonicity > _LEAST_HARMONICITY and later < _MOST_STEADINESS * soon)


def enrol(power: Floats, speech: SpectralModel) -> SpectralModel:
    """Speech with the long-term spectrum and the pitch range of the talker in these frames."""
    power = power[:: -(-len(power) // _MOST_FRAMES)]
    return separate_block(power, [speech, quiet_background(power)]).adapted[0]


def unknown_voices(speech: SpectralModel, count: int) -> list[SpectralModel]:
    """Talkers that nobody enrolled. Several can only be told apart by pitch: lowest first."""
    if count < 2:
        return [speech] * count
    chain = _pitch(speech)
    comb = np.cos(2 * np.pi * bands.CENTRES_HZ[_LOW_BANDS, None] / _PITCHES_HZ)
    fit = np.log(chain.spectra[:, _LOW_BANDS]) @ (comb - comb.mean(axis=0)) / len(comb)
    pitch_hz, voicing = _PITCHES_HZ[fit.argmax(axis=1)], np.clip(2 * fit.max(axis=1), 0, 1)
    centres = np.geomspace(_LOWEST_VOICE_HZ, _HIGHEST_VOICE_HZ, count)
    distances = np.log(pitch_hz / centres[:, None]) / _VOICE_SPREAD
    preferences = np.exp(-voicing * distances**2 / 2, dtype=np.float32)
    preferences /= preferences @ chain.weights[:, None]
    return [replace(speech, pitch=replace(chain, preference=row)) for row in preferences]


def _pitch(speech: SpectralModel) -> Chain:
    if speech.pitch is None:
        raise ModelError("The model of speech has no pitch.")
    return speech.pitch
