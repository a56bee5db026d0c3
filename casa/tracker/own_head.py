"""What the own HRTF adds to the talkers' directions, and whether a given head is the own one."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from casa.particles.random import make_key
from casa.tracker.configuration import Tracker
from casa.tracker.evidence.cues import Cues, cue_time_s, find_cues
from casa.tracker.evidence.speech import SpeechMasks
from casa.tracker.hermitian import Angles, Floats
from casa.tracker.spatial.acoustics import analyse
from casa.tracker.spatial.cacgmm import UnitBins
from casa.tracker.spatial.direction_filter import (
    DirectionPosterior,
    follow_directions,
    unfiltered_directions,
)
from casa.tracker.spatial.guide import Guide
from casa.tracker.spatial.head_fit import correlation, detail_products
from casa.tracker.spatial.spatial_fit import fit_spatial_model
from casa.tracker.talkers.trajectories import Trajectories

Block = tuple[int, Floats, SpeechMasks, Trajectories]
"""A block's index, its (2, n_samples), and what the first pass found in it."""

# Strangers' heads that put a talker behind have reached 0.6, and own ones fallen to 0.45.
_LEAST_FIT, _SURE_FIT = 0.45, 0.62

_log = logging.getLogger(__name__)


def find_directions(tracker: Tracker, block: Block) -> list[DirectionPosterior]:
    """With the own HRTF, a particle filter adds elevation, and tells front from back."""
    if tracker.head.own and tracker.parts.direction_filter:
        return _follow(tracker, block)[1]
    return unfiltered_directions(tracker.head, _paths_deg(block))


def with_checked_head(tracker: Tracker, blocks: Iterable[Block]) -> Tracker:
    """Say how well the given head fits these blocks. If badly, only its outline is kept."""
    head, products = tracker.head, []
    blocks = [block for block in blocks if block[-1].talkers]
    if head.own is None or not tracker.parts.direction_filter or not blocks:
        return tracker
    for block in blocks:
        cues, filtered = _follow(tracker, block)
        angles = [np.array([each.lateral_deg, each.polar_deg]) for each in filtered]
        products.append(detail_products(cues, head.own, head.smoothed, angles))
    fit = max(correlation(np.sum(products, axis=0)), 0)
    trusted = fit >= _SURE_FIT or (fit >= _LEAST_FIT and _cancels(tracker, blocks[-1], filtered))
    _log.log(
        logging.INFO if trusted else logging.WARNING,
        "The fit of the head %s to this recording is %.2f, where 1 is exact. %s",
        head.own.name,
        fit,
        "It is used."
        if trusted
        else "It may be another person's, or noise may hide its detail. It is only a rough guide: "
        "elevation is not told, nor front from back.",
    )
    return tracker if trusted else replace(tracker, head=head.outline_only())


def _cancels(tracker: Tracker, block: Block, filtered: list[DirectionPosterior]) -> bool:
    """Whether the head's nulls are deep, which takes the own head, and neither room nor noise."""
    _, samples, masks, trajectories = block
    acoustics, spectra = analyse(samples, masks, trajectories)
    guide = Guide.of(samples, masks, trajectories, acoustics.frames)
    bins = UnitBins.of(spectra, guide, acoustics, tracker.bandwidth_hz)
    times = acoustics.frames.time_s(len(bins.power)), cue_time_s(samples.shape[1])
    angles = [each.angles_at(*times) for each in filtered]
    return fit_spatial_model(bins, tracker.head, angles).directions.head_weight > 0


def _paths_deg(block: Block) -> Angles:
    _, samples, _, trajectories = block
    steps = trajectories.at(cue_time_s(samples.shape[1]))
    return np.array([talker.lateral_deg for talker in steps.talkers.values()])


def _follow(tracker: Tracker, block: Block) -> tuple[Cues, list[DirectionPosterior]]:
    index, samples, masks, trajectories = block
    cues = find_cues(samples, masks.speech, tracker.bandwidth_hz)
    keys = [make_key(tracker.seed, index, k, 0) for k in range(len(trajectories.talkers))]
    return cues, follow_directions(cues, tracker.head, _paths_deg(block), tracker.particles, keys)
