"""The tracker on a whole recording.

The first pass is diarisation: who speaks when, and from where. The second separates the recording
block by block. It fits where each source is, then what its spectrum is. Each step takes values and
returns new ones.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from casa.compute import in_threads, thread_count
from casa.estimate.signal import Signal, overlapping_blocks
from casa.estimate.types import SourceEstimate
from casa.filterbanks.protocol import RATE
from casa.particles.random import make_key
from casa.tracker.assembly import resting_azimuths, source_estimate, with_silent
from casa.tracker.block_fit import BlockFit
from casa.tracker.configuration import Tracker
from casa.tracker.evidence.cues import Cues, find_cues
from casa.tracker.hermitian import Floats
from casa.tracker.spatial.acoustics import analyse
from casa.tracker.spatial.cacgmm import UnitBins
from casa.tracker.spatial.direction_filter import follow_directions, unfiltered_directions
from casa.tracker.spatial.spatial_fit import fit_spatial_model
from casa.tracker.spectral.envelopes import follow_envelopes, unfiltered_envelopes
from casa.tracker.spectral.features import feature_planes
from casa.tracker.spectral.noise_dictionary import NoiseDictionary
from casa.tracker.spectral.perceptrons import Perceptron
from casa.tracker.spectral.variances import (
    GaussianFit,
    MixtureBins,
    determined_frames,
    fit_by_averaging,
    fit_from_masks,
)
from casa.tracker.talkers.path_search import find_trajectories
from casa.tracker.talkers.trajectories import Trajectories

_BLOCK, _OVERLAP = 16 * RATE, RATE
_MOST_AT_ONCE = 4  # blocks in memory
_KEPT_CUES = 8  # blocks whose cues are kept from the first pass; the others' are found again

_log = logging.getLogger(__name__)


def separate(tracker: Tracker, signal: Signal, voices: int | None) -> Iterator[SourceEstimate]:
    """An estimate for each block, in order. `voices` is the number of talkers, if it is known."""
    spans = overlapping_blocks(signal.n_samples, _BLOCK, _OVERLAP)
    cues_of = _cue_reader(tracker, signal, spans)
    trajectories = find_trajectories(signal, spans, cues_of, tracker.head, voices)
    resting = resting_azimuths(trajectories, voices or 0)
    unheard = _unheard_voices(trajectories, resting.shape[1])

    def estimate(index: int) -> SourceEstimate:
        samples = signal.read(*spans[index])
        block = fit_space(tracker, index, samples, cues_of(index), trajectories[index])
        block = fit_spectra(tracker, block)
        result = source_estimate(block, tracker.head, *spans[index], resting[index])
        return with_silent(result, unheard) if unheard and index == 0 else result

    at_once = min(thread_count(), _MOST_AT_ONCE)
    for first in range(0, len(spans), at_once):
        yield from in_threads(estimate, range(first, min(first + at_once, len(spans))))


def fit_space(
    tracker: Tracker, index: int, samples: Floats, cues: Cues, trajectories: Trajectories
) -> BlockFit:
    """Directions, spatial covariances and first variances for a block, (2, n_samples)."""
    head, parts = tracker.head, tracker.parts

    # The particle filter follows each source's direction around its trajectory.
    trajectories = trajectories.at(cues.time_s)
    paths_deg = np.array([source.lateral_deg for source in trajectories.sources])
    if parts.direction_filter:
        keys = [make_key(tracker.seed, index, source, 0) for source in range(len(paths_deg))]
        filtered = follow_directions(cues, head, paths_deg, tracker.particles, keys)
    else:
        filtered = unfiltered_directions(head, paths_deg)

    # The cACGMM shares out the bins, moves the directions off the grid, and learns covariances.
    acoustics, spectra = analyse(samples)
    bins = UnitBins.of(spectra, acoustics, tracker.bandwidth_hz)
    time_s = acoustics.frames.time_s(len(bins.power))
    angles = [each.angles_at(time_s, cues.time_s) for each in filtered]
    spatial = fit_spatial_model(bins, head, angles, refine=parts.refinement)

    # The local Gaussian model lets sources share a bin.
    mixture = MixtureBins.of(spectra, bins)
    gaussian = fit_from_masks(mixture, spatial)
    if parts.refinement:
        gaussian = fit_by_averaging(mixture, gaussian, spatial.directions)

    speech = tracker.speech(acoustics.frames)
    noise = NoiseDictionary.of(tracker.known, acoustics.frames.frequencies_hz)
    return BlockFit(
        index, trajectories, filtered, spatial.directions, mixture, gaussian, speech, noise
    )


def fit_spectra(tracker: Tracker, block: BlockFit) -> BlockFit:
    """In turn, the filter follows each voice's spectrum and the variances follow the filter."""
    if not tracker.parts.refinement:
        return _with_envelopes_as_variances(with_envelopes(tracker, block, 0))
    determined = determined_frames(block.mixture, block.gaussian, block.directions)
    if determined.all() or not block.trajectories.talkers or not tracker.parts.perceptrons:
        return with_envelopes(tracker, block, 0)
    averaged = block.gaussian.variance[:, determined]
    for turn, perceptron in enumerate(tracker.perceptrons[block.mixture.acoustics.name]):
        block = with_envelopes(tracker, block, turn)
        variance = weighed_variances(tracker, block, perceptron)
        variance[:, determined] = averaged
        block = with_variances(block, variance)
    return block


