import numpy as np
import pytest
from scipy.signal import coherence

import hrtf
from casa.audio.writing import write_audio
from casa.scenes.rooms import load_room
from casa.scenes.spaces import FreeField, Route, render_diffuse

NOISE = np.random.default_rng(0).standard_normal(150_000).astype(np.float32)
FIELD = FreeField(hrtf.builtin())


def error_db(sound, reference):
    return 10 * np.log10(np.sum((sound - reference) ** 2) / np.sum(reference**2))


@pytest.mark.parametrize("route", [Route.still(30), Route([0, 10], [30, 30 + 1e-5], [0, 0])])
def test_a_measured_direction_is_plain_convolution(route):
    head = FIELD.head
    row = head.mesh.nearest(hrtf.unit_vectors([30], 0))[0]
    exact = np.array([np.convolve(NOISE, ear) for ear in head.impulse_responses[row]])
    assert (
        error_db(FIELD.render(NOISE, route), exact[:, int(head.delay.min()) :][:, :150_000]) < -80
    )


def test_a_moving_source_passes_each_place_on_time():
    moving = FIELD.render(NOISE[:64000], Route([0, 4], [140, 220], [0, 0]))
    for second, azimuth in [(1, 160), (2, 180), (3, -160)]:
        around = slice(16000 * second - 80, 16000 * second + 80)
        still = FIELD.render(NOISE[:64000], Route.still(azimuth))
        assert error_db(moving[:, around], still[:, around]) < -30


def test_a_moving_tone_has_no_clicks():
    tone = np.sin(2 * np.pi * 1000 * np.arange(32000) / 16000).astype(np.float32)
    image = FIELD.render(tone, Route([0, 2], [-60, 60], [-20, 30]))
    power = np.abs(np.fft.rfft(image * np.hanning(32000))) ** 2
    assert power[:, 1900:2100].sum() / power.sum() > 1 - 1e-5


def test_diffuse_noise_is_coherent_only_at_low_frequencies():
    frequency, shared = coherence(*render_diffuse(FIELD, NOISE[:64000], 64000), 16000, nperseg=512)
    assert shared[(frequency > 50) & (frequency < 130)].min() > 0.7
    assert shared[(frequency > 1500) & (frequency < 7000)].mean() < 0.15


def test_a_room_from_wav_files_with_mirrored_names(tmp_path):
    responses = {}
    for label in (-30, -20, -10, 0, 10, 20, 30):
        responses[-label] = np.zeros((2, 3000))
        responses[-label][:, 100] = 1 - label / 60, 1 + label / 60
        responses[-label][:, 2000 + label] = 0.3
        write_audio(tmp_path / f"hall_0.5s_{label}deg.wav", responses[-label], 16000)
    room, notes = load_room(tmp_path)
    assert "mirrored" in notes[0]
    assert np.allclose(room.place(Route.still(18)).azimuth_deg, 20)
    sound = NOISE[:32000]
    exact = np.array([np.convolve(sound, ear)[98:32098] for ear in responses[20]])
    assert error_db(room.render(sound, Route.still(18)), exact) < -80
    walk = room.render(sound, Route([0, 1], [-30, 20], [0, 0]))
    assert error_db(walk[:, 20000:], exact[:, 20000:]) < -80
    assert walk[0, :3000].std() < 0.6 * walk[1, :3000].std()
