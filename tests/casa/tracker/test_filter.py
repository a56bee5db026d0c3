import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casa.particles.random import make_key
from casa.tracker.particle_filter import ParticleFilter
from vmp_backend.adaptive.chain import MarkovChain


def small_model(seed, n_frames=40, sizes=(3, 7)):
    rng = np.random.default_rng(seed)
    outer, inner = (
        MarkovChain.of(rng.random(n), rng.random((n, n)) ** 4 + np.eye(n)) for n in sizes
    )
    return rng.normal(0, 1.5, (n_frames, *sizes)).astype(np.float32), outer, inner


def exact(log_likelihood, outer, inner):
    """The forward and the forward-backward algorithm on the joint state."""
    transitions = np.kron(outer.forward, inner.forward).astype(float)
    likelihood = np.exp(log_likelihood.reshape(len(log_likelihood), -1).astype(float))
    forward, predicted = [], np.kron(outer.weights, inner.weights)
    for frame in likelihood:
        forward.append(predicted * frame / (predicted @ frame))
        predicted = forward[-1] @ transitions
    smoothed, future = [], np.ones(len(transitions))
    for belief, frame in zip(forward[::-1], likelihood[::-1], strict=True):
        smoothed.insert(0, belief * future / (belief @ future))
        future = transitions @ (future * frame)
    return np.reshape(forward, log_likelihood.shape), np.reshape(smoothed, log_likelihood.shape)


def distance(first, second):
    return np.abs(first - second).sum((1, 2)).mean() / 2


@pytest.mark.parametrize(("particles", "tolerance"), [(64, 0.06), (20_000, 0.001)])
def test_filter_and_smoother_agree_with_the_exact_algorithms(particles, tolerance):
    model = small_model(0)
    forward, smoothed = exact(*model)
    assert distance(forward, smoothed) > 0.15
    tracker = ParticleFilter(*model[1:], particles, make_key(1))
    assert distance(tracker.step(tracker.start(), model[0])[1].posterior, forward) < tolerance
    assert distance(tracker.smooth(model[0]), smoothed) < 2 * tolerance


@given(st.lists(st.integers(0, 40), max_size=8).map(sorted))
def test_the_forward_pass_does_not_depend_on_how_frames_are_cut(cuts):
    log_likelihood, *chains = small_model(1)
    tracker = ParticleFilter(*chains, 16, make_key(0))
    state, pieces = tracker.start(), []
    end, whole = tracker.step(state, log_likelihood)
    for frames in np.split(log_likelihood, cuts):
        state, filtered = tracker.step(state, frames)
        pieces.append(filtered.posterior)
    np.testing.assert_array_equal(np.concatenate(pieces), whole.posterior)
    np.testing.assert_array_equal(state.prediction, end.prediction)


@given(st.integers(0, 999), st.integers(1, 50), st.floats(0.1, 1e4))
def test_beliefs_are_distributions_however_sharp_the_evidence(seed, particles, sharpness):
    log_likelihood, *chains = small_model(seed, n_frames=12)
    belief = ParticleFilter(*chains, particles, make_key(seed)).smooth(
        log_likelihood * np.float32(sharpness)
    )
    assert belief.min() >= 0
    np.testing.assert_allclose(belief.sum((1, 2)), 1, rtol=1e-4)
