"""Fit a block's directions and spatial covariances by EM, starting from the filter's directions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

import hrtf
from casa.tracker.hermitian import (
    Angles,
    Floats,
    diffuse_field,
    smooth_over_frequency,
    with_coherence,
)
from casa.tracker.spatial.acoustics import DRY
from casa.tracker.spatial.cacgmm import ClassPosterior, UnitBins, e_step, even_shares, m_step
from casa.tracker.spatial.covariances import SpatialCovariances
from casa.tracker.spatial.gauss_newton import refine_direction, steer_with_probes
from casa.tracker.spatial.hrtf_model import HrtfModel
from casa.tracker.spatial.steering import SmoothedHrtf, measured_steering

_EXACT_MISFIT, _USABLE_MISFIT = 0.028, 0.06  # for the head to cancel talkers, and to locate them
_EXACT_BLURS = (0.15, 0.07, 0.035, 0.02)  # radians at 4 kHz, for each Gauss-Newton step
_STILL_BLUR, _MOVING_BLUR = 0.01, 0.03
_NODE_SPACING_DEG = 20.0
_ROUGH_BLUR, _ROUGH_HIGH_BLUR = 0.2, 1.0  # radians anywhere, and at 4 kHz
_REFINE_AT = (1, 3, 6, 9)  # passes of EM


@dataclass(frozen=True, slots=True, eq=False)
class FittedDirections:
    """
    Attributes
    ----------
    angles
        For each source, lateral and polar angles, (2, n_frames), or (2, 1) if it stands still.
    errors
        Each source's errors from `refine_direction`, if the angles were fitted to the own HRTF.
    exact
        Whether that HRTF fits as measured, so that nothing is to be learned.
    """

    angles: Sequence[Angles]
    errors: Sequence[Angles] | None = None
    exact: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class SpatialFit:
    """Where the sources are, and which bins are theirs. The background is the last source."""

    directions: FittedDirections
    covariances: SpatialCovariances
    classes: ClassPosterior


def fit_spatial_model(
    bins: UnitBins, head: HrtfModel, angles: Sequence[Angles], *, refine: bool = True
) -> SpatialFit:
    """Use the own HRTF as measured if it fits. Otherwise learn the head and the room.

    `angles` are each source's lateral and polar angles, (2, n_frames). Without `refine`, they and
    the covariances stay as they start.
    """
    angles = [_held_if_still(at, bins.acoustics.still_deg) for at in angles]
    shares, misfit = even_shares(bins, len(angles) + 1), np.inf
    if head.own and bins.acoustics == DRY:
        measured, misfit = _fit_measured(bins, head.own, angles, shares, head.phase, refine)
        if misfit < _EXACT_MISFIT:
            return measured
        shares = measured.classes.shares
    learned = _fit_learned(bins, head.smoothed, angles, shares, head.phase, refine)
    if misfit < _USABLE_MISFIT:
        return replace(learned, directions=replace(measured.directions, exact=False))
    return learned


def _fit_measured(
    bins: UnitBins,
    head: hrtf.Head,
    angles: list[Angles],
    shares: Floats,
    phase: bool,
    refine: bool,
) -> tuple[SpatialFit, float]:
    """Move the directions until the measured HRTF fits, and say how far off it remains."""
    frames, errors = bins.acoustics.frames, [np.ones(2)] * len(angles)
    hz, first_node = frames.frequencies_hz, [np.zeros(len(bins.power))] * len(angles)

    def steer(at: Angles) -> Floats:
        polar = 180 * np.round(at[1] / 180) if head.horizontal_only else at[1]
        return _with_phase(measured_steering(head, at[0], polar, frames.size), phase)

    def covariances(steerings: list[Floats], blurs: list[float]) -> SpatialCovariances:
        corrections = [_blurred(blur * (0.1 + hz / 4000))[None] for blur in blurs]
        return _with_background(bins, steerings, first_node, corrections, phase)

    for blur in _EXACT_BLURS if refine else ():
        probed = [steer_with_probes(steer, at, 2) for at in angles]
        spatial = covariances([steering for steering, _ in probed], [blur] * len(angles))
        classes = e_step(bins, spatial, shares)
        refined = [
            refine_direction(bins, classes.masks, spatial, k, at, probed[k][1])
            for k, at in enumerate(angles)
        ]
        angles, errors = [at for at, _ in refined], [error for _, error in refined]
        shares = classes.shares
    steerings = [steer(at) for at in angles]
    wide = covariances(steerings, [_EXACT_BLURS[0]] * len(angles))
    classes = e_step(bins, wide, shares, scatter=True)
    scatter = smooth_over_frequency(classes.scatter[:-1], 6)[..., (hz > 200) & (hz < 5000)]
    off = np.hypot(scatter[:, 0] - scatter[:, 1], 2 * scatter[:, 3])
    misfit = float(off.sum() / (scatter[:, :2].sum() + 1e-20))
    blurs = [_MOVING_BLUR if len(each) > 1 else _STILL_BLUR for each in steerings]
    directions = FittedDirections(angles, errors, exact=True)
    return SpatialFit(directions, covariances(steerings, blurs), classes), misfit


def _fit_learned(
    bins: UnitBins,
    head: SmoothedHrtf,
    angles: list[Angles],
    shares: Floats,
    phase: bool,
    refine: bool,
) -> SpatialFit:
    """Start from a smoothed HRTF, and learn the real one and the room along each source's path."""
    acoustics, hz = bins.acoustics, bins.acoustics.frames.frequencies_hz
    spans = [np.percentile(at[0], [2, 98]) for at in angles]
    nodes = [round(np.ptp(span) / _NODE_SPACING_DEG) + 1 for span in spans]
    start = _blurred(np.hypot(_ROUGH_BLUR, _ROUGH_HIGH_BLUR * hz / 4000))

    def steer(at: Angles) -> Floats:
        return _with_phase(head.steering(at[0], acoustics.frames.size), phase)

    def covariances(angles: list[Angles]) -> SpatialCovariances:
        places = [
            np.interp(np.resize(at[0], len(bins.power)), span, [0, count - 1])
            for at, span, count in zip(angles, spans, nodes, strict=True)
        ]
        corrections = [np.stack([start] * count) for count in nodes]
        return _with_background(bins, [steer(at) for at in angles], places, corrections, phase)

    spatial = covariances(angles)
    classes = e_step(bins, spatial, shares)
    for index, width_hz in enumerate(acoustics.widths_hz):
        classes = e_step(bins, spatial, classes.shares, scatter=refine)
        if not refine:
            continue
        spatial = m_step(spatial, classes.scatter, max(1, round(width_hz / hz[1])))
        if acoustics == DRY and index in _REFINE_AT:
            probed = (steer_with_probes(steer, at, 1)[1] for at in angles)
            angles = [
                refine_direction(bins, classes.masks, spatial, k, angles[k], probes)[0]
                for k, probes in enumerate(probed)
            ]
            spatial = covariances(angles)._replace(correction=spatial.correction)
    return SpatialFit(FittedDirections(angles), spatial, classes)


def _held_if_still(angles: Angles, reach_deg: float) -> Angles:
    low, middle, high = np.percentile(angles, [3, 50, 97], axis=1)
    return middle[:, None] if (high - low < [reach_deg, 4 * reach_deg]).all() else angles


def _blurred(radians: Angles) -> Floats:
    return with_coherence(np.exp(-0.5 * radians**2) - 2e-6)


def _with_phase(steering: Floats, phase: bool) -> Floats:
    return steering if phase else steering * np.array([[1], [1], [0], [0]], np.float32)


def _with_background(
    bins: UnitBins,
    steerings: list[Floats],
    places: list[Angles],
    corrections: list[Floats],
    phase: bool,
) -> SpatialCovariances:
    hz = bins.acoustics.frames.frequencies_hz
    return SpatialCovariances.of(
        [*steerings, _with_phase(with_coherence(np.ones((1, len(hz)))), phase)],
        [*places, np.zeros(len(bins.power))],
        [*corrections, diffuse_field(hz)[None]],
    )
