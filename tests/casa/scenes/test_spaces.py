import numpy as np
import pytest
from scipy.signal import coherence, oaconvolve

import hrtf
from casa.audio.samples import ArraySamples, spans
from casa.audio.writing import write_audio
from casa.scenes.own_voice import OwnVoice
from casa.scenes.rendering import render_diffuse, render_source
from casa.scenes.rooms import load_room
from casa.scenes.shoebox import Shoebox
from casa.scenes.simulated_room import SimulatedRoom
from casa.scenes.spaces import FreeField, Room, Route, impulse_response
from hrtf.triangles import Mesh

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
    ears = render_diffuse(FIELD, ArraySamples(NOISE[None, :64000]), 64000).read(0, 64000)
    frequency, shared = coherence(*ears, 16000, nperseg=512)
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
    assert error_db(room.render(sound, room.place(Route.still(18))), exact) < -80
    walk = room.render(sound, Route([0, 1], [-30, 20], [0, 0]))
    assert error_db(walk[:, 20000:], exact[:, 20000:]) < -80
    assert walk[0, :3000].std() < 0.6 * walk[1, :3000].std()


ROOM, SEAT_M = Shoebox((5, 4, 3), 0.2), np.array([2.2, 2.1, 1.3])


def simulated(distance_m=1.5):
    return SimulatedRoom(FIELD, FIELD.head, ROOM, SEAT_M, distance_m, np.random.default_rng(0))


def measured():
    responses = NOISE[:36000].reshape(18, 2, 1000) * np.geomspace(1, 0.01, 1000, dtype="f4")
    return Room(Mesh(hrtf.unit_vectors(np.arange(0, 360, 20), 0)), responses, 30)


@pytest.mark.parametrize("make", [lambda: FIELD, simulated, measured])
def test_blocks_and_skipped_silence_give_the_whole(make, monkeypatch):
    monkeypatch.setattr("casa.scenes.rendering.spans", lambda a, b: spans(a, b, 8192))
    space, sound = make(), NOISE[:48000].copy()
    sound[10_000:31_111] = 0
    route = Route([0, 1, 3], [10, 10, 20], [0, 0, 0]).turned([0.2, 0.4, 2.2, 2.8], [0, 9, 9, -9])
    image = render_source(space, ArraySamples(sound[None]), route, 48000)
    assert image.n_samples == 48000
    assert error_db(image.read(0, 48000), space.render(sound, route)) < -80


def test_a_turned_head_hears_the_direct_sound_and_the_walls_from_elsewhere():
    sound, turned = NOISE[:8000], Route([0], [40], [0], [30])
    source_m = SEAT_M + 1.5 * hrtf.unit_vectors(40, 0)
    early = ROOM.early_response(FIELD.head, SEAT_M, source_m, 30)
    late = ROOM.late_response(FIELD.head, 1.5, np.random.default_rng(0))
    exact = FIELD.render(sound, Route.still(10))
    exact = exact + sum(oaconvolve(sound[None], part, axes=1)[:, :8000] for part in (early, late))
    assert error_db(simulated().render(sound, turned), exact) < -80


def test_the_wearer_s_voice_is_centred_duller_and_drier():
    own, other = (impulse_response(space, 0, 0) for space in (OwnVoice(simulated()), simulated()))

    def tilt_and_tail_db(response):
        power, start = np.abs(np.fft.rfft(response, 16000)) ** 2, FIELD.reach[0] + 160
        tail = np.sum(response[:, start:] ** 2) / np.sum(response[:, :start] ** 2)
        return 10 * np.log10([power[:, 4000:].sum() / power[:, :1000].sum(), tail])

    assert np.all(tilt_and_tail_db(own) < tilt_and_tail_db(other) - [6, 12])
    assert own[0].std() == pytest.approx(own[1].std(), rel=0.15)
