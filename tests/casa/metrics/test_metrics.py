import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casa.audio.samples import ArraySamples
from casa.errors import InputError
from casa.metrics.interaural import cue_errors
from casa.metrics.localisation import DirectionTrack, direction_errors_deg, lock_on_s
from casa.metrics.products import step_energy, step_products
from casa.metrics.sdr import match_stems, si_sdr_db, si_sdr_gains_db, snr_db
from casa.metrics.seeding import global_seed
from casa.metrics.swaps import count_swaps, wrong_stem_share

RATE = 16000


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def products(stems, images, rate=1000):
    return step_products([*map(ArraySamples, stems)], [*map(ArraySamples, images)], rate)


def test_products_are_those_of_the_whole_sounds():
    stems, images = noise(3, 2, 150_001).astype("f4"), noise(2, 2, 150_001, seed=1).astype("f4")
    found = products(stems, images, 22050)
    assert found.cross.sum(-1) == pytest.approx(
        np.einsum("scn,tcn->st", stems, images, dtype=float)
    )
    assert found.stem_energy[1, 40] == pytest.approx(np.sum(stems[1, :, 88200:90405] ** 2))
    assert step_energy(ArraySamples(images[1]), 2205) == pytest.approx(found.image_energy[1])


def test_speech_in_the_wrong_stem():
    first = np.arange(10_000) < 6000
    images = noise(2, 2, 10_000) * np.array([first, ~first])[:, None]
    stems = images.copy()
    stems[..., 1000:2500] = images[::-1, :, 1000:2500]
    assert wrong_stem_share(products(stems, images), [0, 1]) == 0.15
    assert wrong_stem_share(products([images.sum(0)], images), [0, None]) == 0.4
    assert wrong_stem_share(products([], images), [None, None]) == 1


@given(st.floats(-30, 60), st.floats(-12, 6), st.floats(-12, 6))
def test_si_sdr_is_the_ratio_built_in_at_any_scale(ratio_db, decades, other_decades):
    signal, error = np.linalg.qr(noise(400, 2))[0].T
    estimate = signal + error * 10 ** (-ratio_db / 20)
    found = si_sdr_db(estimate * 10**decades, signal * 10**other_decades)
    assert found == pytest.approx(ratio_db, abs=1e-6)


def test_a_wrong_level_at_one_ear_is_distortion():
    image = np.tile(noise(1000), (2, 1))
    assert si_sdr_db(image * [[1], [0.5]], image) == pytest.approx(10 * np.log10(9))


def test_snr_is_not_rescaled():
    assert snr_db(0.5 * noise(99), noise(99)) == pytest.approx(20 * np.log10(2))


@given(st.permutations(range(4)))
def test_stems_are_matched_in_any_order(order):
    images = noise(4, 2, 500)
    stems = [images[k] + 0.1 * images.sum(0) for k in order]
    assert [order[index] for index in match_stems(stems, images)] == [0, 1, 2, 3]
    assert min(si_sdr_gains_db(stems, images, images.sum(0))) > 15


def test_unusable_signals_are_refused():
    with pytest.raises(InputError, match="silent"):
        si_sdr_db(noise(9), np.zeros(9))
    with pytest.raises(InputError, match="shape"):
        si_sdr_db(noise(9, 2), noise(2, 9))


def ears(delay_us, right_db):
    spectrum = np.fft.rfft(noise(2 * RATE))
    turn = np.exp(-2j * np.pi * np.fft.rfftfreq(2 * RATE, 1 / RATE) * delay_us * 1e-6)
    return np.fft.irfft([spectrum, spectrum * turn * 10 ** (right_db / 20)])


@pytest.mark.slow
@given(st.floats(-700, 700), st.floats(-15, 15))
def test_cue_errors_are_the_delay_and_level_put_in(delay_us, right_db):
    time_us, level_db = cue_errors(1e-4 * ears(delay_us, right_db), ears(200, -3))
    assert time_us == pytest.approx(abs(delay_us - 200), abs=5)
    assert level_db == pytest.approx(abs(right_db + 3), abs=0.15)


def test_cues_are_not_judged_in_pauses():
    image, stem = ears(300, -6), ears(300, -6)
    image[:, RATE:], stem[:, RATE:] = 0, 1e-3 * noise(2, RATE)
    assert cue_errors(stem, image) == pytest.approx((0, 0), abs=0.01)


@pytest.mark.parametrize(
    ("span_s", "swaps"), [((0, 0), 0), ((3, 6), 2), ((2, 4), 4), ((2, 2.5), 0)]
)
def test_swaps(span_s, swaps):
    images = noise(2, 2, 6000)
    stems, span = images.copy(), slice(*(round(1000 * s) for s in span_s))
    stems[..., span] = images[::-1, :, span]
    assert count_swaps(products(stems, images)) == swaps


def test_stems_that_separate_nothing_have_no_swaps():
    images = noise(2, 2, 9000)
    assert count_swaps(products(images.sum(0) + 0.3 * noise(2, 2, 9000, seed=1), images)) == 0


def track(azimuth, elevation=0.0):
    time_s = np.arange(0, 4, 0.01)
    return DirectionTrack(time_s, np.resize(azimuth, 400).astype(float), np.full(400, elevation))


def test_direction_errors_wrap_and_skip_silence():
    image = np.ones((2, 4000)) * (np.arange(4000) < 1500)
    found = track([-179] * 200 + [90] * 200)
    assert direction_errors_deg([found], [track(179)], [image], 1000) == pytest.approx([2, 0, 2])
    behind = direction_errors_deg([track(150, 4)], [track(30, -4)], [image], 1000)
    assert behind == pytest.approx([120, 8, 0])


def test_lock_on_counts_from_the_first_sound_and_ignores_a_lucky_moment():
    image = np.ones((2, 4000)) * (np.arange(4000) >= 1000)
    found = track([0] * 110 + [30] * 5 + [0] * 35 + [28] * 250)
    assert lock_on_s(found, track(30), image, 1000) == pytest.approx(0.5, abs=0.011)
    assert lock_on_s(track(0), track(30), image, 1000) == pytest.approx(3, abs=0.011)


def test_the_global_seed_is_put_back():
    draw = np.random.rand
    with global_seed(5):
        expected = draw(2)
    with global_seed(5):
        first = draw()
        with global_seed(6):
            draw()
        assert [first, draw()] == list(expected)
