"""The most probable mismatch, under a prior that strongly expects none."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

import hrtf
from casa.audio.mismatch import Mismatch
from casa.calibration.alignment import rough_timing, sharpened_drift, with_added_drift
from casa.calibration.likelihood import RatioDensities
from casa.calibration.observations import FEWEST_FRAMES, InterauralRatios
from casa.estimate.signal import Signal
from casa.filterbanks.protocol import RATE

# A spike-and-slab prior. Sound pairs scatter by these standard deviations, and are left alone.
_TOLERANCE = {"delay_ms": 0.07, "drift_ppm": 1e-9, "gain_db": 1.6, "tilt_db": 0.7}
_FAULT_NATS = 6.0  # what each fault costs, however large

# How many independent bins the evidence is worth for one dry source, and for endless diffuse sound.
_FEWEST_BINS, _MOST_BINS = 12, 500
_HALF_FRAMES = 200  # this many frames are worth half as much as endless ones

_MOST_ROUNDS, _MOST_STEPS = 8, 4

Posterior = Callable[[Mismatch], float]


def find_mismatch(signal: Signal, head: hrtf.Head | None) -> Mismatch:
    """The faults of a two-ear recording. What is within tolerance is given as exactly 0."""
    starts = dict.fromkeys([Mismatch(), rough_timing(signal)])
    observed = [InterauralRatios.of(signal, start) for start in starts]
    if min(len(ratios.centre) for ratios in observed) < FEWEST_FRAMES:
        return Mismatch()
    densities = RatioDensities.of(head, observed[0].hz)
    weight = min(map(_independent_bins, observed, starts))
    fits = []
    for start, ratios in zip(starts, observed, strict=True):
        posterior = _posterior(ratios, densities, weight)
        best = _climb(posterior, start, signal.n_samples)
        fits.append((posterior(best), _faults(best), ratios))
    _, found, ratios = max(fits, key=lambda fit: fit[0])
    if found.drift_ppm:
        return sharpened_drift(ratios, found, signal.n_samples / 2 if found.delay_ms else 0)
    return found


def _independent_bins(ratios: InterauralRatios, timing: Mismatch) -> float:
    """Frames with the same phases repeat the same errors of the head's model, and count little."""
    variety = 1 - np.mean(np.abs(ratios.without(timing)[1].mean(axis=0)) ** 2)
    return float(_FEWEST_BINS + _MOST_BINS * variety**3 / (1 + _HALF_FRAMES / len(ratios.centre)))


def _posterior(ratios: InterauralRatios, densities: RatioDensities, weight: float) -> Posterior:
    @cache
    def log_posterior(mismatch: Mismatch) -> float:
        cost = sum(_costs(mismatch).values()) + _FAULT_NATS * mismatch.inverted
        return weight * densities.log_likelihood(*ratios.without(mismatch)) - cost

    return log_posterior


def _costs(mismatch: Mismatch) -> dict[str, float]:
    return {
        name: min((getattr(mismatch, name) / deviation) ** 2 / 2, _FAULT_NATS)
        for name, deviation in _TOLERANCE.items()
    }


def _faults(mismatch: Mismatch) -> Mismatch:
    tolerated = {name: 0.0 for name, cost in _costs(mismatch).items() if cost < _FAULT_NATS}
    return replace(mismatch, inverted=mismatch.inverted, **tolerated)


def _climb(posterior: Posterior, start: Mismatch, n_samples: int) -> Mismatch:
    """Leap while that pays. Then compare peaks: a leap that nearly pays may do so once settled."""
    best = start
    for _ in range(_MOST_ROUNDS):
        leap = max(_leaps(best, n_samples), key=posterior)
        if posterior(leap) > posterior(best) + _FAULT_NATS:
            best = leap
            continue
        if best == Mismatch() and posterior(leap) < posterior(best) - _FAULT_NATS / 2:
            return best
        best, leap = (_settle(posterior, each, n_samples) for each in (best, leap))
        if posterior(leap) < posterior(best) + 0.5:
            return best
        best = leap
    return _settle(posterior, best, n_samples)


def _leaps(here: Mismatch, n_samples: int) -> Iterator[Mismatch]:
    """Changes of one kind, each large enough to reach another peak of the posterior."""
    yield replace(here, inverted=not here.inverted)
    for sign in (-1, 1):
        for ms in (0.4, 0.8, 1.2):
            yield replace(here, delay_ms=here.delay_ms + sign * ms)
        yield replace(here, delay_ms=here.delay_ms + sign * 0.7, inverted=not here.inverted)
        for db in (8, 16, 30):
            yield replace(here, gain_db=here.gain_db + sign * db)
        yield replace(here, tilt_db=here.tilt_db + sign * 3.5)
        for ms in (0.6, 1.2, 2.0):
            ppm = sign * ms * 1000 * RATE / n_samples
            yield with_added_drift(here, ppm, n_samples / 2 if here.delay_ms else 0)
    for name in _TOLERANCE:
        if getattr(here, name):
            yield replace(here, inverted=here.inverted, **{name: 0.0})
    if here.delay_ms:  # the same lag in the middle, from drift alone or from delay alone
        middle_ms = float(here.lag(np.array(n_samples // 2))) * 1000 / RATE
        yield replace(here, delay_ms=0.0, drift_ppm=middle_ms * 2000 * RATE / n_samples)
        yield replace(here, delay_ms=middle_ms, drift_ppm=0.0)


def _settle(posterior: Posterior, best: Mismatch, n_samples: int) -> Mismatch:
    """Compass search, with steps that halve."""
    for size in (1.0, 0.5, 0.25):
        for _ in range(_MOST_STEPS):
            before = best
            for axis in range(4):
                steps = (_step(best, axis, sign * size, n_samples) for sign in (-1, 1))
                best = max(best, *steps, key=posterior)
            if best == before:
                break
    return best


def _step(here: Mismatch, axis: int, size: float, n_samples: int) -> Mismatch:
    if axis == 0:
        return replace(here, delay_ms=here.delay_ms + size / 8)
    if axis == 1:
        return replace(here, gain_db=here.gain_db + 2 * size)
    if axis == 2:
        return replace(here, tilt_db=here.tilt_db + size)
    if not here.drift_ppm:
        return here
    pivot = n_samples / 2 if _faults(here).delay_ms else 0
    return with_added_drift(here, size * 250 * RATE / n_samples, pivot)
