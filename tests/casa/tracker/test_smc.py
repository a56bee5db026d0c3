"""The whole method, on the demo's two voices.

Without a head the tracker leans on the built-in one, so those scenes are rendered with a sphere.
"""

import filecmp
import json
import os
import subprocess
import sys
from dataclasses import fields, replace
from functools import partial
from unittest import mock

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import butter, fftconvolve, sosfilt

import casa
import hrtf
from casa.audio.reading import read_audio
from casa.audio.recording import open_recording
from casa.errors import InputError
from casa.methods import smc
from casa.methods.protocol import Settings
from casa.metrics.diarisation import diarisation_error
from casa.metrics.rttm import read_rttm
from casa.metrics.sdr import match_stems, si_sdr_gains_db
from casa.models.codebooks import load
from casa.scenes.sounds import SPEECH_FILES
from casa.scenes.spaces import FreeField, Route
from casa.tracker.configuration import TrackerParts
from casa.tracker.first_pass import find_talkers, join_blocks, listen_to_block
from casa.tracker.talkers.hindsight import regroup

pytestmark = pytest.mark.slow

RATE = 16000


def spherical_head(radius_m=0.0875, ear_deg=100, lead=24):
    """Woodworth's delay and a shelf for the shadow, after Brown and Duda (1998)."""
    grid = np.meshgrid(np.arange(-180.0, 180, 5), np.arange(-40.0, 81, 10))
    azimuth, elevation = (each.ravel() for each in grid)
    ears = hrtf.unit_vectors(np.array([ear_deg, -ear_deg]), np.zeros(2))
    angle = np.arccos(np.clip(hrtf.unit_vectors(azimuth, elevation) @ ears.T, -1, 1))
    crossing = radius_m / 343 * RATE
    delay = lead + crossing * np.where(angle < np.pi / 2, -np.cos(angle), angle - np.pi / 2)
    hz = np.fft.rfftfreq(96, 1 / RATE)
    s, treble = 2j * np.pi * hz / RATE, 1.05 + 0.95 * np.cos(1.2 * angle[..., None])
    shelf = (1 + treble * s * crossing / 2) / (1 + s * crossing / 2)
    taps = np.fft.irfft(shelf * np.exp(-s * delay[..., None]) * np.clip(8 - hz / 1000, 0, 1))
    taps /= np.sqrt((taps**2).sum(2).mean())
    return hrtf.Head("sphere", azimuth, elevation, *map(np.float32, (taps, delay, delay)))


HEAD, SPHERE = hrtf.builtin(), spherical_head()
VOICES = [
    (sound - sound.mean()) / sound.std()
    for sound in (read_audio(path)[0][0] for path in SPEECH_FILES)
]
PARTS_TESTED_APART = ("yaw", "voices", "hindsight", "direction_filter")
STILL = Route.still(40), Route.still(-25)


def render(routes, seconds=5, gates=None, head=SPHERE):
    n = seconds * RATE
    sounds = [np.resize(sound, n) for sound in (*VOICES, VOICES[0][::-1])]
    if gates:
        sounds = [
            sound * gate(np.arange(n) / RATE) for sound, gate in zip(sounds, gates, strict=False)
        ]
    images = [
        FreeField(head).render(s.astype(np.float32), r)
        for s, r in zip(sounds, routes, strict=False)
    ]
    return [0.03 * image / image.std() for image in images]


def hiss(like, level=1e-4, seed=0):
    return (level * np.random.default_rng(seed).normal(size=like.shape)).astype(np.float32)


def run(images, noise=None, **options):
    mixture = sum(images) + (hiss(images[0]) if noise is None else noise)
    result = casa.separate(mixture, **{"rate": RATE, **options})
    assert len(result.voices) == len(images)
    np.testing.assert_allclose(sum(result.stems.values()), mixture, atol=1e-6)
    return result, np.mean(si_sdr_gains_db(result.voices, images, mixture))


@pytest.fixture(scope="module")
def with_all_parts():
    images = render([*STILL, Route.still(5)], seconds=3)
    return images, run(images, voices=3)[1]


