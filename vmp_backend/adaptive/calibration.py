"""Finding each source's level and long-term spectrum in a recording."""

from collections.abc import Sequence

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.candidates import Candidates, all_but
from vmp_backend.arrays import Floats, softmax

_LEVELS = 10 ** (np.arange(-36, 7, 3, dtype=np.float32) / 10)
_FRAMES = 200
_CANDIDATES = 24
_HEADROOM = 10
_SEARCHES = 2
_PASSES = 5
_DAMPING = 20.0


def calibrate(power: Floats, sources: Sequence[Candidates]) -> list[Floats]:
    """Each source's gain, (n_bands,), given frames of unit mean power, (n_frames, n_bands)."""
    # No source outweighs the whole recording by much, in any band. That is what makes models of
    # full bandwidth fit a recording that was filtered.
    ceiling = _HEADROOM * bands.smoothed(power.mean(axis=0))
    shapes = [np.minimum(ceiling / bands.smoothed(s.weights @ s.spectra), 1) for s in sources]
    frames = bands.coarse(power[:: -(-len(power) // _FRAMES)])
    summaries = [
        Candidates(bands.coarse(source.spectra * shape), source.weights).merged(_CANDIDATES)
        for source, shape in zip(sources, shapes, strict=True)
    ]
    gains = [np.full(frames.shape[1], 1 / len(sources), np.float32) for _ in sources]
    for step in [_best_level] * _SEARCHES + [_better_colour] * _PASSES:
        for index in reversed(range(len(sources))):
            scaled = [summary.scaled(gain) for summary, gain in zip(summaries, gains, strict=True)]
            rest = all_but(index, scaled, _CANDIDATES)
            gains[index] = step(frames, summaries[index], gains[index], rest)
    spread = (np.exp(bands.smoothed(np.log(gain).repeat(bands.GROUP))) for gain in gains)
    return [shape * gain for shape, gain in zip(shapes, spread, strict=True)]


def _best_level(frames: Floats, own: Candidates, gain: Floats, rest: Candidates) -> Floats:
    best = max(_LEVELS, key=lambda level: rest.plus(own.scaled(level)).log_evidence(frames))
    return np.full_like(gain, best)


def _better_colour(frames: Floats, own: Candidates, gain: Floats, rest: Candidates) -> Floats:
    """A step of Fisher scoring on the log gain, averaged over all combinations."""
    both = rest.plus(own.scaled(gain))
    posterior = softmax(both.log_joint(frames))
    counts = posterior.sum(axis=0)[:, None]
    share = np.tile(own.spectra * gain, (len(rest.weights), 1)) / both.spectra
    slope = (share * (posterior.T @ frames / both.spectra - counts)).sum(axis=0)
    step = slope / ((counts * share * share).sum(axis=0) + _DAMPING)
    return gain * np.exp(step.clip(-1, 1))
