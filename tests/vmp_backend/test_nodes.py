"""Messages and energies against quadrature, scipy and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

from vmp_backend.nodes.algonquin import Algonquin
from vmp_backend.nodes.protocol import Gaussian, shares_and_total
from vmp_backend.nodes.scale_sum import ScaleSum, linear_form, slope_and_curvature
from vmp_backend.published.averaging import divergence, infer

means = st.lists(st.floats(-3, 3), min_size=1, max_size=3)
log_powers = st.floats(-3, 3)


def gaussians(values, precision):
    return [Gaussian(np.float64(value), np.float64(precision)) for value in values]


def quadrature(beliefs, order=30):
    """The total power at each point of a Gauss-Hermite product rule, and the weights."""
    points, weights = np.polynomial.hermite_e.hermegauss(order)
    grids = np.meshgrid(*(b.mean + points / np.sqrt(b.precision) for b in beliefs))
    mass = np.prod(np.meshgrid(*[weights / weights.sum()] * len(beliefs)), axis=0)
    return np.exp(grids).sum(axis=0), mass


def scale_sum_density(power, total):
    return -np.log(np.pi * total) - power / total


@given(means, st.floats(-1, 1))
def test_algonquin_energy_matches_quadrature_for_narrow_beliefs(values, miss):
    beliefs, observed = gaussians(values, 400), special.logsumexp(values) + miss
    total, mass = quadrature(beliefs)
    exact = -(mass * stats.norm.logpdf(observed, np.log(total), 10**-0.5)).sum()
    assert Algonquin().energy(observed, beliefs) == pytest.approx(exact, abs=0.01)


def test_algonquin_energy_of_one_source_is_exact_with_an_uncertain_precision():
    belief = stats.gamma(3, scale=4 / 3)
    squared_error = (1.5 - 0.5) ** 2 + 1 / 2 + 0.25
    exact = belief.expect(lambda g: (np.log(2 * np.pi / g) + g * squared_error) / 2)
    found = Algonquin(precision=4, shape=3).energy(1.5, gaussians([0.5], 2), variance=0.25)
    assert found == pytest.approx(exact)


@given(means, log_powers)
def test_scale_sum_energy_matches_quadrature_for_narrow_beliefs(values, excess):
    beliefs, power = gaussians(values, 400), np.exp(special.logsumexp(values) + excess)
    total, mass = quadrature(beliefs)
    exact = -(mass * scale_sum_density(power, total)).sum()
    assert ScaleSum().energy(power, beliefs) == pytest.approx(exact, rel=1e-3, abs=2e-3)


@given(log_powers, log_powers, log_powers)
def test_scale_sum_message_has_the_slope_and_curvature_of_the_density(own, other, observed):
    power, step = np.exp(observed), 1e-4
    below, at, above = (
        scale_sum_density(power, np.exp(own + offset) + np.exp(other))
        for offset in (-step, 0, step)
    )
    (share, _), total = shares_and_total(gaussians([own, other], 1))
    slope, curvature = slope_and_curvature(share, power / total)
    assert slope == pytest.approx((above - below) / (2 * step), abs=1e-4)
    assert curvature == pytest.approx((2 * at - above - below) / step**2, abs=1e-3)


def test_algonquin_update_is_the_prior_times_the_message():
    prior, mean, share, total, observed = gaussians([0.3], 2)[0], -0.2, 0.4, 2.0, 1.1
    message = stats.norm(mean + (observed - np.log(total)) / share, (10 * share**2) ** -0.5)
    grid = np.linspace(-10, 10, 20_001)
    product = message.pdf(grid) * stats.norm.pdf(grid, prior.mean, prior.precision**-0.5)
    centre = np.average(grid, weights=product)
    belief = Algonquin().update(observed, prior, mean, share, total)
    assert belief.mean == pytest.approx(centre)
    assert 1 / belief.precision == pytest.approx(np.average((grid - centre) ** 2, weights=product))


def test_messages_to_the_observation():
    beliefs = gaussians(np.log([1, 2, 5]), 3)
    assert Algonquin().predict(beliefs) == pytest.approx((np.log(8), 10))
    assert ScaleSum().predict(beliefs) == pytest.approx(8)


NODES = {
    "algonquin": (Algonquin(), lambda p, t: stats.norm.logpdf(np.log(p), np.log(t), 10**-0.5)),
    "scale-sum": (ScaleSum(), scale_sum_density),
}


@pytest.mark.parametrize("name", NODES)
@pytest.mark.parametrize("values", [[0.5], [0.0, -1.0], [0.5, -0.5, -2.0]])
def test_beliefs_settle_at_the_posterior_mode(name, values):
    (node, density), power, priors = NODES[name], 6.0, gaussians(values, 1.5)
    mode = optimize.minimize(
        lambda s: 0.75 * np.square(s - values).sum() - density(power, np.exp(s).sum()), values
    ).x
    beliefs = infer(node.observe(power), priors, node, sweeps=200)
    assert [belief.mean for belief in beliefs] == pytest.approx(mode, abs=1e-3)


@pytest.mark.parametrize(("name", "tolerance"), [("algonquin", 0.35), ("scale-sum", 0.1)])
def test_free_energy_is_near_the_negative_log_evidence(name, tolerance):
    (node, density), rng, errors = NODES[name], np.random.default_rng(0), []
    for _ in range(40):
        values = rng.normal(0, 2, 2)
        priors, power = gaussians(values, 2), np.exp(values).sum() * rng.lognormal(0, 0.7)
        total, mass = quadrature(priors, order=120)
        beliefs = infer(node.observe(power), priors, node)
        found = node.energy(node.observe(power), beliefs) + sum(map(divergence, beliefs, priors))
        errors.append(found + special.logsumexp(density(power, total), b=mass))
    assert np.abs(errors).mean() < tolerance


def test_a_source_far_below_the_others_keeps_its_prior():
    priors = [Gaussian(np.float32(mean), np.float32(1)) for mean in (0, -120)]
    for node, _ in NODES.values():
        assert infer(node.observe(np.float32(3)), priors, node)[1] == pytest.approx((-120, 1))


def test_learning_the_precision_is_the_conjugate_update():
    prior, beliefs = Algonquin(precision=10, shape=4), gaussians([0, 0], 5)
    observed = np.random.default_rng(0).normal(np.log(2), 0.5, 50)
    learned = prior.learn(prior.energy(observed, beliefs).mean(), len(observed))
    rate = 4 / 10 + (np.square(observed - np.log(2)) + 2 * 0.25 / 5).sum() / 2
    assert (learned.shape, learned.precision) == pytest.approx((29, 29 / rate))

    before, after = stats.gamma(4, scale=10 / 4), stats.gamma(29, scale=1 / rate)
    exact, _ = integrate.quad(lambda g: after.pdf(g) * (after.logpdf(g) - before.logpdf(g)), 0, 30)
    assert learned.divergence(prior) == pytest.approx(exact)
    assert Algonquin().learn(5.0, 100) == Algonquin()


def test_linear_form_is_the_density_of_whole_frames():
    power, totals = np.random.default_rng(0).exponential(size=(2, 3, 5))
    slopes, offsets = linear_form(totals)
    exact = scale_sum_density(power[:, None], totals).sum(axis=2) + 5 * np.log(np.pi)
    np.testing.assert_allclose(power @ slopes + offsets, exact)
