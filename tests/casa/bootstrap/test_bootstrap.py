from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from scipy import stats

import casa
import hrtf
from casa.audio.recording import open_recording
from casa.bootstrap.filter import BootstrapFilter
from casa.bootstrap.state_space import EAR_CORRELATION, FLOOR, Model
from casa.methods import bootstrap
from casa.metrics.sdr import si_sdr_gains_db
from casa.models import codebooks
from casa.models.codebooks.files import save_codebook
from casa.particles.summaries import mean_direction
from casa.scenes.spaces import FreeField, Route
from codebook import compute

RATE = 16000


@pytest.fixture(scope="module")
def head():
    return hrtf.builtin()


@pytest.fixture(scope="module")
def model(head):
    return Model.of(codebooks.load(None, 16), head)


@pytest.fixture(scope="module")
def book_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("bootstrap") / "book.h5"
    save_codebook(codebooks.load(None, 2048), path)
    return path


@pytest.fixture(scope="module")
def talkers():
    folder = files("casa.scenes") / "speech"
    sounds = [casa.read_audio(folder / f"{name}.flac")[0][0] for name in ("english", "italian")]
    return [sound[8000:56_000] / sound.std() for sound in sounds]


def gaussian_log_density(model, predicted, observed):
    """scipy's density of the ears' errors in dB: (..., 2, n_bands) -> (...)."""
    error_db = 10 * np.log10((predicted + FLOOR) / (observed + FLOOR), dtype=float)
    ears = stats.multivariate_normal(cov=[[1, EAR_CORRELATION], [EAR_CORRELATION, 1]])
    return ears.logpdf(np.swapaxes(error_db / model.book.noise_db, -1, -2)).sum(-1)


@pytest.mark.parametrize("voices", [1, 2])
def test_the_likelihood_is_a_gaussian_of_the_voices_added_as_powers(model, voices):
    random = np.random.default_rng(0)
    entries = random.integers(16, size=(voices, 200), dtype=np.int32)
    directions = random.integers(len(model.head_power), size=(voices, 200), dtype=np.int32)
    ears = (model.entry_power[entries][:, :, None] * model.head_power[directions]).sum(0)[..., :58]
    expected = gaussian_log_density(model, ears, ears[0])
    found = model.log_likelihood(model.observation(ears[0]), entries, directions)
    np.testing.assert_allclose(found, expected - expected[0], rtol=1e-4, atol=1e-2)


@pytest.mark.slow
def test_the_filter_agrees_with_the_forward_algorithm(model):
    """Under a head that is the same from everywhere, the entries are a hidden Markov chain."""
    book = replace(model.book, noise_db=model.book.noise_db * 6)
    flat = np.ones_like(model.head_power)
    model = replace(model, book=book, head_power=flat, precision=model.precision / 36)
    particles = BootstrapFilter(model, 1, 50_000)
    belief, matrix = book.frequency, book.transition_matrix()
    ears = np.repeat(model.entry_power[:, None, :58], 2, axis=1)
    for entry in (3, 3, 4, 9, 10, 10, 15):
        belief = belief @ matrix * np.exp(gaussian_log_density(model, ears, ears[entry]))
        belief /= belief.sum()
        report, mean_db = particles.step(ears[entry]), belief @ book.spectra_db
        np.testing.assert_allclose(report.mean_db[0], mean_db, atol=0.6)
        deviation = np.sqrt(belief @ (book.spectra_db - mean_db) ** 2)
        np.testing.assert_allclose(report.std_db[0], deviation, atol=0.6)
        assert belief.max() < 0.9


