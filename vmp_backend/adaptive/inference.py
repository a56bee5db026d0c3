"""Separating one block of frames, with hindsight inside the block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.belief import Belief
from vmp_backend.adaptive.chain import Chain
from vmp_backend.adaptive.coarse_mixture import (
    FLOOR,
    CoarseMixture,
    component_evidence,
    sum_of_others,
)
from vmp_backend.adaptive.gain_estimation import estimate_gains, passband
from vmp_backend.adaptive.marginals import expected_share
from vmp_backend.adaptive.permutation import average_permutations
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.adaptive.transients import with_transients
from vmp_backend.arrays import Floats
from vmp_backend.errors import ModelError

_UNDERSTATED = 0.82
_COMBINATIONS = 12_288
_MOST_CANDIDATES = 64


@dataclass(frozen=True, slots=True, eq=False)
class BlockEstimate:
    """What is inferred from one block.

    Attributes
    ----------
    shares : (n_sources, n_frames, n_bands)
        Each source's Wiener gain. They add up to 1.
    levels : (n_sources,)
        The power at which each model fits.
    adapted
        The models, moved to what was heard.
    """

    shares: Floats
    levels: tuple[float, ...]
    adapted: tuple[SpectralModel, ...]


def separate_block(power: Floats, models: Sequence[SpectralModel]) -> BlockEstimate:
    """Share frames, (n_frames, n_bands), among two or more sources of unknown level.

    The bands are the lowest of `bands`, in whole groups. Leave out frames of digital silence.
    """
    if len(models) < 2 or all(model.is_talker for model in models):
        raise ModelError("Separation needs two sources or more, and one that is not a talker.")
    n_frames, n_bands = power.shape
    level = bands.mean_power(power.mean(axis=0))
    live = np.ones(n_bands, bool)
    if speech := next((model.envelope for model in models if model.is_talker), None):
        live = passband(power / level, speech.weights @ speech.spectra[:, :n_bands])
    power = power / level * live
    chains = [_envelopes(model, n_bands) for model in models]
    known = [model.level and model.level / level for model in models]
    gains = estimate_gains(
        power, [CoarseMixture(chain.spectra, chain.weights) for chain in chains], known
    )
    power += FLOOR
    gains = _starting_gains(gains, models)
    beliefs = [Belief(*parts, n_frames) for parts in zip(models, chains, gains, strict=True)]
    sounds = [belief for belief in beliefs if not belief.is_talker]
    if len(sounds) == 1:
        sounds[0].learn_pauses(power)
    _initialise_jointly(bands.coarse(power), beliefs)
    _update_in_turn(power, beliefs, Belief.update_pitch, Belief.adapt)
    for belief, share in zip(beliefs, _shares(power, beliefs), strict=True):
        belief.relearn(power, share)
    _update_in_turn(power, beliefs, Belief.update_envelope, Belief.update_pitch, Belief.adapt)
    _update_in_turn(power, beliefs, Belief.follow_tones)
    levels = tuple(level * belief.level for belief in beliefs)
    adapted = tuple(belief.adapted(live) for belief in beliefs)
    shares = average_permutations(power, _shares(power, beliefs), models)
    return BlockEstimate(bands.filled(shares, live), levels, adapted)


def _envelopes(model: SpectralModel, n_bands: int) -> Chain:
    chain = replace(model.envelope, spectra=model.spectra[:, :n_bands])
    return chain if model.is_talker else with_transients(chain)


def _starting_gains(gains: Sequence[Floats], models: Sequence[SpectralModel]) -> list[Floats]:
    """Talkers start equally loud, since the coarse look that found the gains confuses them.

    Other sounds start a little low: if they were too loud, silence would explain weak speech best.
    """
    pairs = list(zip(gains, models, strict=True))
    levels = [gain.mean() for gain, model in pairs if model.is_talker]
    if not levels:
        return list(gains)
    return [g * (np.mean(levels) / g.mean() if m.is_talker else _UNDERSTATED) for g, m in pairs]


def _update_in_turn(
    power: Floats, beliefs: Sequence[Belief], *steps: Callable[[Belief, Floats, Floats], None]
) -> None:
    for step in steps:
        for belief in sorted(beliefs, key=lambda belief: belief.is_talker):
            step(belief, power, _rest(belief, beliefs))


def _initialise_jointly(power: Floats, beliefs: Sequence[Belief]) -> None:
    """Average over combinations first: sources that only take turns stick to a bad start."""
    mixtures = [belief.coarse_mixture() for belief in beliefs]
    for index, (belief, own) in enumerate(zip(beliefs, mixtures, strict=True)):
        limit = min(_COMBINATIONS // len(own.weights), _MOST_CANDIDATES)
        rest = sum_of_others(index, mixtures, limit)
        belief.choose_envelope(component_evidence(power, own, rest))


def _rest(belief: Belief, beliefs: Sequence[Belief]) -> Floats:
    first, *more = (other.power for other in beliefs if other is not belief)
    return sum(more, first + FLOOR)


def _shares(power: Floats, beliefs: Sequence[Belief]) -> Floats:
    """Talkers take their expected shares, and the other sounds split what is left."""
    shares = np.stack([belief.power for belief in beliefs])
    talkers = np.array([belief.is_talker for belief in beliefs])
    for index in np.flatnonzero(talkers).tolist():
        shares[index] = expected_share(power, shares[index], _rest(beliefs[index], beliefs))
    taken = shares[talkers].sum(axis=0)
    shares[talkers] /= np.maximum(taken, 1)
    shares[~talkers] *= np.maximum(1 - taken, 0) / shares[~talkers].sum(axis=0)
    return shares
