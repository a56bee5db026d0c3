"""What tells one voice from another wherever it stands: its pitch, and its lowest harmonics."""

import numpy as np

from casa.filterbanks.stft import Stft
from casa.tracker.evidence.noise_floor import noise_floor
from casa.tracker.hermitian import Floats

_SIZE = 1024
_PITCHES_HZ = 70 * 2 ** (np.arange(28) / 12)
_HARMONIC_BINS = 90  # to 1,400 Hz
_LOW_BINS = slice(3, 32)  # 50 to 500 Hz, where a head changes little
_PITCH, _SHAPE = slice(len(_PITCHES_HZ)), slice(len(_PITCHES_HZ), -1)
_USUAL_DISTANCE = 0.12  # one voice is usually nearer to itself, and two are farther apart
_LEAST_VOICING = 0.008
_ENOUGH = 3.0  # steps of clear speech


def timbre(samples: Floats, step: int, n_steps: int) -> Floats:
    """For each step of (2, n_samples), a vote for a pitch, the shape of the low spectrum, and 1.

    A voice print is a weighted sum of these rows.
    """
    frames = Stft(_SIZE, step // 2, taper=1)
    spectra = frames.analyse(samples)[..., :_HARMONIC_BINS]
    power = (spectra.real**2 + spectra.imag**2).sum(0)
    floor = noise_floor(power)
    steady, power = np.sqrt(floor.sum()), np.maximum(power - 2 * floor, 0)
    hz = frames.frequencies_hz[:_HARMONIC_BINS, None]
    combs = np.cos(2 * np.pi * hz / _PITCHES_HZ) * (hz > 0.6 * _PITCHES_HZ) / np.sqrt(hz + 50)
    combs -= combs.mean(0)
    fit = np.sqrt(power) @ (combs / np.linalg.norm(combs, axis=0))
    size = np.sqrt(power.sum(1)) + 1e-9
    voiced = np.maximum(fit.max(1) - 0.3 * size, 0) / (size + 0.3 * size.mean() + 2 * steady)
    # A voice holds its pitch from frame to frame.
    held = np.abs(np.diff(fit.argmax(1), prepend=-9)) <= 2
    voiced = np.minimum(voiced, np.roll(voiced, 1)) * held
    semitones = np.arange(len(_PITCHES_HZ)) - fit.argmax(1)[:, None]
    pitch = voiced[:, None] * np.exp(-0.5 * (semitones / 1.5) ** 2)
    total = power[:, _LOW_BINS].sum(1, keepdims=True) + 1e-9
    rows = np.hstack(
        [pitch, power[:, _LOW_BINS] / (total + 0.1 * total.mean()), np.ones_like(total)]
    )
    rows = np.pad(rows, ((0, 2), (0, 0)))
    return np.stack([rows[first::2][:n_steps] for first in (0, 1)]).mean(0, dtype=np.float32)


def voicing(voiceprint: Floats) -> float:
    """How much of a print has a steady pitch: about 0.1 for speech, and near 0 for noise."""
    return float(voiceprint[_PITCH].sum() / (voiceprint[-1] + 0.3))


def is_voiced(voiceprint: Floats, n_steps: int) -> bool:
    """In a block of few steps, a talker may have had no chance to show a pitch."""
    excused = max(5 - n_steps / 12, -0.3)
    return bool(voiceprint[_PITCH].sum() > _LEAST_VOICING * (voiceprint[-1] - excused))


def likeness(first: Floats, second: Floats) -> float:
    """From 1 for one voice to -1 for two, and near 0 if either print holds little speech."""
    distance = 0.0
    for part in (_PITCH, _SHAPE):
        a, b = first[part] + 1e-6, second[part] + 1e-6
        distance += 1 - np.sqrt(a * b).sum() / np.sqrt(a.sum() * b.sum())
    least = min(first[_SHAPE].sum(), second[_SHAPE].sum())
    verdict = np.clip(np.log(_USUAL_DISTANCE / (distance + 1e-6)) / 1.5, -1, 1)
    return float(verdict * least / (least + _ENOUGH))
