"""The tracker's kernels against plain matrix algebra."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solveh_banded, sqrtm

import hrtf
from casa.filterbanks.stft import Stft
from casa.tracker import blend, paths
from casa.tracker.acoustics import DRY
from casa.tracker.cues import FRAMES, density, direction_models, evidence, find_cues
from casa.tracker.field import Field
from casa.tracker.gaussian import LocalGaussian
from casa.tracker.harmonics import harmonic_ripple
from casa.tracker.hermitian import outer_products
from casa.tracker.masks import Masks
from casa.tracker.polish import solve_banded
from casa.tracker.steering import RoughHead, exact_steering

N_FRAMES, N_BINS = 150, 513


def complex_noise(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)


def matrices(rows):
    """(..., 4, n_bins) -> (..., n_bins, 2, 2)."""
    left, right, real, imag = np.moveaxis(rows.astype(float), -2, 0)
    return np.stack([left, real + 1j * imag, real - 1j * imag, right], -1).reshape(
        *left.shape, 2, 2
    )


@pytest.fixture
def model():
    """A moving source between two nodes and a still one, with their diagonals D and their bins."""
    rng = np.random.default_rng(0)
    ears = [1 + 0.3 * complex_noise(rng, 2, n, N_BINS) for n in (N_FRAMES, 1)]
    corrections = [
        sum(outer_products(complex_noise(rng, 2, n, N_BINS)) for _ in range(4)) / 8 for n in (2, 1)
    ]
    places = [np.linspace(0, 1, N_FRAMES), np.zeros(N_FRAMES)]
    field = Field.of([outer_products(each) for each in ears], places, corrections)
    return (
        field,
        [each.transpose(1, 2, 0) for each in ears],
        complex_noise(rng, 2, N_FRAMES, N_BINS),
    )


def test_covariances_are_steered_corrections(model):
    field, ears, _ = model
    late = np.linspace(0, 1, N_FRAMES)[:, None, None, None]
    correction = (1 - late) * matrices(field.correction[0]) + late * matrices(field.correction[1])
    expected = ears[0][..., :, None] * correction * ears[0][..., None, :].conj()
    np.testing.assert_allclose(matrices(field.covariances()[0]), expected, atol=1e-4)


def test_the_gaussian_model_gives_the_posterior_and_the_geometric_mean(model):
    field, ears, spectra = model
    variance = np.random.default_rng(1).uniform(0.2, 2, (2, N_FRAMES, N_BINS)).astype(np.float32)
    spatial, before = matrices(field.covariances()), matrices(field.correction[2, :, 7:8])[0]
    inverse = np.linalg.inv((variance[..., None, None] * spatial).sum(0))
    y = inverse @ spectra.transpose(1, 2, 0)[..., None]
    gaussian = LocalGaussian(spectra, 2)
    gaussian.update(field, variance, learn=True)

    heard = variance**2 * (y.conj().mT @ spatial @ y).real[..., 0, 0]
    left = variance * (1 - variance * np.trace(inverse @ spatial, axis1=-2, axis2=-1).real)
    np.testing.assert_allclose(gaussian.heard, heard, rtol=2e-3, atol=1e-4)
    np.testing.assert_allclose(
        gaussian.expected, np.maximum(heard + left, 1e-3 * variance), rtol=2e-3, atol=1e-3
    )

    steer, weight = np.diag(ears[1][0, 7]), variance[1, :, 7, None, None]
    a, b = (
        steer.conj() @ (weight * each).sum(0) @ steer
        for each in ((y @ y.conj().mT)[:, 7], inverse[:, 7])
    )
    mean = np.linalg.inv(b) @ sqrtm(b @ before @ a @ before)
    np.testing.assert_allclose(
        matrices(field.correction[2])[7], 2 * mean / np.trace(mean), atol=1e-3
    )


def test_masks_follow_the_angular_gaussian(model):
    field, ears, spectra = model
    masks = Masks(spectra, 2, DRY, 8000)
    prior = masks.share[..., None] + [0 * masks.weight, (1 - masks.weight) ** 2]
    scatter = masks.update(field, learn=True)

    z = spectra.transpose(1, 2, 0)[..., None]
    z, spatial = z / np.linalg.norm(z, axis=-2, keepdims=True), matrices(field.covariances())
    quadratic = (z.conj().mT @ np.linalg.inv(spatial) @ z).real[..., 0, 0]
    posterior = prior / (np.linalg.det(spatial).real * quadratic**2)
    posterior /= posterior.sum(0)
    np.testing.assert_allclose(masks.posterior, posterior, atol=2e-3)
    unsteered = z / ears[1][..., None]
    weight = (posterior[1] * masks.weight / quadratic[1])[..., None, None]
    np.testing.assert_allclose(
        matrices(scatter[2]),
        (weight * unsteered @ unsteered.conj().mT).sum(0),
        rtol=5e-3,
        atol=5e-3,
    )


def test_steering_is_the_heads_own_interpolation():
    head, lateral, polar = (
        hrtf.builtin(),
        np.array([-71.3, 0, 12.4, 55]),
        np.array([3.0, 0, 167, 41]),
    )
    ears = head.response(*hrtf.from_lateral_polar(lateral, polar), 1024).transpose(1, 0, 2)
    expected = outer_products(ears / np.linalg.norm(ears, axis=0) * 2**0.5)
    np.testing.assert_allclose(
        exact_steering(head, lateral, polar, 1024)[..., :470], expected[..., :470], atol=2e-3
    )


def test_cue_densities_integrate_to_one_and_evidence_sums_their_ratios():
    # White noise at two ears is uniform on the sphere, so the mean density is the integral.
    cues = find_cues(np.random.default_rng(0).normal(size=(2, 160_000)).astype(np.float32), 8000)
    steering = RoughHead.of(hrtf.builtin()).steering(np.array([-40.0, 0, 25]), FRAMES.size)
    models = direction_models(steering, np.full(257, 0.7), 0.1)
    densities = np.stack([density(cues, models, np.full(len(cues.bin), d)) for d in range(3)])
    np.testing.assert_allclose(densities.mean((1, 2)), 1, atol=0.04)
    terms = cues.weight * (cues.weight >= 0.05) * np.log(0.75 + 0.25 * densities[1:] / densities[0])
    found = evidence(cues, models, densities[0], np.ones(len(cues.bin), np.intp), 2)
    np.testing.assert_allclose(found, terms.sum(2).T, atol=0.2)


@given(st.integers(0, 999))
def test_the_best_path_beats_every_other(seed):
    support = (np.random.default_rng(seed).random((4, 7)) ** 3).astype(np.float32)

    def score(path):
        best = -np.inf
        for entry in range(path[0] - 6, path[0] + 1):
            speeds = np.array([entry, *np.diff(path)])
            heard, size = support[range(4), path], np.abs(speeds)
            unheard = paths._UNHEARD * size + paths._UNHEARD_FAST * np.maximum(
                size - paths.WALKING, 0
            )
            changes = [
                paths._LURCH if abs(b - a) > 1 else paths._NUDGE * abs(b - a)
                for a, b in pairwise(speeds)
            ]
            best = max(
                best,
                (heard - paths._MOVING * size - unheard * np.maximum(1 - 2 * heard, 0)).sum()
                - sum(changes),
            )
        return best

    path, found = paths.best_path(support, np.zeros(4, np.intp))
    assert found == pytest.approx(score(path), abs=1e-4)
    rivals = np.random.default_rng(seed).permutation(list(product(range(7), repeat=4)))[:60]
    assert all(score(rival) <= found + 1e-4 for rival in (*rivals, support.argmax(1)))


@given(st.integers(0, 999), st.integers(2, 5), st.integers(6, 30))
def test_banded_systems_are_solved_as_scipy_does(seed, width, size):
    rng = np.random.default_rng(seed)
    bands, values = rng.uniform(-1, 1, (width, size)), rng.normal(size=size)
    bands[0] += 2 * width
    expected = solveh_banded(bands, values, lower=True)
    solve_banded(bands, values)
    np.testing.assert_allclose(values, expected, atol=1e-10)


def test_the_perceptrons_inputs_are_shifted_planes_against_the_mixture():
    rng = np.random.default_rng(0)
    planes = rng.normal(size=(len(blend.PLANES), 12, 20)).astype(np.float32)
    mixture = rng.normal(size=(12, 20)).astype(np.float32)
    inputs = blend.inputs(planes, mixture, slice(0, 12)).reshape(-1, 12, 20)[:, 4:8, 2:18]
    for found, (plane, later, higher) in zip(inputs[:-1], blend._TAPS, strict=True):
        shifted = np.roll(planes[plane], (-later, -higher), (0, 1))
        expected = 0.3 * (shifted - mixture) + 0.6 if plane < blend._N_POWERS else shifted
        np.testing.assert_allclose(found, expected[4:8, 2:18], atol=1e-5)


def test_masked_harmonics_are_filled_in_from_the_pitch():
    hz = DRY.frames.frequencies_hz
    ripple, trust = 2 * np.cos(2 * np.pi * hz / 187.5) - 1.5, (hz < 500) | (hz > 900)
    filled = harmonic_ripple((ripple * trust)[None].astype(np.float32), trust[None], DRY.frames)[0]
    assert np.corrcoef(filled[~trust], ripple[~trust])[0, 1] > 0.9


@given(
    st.sampled_from([Stft(1024, 512), Stft(3072, 768), Stft(400, 200, 1.0)]), st.integers(1, 9000)
)
def test_the_stft_inverts(frames, length):
    samples = np.random.default_rng(length).normal(size=(2, length)).astype(np.float32)
    np.testing.assert_allclose(
        frames.synthesise(frames.analyse(samples), length), samples, atol=1e-4
    )
