"""A small method for the pipeline's tests: it knows two talkers' fixed places between the ears."""

import os
import time
from pathlib import Path

import numpy as np

from casa import SourceEstimate, Stft, Tracks, overlapping_blocks
from casa.estimate.types import Spectra

PANS = np.array([[1.0, 0.3], [0.2, -1.0]])
STFT = Stft(512, 128)


def estimate(signal, settings):
    count = 2 if settings.voices is None else settings.voices
    names = (*(f"voice_{k + 1}" for k in range(count)), *settings.sources, "background")
    spatial = np.zeros((len(names), 1, 4, 257), np.float32)
    spatial[:, :, :2] = 1e-5
    spatial[:count, 0] = np.array([[[a * a], [b * b], [a * b], [0]] for a, b in PANS])[:count]
    for start, stop in overlapping_blocks(signal.n_samples, 16000, 3200):
        samples = signal.read(start, stop)
        power = np.mean(np.abs(STFT.analyse(samples)) ** 2, axis=0)
        time_s = (start + STFT.hop * np.arange(len(power))) / 16000
        ones = np.ones((count, len(power)))
        level_db = ones * 10 * np.log10(np.mean(samples**2) + 1e-12)
        azimuth_deg = ones * np.array([[40], [-40]])[:count]
        yield SourceEstimate(
            start,
            stop,
            STFT,
            names,
            np.stack([power] * len(names)),
            spatial,
            Tracks(time_s, azimuth_deg, 0 * ones, level_db, ones, 2 * ones, ones),
            Spectra(time_s, np.array([1000.0]), level_db[..., None], ones[..., None]),
        )


def stalling(signal, settings):
    """Writes some sound, says so in the file STALLED, and waits to be ended."""
    blocks = estimate(signal, settings)
    yield from (next(blocks) for _ in range(3))
    Path(os.environ["STALLED"]).touch()
    time.sleep(60)
