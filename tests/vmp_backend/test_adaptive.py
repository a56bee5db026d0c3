"""The parts of the default method, against plain NumPy and enumeration."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from vmp_backend.adaptive import bands, marginals
from vmp_backend.adaptive.blockwise import BlockSeparator
from vmp_backend.adaptive.chain import Chain
from vmp_backend.adaptive.coarse_mixture import CoarseMixture, sum_of_others
from vmp_backend.adaptive.gain_estimation import estimate_gains
from vmp_backend.adaptive.kernels import sum_of_logs
from vmp_backend.adaptive.learning import fit_sound, fit_speech
from vmp_backend.adaptive.permutation import binary_smoothing

seeds = st.integers(0, 10_000)
HZ = bands.CENTRES_HZ


def spread(rng, decades, *shape):
    return (10 ** rng.uniform(0, decades, shape)).astype(np.float32)


def random_chain(rng, size):
    return Chain.from_counts(spread(rng, 1, size, 4), spread(rng, 1.5, size, size))


def frames_of(rng, spectra, n_frames):
    """Each spectrum in turn for ten frames, with the scatter of single bins."""
    states = np.arange(n_frames) // 10 % len(spectra)
    return (np.array(spectra)[states] * rng.exponential(size=(n_frames, len(HZ)))).astype("f4")


@given(seeds, st.integers(1, 40), st.integers(1, 42))
def test_sum_of_logs_over_its_whole_range(seed, n_spectra, n_groups):
    rng = np.random.default_rng(seed)
    offset, scale = spread(rng, 9, 3, 4 * n_groups), spread(rng, 4.5, 3, 4 * n_groups)
    spectra = spread(rng, 4.5, n_spectra, 4 * n_groups)
    exact = np.log(offset[:, None].astype(float) + scale[:, None] * spectra).sum(axis=2)
    np.testing.assert_allclose(sum_of_logs(offset, scale, spectra), exact, rtol=1e-5)


def test_heavy_tailed_evidence_integrates_the_node_over_an_inverse_gamma_total():
    rng = np.random.default_rng(0)
    (power, rest, gain), spectra = spread(rng, 1, 3, 1, 4), spread(rng, 1, 5, 4)
    factors = stats.invgamma(marginals.TAIL, scale=marginals.TAIL).ppf(np.arange(0.5, 4000) / 4000)
    totals = (rest + gain * spectra)[..., None] * factors
    exact = np.log(stats.expon.pdf(power[..., None], scale=totals).mean(axis=2)).sum(axis=1)
    found = marginals.heavy_tailed_evidence(power, rest, gain, spectra)[0]
    np.testing.assert_allclose(found - found[0], exact - exact[0], atol=2e-3)


@pytest.mark.parametrize(("talker", "power"), [(0.01, 0.5), (0.1, 8), (1, 1), (5, 0.1), (30, 50)])
def test_expected_share_matches_sampling(talker, power):
    rng = np.random.default_rng(0)
    own = talker * rng.lognormal(marginals.TALKER_BIAS, marginals.TALKER_VARIANCE**0.5, 200_000)
    total = own + rng.lognormal(0, marginals.REST_VARIANCE**0.5, 200_000)
    exact = np.average(own / total, weights=stats.expon.pdf(power, scale=total))
    found = marginals.expected_share(*np.array([[power], [talker], [1]], np.float32))
    assert found.item() == pytest.approx(exact, abs=0.02)


@given(seeds)
def test_filter_and_smoother_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    chain, scores = random_chain(rng, 3), rng.normal(0, 0.7, (5, 3)).astype(np.float32)
    paths = np.array(list(product(range(3), repeat=5)))
    prior = chain.weights[paths[:, 0]]
    prior = prior * chain.transitions.forward[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    seen = np.exp(scores[range(5), paths]).cumprod(axis=1)
    for frame in range(5):
        for found, last in ((chain.filter(scores), frame), (chain.smooth(scores), 4)):
            exact = np.bincount(paths[:, frame], prior * seen[:, last])
            np.testing.assert_allclose(found[frame], exact / exact.sum(), atol=2e-3)


@given(seeds)
def test_binary_smoothing_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    odds, coupling = rng.normal(0, 2, 6), rng.normal(0, 2, 5)
    paths = np.array(list(product([0, 1], repeat=6)))
    chance = special.softmax(paths @ odds + (paths[:, 1:] == paths[:, :-1]) @ coupling) @ paths
    np.testing.assert_allclose(binary_smoothing(odds, coupling), special.logit(chance), atol=1e-4)


def test_joined_chains_share_the_time_as_asked():
    rng = np.random.default_rng(0)
    joined = random_chain(rng, 3).joined(random_chain(rng, 2), weight=0.1, switch=0.5)
    assert joined.weights[3:].sum() == pytest.approx(0.1, abs=1e-3)
    np.testing.assert_allclose(joined.transitions.forward[3:, :3].sum(axis=1), 0.5, atol=1e-2)


@given(seeds, st.integers(2, 9), st.integers(1, 30))
def test_candidates_stay_few_and_keep_the_mean_power(seed, n_sources, limit):
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.ones(20), n_sources).astype(np.float32)
    sources = [CoarseMixture(spread(rng, 3, 20, 8), row) for row in weights]
    rest = sum_of_others(1, sources, limit)
    others = sum(s.weights @ s.spectra for s in sources if s is not sources[1])
    assert len(rest.weights) <= limit
    np.testing.assert_allclose(rest.weights @ rest.spectra, others, rtol=1e-4)


def test_bands_keep_the_power():
    power = np.random.default_rng(0).exponential(size=bands.FRAME_SIZE // 2 + 1).astype("f4")
    assert bands.mean_power(bands.to_bands(power)) == pytest.approx(power.mean())
    np.testing.assert_allclose(bands.to_bins(np.ones(40, np.float32)), 1, atol=1e-6)


LOW, HIGH = [1e-3 + np.exp(-(((HZ - centre) / 500) ** 2)) for centre in (500, 3000)]


@pytest.mark.parametrize("ratio_db", [-15, 0, 10])
def test_calibration_finds_the_levels(ratio_db):
    rng = np.random.default_rng(0)
    spectra = [np.array([shape, shape / 9], np.float32) for shape in (LOW, HIGH)]
    spectra = [pair / bands.mean_power(pair.mean(axis=0)) for pair in spectra]
    levels = special.softmax([ratio_db * np.log(10) / 10, 0])
    power = frames_of(rng, [levels[0] * a + levels[1] * b for a, b in product(*spectra)], 400)
    sources = [CoarseMixture(pair, np.full(2, 0.5, np.float32)) for pair in spectra]
    for gain, pair, level in zip(
        estimate_gains(power, sources, [None] * 2), spectra, levels, strict=True
    ):
        assert bands.mean_power(gain * pair.mean(axis=0)) == pytest.approx(level, rel=0.15)


def test_no_transition_is_counted_between_stretches():
    rng = np.random.default_rng(0)
    model = fit_sound([frames_of(rng, [shape], 50) for shape in (LOW, HIGH)], 2)
    np.testing.assert_array_equal(model.envelope.transitions.counts, 49 * np.eye(2))


def test_speech_training_takes_envelope_and_pitch_apart():
    rng = np.random.default_rng(0)
    combs = [1 + 0.9 * np.cos(2 * np.pi * HZ / pitch) * (HZ < 2000) for pitch in (110, 170)]
    spectra = [outline * comb for outline in (LOW + 0.1, HIGH + 0.1) for comb in combs]
    model = fit_speech([frames_of(rng, spectra, 400) for _ in range(2)], 2, 2)
    likeness = np.corrcoef(model.harmonics.spectra[:, :90], np.array(combs)[:, :90])[:2, 2:]
    assert likeness.max(axis=0).min() > 0.9


def test_two_sounds_are_told_apart_and_silence_goes_to_neither():
    rng = np.random.default_rng(0)
    models = [fit_sound([frames_of(rng, [shape], 100)]) for shape in (LOW, HIGH)]
    power = frames_of(rng, [LOW + 5 * HIGH], 100)
    power[40:50] = 0
    separator = BlockSeparator(models)
    shares = separator.separate(power).shares
    assert not shares[:, 40:50].any() and not separator.separate(0 * power).shares.any()
    np.testing.assert_allclose(shares[:, :40].sum(axis=0), 1, atol=1e-5)
    assert np.abs(shares[0, :40] - LOW / (LOW + 5 * HIGH)).mean() < 0.06
