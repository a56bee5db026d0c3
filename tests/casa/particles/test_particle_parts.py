import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from casa.particles.fastmath import COARSE, fast_exp, fast_log
from casa.particles.random import make_key, normal, uniform
from casa.particles.selection import systematic, to_weights
from casa.particles.summaries import mean_direction


@numba.njit
def log_and_exp(positive, any_sign):
    for index in range(len(positive)):
        positive[index], any_sign[index] = fast_log(positive[index]), fast_exp(any_sign[index])


@numba.njit
def coarse_logs(values):
    return [fast_log(value, COARSE) for value in values]


@numba.njit
def draw(key, flat, bell):
    for index in range(len(flat)):
        flat[index], bell[index] = uniform(key, 2 * index), normal(key, 2 * index + 1)


def test_log_and_exp_match_numpy_over_the_range_of_float32():
    powers = np.linspace(-86, 86, 100_001, dtype=np.float32)
    values = np.exp(powers)
    logs, exps = values.copy(), powers.copy()
    log_and_exp(logs, exps)
    np.testing.assert_allclose(logs, np.log(values, dtype=float), rtol=0, atol=2e-5)
    np.testing.assert_allclose(coarse_logs(values), powers, rtol=0, atol=0.006)
    np.testing.assert_allclose(exps, np.exp(powers, dtype=float), rtol=2e-5)


def test_random_numbers_have_their_distributions_and_are_independent():
    draws = np.empty((4, 200_000), np.float32)
    draw(make_key(0, 1), *draws[:2])
    draw(make_key(0, 2), *draws[2:])
    assert stats.kstest(draws[0], "uniform").pvalue > 0.01
    assert stats.kstest(draws[1], "norm").pvalue > 0.01
    series = np.concatenate([draws[:, 1:], draws[:, :-1]])
    assert np.abs(np.corrcoef(series) - np.eye(8)).max() < 0.01


def test_weights_are_the_softmax_of_large_logs():
    logs = np.random.default_rng(0).normal(-5000, 4, 1000).astype(np.float32)
    weights = logs.copy()
    assert to_weights(weights) == pytest.approx(special.logsumexp(logs.astype(float)), abs=1e-3)
    np.testing.assert_allclose(weights, special.softmax(logs.astype(float)), rtol=1e-4)


@given(
    st.lists(st.integers(0, 50), min_size=1, max_size=30).filter(any),
    st.floats(0.001, 0.999),
    st.integers(1, 200),
)
def test_resampling_gives_each_particle_its_share_rounded(weights, offset, count):
    ancestors = np.empty(count, np.int32)
    systematic(np.array(weights, np.float32), offset, ancestors)
    expected = count * np.array(weights) / sum(weights)
    assert np.all(np.abs(np.bincount(ancestors, minlength=len(weights)) - expected) < 1)
    assert np.all(np.diff(ancestors) >= 0)


def test_resampling_is_unbiased():
    weights, ancestors, drawn = (
        np.array([0.05, 0, 0.7, 0.25], np.float32),
        np.empty(3, np.int32),
        [],
    )
    for offset in (np.arange(1000) + 0.5) / 1000:
        systematic(weights, offset, ancestors)
        drawn.extend(ancestors)
    np.testing.assert_allclose(np.bincount(drawn) / 3000, weights, atol=1e-3)


def test_mean_direction_and_spreads_of_a_gaussian_cloud_across_the_back():
    random = np.random.default_rng(0)
    azimuth = (random.normal(179, 4, 50_000) + 180) % 360 - 180
    found = mean_direction(azimuth, random.normal(10, 2, 50_000))
    np.testing.assert_allclose(found, [179, 10, 4 * 1.645, 2 * 1.645], atol=0.1)


def test_weightless_particles_do_not_count():
    found = mean_direction(np.array([[30.0, -90]]), np.array([[5.0, 60]]), np.array([[2.0, 0]]))
    np.testing.assert_allclose(np.ravel(found), [30, 5, 0, 0], atol=1e-9)