with_and_without_the_head = pytest.mark.parametrize(
    ("head", "given"), [(HEAD, HEAD), (SPHERE, None)], ids=["own", "none"]
)


def test_talkers_who_cross_are_counted_followed_and_kept_apart():
    routes = Route((0, 5), (50, -40), (0, 0)), Route((0, 5), (-45, 55), (10, 10))
    images = render(routes, head=HEAD)
    result, gain = run(images, hrtf=HEAD)
    assert gain > 20
    tracks = result.tracks
    for route, row in zip(routes, match_stems(result.voices, images), strict=True):
        azimuth, elevation = route.at(tracks.time_s)
        speaking = tracks.activity[row] > 0.5
        assert np.abs(tracks.azimuth_deg[row] - azimuth)[speaking].mean() < 1
        assert np.abs(tracks.elevation_deg[row] - elevation)[speaking].mean() < 2


def test_only_the_own_head_tells_front_from_back_and_the_spreads_say_so():
    behind = [Route.still(140, 10)]
    known = run(render(behind, head=HEAD), hrtf=HEAD)[0].tracks
    unknown = run(render(behind))[0].tracks
    assert np.abs(known.azimuth_deg - 140).max() < 1
    assert np.median(known.azimuth_spread_deg) < 3
    assert np.mean(np.abs(unknown.azimuth_deg - 140) < unknown.azimuth_spread_deg) > 0.9


def echoed(images, level):
    """With reverberation from 5 ms after the direct sound, at `level` times its amplitude."""
    rng, lag, result = np.random.default_rng(0), np.arange(4000), []
    for image in images:
        tail = rng.normal(size=(2, len(lag))) * np.exp(-lag / 800) * (lag > 80)
        echo = fftconvolve(image.mean(0)[None], tail, axes=1)[:, : image.shape[1]]
        result.append((image + level * image.std() * echo / echo.std()).astype(np.float32))
    return result


def test_the_own_head_does_not_hurt_in_faint_reverberation(caplog):
    caplog.set_level("INFO", "casa")
    images = echoed(render(STILL, 4, head=HEAD), 0.08)
    result, gain = run(images, voices=2, hrtf=HEAD)
    assert gain > run(images, voices=2)[1] - 0.5
    assert result.tracks.all_round and "It is used." in caplog.text


def test_a_microphone_half_a_decibel_off_costs_the_own_head_nothing():
    images = render([Route((0, 4), (50, 20), (0, 0)), STILL[1]], 4, head=HEAD)
    unequal = [image * np.float32([[1], [1.06]]) for image in images]
    assert run(unequal, voices=2, hrtf=HEAD)[1] > run(images, voices=2, hrtf=HEAD)[1] - 1


def test_another_head_is_not_trusted_and_the_user_is_told(caplog):
    result, gain = run(render(STILL, 4), voices=2, hrtf=HEAD)
    assert gain > 22
    assert not result.tracks.all_round and "It may be another person's" in caplog.text
    assert np.abs(np.sort(np.median(result.tracks.azimuth_deg, 1)) - [-25, 40]).max() < 8


def test_a_head_measured_at_one_height_claims_no_elevation():
    level = np.abs(HEAD.elevation_deg) < 1
    arrays = ("azimuth_deg", "elevation_deg", "impulse_responses", "onset", "delay")
    ring = replace(HEAD, **{name: getattr(HEAD, name)[level] for name in arrays})
    tracks = run(render([Route.still(130)], head=HEAD), hrtf=ring)[0].tracks
    assert np.abs(tracks.azimuth_deg - 130).max() < 1
    assert np.abs(tracks.elevation_deg).max() < 0.1
    assert tracks.elevation_spread_deg.min() > 15


def test_three_talkers_and_the_spectra_that_part_them():
    images = render([*STILL, Route.still(5)])
    result, gain = run(images, voices=3)
    assert gain > 15
    analysis = load(None, 16).analysis
    for image, row in zip(images, match_stems(result.voices, images), strict=True):
        true = 10 * np.log10(analysis.band_power(image).mean(0) + 1e-7)
        frames = np.minimum((result.spectra.time_s * 80).round().astype(int), len(true) - 1)
        loud = true[frames] > -45
        assert np.abs(result.spectra.mean_db[row] - true[frames])[loud].mean() < 7


