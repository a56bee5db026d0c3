"""Delays, lone targets and single channels, through arrays and through a comparison."""

from pathlib import Path

import numpy as np
import pytest
import soxr

import casa

pytestmark = pytest.mark.usefixtures("no_page")


@pytest.fixture
def images(make_scene):
    return make_scene("a")


@pytest.fixture
def stems(images):
    return images + 0.1 * images[::-1]


def score(stems, images, metrics=(), **options):
    return casa.score(stems, images, 16000, metrics=metrics, **options)


def late(sound, samples):
    padded = np.pad(sound, [(0, 0), (0, 0), (8000, 8000)])
    return padded[..., 8000 - samples : 8000 - samples + sound.shape[-1]]


@pytest.mark.parametrize("samples", [0, 1, 80, -80, 3200])
def test_a_delay_is_found_and_costs_nothing(images, stems, samples):
    values = score(-late(stems, samples)[::-1], images).values
    assert values["delay_ms"] == samples / 16
    assert values["si_sdr_gain_db"] == pytest.approx(20, abs=0.2)


def test_half_a_sample_is_found_too(images, stems):
    fine = np.array([soxr.resample(stem.T, 16000, 32000).T for stem in stems])
    values = score(late(fine, 21)[..., ::2], images).values
    assert values["delay_ms"] == pytest.approx(10.5 / 16, abs=0.003)
    assert values["si_sdr_gain_db"] > 19


def test_a_delay_between_the_ears_or_the_talkers_stays_an_error(images, stems):
    ears = np.concatenate([stems[:, :1], late(stems, 8)[:, 1:]], axis=1)
    talkers = [stems[0], late(stems, 80)[1]]
    assert max(score(s, images).values["si_sdr_gain_db"] for s in (ears, talkers)) < 12


def test_noise_gets_no_lucky_delay(images):
    noise = np.random.default_rng(0).normal(size=images.shape)
    assert score(noise, images).values["delay_ms"] == 0


def test_a_lone_stem_is_scored_on_the_talker_it_fits_unless_one_is_named(images, stems):
    found = score(stems[1:], images, ["swaps", "diarisation", "wrong-stem"])
    assert (found.scored_on, found.order) == ("talker 2 (best fit)", (None, 0))
    assert found.values["si_sdr_gain_db"] == pytest.approx(20, abs=0.2)
    assert "diarisation_error_pct" not in found.values
    named = score(stems[1:], images, target=1)
    assert named.scored_on == "talker 1 (target)" and named.values["si_sdr_gain_db"] < -10


def test_one_channel_is_scored_against_the_ear_it_came_from(images):
    images = np.concatenate([images[:, :1], late(images, 5)[:, 1:]], axis=1)
    images[:, 1] += 0.7 * late(images, 40)[:, 1]
    found = score((images + 0.1 * images[::-1])[:, 1], images, ["cues"])
    assert (found.scored_on, found.values["delay_ms"]) == ("channel 2", 0)
    assert found.values["si_sdr_gain_db"] == pytest.approx(20, abs=1)
    assert "itd_error_us" not in found.values


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: {"images": []}, "no images"),
        (lambda x: {"images": [x[0], x[1, :, :99]]}, "Image 2 has"),
        (lambda x: {"mixture": x[0] * np.nan}, "The mixture holds"),
        (lambda x: {"target": 3}, "cannot be 3"),
        (lambda x: {"images": [*x, x[0]]}, "2 stem.s. for 3"),
    ],
)
def test_arrays_that_cannot_be_scored(images, change, cause):
    with pytest.raises(casa.InputError, match=cause):
        score(**{"stems": images, "images": images} | change(images))


@pytest.mark.slow
def test_a_comparison_says_how_it_scored_and_gains_start_from_the_same_sound(images, stems, rows):
    pytest.importorskip("pystoi")
    methods = {"late": lambda x: late(stems, 80), "passive": lambda x: x[0]}
    result = casa.compare_methods("scenes", "out", methods=methods, metrics=["stoi"])
    assert result.scores[0].values["stoi"] == pytest.approx(
        score(stems, images, ["stoi"]).values["stoi"], abs=0.01
    )
    passive = rows()["a", "passive"]
    assert passive["scored_on"] == "talker 1 (best fit), channel 1"
    assert passive["stoi_gain"] == passive["si_sdr_gain_db"] == "0.0000"
    assert "| late | every talker and channel | 5.00 |" in Path("out/summary.md").read_text()
