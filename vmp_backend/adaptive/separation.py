"""Separating one block of frames, with hindsight inside the block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.belief import Belief
from vmp_backend.adaptive.bursts import with_bursts
from vmp_backend.adaptive.calibration import calibrate
from vmp_backend.adaptive.candidates import Candidates, all_but, component_evidence
from vmp_backend.adaptive.chain import Chain
from vmp_backend.adaptive.evidence import expected_share
from vmp_backend.adaptive.model import SpectralModel
from vmp_backend.arrays import Floats
from vmp_backend.errors import ModelError

_FLOOR = 1e-7  # Of the block's mean power.
_COMBINATIONS = 12_288
_MOST_CANDIDATES = 64


@dataclass(frozen=True, slots=True, eq=False)
class Separated:
    """Attributes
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


def separate_block(power: Floats, models: Sequence[SpectralModel]) -> Separated:
    """Share frames, (n_frames, n_bands), among two or more sources of unknown level.

    The bands are the lowest of `bands`, in whole groups. Leave out frames of digital silence.
    """
    if len(models) < 2 or all(model.is_talker for model in models):
        raise ModelError("Separation needs two sources or more, and one that is not a talker.")
    n_frames, n_bands = power.shape
    level = bands.mean_power(power.mean(axis=0))
    power = power / level + _FLOOR
    chains = [_envelopes(model, n_bands) for model in models]
    gains = calibrate(power, [Candidates(chain.spectra, chain.weights) for chain in chains])
    beliefs = [Belief(*parts, n_frames) for parts in zip(models, chains, gains, strict=True)]
    _first_look(bands.coarse(power), beliefs)
    _take_turns(power, beliefs, Belief.update_pitch, Belief.adapt)
    for belief, share in zip(beliefs, _shares(power, beliefs), strict=True):
        belief.relearn(power, share)
    _take_turns(power, beliefs, Belief.update_envelope, Belief.update_pitch, Belief.adapt)
    _take_turns(power, beliefs, Belief.follow_tones)
    levels = tuple(level * belief.level for belief in beliefs)
    return Separated(_shares(power, beliefs), levels, tuple(b.adapted() for b in beliefs))


def _envelopes(model: SpectralModel, n_bands: int) -> Chain:
    chain = replace(model.envelope, spectra=model.spectra[:, :n_bands])
    return chain if model.is_talker else with_bursts(chain)


def _take_turns(
    power: Floats, beliefs: Sequence[Belief], *steps: Callable[[Belief, Floats, Floats], None]
) -> None:
    for step in steps:
        for belief in sorted(beliefs, key=lambda belief: belief.is_talker):
            step(belief, power, _rest(belief, beliefs))


def _first_look(power: Floats, beliefs: Sequence[Belief]) -> None:
    """Average over combinations first: sources that only take turns stick to a bad start."""
    candidates = [belief.candidates() for belief in beliefs]
    for index, (belief, own) in enumerate(zip(beliefs, candidates, strict=True)):
        limit = min(_COMBINATIONS // len(own.weights), _MOST_CANDIDATES)
        rest = all_but(index, candidates, limit)
        belief.choose_envelope(component_evidence(power, own, rest))


def _rest(belief: Belief, beliefs: Sequence[Belief]) -> Floats:
    first, *more = (other.power for other in beliefs if other is not belief)
    return sum(more, first + _FLOOR)


def _shares(power: Floats, beliefs: Sequence[Belief]) -> Floats:
    """Talkers take their expected shares, and the other sounds split what is left."""
    shares = np.stack([belief.power for belief in beliefs])
    talkers = np.array([belief.is_talker for belief in beliefs])
    for index in np.flatnonzero(talkers):
        shares[index] = expected_share(power, shares[index], _rest(beliefs[index], beliefs))
    taken = shares[talkers].sum(axis=0)
    shares[talkers] /= np.maximum(taken, 1)
    shares[~talkers] *= np.maximum(1 - taken, 0) / shares[~talkers].sum(axis=0)
    return shares
