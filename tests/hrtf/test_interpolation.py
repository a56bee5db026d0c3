import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

import hrtf
from hrtf.triangles import Mesh

GRID = np.mgrid[-180:180:15, -60:61:20].reshape(2, -1)


def scattered(count, seed):
    vectors = np.random.default_rng(seed).normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@given(st.floats(-180, 180), st.floats(-90, 90))
def test_angles_survive_the_round_trips(azimuth, elevation):
    vector = hrtf.unit_vectors(azimuth, elevation)
    there = hrtf.from_lateral_polar(*hrtf.lateral_polar(azimuth, elevation))
    assert hrtf.angle_between_deg(vector, hrtf.unit_vectors(*there)) < 1e-6
    assert np.allclose(hrtf.unit_vectors(*hrtf.azimuth_elevation(3 * vector)), vector)


def test_conventions():
    assert np.allclose(hrtf.unit_vectors([0, 90, 0], [0, 0, 90]), np.eye(3))
    assert np.allclose(hrtf.lateral_polar([150, 0], [0, 40]), [[30, 0], [180, 40]])
    assert hrtf.wrap_deg(270) == -90


def test_triangles_are_the_faces_of_the_convex_hull():
    measured, wanted = scattered(400, 0), scattered(2000, 1)
    rows, weights = Mesh(measured).surrounding(wanted)
    assert set(map(frozenset, rows)) <= set(map(frozenset, ConvexHull(measured).simplices))
    blend = np.einsum("nk,nkc->nc", weights, measured[rows])
    assert np.abs(np.cross(blend, wanted)).max() < 1e-5


@given(st.integers(1, 40), st.integers(0, 1000), st.booleans())
def test_any_set_covers_the_whole_sphere(count, seed, on_a_grid):
    measured = (
        hrtf.unit_vectors(*GRID[:, seed % 100 :][:, :count])
        if on_a_grid
        else scattered(count, seed)
    )
    rows, weights = Mesh(measured).surrounding(np.r_[measured, scattered(100, seed + 1)])
    assert (weights >= 0).all() and np.allclose(weights.sum(1), 1)
    assert np.allclose((weights * (rows == np.arange(len(rows))[:, None])).sum(1)[:count], 1)


def test_a_regular_grid_has_no_jumps():
    turn = np.linspace(0, 1, 20000)
    measured = hrtf.unit_vectors(*GRID)
    rows, weights = Mesh(measured).surrounding(hrtf.unit_vectors(400 * turn, 100 * turn - 50))
    values = np.random.default_rng(0).random(len(measured))
    assert np.abs(np.diff((weights * values[rows]).sum(1))).max() < 0.005


def test_a_measured_ring_is_linear_between_neighbours():
    head = hrtf.builtin()
    azimuth = np.arange(-179.3, 180, 7)
    rows, weights = head.weights(azimuth, 0)
    assert np.abs(head.elevation_deg[rows[weights > 0]]).max() < 1e-6
    offsets = hrtf.wrap_deg(head.azimuth_deg[rows] - azimuth[:, None])
    assert np.abs(offsets[weights > 0]).max() < 5
    assert np.abs((weights * offsets).sum(1)).max() < 0.01


@pytest.mark.parametrize("size", [64, 511, 1024])
def test_measured_directions_give_their_own_spectra(size):
    head, rows = hrtf.builtin(), slice(None, None, 37)
    taps = np.arange(head.impulse_responses.shape[-1])
    exact = head.impulse_responses[rows] @ np.exp(
        -2j * np.pi * np.outer(taps, np.fft.rfftfreq(size))
    )
    response = head.response(head.azimuth_deg[rows], head.elevation_deg[rows], size)
    assert response.dtype == np.complex64
    assert np.abs(response - exact).max() < 1e-4 * np.abs(exact).max()


def test_delay_is_interpolated_apart_from_shape(write_sofa, ears):
    measured = hrtf.unit_vectors(*GRID)
    head = hrtf.load(write_sofa(ears(measured, 48000), measured))
    azimuth, elevation = np.arange(-173.0, 180, 23), np.linspace(-50, 50, 16)
    left, right = head.response(azimuth, elevation, 256)[..., :100].transpose(1, 0, 2)
    exact = np.fft.rfft(ears(hrtf.unit_vectors(azimuth, elevation), 48000), 768)[..., :100]
    ratio = left / right / (exact[:, 0] / exact[:, 1])
    assert np.abs(20 * np.log10(np.abs(ratio))).max() < 0.3
    assert np.abs(np.angle(ratio[:, 16])).max() < 0.12  # 1 kHz: 20 microseconds


def test_interaural_ratio_matches_plain_resampling(write_sofa, ears):
    measured = hrtf.unit_vectors(*GRID)
    responses = ears(measured, 44100, 200)
    responses += 0.03 * np.random.default_rng(0).normal(size=responses.shape)
    head = hrtf.load(write_sofa(responses, measured, 44100))
    padded = np.pad(responses[::20], ((0, 0), (0, 0), (500, 500)))
    plain = np.fft.rfft([soxr.resample(pair.T, 44100, 16000).T for pair in padded], 1024)[..., :470]
    ours = head.response(*GRID[:, ::20], 1024)[..., :470]
    leak = np.abs(plain[:, 0] * ours[:, 1] - plain[:, 1] * ours[:, 0]) ** 2
    leak /= np.sum(np.abs(plain) ** 2, 1) * np.sum(np.abs(ours) ** 2, 1)
    assert 10 * np.log10(leak.mean()) < -45


def test_unmeasured_regions_keep_the_time_difference_of_their_side(write_sofa, ears):
    front = hrtf.unit_vectors(np.arange(-90, 91, 5), 0)
    head = hrtf.load(write_sofa(ears(front, 48000), front))
    wanted = scattered(500, 2)
    rows, weights = head.weights(*hrtf.azimuth_elevation(wanted))
    lead_ms = (weights * np.diff(head.delay)[rows, 0]).sum(1) / 16
    assert head.horizontal_only
    assert np.abs(lead_ms - 0.7 * wanted[:, 1]).max() < 0.06
    assert np.allclose(head.gap_deg([2, 180], [0, 0]), [2, 90])


def test_a_direction_that_is_not_a_number_is_refused():
    with pytest.raises(hrtf.HeadError, match="finite"):
        hrtf.builtin().response(np.nan, 0, 64)
