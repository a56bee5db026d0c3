"""The built-in methods, as `separate` chooses and runs them."""

import os

import numpy as np
import pytest

import casa
from casa.metrics.sdr import si_sdr_db

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mix(walking_pair):
    return walking_pair[:, :40000]


def test_the_command_gives_pythons_result_on_any_threads(mix, start_casa, snapshot):
    casa.write_audio("mix.wav", mix, 16000)
    assert casa.separate("mix.wav", "out", voices=2).method == "smc"
    expected = {path: data for path, data in snapshot("out").items() if path.suffix != ".h5"}
    for threads in ("1", "3"):
        env = os.environ | {"NUMBA_NUM_THREADS": threads}
        process = start_casa("separate", "mix.wav", "-o", "out", "--voices", 2, env=env)
        process.communicate()[1]
        assert process.returncode == 0 and expected.items() <= snapshot("out").items()


def test_a_quiet_late_recording_with_dc_gives_the_same_voices(mix):
    clean = casa.separate(mix, rate=16000, voices=2)
    changed = casa.separate(np.pad(mix, ((0, 0), (7777, 0))) / 100 + 0.01, rate=16000, voices=2)
    for found, expected in zip(changed.voices, clean.voices, strict=True):
        assert si_sdr_db(found[:, 7777:], expected) > 40


@pytest.mark.parametrize(("weights", "cause"), [([1, 1], "identical"), ([1, 0], "dead")])
def test_one_microphone_saved_as_two_channels_gives_the_one_channel_result(
    mix, caplog, weights, cause
):
    single = casa.separate(mix[0], rate=16000)
    double = casa.separate(np.outer(weights, mix[0]), rate=16000)
    assert single.method == double.method == "vmp" and cause in caplog.text
    assert single.voices[0].shape == mix[0].shape
    assert si_sdr_db(double.voices[0][0], single.voices[0]) > 40
