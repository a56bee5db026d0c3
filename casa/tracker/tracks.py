"""What users are told of each voice: direction, level and activity, and how sure that is."""

import numpy as np

import hrtf
from casa.particles.summaries import spread
from casa.tracker.activity import activity
from casa.tracker.block_fit import BlockFit
from casa.tracker.evidence.cues import STEP_S
from casa.tracker.hermitian import Angles
from casa.tracker.spatial.direction_filter import polar_prior
from casa.tracker.spatial.hrtf_model import ALL_POLAR_DEG, HrtfModel

_QUANTILES = np.array([-1.73, -0.97, -0.55, -0.18, 0.18, 0.55, 0.97, 1.73])  # of a Gaussian
# Standard deviations in degrees, measured against the truth.
_STILL, _MOVING = 0.7, 1.5  # times the errors of `refine_direction`
_BETWEEN_FRAMES = np.array([0.15, 0.05])
_OWN_LATERAL, _OTHER_LATERAL = 1.5, 3.0
_SIDEWAYS = 7.0  # more, straight to the side, without the exact head
_DRIFT_A_S = 2.0  # since a moving voice was last heard


def describe(block: BlockFit, head: HrtfModel, row: int) -> Angles:
    """The columns of `Tracks` for the block's talker `row`, (7, n_frames)."""
    time_s = block.mixture.acoustics.frames.time_s(len(block.mixture.power))
    step_time_s = block.trajectories.time_s
    lateral, polar = np.broadcast_to(block.directions.angles[row], (2, len(time_s)))
    lateral = np.clip(lateral, -90, 90)
    power = block.gaussian.posterior.wiener[row].mean(1) + 1e-12
    at_steps = [np.interp(step_time_s, time_s, angle) for angle in (lateral, polar)]
    spreads = [
        np.interp(time_s, step_time_s, each) for each in _spreads(block, head, row, *at_steps)
    ]
    return np.array(
        [
            *hrtf.from_lateral_polar(lateral, polar),
            10 * np.log10(power),
            *spreads[:2],
            activity(block, row),
            spreads[2],
        ]
    )


def _spreads(
    block: BlockFit, head: HrtfModel, row: int, lateral: Angles, polar: Angles
) -> tuple[Angles, ...]:
    """Half-widths of the 90% intervals of azimuth, elevation and the lateral angle."""
    posterior, prior = block.filtered[row].polar_posterior, polar_prior(ALL_POLAR_DEG, behind=1)
    own, moves = head.own, block.directions.angles[row].shape[1] > 1
    away = hrtf.wrap_deg(ALL_POLAR_DEG - polar[:, None])
    if own and own.horizontal_only:
        posterior = (posterior[:, (np.abs(ALL_POLAR_DEG) < 90).astype(np.intp)] * 2 * prior).astype(
            np.float32
        )
    if block.directions.errors:
        error = block.directions.errors[row]
        lateral_error, polar_error = (
            np.hypot(_MOVING * error, _BETWEEN_FRAMES) if moves else _STILL * error
        )
    else:
        side = _SIDEWAYS * np.sin(np.deg2rad(lateral)) ** 4
        lateral_error, polar_error = (_OWN_LATERAL if own else _OTHER_LATERAL) + side, 6.0
        posterior = 0.85 * posterior + 0.15 * prior if own else np.broadcast_to(prior, away.shape)
    if moves:
        heard = np.flatnonzero(list(block.trajectories.talkers.values())[row].activity > 0.2)
        gaps = np.abs(np.arange(len(lateral))[:, None] - heard).min(1, initial=len(lateral))
        lateral_error = np.hypot(lateral_error, _DRIFT_A_S * STEP_S * gaps)
    # Where the head tells the polar angle, the cells next to it stand for a narrow Gaussian.
    near = (np.abs(away) < 10) & bool(own and not own.horizontal_only)
    polar_offsets = np.where(
        near[..., None], polar_error * _QUANTILES, away[..., None] + 2 * _QUANTILES
    )
    laterals = lateral[:, None] + np.outer(lateral_error, np.roll(_QUANTILES, 3))
    cloud = hrtf.from_lateral_polar(
        np.clip(laterals, -90, 90)[:, None], polar[:, None, None] + polar_offsets
    )
    weights = posterior.repeat(len(_QUANTILES), 1)
    azimuth, elevation = (
        spread(hrtf.wrap_deg(angles.reshape(len(polar), -1) - centre[:, None]), weights)
        for angles, centre in zip(cloud, hrtf.from_lateral_polar(lateral, polar), strict=True)
    )
    return azimuth, elevation, np.minimum(1.645 * lateral_error + 0 * lateral, 90)
