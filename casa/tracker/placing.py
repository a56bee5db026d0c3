"""Fit the spatial field to a block, starting from the filter's directions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import hrtf
from casa.tracker.acoustics import DRY, Acoustics
from casa.tracker.field import Field
from casa.tracker.hermitian import Floats, diffuse_field, smooth_over_frequency, with_coherence
from casa.tracker.masks import Masks
from casa.tracker.polish import polish, steer_with_probes
from casa.tracker.steering import Angles, RoughHead, exact_steering

_EXACT_BLURS = (0.15, 0.07, 0.035, 0.02)  # radians at 4 kHz, for each Gauss-Newton step
_STILL_BLUR, _MOVING_BLUR = 0.01, 0.03
_NODE_SPACING_DEG = 20.0
_ROUGH_BLUR, _ROUGH_HIGH_BLUR = 0.2, 1.0  # radians anywhere, and at 4 kHz
_POLISH_AT = (1, 3, 6, 9)


@dataclass(frozen=True, slots=True, eq=False)
class Placing:
    """
    Attributes
    ----------
    angles
        For each voice, lateral and polar angles, (2, n_frames), or (2, 1) if it stands still.
    errors
        Each voice's errors from `polish`, if the angles were fitted to the listener's own head.
    exact
        Whether the field is that head as measured, with nothing learned.
    """

    field: Field
    angles: list[Angles]
    errors: list[Angles] | None = None
    exact: bool = False


def place_exactly(masks: Masks, head: hrtf.Head, angles: Sequence[Angles]) -> tuple[Placing, float]:
    """Move the directions until the measured head fits, and say how far off it remains."""
    hz, angles = DRY.frames.frequencies_hz, [_held_if_still(a, DRY.still_deg) for a in angles]

    def steer(at: Angles) -> Floats:
        polar = 180 * np.round(at[1] / 180) if head.horizontal_only else at[1]
        return exact_steering(head, at[0], polar, DRY.frames.size)

    def field_of(steerings: list[Floats], blur: float) -> Field:
        nowhere = [np.zeros(len(masks.power))] * len(steerings)
        return _with_background(
            masks, hz, steerings, nowhere, [1] * len(steerings), _blurred(blur * (0.1 + hz / 4000))
        )

    for blur in _EXACT_BLURS:
        probed = [steer_with_probes(steer, at, 2) for at in angles]
        field = field_of([steering for steering, _ in probed], blur)
        masks.update(field)
        polished = [polish(masks, field, k, at, probed[k][1]) for k, at in enumerate(angles)]
        angles, errors = [at for at, _ in polished], [error for _, error in polished]
    steerings = [steer(at) for at in angles]
    scatter = masks.update(field_of(steerings, _EXACT_BLURS[0]), learn=True)[:-1]
    scatter = smooth_over_frequency(scatter, 6)[..., (hz > 200) & (hz < 5000)]
    off = np.hypot(scatter[:, 0] - scatter[:, 1], 2 * scatter[:, 3])
    misfit = off.sum() / (scatter[:, :2].sum() + 1e-20)
    field = field_of(steerings, _STILL_BLUR)
    field.correction[:-1][[len(each) > 1 for each in steerings]] = _blurred(
        _MOVING_BLUR * (0.1 + hz / 4000)
    )
    return Placing(field, angles, errors, exact=True), float(misfit)


def place_by_learning(
    masks: Masks, head: RoughHead, angles: Sequence[Angles], acoustics: Acoustics
) -> Placing:
    """Start from a rough head, and learn the real one and the room along each voice's path."""
    hz = acoustics.frames.frequencies_hz
    angles = [_held_if_still(at, acoustics.still_deg) for at in angles]
    spans = [np.percentile(at[0], [2, 98]) for at in angles]
    nodes = [round(np.ptp(span) / _NODE_SPACING_DEG) + 1 for span in spans]

    def steer(at: Angles) -> Floats:
        return head.steering(at[0], acoustics.frames.size)

    def field_of(angles: list[Angles]) -> Field:
        places = [
            np.interp(np.resize(at[0], len(masks.power)), span, [0, count - 1])
            for at, span, count in zip(angles, spans, nodes, strict=True)
        ]
        start = _blurred(np.hypot(_ROUGH_BLUR, _ROUGH_HIGH_BLUR * hz / 4000))
        return _with_background(masks, hz, [steer(at) for at in angles], places, nodes, start)

    field = field_of(angles)
    masks.update(field)
    for index, width_hz in enumerate(acoustics.widths_hz):
        masks.learn(field, max(1, round(width_hz / hz[1])))
        if acoustics == DRY and index in _POLISH_AT:
            angles = [
                polish(masks, field, k, at, steer_with_probes(steer, at, 1)[1])[0]
                for k, at in enumerate(angles)
            ]
            field = field_of(angles)._replace(correction=field.correction)
    return Placing(field, angles)


def _held_if_still(angles: Angles, reach_deg: float) -> Angles:
    low, middle, high = np.percentile(angles, [3, 50, 97], axis=1)
    return middle[:, None] if (high - low < [reach_deg, 4 * reach_deg]).all() else angles


def _blurred(radians: Angles) -> Floats:
    return with_coherence(np.exp(-0.5 * radians**2) - 2e-6)


def _with_background(
    masks: Masks,
    hz: Angles,
    steerings: list[Floats],
    places: list[Angles],
    nodes: list[int],
    start: Floats,
) -> Field:
    return Field.of(
        [*steerings, with_coherence(np.ones((1, len(hz))))],
        [*places, np.zeros(len(masks.power))],
        [*(np.stack([start] * count) for count in nodes), diffuse_field(hz)[None]],
    )
