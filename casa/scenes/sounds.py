"""The dry sounds that a scene is made of."""

from pathlib import Path

import numpy as np

from casa.audio.recording import open_recording
from casa.filterbanks.protocol import RATE
from casa.scenes.spaces import Sound

COLOURS = {"white": 0.0, "pink": 0.5}
"""Noises that need no file: the power of frequency by which their amplitude falls."""

_LOWEST_HZ = 50


def read_sound(file: Path, *spans: tuple[int, int]) -> list[Sound]:
    """Spans of a file's first channel at the analysis rate, each cut short where the file ends."""
    sound = open_recording(file, channels=[1])
    return [sound.read(start, max(start, min(stop, sound.n_samples)))[0] for start, stop in spans]


def make_noise(colour: str, n_samples: int, rng: np.random.Generator) -> Sound:
    """Gaussian noise that loops without a seam. Its spectral density does not depend on length."""
    frequency_hz = np.maximum(np.fft.rfftfreq(n_samples, 1 / RATE), _LOWEST_HZ)
    spectrum = np.fft.rfft(rng.standard_normal(n_samples)) / frequency_hz ** COLOURS[colour]
    return np.fft.irfft(spectrum, n_samples).astype(np.float32)