def test_a_room_is_recognised_and_one_talker_in_it_stays_whole():
    images = echoed(render(STILL), 0.5)
    result, gain = run(images)
    assert gain > 8
    assert np.diff(result.tracks.time_s)[0] >= 0.048
    assert len(casa.separate(images[0], rate=RATE).voices) == 1


def test_talkers_keep_their_stems_through_turns_pauses_and_blocks():
    gates = (lambda t: (t < 9) | (t > 33)), (lambda t: (t > 11) & (t < 31))
    result, gain = run(render(STILL, 38, gates))
    assert gain > 25
    tracks = result.tracks
    assert tracks.activity[0][(tracks.time_s > 10) & (tracks.time_s < 32)].max() < 0.5
    assert tracks.activity[1][(tracks.time_s > 12) & (tracks.time_s < 30)].mean() > 0.6


@with_and_without_the_head
def test_a_voice_that_never_speaks_gets_a_silent_stem(head, given):
    gates = (lambda t: t < 12), (lambda t: t > 19)
    mixture = sum(render(STILL, 34, gates, head))
    result = casa.separate(mixture + hiss(mixture), rate=RATE, voices=3, hrtf=given)
    assert [bool(stem.any()) for stem in result.voices] == [True, True, False]
    assert len(result.tracks.activity) == 3


@pytest.mark.parametrize("from_one_side", [False, True])
def test_noise_alone_has_no_voices(from_one_side, caplog):
    noise = hiss(np.zeros((2, 4 * RATE)), 0.03)
    if from_one_side:
        noise = FreeField(SPHERE).render(noise[0], STILL[0])
    assert list(casa.separate(noise, rate=RATE).stems) == ["background"]
    assert "No talker was found" in caplog.text


@with_and_without_the_head
def test_a_noise_from_one_side_is_cancelled_and_goes_to_its_clips_stem(head, given):
    (image,) = render(STILL[:1], head=head)
    noise, clip = (FreeField(head).render(hiss(image[0], 0.03, seed), STILL[1]) for seed in (1, 2))
    hum = np.sin(np.arange(2 * RATE) / 20) + hiss(np.zeros(2 * RATE), 1e-3)
    result, gain = run(
        [image], noise + hiss(image), voices=1, hrtf=given, sources={"fan": clip, "hum": hum}
    )
    assert gain > (15 if given else 14)
    assert np.std(result.stems["fan"] - noise) < 0.3 * noise.std()


def lowpassed(noise, hz, order):
    noise = sosfilt(butter(order, hz, fs=RATE, output="sos"), noise)
    return noise / noise.std()


@pytest.mark.parametrize(
    ("kind", "least_db"), [("rumble", 30), ("wind", 9), ("hum", 8), ("door", 10)]
)
def test_what_is_no_speech_goes_to_the_background(kind, least_db):
    images = echoed(render(STILL[:1], 3), 0.5)
    white, time_s = hiss(images[0], 1, seed=3), np.arange(3 * RATE) / RATE
    shared = white[0] + 0.3 * white
    noise = {
        "rumble": 10 * lowpassed(shared, 30, 8),
        "wind": 2 * lowpassed(white, 200, 2) * (1 + 0.7 * np.sin(4 * time_s)),
        "hum": sum(np.sin(2 * np.pi * 50 * k * time_s + k * k) / k for k in range(1, 20)),
        "door": 6 * lowpassed(shared, 900, 1) * np.exp(-10 * abs(time_s - 1)) * (time_s > 1),
    }[kind]
    assert run(images, np.float32(0.03 * noise + hiss(white)))[1] > least_db