def with_envelopes(tracker: Tracker, block: BlockFit, turn: int) -> BlockFit:
    """The particle filter follows each voice through the codebook, given its posterior power."""
    expected, talkers = block.gaussian.posterior.expected, block.trajectories.talkers
    if not tracker.parts.codebook:
        envelopes = unfiltered_envelopes(block.speech, expected[: len(talkers)])
    else:
        keys = [make_key(tracker.seed, block.index, voice, 1 + turn) for voice in talkers]
        envelopes = follow_envelopes(block.speech, expected, tracker.particles, keys)
    return replace(block, envelopes=envelopes)


def weighed_variances(tracker: Tracker, block: BlockFit, perceptron: Perceptron) -> Floats:
    """Each source's variance from all its cues, (n_sources, n_frames, n_bins)."""
    planes_of, level = features(tracker, block), np.log(block.mixture.power)
    sources = range(len(block.gaussian.variance))
    return np.stack(in_threads(lambda k: perceptron.variance(planes_of(k), level), sources))


def features(tracker: Tracker, block: BlockFit) -> Callable[[int], Floats]:
    """The block's `feature_planes`."""
    models = block.envelopes, block.speech, block.noise
    exact, harmonics = block.directions.exact, tracker.parts.harmonics
    return feature_planes(block.mixture, block.gaussian, *models, exact=exact, harmonics=harmonics)


def with_variances(block: BlockFit, variance: Floats) -> BlockFit:
    """The block with these variances, and the posterior that follows from them."""
    gaussian = GaussianFit.of(block.mixture, block.gaussian.covariances, variance)
    return replace(block, gaussian=gaussian)


def _with_envelopes_as_variances(block: BlockFit) -> BlockFit:
    voices = [np.exp(each.mean @ block.speech.spreading) for each in block.envelopes]
    return with_variances(block, np.stack([*voices, *block.gaussian.variance[len(voices) :]]))


def _cue_reader(
    tracker: Tracker, signal: Signal, spans: list[tuple[int, int]]
) -> Callable[[int], Cues]:
    """A function from a block's index to its cues."""
    kept: dict[int, Cues] = {}

    def cues_of(index: int) -> Cues:
        if index in kept:
            return kept[index]
        cues = find_cues(signal.read(*spans[index]), tracker.bandwidth_hz)
        if not tracker.parts.phase:  # Diffuse sound shows itself only in the phase.
            cues = cues._replace(diffuse=np.ones_like(cues.diffuse))
        if index < _KEPT_CUES:
            kept[index] = cues
        return cues

    return cues_of


def _unheard_voices(trajectories: list[Trajectories], count: int) -> list[int]:
    unheard = sorted(set(range(count)).difference(*(block.talkers for block in trajectories)))
    if unheard:
        heard = count - len(unheard)
        _log.warning(
            "Only %d of the %d voices were heard; the other stems are silent.", heard, count
        )
    return unheard
