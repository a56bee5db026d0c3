from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casa import CasaError, SourceEstimate, Stft
from casa.synthesis.wiener import filter_sources


def pack(matrices):
    cross = matrices[..., 0, 1]
    parts = [matrices[..., 0, 0].real, matrices[..., 1, 1].real, cross.real, cross.imag]
    return np.stack(parts, axis=2).astype(np.float32)


def random_case(rng, stft, n_samples, n_sources, moving=True, diffuse=0.1):
    shape = (n_sources, stft.count_frames(n_samples), stft.size // 2 + 1)
    steering = rng.normal(size=(n_sources, shape[1] if moving else 1, shape[2], 2, 2)) @ [1, 1j]
    matrices = steering[..., None] * steering[..., None, :].conj() + diffuse * np.eye(2)
    names = tuple(f"voice_{k + 1}" for k in range(n_sources))
    power = rng.random(shape, np.float32)
    samples = rng.standard_normal((2, n_samples), np.float32)
    return SourceEstimate(0, n_samples, stft, names, power, pack(matrices)), matrices, samples


@given(
    st.sampled_from([Stft(64, 16), Stft(100, 30, 1.0), Stft(512, 256)]),
    st.sampled_from([1, 999, 40001]),
    st.integers(1, 3),
    st.booleans(),
)
def test_it_is_the_generalised_wiener_filter(stft, n_samples, n_sources, moving):
    rng = np.random.default_rng(0)
    estimate, matrices, samples = random_case(rng, stft, n_samples, n_sources, moving)
    covariances = estimate.power[..., None, None] * matrices
    gains = covariances @ np.linalg.inv(covariances.sum(axis=0))
    images = np.einsum("ktfab,btf->katf", gains, stft.analyse(samples)).astype(np.complex64)
    parts = list(filter_sources(estimate, samples).values())
    np.testing.assert_allclose(parts, stft.synthesise(images, n_samples), atol=1e-4)


def test_two_nearly_parallel_rank_one_talkers_come_apart():
    stft, pans = Stft(256, 64), np.array([[1, 0.7], [1, 0.71]])
    assert np.linalg.cond(pans.T @ pans) > 8e4
    images = pans[:, :, None] * np.random.default_rng(0).normal(size=(2, 1, 4000))
    matrices = np.broadcast_to(
        np.einsum("ka,kb->kab", pans, pans)[:, None, None], (2, 1, 129, 2, 2)
    )
    power = np.ones((2, stft.count_frames(4000), 129), np.float32)
    estimate = SourceEstimate(0, 4000, stft, ("a", "b"), power, pack(matrices))
    part = filter_sources(estimate, images.sum(axis=0).astype(np.float32))["a"]
    assert 10 * np.log10(np.sum(images[0] ** 2) / np.sum((part - images[0]) ** 2)) > 35


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_a_singular_covariance_of_any_size_amplifies_nothing(scale):
    estimate, _, samples = random_case(np.random.default_rng(0), Stft(64, 16), 2000, 1, diffuse=0)
    part = filter_sources(replace(estimate, power=estimate.power * scale), samples)["voice_1"]
    assert np.sum(part**2) < np.sum(samples**2) and part.any() == bool(scale)


def test_without_places_both_ears_get_the_power_ratio():
    estimate, _, samples = random_case(np.random.default_rng(0), Stft(64, 16), 2000, 2)
    power = np.stack([estimate.power[0], 3 * estimate.power[0]])
    parts = filter_sources(replace(estimate, power=power, spatial=None), samples)
    np.testing.assert_allclose(parts["voice_2"], 0.75 * samples, atol=1e-5)


@pytest.mark.parametrize(
    ("field", "spoil", "cause"),
    [
        ("power", lambda a: a[:, 1:], "shape"),
        ("spatial", lambda a: a[..., 1:], "shape"),
        ("power", lambda a: -a, "negative"),
        ("power", lambda a: a * np.nan, "NaN"),
        ("spatial", lambda a: a * np.nan, "NaN"),
    ],
)
def test_a_faulty_estimate_is_refused(field, spoil, cause):
    estimate, _, samples = random_case(np.random.default_rng(0), Stft(64, 16), 500, 2)
    with pytest.raises(CasaError, match=cause):
        filter_sources(replace(estimate, **{field: spoil(getattr(estimate, field))}), samples)
