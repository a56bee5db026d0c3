"""The whole method, on the demo's two voices.

Without a head the tracker leans on the built-in one, so those scenes are rendered with a sphere.
"""

import filecmp
import os
import subprocess
import sys
from dataclasses import fields, replace
from functools import partial

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import fftconvolve

import casa
import hrtf
from casa.audio.reading import read_audio
from casa.demonstration.demo import SPEECH_FILES
from casa.errors import InputError
from casa.methods import smc
from casa.metrics.sdr import match_stems, si_sdr_gains_db
from casa.models.codebooks import load
from casa.scenes.spaces import FreeField, Route
from casa.tracker.configuration import TrackerParts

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


def with_and_without_the_head(known_failure):
    without = pytest.param(SPHERE, None, marks=pytest.mark.xfail(reason=known_failure), id="none")
    return pytest.mark.parametrize(("head", "given"), [pytest.param(HEAD, HEAD, id="own"), without])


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
    rng, images = np.random.default_rng(0), render(STILL)
    for image, voice in zip(images, VOICES, strict=True):
        tail = rng.normal(size=(2, 4000)) * np.exp(-np.arange(4000) / 800) * (np.arange(4000) > 150)
        echo = fftconvolve(np.resize(voice, image.shape[1])[None], tail, axes=1)[
            :, : image.shape[1]
        ]
        image += 0.015 * echo / echo.std()
    result, gain = run(images)
    assert gain > 8
    assert np.diff(result.tracks.time_s)[0] == pytest.approx(0.048)
    assert len(casa.separate(images[0], rate=RATE).voices) == 1


def test_talkers_keep_their_stems_through_turns_pauses_and_blocks():
    gates = (lambda t: (t < 9) | (t > 33)), (lambda t: (t > 11) & (t < 31))
    result, gain = run(render(STILL, 38, gates))
    assert gain > 25
    tracks = result.tracks
    assert tracks.activity[0][(tracks.time_s > 10) & (tracks.time_s < 32)].max() < 0.5
    assert tracks.activity[1][(tracks.time_s > 12) & (tracks.time_s < 30)].mean() > 0.6


@with_and_without_the_head("the end of a turn in the next block is given to the spare voice")
def test_a_voice_that_never_speaks_gets_a_silent_stem(head, given):
    gates = (lambda t: t < 12), (lambda t: t > 19)
    mixture = sum(render(STILL, 34, gates, head))
    result = casa.separate(mixture + hiss(mixture), rate=RATE, voices=3, hrtf=given)
    assert [bool(stem.any()) for stem in result.voices] == [True, True, False]
    assert len(result.tracks.activity) == 3


@pytest.mark.parametrize("from_one_side", [False, True])
def test_noise_alone_has_no_voices(from_one_side):
    noise = hiss(np.zeros((2, 4 * RATE)), 0.03)
    if from_one_side:
        noise = FreeField(SPHERE).render(noise[0], STILL[0])
    assert list(casa.separate(noise, rate=RATE).stems) == ["background"]


@with_and_without_the_head("the noise is taken for the one talker")
def test_a_noise_from_one_side_is_cancelled_and_goes_to_its_clips_stem(head, given):
    (image,) = render(STILL[:1], head=head)
    noise, clip = (FreeField(head).render(hiss(image[0], 0.03, seed), STILL[1]) for seed in (1, 2))
    hum = np.sin(np.arange(2 * RATE) / 20) + hiss(np.zeros(2 * RATE), 1e-3)
    result, gain = run(
        [image], noise + hiss(image), voices=1, hrtf=given, sources={"fan": clip, "hum": hum}
    )
    assert gain > 15
    assert np.std(result.stems["fan"] - noise) < 0.3 * noise.std()


def test_level_rate_and_a_silent_gap_change_little():
    images = render(STILL)
    gain = run(images, voices=2)[1]
    assert run([i / 100 for i in images], hiss(images[0], 1e-6), voices=2)[1] == pytest.approx(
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


@pytest.mark.parametrize("part", [each.name for each in fields(TrackerParts)])
def test_each_part_can_be_turned_off_and_changes_the_result(part, with_all_parts):
    images, gain = with_all_parts
    method = partial(smc.estimate, parts=TrackerParts(**{part: False}))
    without = run(images, voices=3, method=method)[1]
    assert without != gain and without < gain + 1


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
