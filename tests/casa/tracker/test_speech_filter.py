import numpy as np
import pytest

from casa.tracker.evidence import speech, speech_filter
from casa.tracker.evidence.speech_filter import Draft, filter_inputs, filter_speech, find_speech


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def heard(samples, gain):
    return Draft(samples, speech.FRAMES.apply(samples, gain), gain)


def test_a_network_that_says_nothing_leaves_the_first_pass_as_it_is():
    samples = noise(2, 5000)
    gain = np.random.default_rng(1).random(speech.FRAMES.analyse(samples).shape[1:], np.float32)
    mute = {name: each * ("_out" not in name) for name, each in speech_filter.built_in().items()}
    found = filter_speech(heard(samples, gain), mute)
    np.testing.assert_allclose(found, speech.FRAMES.apply(samples, gain), atol=1e-4)


def test_a_steady_tone_lines_up_with_its_neighbours_in_time():
    tone = np.sin(2 * np.pi * 437 * np.arange(8000) / 16000, dtype=np.float32)[None]
    gain = np.ones(speech.FRAMES.analyse(tone).shape[1:], np.float32)
    now, _, earlier, later = filter_inputs(heard(tone, gain)).taps[:4, 0, 5:-5, 21]
    np.testing.assert_allclose([earlier, later], [now, now], rtol=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_samples", [1, 300, 4000])
def test_silence_gives_silence(n_samples):
    assert not find_speech(np.zeros((1, n_samples), np.float32)).any()
