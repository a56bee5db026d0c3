"""Separating one block of frames, with hindsight inside the block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.belief import Belief
from vmp_backend.adaptive.bursts import with_bursts
from vmp_backend.adaptive.calibration import calibrate, live_bands
from vmp_backend.adaptive.candidates import FLOOR, Candidates, all_but, component_evidence
from vmp_backend.adaptive.chain import Chain
from vmp_backend.adaptive.evidence import expected_share
from vmp_backend.adaptive.identity import reassigned
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.arrays import Floats
from vmp_backend.errors import ModelError

_UNDERSTATED = 0.82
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
    live = np.ones(n_bands, bool)
    if speech := next((model.envelope for model in models if model.is_talker), None):
        live = live_bands(power / level, speech.weights @ speech.spectra[:, :n_bands])
    power = power / level * live
    chains = [_envelopes(model, n_bands) for model in models]
    known = [model.level and model.level / level for model in models]
    gains = calibrate(power, [Candidates(chain.spectra, chain.weights) for chain in chains], known)
    power += FLOOR
    gains = _starting_gains(gains, models)
    beliefs = [Belief(*parts, n_frames) for parts in zip(models, chains, gains, strict=True)]
    sounds = [belief for belief in beliefs if not belief.is_talker]
    if len(sounds) == 1:
        sounds[0].learn_pauses(power)
    _first_look(bands.coarse(power), beliefs)
    _take_turns(power, beliefs, Belief.update_pitch, Belief.adapt)
    for belief, share in zip(beliefs, _shares(power, beliefs), strict=True):
        belief.relearn(power, share)
    _take_turns(power, beliefs, Belief.update_envelope, Belief.update_pitch, Belief.adapt)
    _take_turns(power, beliefs, Belief.follow_tones)
    levels = tuple(level * belief.level for belief in beliefs)
    adapted = tuple(belief.adapted(live) for belief in beliefs)
    shares = reassigned(power, _shares(power, beliefs), models)
    return Separated(bands.filled(shares, live), levels, adapted)


def _envelopes(model: SpectralModel, n_bands: int) -> Chain:
    chain = replace(model.envelope, spectra=model.spectra[:, :n_bands])
    return chain if model.is_talker else with_bursts(chain)


def _starting_gains(gains: Sequence[Floats], models: Sequence[SpectralModel]) -> list[Floats]:
    """Talkers start equally loud, since the coarse look that found the gains confuses them.

    Other sounds start a little low: if they were too loud, silence would explain weak speech best.
    """
    pairs = list(zip(gains, models, strict=True))
    levels = [gain.mean() for gain, model in pairs if model.is_talker]
    if not levels:
        return list(gains)
    return [g * (np.mean(levels) / g.mean() if m.is_talker else _UNDERSTATED) for g, m in pairs]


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