def test_level_rate_and_a_silent_gap_change_little():
    images = render(STILL)
    gain = run(images, voices=2)[1]
    assert run([i / 128 for i in images], hiss(images[0]) / 128, voices=2)[1] == pytest.approx(
        gain, abs=0.1
    )
    narrow = [soxr.resample(image.T, RATE, 8000).T for image in images]
    assert run(narrow, voices=2, rate=8000)[1] > gain - 6
    keep = np.abs(np.arange(5 * RATE) - 2 * RATE) > RATE // 2
    assert run([image * keep for image in images], hiss(images[0]) * keep, voices=2)[1] > gain - 6


@pytest.mark.parametrize("voices", [None, 4])
def test_the_shortest_recording_and_a_lone_click_give_finite_stems(voices):
    click = hiss(np.zeros((2, RATE)), 1e-5)
    click[0, 100], click[1, 15_000] = 0.5, 0.2
    for recording in (sum(render(STILL, head=HEAD))[:, RATE : RATE + 4100], click):
        result = casa.separate(recording, rate=RATE, voices=voices, hrtf=HEAD)
        assert np.isfinite(list(result.stems.values())).all()


@pytest.mark.parametrize(
    "part", [each.name for each in fields(TrackerParts) if each.name not in PARTS_TESTED_APART]
)
def test_each_part_can_be_turned_off_and_changes_the_result(part, with_all_parts):
    images, gain = with_all_parts
    method = partial(smc.estimate, parts=TrackerParts(**{part: False}))
    without = run(images, voices=3, method=method)[1]
    assert without != gain and without < gain + 1


def test_without_the_direction_filter_a_talker_behind_is_put_in_front():
    method = partial(smc.estimate, parts=TrackerParts(direction_filter=False))
    tracks = run(render([Route.still(140)], 3, head=HEAD), hrtf=HEAD, method=method)[0].tracks
    assert np.abs(tracks.azimuth_deg - 40).max() < 10


def test_too_many_particles_are_refused():
    with pytest.raises(InputError, match="100,000 particles"):
        run(render(STILL), particles=100_001)


def test_the_output_depends_neither_on_threads_nor_on_who_compiled(tmp_path):
    images = render([*STILL, Route((0, 5), (0, 15), (0, 0))])
    soundfile.write(tmp_path / "mix.wav", (sum(images) + hiss(images[0])).T, RATE, "FLOAT")
    for threads in "13":
        command = [
            sys.executable,
            "-m",
            "casa",
            "separate",
            "mix.wav",
            "-o",
            threads,
            "--voices",
            "3",
        ]
        subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ
            | {"NUMBA_NUM_THREADS": threads, "NUMBA_CACHE_DIR": str(tmp_path / "cache")},
            check=True,
        )
    for name in ("voice_1.wav", "voice_3.wav", "tracks.csv"):
        assert filecmp.cmp(tmp_path / "1/mix" / name, tmp_path / "3/mix" / name, shallow=False)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Renders a scene file through the sphere, and gives its folder."""

    def rendered(text):
        folder = tmp_path_factory.mktemp("conversation")
        (folder / "scene.toml").write_text(text)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("casa.scenes.spec.load_head", lambda _: SPHERE)
            return casa.render_scenes(folder / "scene.toml", folder / "scene")[0]

    return rendered


CONVERSATION = """
duration_s = 24
[conversation]
turn_s = { min = 2, max = 4 }
overlap = 0.3
[shoebox]
size_m = [5.5, 4.2, 2.6]
t60_s = 0.3
[noise]
sound = "pink"
level_db = -48
[[talker]]
speech = "builtin"
azimuth_deg = 45
distance_m = 1.2
[[talker]]
speech = "builtin"
"""


@pytest.fixture(scope="module")
def turning(scene):
    """Five conversations with a listener who turns to each of two talkers: folders and results.

    The tracker can miscount so short a one, so the tests ask for four of the five.
    """
    text = f"{CONVERSATION}azimuth_deg = -35\n[listener]\nfollow = 0.6"
    folders = [scene(f"seed = {seed}{text}") for seed in range(5)]
    return [(f, casa.separate(f / "mix.wav", f.parent / "result", report=False)) for f in folders]


@pytest.fixture(scope="module")
def worn(scene):
    """A talker and the wearer: the scene's folder, and the result."""
    folder = scene(f"{CONVERSATION}wearer = true\n[listener]\nsway_deg = 6")
    return folder, casa.separate(folder / "mix.wav", folder.parent / "result", report=False)


