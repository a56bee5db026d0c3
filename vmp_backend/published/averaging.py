"""Separation by averaging over combinations of components. No frame depends on a later one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from vmp_backend.arrays import POWER_FLOOR, Floats, Labels, Mapper, log_sum_exp, pieces, softmax
from vmp_backend.errors import ModelError
from vmp_backend.nodes.protocol import Gaussian, Node, shares_and_total
from vmp_backend.published.mixture import GaussianMixture

SWEEPS = 10
MAX_COMBINATIONS = 64
_VALUES_AT_ONCE = 49_152  # The working arrays then stay in the cache.
_FRAMES_A_LESSON = 500  # The node learns after each run of so many frames.
_LEAST_POWER = 1e-30


@dataclass(frozen=True, slots=True, eq=False)
class Average:
    """What model averaging finds in a run of frames.

    Attributes
    ----------
    shares : (n_sources, n_frames, n_bins)
        Each source's Wiener gain.
    free_energy
        Of all frames together, in nats, with the divergence of what the node has learned.
    node
        The node after learning from these frames, for use on the next ones.
    """

    shares: Floats
    free_energy: float
    node: Node


def average_models(
    power: Floats, sources: Sequence[GaussianMixture], node: Node, mapper: Mapper = map
) -> Average:
    """Share the frames, (n_frames, n_bins), among sources that are at their true levels."""
    if {source.mean.shape[1] for source in sources} != {power.shape[1]}:
        raise ModelError(
            f"The frames have {power.shape[1]} bins, but the source models have "
            f"{[source.mean.shape[1] for source in sources]}."
        )
    width = min(prod(len(source.mean) for source in sources), MAX_COMBINATIONS) * power.shape[1]
    shares: list[Floats] = []
    free_energy, first = 0.0, node
    for lesson in (power[rows] for rows in pieces(len(power), _FRAMES_A_LESSON)):
        parts = [lesson[rows] for rows in pieces(len(lesson), max(1, _VALUES_AT_ONCE // width))]
        results = mapper(partial(_average, sources=sources, node=node), parts)
        found, energies, free_energies = zip(*results, strict=True)
        shares.extend(found)
        free_energy += sum(free_energies)
        node = node.learn(sum(energies) / lesson.size, lesson.size)
    return Average(np.hstack(shares), free_energy + node.divergence(first), node)


def infer(
    observed: Floats, priors: Sequence[Gaussian], node: Node, sweeps: int = SWEEPS
) -> list[Gaussian]:
    """Each source's belief. They are updated in turn: updates made together often oscillate."""
    beliefs = list(priors)
    powers = [np.exp(prior.mean) for prior in priors]
    for _ in range(sweeps):
        for index, prior in enumerate(priors):
            total = sum(powers[1:], powers[0] + _LEAST_POWER)
            share = powers[index] / total
            beliefs[index] = node.update(observed, prior, beliefs[index].mean, share, total)
            powers[index] = np.exp(beliefs[index].mean)
    return beliefs


def divergence(belief: Gaussian, prior: Gaussian) -> Floats:
    """KL divergence of a belief from its prior, bin by bin."""
    ratio = prior.precision / belief.precision
    return (prior.precision * np.square(belief.mean - prior.mean) + ratio - 1 - np.log(ratio)) / 2


def shortlist(power: Floats, sources: Sequence[GaussianMixture]) -> Labels:
    """Each frame's combinations as (n_sources, n_frames, n_combinations) component numbers.

    Beyond `MAX_COMBINATIONS` a beam search picks them, adding one source at a time with the later
    ones at their typical spectra, so that the cost grows only in line with the number of sources.
    """
    typical = [np.exp(np.exp(source.log_weights) @ source.mean) for source in sources]
    n_frames, n_bins = power.shape
    frames = np.arange(n_frames)[:, None]
    chosen = np.zeros((0, n_frames, 1), np.intp)
    total = np.zeros((n_frames, 1, n_bins), np.float32)
    log_prior: Floats = np.zeros((n_frames, 1), np.float32)
    for index, source in enumerate(sources):
        count = len(source.mean)
        total = (total[:, :, None] + np.exp(source.mean)).reshape(n_frames, -1, n_bins)
        log_prior = (log_prior[:, :, None] + source.log_weights).reshape(n_frames, -1)
        kept = np.broadcast_to(np.arange(total.shape[1]), log_prior.shape)
        if total.shape[1] > MAX_COMBINATIONS:
            whole = sum(typical[index + 1 :], total) + POWER_FLOOR
            cost = (np.log(whole) + power[:, None] / whole).sum(axis=2) - log_prior
            kept = np.argpartition(cost, MAX_COMBINATIONS)[:, :MAX_COMBINATIONS]
            total, log_prior = total[frames, kept], log_prior[frames, kept]
        chosen = np.concatenate([chosen[:, frames, kept // count], kept[None] % count])
    return chosen


def _average(
    power: Floats, sources: Sequence[GaussianMixture], node: Node
) -> tuple[Floats, float, float]:
    """The shares, the node's summed energy, and the free energy."""
    pairs = list(zip(sources, shortlist(power, sources), strict=True))
    priors = [Gaussian(source.mean[rows], source.precision[rows]) for source, rows in pairs]
    observed = np.repeat(node.observe(power)[:, None], priors[0].mean.shape[1], axis=1)
    beliefs = infer(observed, priors, node)
    energy = node.energy(observed, beliefs).sum(axis=2)
    cost = energy + np.sum(list(map(divergence, beliefs, priors)), axis=(0, 3))
    cost -= sum(source.log_weights[rows] for source, rows in pairs)
    weights = softmax(-cost)
    shares = (weights[:, None] @ np.stack(shares_and_total(beliefs)[0]))[:, :, 0]
    return shares, float(np.vdot(weights, energy)), -float(log_sum_exp(-cost).sum())
