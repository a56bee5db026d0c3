"""The tracker's kernels against plain matrix algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag, sqrtm

import hrtf
from casa.errors import CasaError
from casa.filterbanks.stft import Stft
from casa.models.weights import save_weights
from casa.tracker.evidence.cues import FRAMES, find_cues
from casa.tracker.evidence.densities import density, direction_models, evidence
from casa.tracker.evidence.harmonics import harmonic_ripple
from casa.tracker.hermitian import outer_products
from casa.tracker.spatial import gauss_newton
from casa.tracker.spatial.acoustics import Acoustics
from casa.tracker.spatial.cacgmm import UnitBins, e_step, even_shares
from casa.tracker.spatial.covariances import SpatialCovariances
from casa.tracker.spatial.guide import Guide
from casa.tracker.spatial.local_gaussian import infer, real_parts
from casa.tracker.spatial.steering import SmoothedHrtf, measured_steering
from casa.tracker.spectral import perceptrons

N_FRAMES, N_BINS = 150, 513
DRY = Acoustics(0.0, Stft(1024, 512))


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
    covariances = SpatialCovariances.of(
        [outer_products(each) for each in ears], places, corrections
    )
    return (
        covariances,
        [each.transpose(1, 2, 0) for each in ears],
        complex_noise(rng, 2, N_FRAMES, N_BINS),
    )


def test_covariances_are_steered_corrections(model):
    covariances, ears, _ = model
    late = np.linspace(0, 1, N_FRAMES)[:, None, None, None]
    correction = (1 - late) * matrices(covariances.correction[0]) + late * matrices(
        covariances.correction[1]
    )
    expected = ears[0][..., :, None] * correction * ears[0][..., None, :].conj()
    np.testing.assert_allclose(matrices(covariances.matrices()[0]), expected, atol=1e-4)


def test_the_gaussian_model_gives_the_posterior_and_the_geometric_mean(model):
    covariances, ears, spectra = model
    variance = np.random.default_rng(1).uniform(0.2, 2, (2, N_FRAMES, N_BINS)).astype(np.float32)
    spatial, before = (
        matrices(covariances.matrices()),
        matrices(covariances.correction[2, :, 7:8])[0],
    )
    inverse = np.linalg.inv((variance[..., None, None] * spatial).sum(0))
    y = inverse @ spectra.transpose(1, 2, 0)[..., None]
    gaussian, learned = infer(real_parts(spectra), covariances, variance, learn=True)
    np.testing.assert_array_equal(matrices(covariances.correction[2])[7], before)

    wiener = variance**2 * (y.conj().mT @ spatial @ y).real[..., 0, 0]
    left = variance * (1 - variance * np.trace(inverse @ spatial, axis1=-2, axis2=-1).real)
    np.testing.assert_allclose(gaussian.wiener, wiener, rtol=2e-3, atol=1e-4)
    np.testing.assert_allclose(
        gaussian.expected, np.maximum(wiener + left, 1e-3 * variance), rtol=2e-3, atol=1e-3
    )

    steer, weight = np.diag(ears[1][0, 7]), variance[1, :, 7, None, None]
    a, b = (
        steer.conj() @ (weight * each).sum(0) @ steer
        for each in ((y @ y.conj().mT)[:, 7], inverse[:, 7])
    )
    mean = np.linalg.inv(b) @ sqrtm(b @ before @ a @ before)
    np.testing.assert_allclose(
        matrices(learned.correction[2])[7], 2 * mean / np.trace(mean), atol=1e-3
    )


def test_masks_follow_the_angular_gaussian(model):
    covariances, ears, spectra = model
    speech = np.random.default_rng(1).random((N_FRAMES, N_BINS), np.float32)
    heard = np.ones((1, N_FRAMES), np.float32)
    bins = UnitBins.of(spectra, Guide(speech, speech, heard, heard), DRY, 8000)
    prior = even_shares(bins, 2)[..., None] + [0 * bins.quiet, bins.quiet]
    classes = e_step(bins, covariances, even_shares(bins, 2), scatter=True)

    z = spectra.transpose(1, 2, 0)[..., None]
    z, spatial = z / np.linalg.norm(z, axis=-2, keepdims=True), matrices(covariances.matrices())
    quadratic = (z.conj().mT @ np.linalg.inv(spatial) @ z).real[..., 0, 0]
    posterior = prior / (np.linalg.det(spatial).real * quadratic**2)
    posterior /= posterior.sum(0)
    np.testing.assert_allclose(classes.masks, posterior, atol=2e-3)
    unsteered = z / ears[1][..., None]
    weight = (posterior[1] * bins.weight / quadratic[1])[..., None, None]
    np.testing.assert_allclose(
        matrices(classes.scatter[2]),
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
        measured_steering(head, lateral, polar, 1024)[..., :470], expected[..., :470], atol=2e-3
    )


def test_cue_densities_integrate_to_one_and_evidence_sums_their_ratios():
    # White noise at two ears is uniform on the sphere, so the mean density is the integral.
    noise = np.random.default_rng(0).normal(size=(2, 160_000)).astype(np.float32)
    cues = find_cues(noise, np.ones((FRAMES.count_frames(160_000), 257), np.float32), 8000)
    steering = SmoothedHrtf.of(hrtf.builtin()).steering(np.array([-40.0, 0, 25]), FRAMES.size)
    models = direction_models(steering, np.full(257, 0.7), 0.1)
    densities = np.stack([density(cues, models, np.full(len(cues.bin), d)) for d in range(3)])
    np.testing.assert_allclose(densities.mean((1, 2)), 1, atol=0.04)
    terms = cues.weight * (cues.weight >= 0.05) * np.log(0.75 + 0.25 * densities[1:] / densities[0])
    found = evidence(cues, models, densities[0], np.ones(len(cues.bin), np.intp), 2)
    np.testing.assert_allclose(found, terms.sum(2).T, atol=0.2)


@given(st.integers(0, 999), st.integers(1, 2), st.integers(3, 30))
def test_the_smoothest_angles_solve_the_dense_normal_equations(seed, n, n_frames):
    rng = np.random.default_rng(seed)
    roots, target, start = (rng.normal(size=(n_frames, *s)) for s in ((n, 3), (n,), (n,)))
    curvature, angles = roots @ roots.mT, start.ravel()
    for _ in range(3):
        system = block_diag(*curvature)
        for order, stiff in enumerate((gauss_newton._STIFF_SPEED, gauss_newton._STIFF_TURN), 1):
            change = np.kron(np.diff(np.eye(n_frames), order, axis=0), np.eye(n))
            softening = 1 + np.abs(change @ angles) / gauss_newton._TYPICAL_TURN
            system += change.T * (np.resize(stiff[:n], len(change)) / softening) @ change
        angles = np.linalg.solve(system, target.ravel())
    found = gauss_newton.smoothest_angles(curvature, target, start)
    np.testing.assert_allclose(found.ravel(), angles, atol=1e-8)


def test_the_perceptrons_inputs_are_shifted_planes_against_the_mixture():
    rng = np.random.default_rng(0)
    planes = rng.normal(size=(len(perceptrons.PLANES), 12, 20)).astype(np.float32)
    mixture = rng.normal(size=(12, 20)).astype(np.float32)
    inputs = perceptrons.inputs(planes, mixture, slice(0, 12)).reshape(-1, 12, 20)[:, 4:8, 2:18]
    for found, (plane, later, higher) in zip(inputs[:-1], perceptrons._TAPS, strict=True):
        shifted = np.roll(planes[plane], (-later, -higher), (0, 1))
        expected = 0.3 * (shifted - mixture) + 0.6 if plane < perceptrons._N_POWERS else shifted
        np.testing.assert_allclose(found, expected[4:8, 2:18], atol=1e-5)


def test_perceptrons_come_back_from_a_file_in_order_and_only_for_their_inputs(tmp_path):
    first, second = perceptrons.load_perceptrons()
    perceptrons.save_perceptrons(tmp_path / "turned.npz", [second, first, first])
    loaded = perceptrons.load_perceptrons(tmp_path / "turned.npz")
    for found, wanted in zip(loaded, [second, first, first], strict=True):
        assert all(map(np.array_equal, found.layers, wanted.layers))
    save_weights(tmp_path / "other.npz", perceptrons.INPUTS[::-1], {"0_0": first.layers[0]})
    with pytest.raises(CasaError, match="trained on the inputs"):
        perceptrons.load_perceptrons(tmp_path / "other.npz")


@pytest.mark.parametrize("n_bins", [1, 256, 700])
def test_a_perceptron_of_the_family_has_weights_that_are_linear_in_the_conditions(n_bins):
    rng, family = np.random.default_rng(0), perceptrons.load_perceptrons()[0]
    conditions = rng.normal(size=len(perceptrons.CONDITIONS)).astype(np.float32)
    values = inputs = rng.normal(size=(perceptrons.N_INPUTS, n_bins)).astype(np.float32)
    for depth, layer in enumerate(family.layers):
        values = np.einsum("c,coi,in->on", conditions, layer, values.clip(0) if depth else values)
    found = family.under(conditions).output(inputs)
    np.testing.assert_allclose(found, values[0], atol=1e-4 * abs(values).max())


def test_the_stored_outline_is_the_built_in_heads():
    stored, computed = SmoothedHrtf.of(None), SmoothedHrtf.of(hrtf.builtin())
    np.testing.assert_allclose(stored.lead, computed.lead, atol=1e-4)
    np.testing.assert_allclose(stored.log_ratio, computed.log_ratio, atol=1e-4)


def test_masked_harmonics_are_filled_in_from_the_pitch():
    hz = DRY.frames.frequencies_hz
    ripple, trust = 2 * np.cos(2 * np.pi * hz / 187.5) - 1.5, (hz < 500) | (hz > 900)
    filled = harmonic_ripple((ripple * trust)[None].astype(np.float32), trust[None], DRY.frames)[0]
    assert np.corrcoef(filled[~trust], ripple[~trust])[0, 1] > 0.9