def sounds_of(folder):
    """The mixture and the images."""
    mixture, *images = (
        read_audio(path)[0] for path in (folder / "mix.wav", *sorted(folder.glob("image_*")))
    )
    return mixture, images


def has_the_true_turns(folder, result):
    found, true = (read_rttm(each / "turns.rttm") for each in (result.folder, folder))
    error = diarisation_error(list(found.values()), list(true.values()), 24)
    return list(found) == ["voice_1", "voice_2"] and error < 0.15


def test_a_turning_listeners_conversation_is_counted_and_separated(turning):
    right = 0
    for folder, result in turning:
        mixture, images = sounds_of(folder)
        assert result.tracks.wearer is None
        gain_db = np.mean(si_sdr_gains_db(result.voices, images, mixture))
        right += len(result.voices) == 2 and gain_db > 8
    assert right >= 4


def test_the_turns_that_are_written_are_the_true_ones(worn, turning):
    assert has_the_true_turns(*worn)
    assert sum(has_the_true_turns(*each) for each in turning) >= 4


def test_the_yaw_follows_the_listeners_turns(turning):
    errors = []
    for folder, result in turning:
        truth = json.loads((folder / "truth.json").read_text())
        yaw_deg = np.interp(result.tracks.time_s, truth["time_s"], truth["yaw"])
        errors.append(np.std(result.tracks.yaw_deg - yaw_deg) / yaw_deg.std())
    assert sorted(errors)[3] < 0.5


def test_the_right_count_gives_the_same_stems_as_none(worn):
    folder, untold = worn
    told = casa.separate(folder / "mix.wav", voices=2)
    assert list(told.stems) == list(untold.stems)
    for name, stem in told.stems.items():
        np.testing.assert_allclose(stem, untold.stems[name], atol=1e-7)


def test_the_wearers_voice_gets_its_stem_and_its_role(worn):
    result, (mixture, images) = worn[1], sounds_of(worn[0])
    assert len(result.voices) == 2
    assert result.tracks.wearer == result.tracks.stems[match_stems(result.voices, images)[1]]
    assert np.mean(si_sdr_gains_db(result.voices, images, mixture)) > 8


def test_each_part_of_diarisation_can_be_turned_off(turning):
    signal = open_recording(turning[0][0] / "mix.wav")
    tracker = smc.tracker_for(Settings(), signal.bandwidth_hz)
    heard = join_blocks(
        [listen_to_block(tracker, signal, 0, signal.n_samples)[1]], [signal.n_samples]
    )

    def talkers(heard, **parts):
        ablated = replace(tracker, parts=TrackerParts(**parts))
        return find_talkers(ablated, heard, signal.n_samples, None)

    assert talkers(heard, yaw=False).yaw_deg.std() < 0.5 * talkers(heard).yaw_deg.std()

    shuffled = heard._replace(voice=np.random.default_rng(0).permutation(heard.voice) * 5)
    for voices in (False, True):
        first, second = (talkers(h, voices=voices, hindsight=False) for h in (heard, shuffled))
        assert np.array_equal(first.activity, second.activity) != voices

    with mock.patch("casa.tracker.first_pass.regroup", side_effect=regroup) as spy:
        talkers(heard, hindsight=False)
        assert not spy.called
        talkers(heard)
        assert spy.called


def test_a_room_in_which_nobody_speaks_says_so(run_casa, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", hiss(np.zeros((3 * RATE, 2))), RATE, "FLOAT")
    done = run_casa("separate", tmp_path / "quiet.wav", "-o", tmp_path / "out")
    assert done.status == 0 and "No talker was found" in done.err
    assert [path.name for path in (tmp_path / "out/quiet").glob("*.wav")] == ["background.wav"]
