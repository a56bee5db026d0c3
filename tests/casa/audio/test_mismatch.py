from functools import partial

import numpy as np
import pytest

from casa.audio.mismatch import Mismatch
from casa.audio.samples import padded_slice

RATE = 16000
HZ = np.array([310.0, 1000.0, 2750.0, 6100.0])
MISMATCHES = [
    Mismatch(inverted=True),
    Mismatch(delay_ms=0.53),
    Mismatch(delay_ms=-40.01, drift_ppm=250),
    Mismatch(True, 2.0, -100, -10, 3),
]


def tones(sample, gain_db=0.0):
    return np.sin(2 * np.pi * np.outer(sample / RATE, HZ)) @ (10 ** (gain_db / 20) * np.ones(4))


def recorded(mismatch):
    """Tones that reach both ears alike, computed exactly at the right recorder's instants."""
    sample = np.arange(2 * RATE)
    instant = (sample - mismatch.delay_ms * RATE / 1000) / (1 + mismatch.drift_ppm * 1e-6)
    right = tones(instant, mismatch.level_db(HZ)) * (-1 if mismatch.inverted else 1)
    return np.stack([tones(sample), right])


@pytest.mark.parametrize("mismatch", MISMATCHES)
def test_undoing_gives_both_ears_the_left_timing_and_the_mean_level(mismatch):
    matched = mismatch.undo(partial(padded_slice, recorded(mismatch)), 2001, 30000)
    expected = tones(np.arange(2001, 30000), mismatch.level_db(HZ) / 2)
    assert matched.dtype == np.float32
    assert np.std(matched - expected) < 0.01 * np.std(expected)


@pytest.mark.parametrize("mismatch", MISMATCHES)
def test_the_inverse_gives_the_recording_back(mismatch):
    sound = recorded(mismatch)
    matched = partial(mismatch.undo, partial(padded_slice, sound))
    error = mismatch.inverse().undo(matched, 2000, 30000) - sound[:, 2000:30000]
    assert np.all(error.std(axis=1) < 0.02 * sound.std(axis=1))


@pytest.mark.parametrize("mismatch", MISMATCHES)
def test_spans_join_and_read_no_farther_than_the_reach(mismatch):
    sound = np.random.default_rng(0).standard_normal((3, 2, 9000))

    def piece(start, stop):
        def read(first, last):
            assert max(start - first, last - stop) <= mismatch.reach(9000)
            return padded_slice(sound, first, last)

        return mismatch.undo(read, start, stop)

    pieces = [piece(*span) for span in [(-300, 1), (1, 255), (255, 4096), (4096, 9000)]]
    np.testing.assert_allclose(np.concatenate(pieces, axis=-1), piece(-300, 9000), atol=1e-5)
