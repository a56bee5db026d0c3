"""The permutation problem: two voices in a frame are found more surely than whose each is."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.pitch import pitch_evidence
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.arrays import Floats, log_sum_exp, softmax

_FLOOR = 1e-3
_AUDIBLE = 0.3  # The amplitude at which a frame's evidence counts half.
_PITCH_TEMPER, _COLOUR_TEMPER = 0.3, 0.1
_PITCH_WEIGHT, _COLOUR_WEIGHT, _CONTINUITY_WEIGHT = 0.15, 0.12, 0.03


def average_permutations(power: Floats, shares: Floats, models: Sequence[SpectralModel]) -> Floats:
    """The shares, averaged in each frame over leaving and exchanging every pair of talkers.

    `power` is (n_frames, n_bands) at unit mean, and `shares` is (n_sources, n_frames, n_bands).
    """
    shares = shares.copy()
    for first, second in combinations([i for i, m in enumerate(models) if m.is_talker], 2):
        one, other = np.square(shares[[first, second]]) * power
        pair = models[first], models[second]
        evidence = _speaker_log_odds(one, *pair) - _speaker_log_odds(other, *pair)
        # With u the fourth root, this is how much less the spectra jump if neither is exchanged.
        difference = one**0.25 - other**0.25
        continuity = 2 * _CONTINUITY_WEIGHT * (difference[1:] * difference[:-1]).sum(axis=1)
        exchange = (1 - np.tanh(binary_smoothing(evidence, continuity) / 2))[:, None] / 2
        moved = exchange * (shares[second] - shares[first])
        shares[first] += moved
        shares[second] -= moved
    return shares


def binary_smoothing(evidence: Floats, coupling: Floats) -> Floats:
    """Posterior log odds of a chain of two states.

    `evidence` is each frame's own log odds, and `coupling` those of two neighbours being alike.
    """

    def passed_on(own: Floats, links: Floats) -> Floats:
        messages = [0.0]
        for odds, link in zip(own.tolist(), links.tolist(), strict=False):
            product = math.tanh((messages[-1] + odds) / 2) * math.tanh(link / 2)
            messages.append(2 * math.atanh(product * (1 - 1e-9)))
        return np.array(messages, np.float32)

    return (
        evidence + passed_on(evidence, coupling) + passed_on(evidence[::-1], coupling[::-1])[::-1]
    )


def _speaker_log_odds(power: Floats, first: SpectralModel, second: SpectralModel) -> Floats:
    """Each frame's log odds of being the first talker's rather than the second's."""
    amplitude = np.sqrt(power @ bands.WIDTHS[: power.shape[1]] / bands.WIDTHS.sum())
    odds = _fit(power + _FLOOR, first) - _fit(power + _FLOOR, second)
    return odds * amplitude / (amplitude + _AUDIBLE)


def _fit(power: Floats, talker: SpectralModel) -> Floats:
    """How well each frame suits a talker's pitch range and colour."""
    pitch = talker.harmonics
    scores = pitch_evidence(power / bands.smoothed(power), pitch)
    in_range = softmax(_PITCH_TEMPER * scores + np.log(pitch.weights)) @ pitch.preference
    known, seen = (
        np.log(bands.smoothed(spectra)[:, :: bands.GROUP])
        for spectra in (talker.spectra[:, : power.shape[1]] / 2 + _FLOOR, power)
    )
    closeness = 2 * seen @ known.T - np.square(known).sum(axis=1)
    in_colour = log_sum_exp(_COLOUR_TEMPER * closeness + np.log(talker.envelope.weights))
    return _PITCH_WEIGHT * np.log(in_range) + _COLOUR_WEIGHT * in_colour
