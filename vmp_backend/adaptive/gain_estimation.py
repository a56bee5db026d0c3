"""Finding each source's level and long-term spectrum in a recording."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.coarse_mixture import FLOOR, CoarseMixture, sum_of_others
from vmp_backend.arrays import Floats, softmax

_SEARCHES_DB = (np.arange(-33, 10, 3), np.arange(-9, 7, 1.5), np.arange(-1, 1.1, 0.5))
_FEWEST_FRAMES, _MOST_FRAMES = 45, 200
_USUAL_STRIDE = 4  # Nearer frames overlap, and tell little more.
_CANDIDATES = 24
_HEADROOM = 5
_EMPTY = 0.01
_PASSES = 6
_LARGEST_SURPRISE = 8
_DAMPING = 20.0


def passband(power: Floats, speech: Floats) -> NDArray[np.bool_]:
    """The bands that no telephone line or codec has emptied, judged by a spectrum of speech."""
    ratio = power.mean(axis=0) / speech
    return ratio >= _EMPTY * min(np.median(ratio), 1)


def estimate_gains(
    power: Floats, sources: Sequence[CoarseMixture], levels: Sequence[float | None]
) -> list[Floats]:
    """Each source's gain, (n_bands,), starting from its level where that is known.

    `power` is (n_frames, n_bands), of unit mean power.
    """
    ceiling = _HEADROOM * power.mean(axis=0) + FLOOR / 1000  # No source can outweigh the whole.
    shapes = [
        np.minimum(ceiling / (source.weights @ source.spectra), level or 1)
        for source, level in zip(sources, levels, strict=True)
    ]
    stride = max(-(-len(power) // _MOST_FRAMES), min(len(power) // _FEWEST_FRAMES, _USUAL_STRIDE))
    frames = bands.coarse(power[::stride]) + FLOOR
    summaries = [
        CoarseMixture(bands.coarse(source.spectra * shape), source.weights).reduced(_CANDIDATES)
        for source, shape in zip(sources, shapes, strict=True)
    ]
    gains = [np.full_like(frames[0], 1 if level else 1 / len(sources)) for level in levels]
    for steps_db in [*_SEARCHES_DB, *[None] * _PASSES]:
        for index in reversed(range(len(sources))):
            if levels[index] and steps_db is not None:
                continue
            scaled = [summary.scaled(gain) for summary, gain in zip(summaries, gains, strict=True)]
            rest = sum_of_others(index, scaled, _CANDIDATES)
            if steps_db is None:
                gains[index] *= _colour_step(frames, scaled[index], rest)
            else:
                gains[index] *= _level_step(frames, scaled[index], rest, steps_db)
    spread = (np.exp(bands.smoothed(np.log(gain).repeat(bands.GROUP))) for gain in gains)
    return [shape * gain for shape, gain in zip(shapes, spread, strict=True)]


def _level_step(
    frames: Floats, own: CoarseMixture, rest: CoarseMixture, steps_db: np.ndarray
) -> float:
    """The factor, of those on offer, that gives the most evidence."""
    factors = (10 ** (steps_db / 10)).tolist()
    return max(factors, key=lambda factor: rest.plus(own.scaled(factor)).log_evidence(frames))


def _colour_step(frames: Floats, own: CoarseMixture, rest: CoarseMixture) -> Floats:
    """A step of Fisher scoring on the log gain, averaged over all combinations."""
    both = rest.plus(own)
    posterior = softmax(both.log_joint(frames))
    counts = posterior.sum(axis=0)[:, None]
    share = np.tile(own.spectra, (len(rest.weights), 1)) / both.spectra
    surprise = np.minimum(posterior.T @ frames / both.spectra, _LARGEST_SURPRISE * counts)
    slope = (share * (surprise - counts)).sum(axis=0)
    step = slope / ((counts * share * share).sum(axis=0) + _DAMPING)
    return np.exp(step.clip(-1, 1))
