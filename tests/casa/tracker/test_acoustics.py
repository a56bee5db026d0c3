import numpy as np
from scipy.signal import fftconvolve, lfilter

from casa.filterbanks.stft import Stft
from casa.tracker.evidence.reverberation import tail
from casa.tracker.evidence.speech import FRAMES, SpeechMasks
from casa.tracker.spatial.acoustics import analyse
from casa.tracker.talkers.trajectories import Trajectories, Trajectory


def acoustics(echo, speech=1.0, sweep_deg=0):
    rng = np.random.default_rng(0)
    response = rng.normal(size=(2, 1500)) * np.exp(-np.arange(1500) / 300)
    response *= echo / np.linalg.norm(response[0])
    response[:, 0] = 1
    samples = fftconvolve(rng.normal(size=(1, 48_000)), response, axes=1).astype(np.float32)
    mask = np.full(FRAMES.analyse(samples).shape[1:], speech, np.float32)
    talker = Trajectory(np.linspace(0, sweep_deg, 60), np.ones(60, np.float32))
    paths = Trajectories(np.linspace(0, 3, 60), {0: talker})
    return analyse(samples, SpeechMasks(mask, mask), paths)[0]


def test_the_room_and_the_frames_grow_by_degrees_with_the_reflections():
    found = [acoustics(echo) for echo in np.geomspace(0.01, 0.5, 16)]
    rooms, sizes = [each.room for each in found], [each.frames.size for each in found]
    assert rooms == sorted(rooms) and (rooms[0], rooms[-1]) == (0, 1)
    assert sizes == sorted(sizes) and len(set(sizes)) >= 4


def test_noise_and_movement_shorten_a_rooms_frames():
    calm, noisy, both = acoustics(0.5), acoustics(0.5, 0.7), acoustics(0.5, 0.7, 90)
    assert calm.frames.size > noisy.frames.size > both.frames.size


def test_the_tail_is_a_delayed_one_pole_filter():
    power = np.random.default_rng(0).random((30, 5), np.float32)
    kept = np.exp(-0.048 / 0.06)
    wanted = lfilter([0, 0, 1 - kept], [1, -kept], power, axis=0)
    np.testing.assert_allclose(tail(power, Stft(3072, 768)), wanted, atol=1e-6)
