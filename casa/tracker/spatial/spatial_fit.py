"""Fit a block's directions and spatial covariances by EM, starting from the filter's directions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

import hrtf
from casa.tracker.hermitian import Angles, Floats, diffuse_field, with_coherence
from casa.tracker.spatial.cacgmm import ClassPosterior, UnitBins, e_step, even_shares, m_step
from casa.tracker.spatial.covariances import SpatialCovariances
from casa.tracker.spatial.gauss_newton import Steer, refine_direction, steer_with_probes
from casa.tracker.spatial.hrtf_model import HrtfModel
from casa.tracker.spatial.steering import measured_steering

_MEASURED_BLURS = (0.15, 0.07, 0.035, 0.02)  # radians at 4 kHz, for each Gauss-Newton step
_STILL_BLUR, _MOVING_BLUR = 0.01, 0.03
_NODE_SPACING_DEG = 20.0
_ROUGH_BLUR, _ROUGH_HIGH_BLUR = 0.2, 1.0  # radians anywhere, and at 4 kHz
_REFINE_AT = (1, 3, 6, 9)  # passes of EM
_LEAKS_DB = (-39.5, -36.0)  # where the head's weight leaves 1, and where it reaches 0
_PRECISE_DB = -29.0  # the leak up to which the standard errors of the angles hold
_CROWDING_DB = 5.0  # what each talker after the second adds, since none is ever quite alone
_LEAK_CELLS = 2, 34  # of 125 Hz each
_LOUD, _ALONE = 0.2, 0.02  # the share of cells that count, and of those with only one talker


@dataclass(frozen=True, slots=True, eq=False)
class FittedDirections:
    """
    Attributes
    ----------
    angles
        For each source, lateral and polar angles, (2, n_frames), or (2, 1) if it stands still.
    errors
        Each source's errors from `refine_direction`, if the own HRTF fits closely.
    head_weight
        From 0, where the covariances are all learned, to 1, where they are that HRTF's as measured.
    """

    angles: Sequence[Angles]
    errors: Sequence[Angles] | None = None
    head_weight: float = 0.0


@dataclass(frozen=True, slots=True, eq=False)
class SpatialFit:
    """Where the sources are, and which bins are theirs. The background is the last source."""

    directions: FittedDirections
    covariances: SpatialCovariances
    classes: ClassPosterior


def fit_spatial_model(
    bins: UnitBins, head: HrtfModel, angles: Sequence[Angles], *, refine: bool = True
) -> SpatialFit:
    """Learn the head and the room. The own HRTF, as measured, counts as far as it cancels talkers.

    `angles` are each source's lateral and polar angles, (2, n_frames). Without `refine`, they and
    the covariances stay as they start.
    """
    angles = [_held_if_still(at, bins.acoustics.still_deg) for at in angles]
    shares = even_shares(bins, len(angles) + 1)

    def outline(at: Angles) -> Floats:
        return _with_phase(head.smoothed.steering(at[0], bins.acoustics.frames.size), head.phase)

    if not (head.own and bins.acoustics.direction_steps and angles):
        return _learn(bins, outline, angles, shares, head.phase, refine=refine, move=True)
    measured, steer = _fit_measured(bins, head.own, angles, shares, head.phase, refine)
    directions, weight = measured.directions, measured.directions.head_weight
    if weight == 1:
        return measured
    angles, shares = list(directions.angles), measured.classes.shares
    learned = _learn(bins, steer, angles, shares, head.phase, refine=refine, move=False)
    correction = learned.covariances.correction
    correction += np.float32(weight) * (measured.covariances.correction - correction)
    return replace(learned, directions=directions)


def _fit_measured(
    bins: UnitBins,
    head: hrtf.Head,
    angles: list[Angles],
    shares: Floats,
    phase: bool,
    refine: bool,
) -> tuple[SpatialFit, Steer]:
    """Move the directions, and the balance of the microphones, until the measured HRTF fits."""
    frames, errors = bins.acoustics.frames, [np.ones(2)] * len(angles)
    hz, balance = frames.frequencies_hz, 1.0

    def steer(at: Angles) -> Floats:
        polar = 180 * np.round(at[1] / 180) if head.horizontal_only else at[1]
        return _with_phase(measured_steering(head, at[0], polar, frames.size, balance), phase)

    def blurred(blur: float) -> Floats:
        return _blurred(blur * (0.1 + hz / 4000))

    for blur in _MEASURED_BLURS[: bins.acoustics.direction_steps] if refine else ():
        probed = [steer_with_probes(steer, at, 2) for at in angles]
        steerings = [steering for steering, _ in probed]
        spatial = _covariances(bins, steerings, angles, [blurred(blur)] * len(angles), phase)
        classes = e_step(bins, spatial, shares, scatter=True)
        refined = [
            refine_direction(bins, classes.masks, spatial, k, angles, probes)
            for k, (_, probes) in enumerate(probed)
        ]
        angles, errors = [at for at, _ in refined], [error for _, error in refined]
        left, right = classes.scatter[:-1, :2, (hz > 200) & (hz < 5000)].sum((0, 2)) + 1e-20
        balance, shares = balance * float(left / right) ** 0.75, classes.shares
    steerings = [steer(at) for at in angles]
    wide = [blurred(_MEASURED_BLURS[0])] * len(angles)
    classes = e_step(bins, _covariances(bins, steerings, angles, wide, phase), shares)
    leak_db = _leak_db(bins, steerings) - _CROWDING_DB * max(len(angles) - 2, 0)
    weight = float(np.interp(leak_db, _LEAKS_DB, [1, 0]))
    directions = FittedDirections(angles, errors if leak_db < _PRECISE_DB else None, weight)
    narrow = [blurred(_MOVING_BLUR if len(each) > 1 else _STILL_BLUR) for each in steerings]
    spatial = _covariances(bins, steerings, angles, narrow, phase)
    return SpatialFit(directions, spatial, classes), steer


def _leak_db(bins: UnitBins, steerings: list[Floats]) -> float:
    """The most that any talker leaks through a null steered at them, where they are alone.

    Reverberation, noise and a head that is a little off all fill the null.
    """
    width = bins.acoustics.frames.size // 128
    cells = np.arange(*_LEAK_CELLS)[:, None] * width + np.arange(width)
    z, power = bins.products[..., cells], bins.power[:, cells]
    orthogonal = z[:, [1, 0, 2, 3]] * np.array([1, 1, -2, -2], np.float32)[:, None, None] / 4
    leaks = [((each[..., cells] * orthogonal).sum(1) * power).sum(2) for each in steerings]
    whole = power.sum(2)
    shares = (leaks / whole)[:, whole >= np.quantile(whole, 1 - _LOUD, axis=0)]
    owner, least = shares.argmin(0), shares.min(0)
    worst = max(np.quantile(least[owner == talker], _ALONE) for talker in np.unique(owner))
    return float(10 * np.log10(max(worst, 1e-7)))


def _learn(
    bins: UnitBins,
    steer: Steer,
    angles: list[Angles],
    shares: Floats,
    phase: bool,
    *,
    refine: bool,
    move: bool,
) -> SpatialFit:
    """Learn how the real head and the room differ from `steer` along each source's path.

    With `move`, the lateral angles are refined too.
    """
    hz, along = bins.acoustics.frames.frequencies_hz, angles
    start = [_blurred(np.hypot(_ROUGH_BLUR, _ROUGH_HIGH_BLUR * hz / 4000))] * len(angles)
    spatial = _covariances(bins, [steer(at) for at in angles], angles, start, phase)
    classes = e_step(bins, spatial, shares)
    for index, width_hz in enumerate(bins.acoustics.widths_hz):
        classes = e_step(bins, spatial, classes.shares, scatter=refine)
        if not refine:
            continue
        spatial = m_step(spatial, classes.scatter, max(1, round(width_hz / hz[1])))
        if move and index in _REFINE_AT[: bins.acoustics.direction_steps]:
            probed = (steer_with_probes(steer, at, 1)[1] for at in angles)
            angles = [
                refine_direction(bins, classes.masks, spatial, k, angles, probes)[0]
                for k, probes in enumerate(probed)
            ]
            moved = _covariances(bins, [steer(at) for at in angles], angles, start, phase, along)
            spatial = moved._replace(correction=spatial.correction)
    return SpatialFit(FittedDirections(angles), spatial, classes)


def _held_if_still(angles: Angles, reach_deg: float) -> Angles:
    low, middle, high = np.percentile(angles, [3, 50, 97], axis=1)
    return middle[:, None] if (high - low < [reach_deg, 4 * reach_deg]).all() else angles


def _blurred(radians: Angles) -> Floats:
    return with_coherence(np.exp(-0.5 * radians**2) - 2e-6)


def _with_phase(steering: Floats, phase: bool) -> Floats:
    return steering if phase else steering * np.array([[1], [1], [0], [0]], np.float32)


def _covariances(
    bins: UnitBins,
    steerings: list[Floats],
    angles: list[Angles],
    corrections: list[Floats],
    phase: bool,
    along: list[Angles] | None = None,
) -> SpatialCovariances:
    """The talkers', with one correction at all nodes of a path, and then the background's.

    The nodes span the paths `along`, or else `angles`.
    """
    hz, n_frames = bins.acoustics.frames.frequencies_hz, len(bins.power)
    places, nodes = [], []
    for at, path, correction in zip(angles, along or angles, corrections, strict=True):
        span = np.percentile(path[0], [2, 98])
        count = round(np.ptp(span) / _NODE_SPACING_DEG) + 1
        places.append(np.interp(np.resize(at[0], n_frames), span, [0, count - 1]))
        nodes.append(np.stack([correction] * count))
    return SpatialCovariances.of(
        [*steerings, _with_phase(with_coherence(np.ones((1, len(hz)))), phase)],
        [*places, np.zeros(n_frames)],
        [*nodes, diffuse_field(hz)[None]],
    )
