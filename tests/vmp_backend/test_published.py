"""Training, pruning and model averaging."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from vmp_backend import ModelError
from vmp_backend.nodes.algonquin import Algonquin
from vmp_backend.nodes.protocol import Gaussian
from vmp_backend.nodes.scale_sum import ScaleSum
from vmp_backend.published import averaging
from vmp_backend.published.mixture import GaussianMixture, pruning_gain
from vmp_backend.published.training import pass_messages, train_mixture

MEANS = np.array([[-4.0, 0, 3], [3, 1, -3]])
each_node = pytest.mark.parametrize("node", [Algonquin(), ScaleSum()], ids=["algonquin", "scale"])


def log_powers(n_frames, spread):
    rng = np.random.default_rng(0)
    return rng.normal(MEANS[(rng.random(n_frames) < 0.25).astype(int)], spread)


def mixture(rng, n_components, n_bins=6):
    shape = (n_components, n_bins)
    parts = rng.normal(0, 3, shape), np.full(shape, 4), rng.uniform(20, 80, n_components)
    return GaussianMixture(*(part.astype(np.float32) for part in parts))


def draw(rng, source, n_frames):
    return np.exp(rng.normal(source.mean[rng.integers(len(source.mean), size=n_frames)], 0.5))


def test_algonquin_training_recovers_the_mixture():
    found = train_mixture(np.exp(log_powers(4000, 0.5), dtype=np.float32), Algonquin(), 2)
    order = np.argsort(found.mean[:, 0])
    np.testing.assert_allclose(found.mean[order], MEANS, atol=0.06)
    np.testing.assert_allclose(found.precision, 4, rtol=0.15)
    np.testing.assert_allclose(found.concentration[order] / 4002, [0.75, 0.25], atol=0.02)


def test_scale_sum_training_looks_past_the_scatter_of_single_bins():
    power = np.exp(log_powers(4000, 0.3)) * np.random.default_rng(1).exponential(size=(4000, 3))
    found = train_mixture(power.astype(np.float32), ScaleSum(), 2)
    # The log powers themselves average 0.58 too low, with a variance of 1.7.
    np.testing.assert_allclose(found.mean[np.argsort(found.mean[:, 0])], MEANS, atol=0.35)
    assert (1 / found.precision).max() < 0.8


def test_one_component_has_the_conjugate_posterior():
    data = np.array([[1.0], [2.0], [6.0]], np.float32)
    found = pass_messages(data, Algonquin(prior_strength=1e9), np.zeros((1, 1)), np.ones((1, 1)))
    assert (found.mean.item(), found.concentration.item()) == pytest.approx((9 / 4, 4))


@given(st.lists(st.floats(0, 50), min_size=2, max_size=6))
def test_pruning_gain_is_the_ratio_of_beta_functions(counts):
    def log_beta(alpha):
        return special.gammaln(alpha).sum() - special.gammaln(alpha.sum())

    counts, prior = np.array(counts), np.ones(len(counts))
    for index, gain in enumerate(pruning_gain(prior + counts)):
        reduced = np.where(np.arange(len(counts)) == index, 0.001, 1)
        exact = log_beta(reduced + counts) - log_beta(reduced)
        assert gain == pytest.approx(exact - log_beta(prior + counts) + log_beta(prior), abs=1e-4)


def test_a_component_without_data_is_pruned():
    means = np.vstack([MEANS, np.full(3, 20)])
    found = pass_messages(log_powers(500, 0.5), Algonquin(), means, np.ones_like(means))
    np.testing.assert_allclose(found.pruned().mean, MEANS, atol=0.15)


@each_node
def test_averaging_equals_a_plain_loop_over_combinations(node):
    rng = np.random.default_rng(0)
    sources = [mixture(rng, count, n_bins=2) for count in (3, 2, 2)]
    power = sum(draw(rng, source, 5) for source in sources).astype(np.float32)
    scores, shares = [], []
    for picks in product(range(3), range(2), range(2)):
        pairs = list(zip(sources, picks, strict=True))
        priors = [Gaussian(s.mean[pick], s.precision[pick]) for s, pick in pairs]
        beliefs = averaging.infer(node.observe(power), priors, node)
        cost = node.energy(node.observe(power), beliefs)
        for belief, prior in zip(beliefs, priors, strict=True):
            cost -= stats.norm(0, belief.precision**-0.5).entropy()
            cost -= stats.norm(prior.mean, 0.5).logpdf(belief.mean) - 2 / belief.precision
        scores.append(sum(s.log_weights[pick] for s, pick in pairs) - cost.sum(axis=1))
        shares.append(special.softmax([belief.mean for belief in beliefs], axis=0))
    found = averaging.average_models(power, sources, node)
    expected = np.einsum("ct,cktf->ktf", special.softmax(scores, axis=0), shares)
    np.testing.assert_allclose(found.shares, expected, atol=1e-4)
    assert found.free_energy == pytest.approx(-special.logsumexp(scores, axis=0).sum(), abs=1e-2)


def test_the_beam_stands_in_for_all_combinations(monkeypatch):
    rng = np.random.default_rng(0)
    sources = [mixture(rng, count, n_bins=17) for count in (12, 12, 4)]
    power = sum(draw(rng, source, 30) for source in sources).astype(np.float32)
    assert averaging.shortlist(power, sources).shape == (3, 30, 64)
    beam = averaging.average_models(power, sources, ScaleSum()).shares
    monkeypatch.setattr(averaging, "MAX_COMBINATIONS", 1000)
    assert np.abs(beam - averaging.average_models(power, sources, ScaleSum()).shares).mean() < 0.01


def test_no_frame_depends_on_later_ones_and_the_precision_follows_the_noise():
    rng = np.random.default_rng(0)
    sources, node = [mixture(rng, 2), mixture(rng, 1)], Algonquin(shape=10)
    clean = sum(draw(rng, source, 1500) for source in sources).astype(np.float32)
    noisy = clean * rng.lognormal(0, 1.5, clean.shape).astype(np.float32)
    whole = averaging.average_models(noisy, sources, node)
    start = averaging.average_models(noisy[:700], sources, node)
    np.testing.assert_allclose(start.shares, whole.shares[:, :700], atol=1e-5)
    assert whole.node.precision < averaging.average_models(clean, sources, node).node.precision / 2


def test_unusable_input_is_named():
    source, power = mixture(np.random.default_rng(0), 2), np.ones((3, 5), np.float32)
    with pytest.raises(ModelError, match=r"5 bins.*\[6\]"):
        averaging.average_models(power, [source], ScaleSum())
    with pytest.raises(ModelError, match="3 frames"):
        train_mixture(power, ScaleSum(), 4)
    with pytest.raises(ModelError, match="precision"):
        GaussianMixture(source.mean, source.precision * np.nan, source.concentration)
