from dataclasses import replace

import numpy as np
import pytest

from casa.filterbanks.stft import Stft
from casa.synthesis.wiener import filter_both_ears
from casa.tracker.evidence import speech_filter
from casa.tracker.evidence.speech import FRAMES
from casa.tracker.post_filter import WienerTalkers

LONG, N_SAMPLES = Stft(1024, 512), 20_100
SHAPE = LONG.count_frames(N_SAMPLES), 513


def talkers(noise, seed=0):
    """Two white talkers, one in phase at the ears and one against, in independent noise."""
    rng = np.random.default_rng(seed)
    first, second, left, right = rng.normal(size=(4, N_SAMPLES)).astype(np.float32)
    images = np.array([[first, first], [second, -second]])
    samples = images.sum(0) + np.float32(noise**0.5) * np.array([left, right])
    variance = np.array([1, 1, noise], np.float32)[:, None, None] * np.ones(SHAPE, np.float32)
    spatial = np.array([[1, 1, 1, 0], [1, 1, -1, 0], [1, 1, 0, 0]], np.float32)
    spatial = spatial[:, None, :, None].repeat(513, 3)
    voices = filter_both_ears(LONG, samples, variance, spatial, [0, 1])
    present = np.ones((2, SHAPE[0]), np.float32)
    direct = np.ones((FRAMES.count_frames(N_SAMPLES), 257), np.float32)
    return WienerTalkers(samples, voices, LONG, variance, spatial, present, direct), images


@pytest.mark.parametrize("noise", [0.001, 0.1, 3])
def test_the_doubt_is_the_error_that_the_wiener_filter_makes(noise):
    wiener, images = talkers(noise)
    error_db = 10 * np.log10((wiener.voices[0] - images[0]).var() / images[0].var())
    assert wiener.doubt_db(0) == pytest.approx(error_db, abs=0.3)


def test_a_sure_estimate_is_left_as_it_is():
    wiener, _ = talkers(1e-4)
    np.testing.assert_array_equal(wiener.corrected(1), wiener.voices[1])


def test_the_beam_keeps_more_of_the_talker_and_still_cancels_the_rival():
    wiener, images = talkers(3)
    heard = wiener.draft(0, np.arange(70))
    own, rival = images[..., : 70 * FRAMES.hop]
    kept = [np.vdot(each, own) / np.vdot(own, own) for each in (heard.first, heard.sound)]
    assert kept == pytest.approx([2 / 5, 12 / 15], abs=0.03)
    assert abs(np.vdot(heard.sound, rival) / np.vdot(rival, rival)) < 0.03


def test_a_correction_lands_where_it_was_heard_and_only_while_the_talker_is_present(monkeypatch):
    wiener, _ = talkers(1)
    present = np.tile(np.arange(SHAPE[0]) % 20 >= 10, (2, 1)).astype(np.float32)
    monkeypatch.setattr(speech_filter, "filter_speech", lambda heard, weights: 3 * heard.first)
    stem, voice = replace(wiener, present=present).corrected(0), wiener.voices[0]
    for first, last, factor in ((0, 9, 1), (10, 19, 3), (20, 29, 1), (30, 39, 3)):
        span = slice(first * LONG.hop, last * LONG.hop)
        np.testing.assert_allclose(stem[:, span], factor * voice[:, span], rtol=1e-5)