@pytest.mark.slow
def test_without_evidence_directions_spread_as_the_papers_random_walk(model):
    particles = BootstrapFilter(replace(model, precision=0 * model.precision), 1, 4000)
    random = np.random.default_rng(0)
    lateral, polar = random.uniform(-80, 80, 10_000), random.uniform(-45, 45, 10_000)
    for _ in range(400):
        report = particles.step(np.ones((2, 58)))
        lateral = random.normal(lateral, 2.5).clip(-80, 80)
        polar = random.normal(polar, 1.5).clip(-45, 231)
    expected = mean_direction(*hrtf.from_lateral_polar(lateral, polar))
    np.testing.assert_allclose(report.angles_deg[0], expected, atol=2.5)


@pytest.mark.slow
def test_a_horizontal_head_gives_azimuths_and_no_elevation(head, book_file, talkers):
    ring = np.abs(head.elevation_deg) < 1
    arrays = ("azimuth_deg", "elevation_deg", "impulse_responses", "onset", "delay")
    flat = replace(head, **{name: getattr(head, name)[ring] for name in arrays})
    mix = FreeField(head).render(talkers[0][:RATE], Route.still(35))
    tracks = separate(mix, flat, book_file).tracks
    assert np.median(tracks.azimuth_deg) == pytest.approx(35, abs=4)
    assert not tracks.elevation_deg.any() and np.all(tracks.elevation_spread_deg == 90)


def test_results_depend_on_the_seed_but_not_on_the_threads(model, monkeypatch):
    def run(seed):
        particles = BootstrapFilter(model, 2, 40_000, seed)
        return [particles.step(model.entry_power[[n, n], :58]).angles_deg for n in (2, 5)]

    threaded = run(0)
    monkeypatch.setattr(compute, "thread_count", lambda: 1)
    np.testing.assert_array_equal(run(0), threaded)
    assert not np.array_equal(run(1), threaded)


def separate(mix, head, book_file, **options):
    options = {"method": "bootstrap", "voices": 1, "particles": 5000} | options
    return casa.separate(mix, rate=RATE, hrtf=head, codebook=book_file, **options)


@pytest.mark.parametrize("gain", [0.1, 0.001])
@pytest.mark.slow
def test_a_moving_voice_is_followed_at_any_gain(head, book_file, talkers, gain):
    route = Route((0, 3), (10, -50), (0, 0))
    mix = gain * FreeField(head).render(talkers[0], route)
    result = separate(mix, head, book_file)
    tracks = result.tracks
    assert np.abs(tracks.azimuth_deg[0] - route.at(tracks.time_s)[0]).mean() < 5
    # Entries are means in dB, which fall a few dB short of the mean power.
    assert -6 < 10 * np.log10(np.mean(10 ** (tracks.level_db / 10)) / mix.var()) < 0
    np.testing.assert_allclose(sum(result.stems.values()), mix, atol=1e-5 * gain)
    assert result.stems["background"].var() < 0.01 * mix.var()


@pytest.mark.slow
def test_two_voices_come_apart(head, book_file, talkers):
    images = list(map(FreeField(head).render, talkers, (Route.still(-50), Route.still(50))))
    result = separate(sum(images), head, book_file, voices=2, particles=20_000)
    assert min(si_sdr_gains_db(result.voices, images, sum(images))) > 3
    assert result.spectra.std_db.shape == (2, 241, 58)


@pytest.mark.slow
def test_blocks_carry_the_filter_on(head, book_file, talkers, monkeypatch):
    signal = open_recording(FreeField(head).render(talkers[0][:9001], Route.still(20)), RATE)
    settings = casa.Settings(voices=1, head=head, codebook=book_file, particles=100)
    (whole,) = bootstrap.estimate(signal, settings)
    monkeypatch.setattr(bootstrap, "_BLOCK_FRAMES", 20)
    *_, last = bootstrap.estimate(signal, settings)
    assert last.start > 0 and last.stop == whole.stop == 9001
    np.testing.assert_array_equal(last.power, whole.power[:, last.start // 200 :])


def test_a_clip_is_refused(head, book_file, talkers):
    with pytest.raises(casa.InputError, match="voices only"):
        separate(np.stack(talkers), head, book_file, sources={"noise": talkers[0]})
