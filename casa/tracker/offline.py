"""The tracker on a whole recording.

The first pass is diarisation: who speaks when, and from where. The second separates the recording
block by block. It fits where each source is, then what its spectrum is. Each step takes values and
returns new ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from casa.compute import in_threads, streamed
from casa.estimate.signal import Signal, overlapping_blocks
from casa.estimate.types import SourceEstimate
from casa.filterbanks.protocol import RATE
from casa.particles.random import make_key
from casa.tracker.assembly import tracks_estimate, with_stems
from casa.tracker.block_fit import BlockFit
from casa.tracker.configuration import Tracker
from casa.tracker.evidence.cues import cue_time_s
from casa.tracker.evidence.speech import SpeechMasks
from casa.tracker.first_pass import STEP, find_talkers, join_blocks, listen_to_block
from casa.tracker.hermitian import Floats
from casa.tracker.low_band import below, with_low_band
from casa.tracker.own_head import Block, find_directions, with_checked_head
from casa.tracker.post_filter import WienerTalkers
from casa.tracker.spatial.acoustics import analyse
from casa.tracker.spatial.cacgmm import UnitBins
from casa.tracker.spatial.guide import Guide
from casa.tracker.spatial.spatial_fit import fit_spatial_model
from casa.tracker.spectral.envelopes import follow_envelopes, unfiltered_envelopes
from casa.tracker.spectral.features import conditions, feature_planes
from casa.tracker.spectral.noise_dictionary import NoiseDictionary
from casa.tracker.spectral.perceptrons import PerceptronFamily
from casa.tracker.spectral.variances import (
    GaussianFit,
    MixtureBins,
    determined,
    fit_by_averaging,
    fit_from_masks,
    learning_pass,
    null_depth,
    without_rumble,
)
from casa.tracker.talkers.observations import HeardPeaks
from casa.tracker.talkers.trajectories import Trajectories

_BLOCK, _OVERLAP = 16 * RATE, RATE
_MOST_AT_ONCE = 4  # blocks in memory
_KEPT_MASKS = 16  # blocks whose masks are kept from the first pass; the others' are found again
_CHECKED_BLOCKS = 2  # against a given head
RELEARNED_HZ, REWEIGHED_HZ = 1250, 2500  # below which speech has most of its power
_PASSES = 4  # of averaging
_MORE_PASSES = (56, 16)  # where nulls are deep: with the own head's weight at 0, and at 1
_OVERLAPS, _ROUNDS = (0, 0.25, 0.6), (0.6, 1.4, 6)  # where they are shallow, by shared speech
_LEARNING_PASSES = 3  # a round


def separate(tracker: Tracker, signal: Signal, voices: int | None) -> Iterator[SourceEstimate]:
    """An estimate for each block, in order. `voices` is the number of talkers, if it is known."""
    spans = overlapping_blocks(signal.n_samples, _BLOCK, _OVERLAP)
    spans = [(start // STEP * STEP, stop) for start, stop in spans]

    kept: dict[int, SpeechMasks] = {}

    def hear(index: int) -> HeardPeaks:
        masks, heard = listen_to_block(tracker, signal, *spans[index])
        if index < _KEPT_MASKS:
            kept[index] = masks
        return heard

    heard = join_blocks(in_threads(hear, range(len(spans))), [stop for _, stop in spans])
    talkers = find_talkers(tracker, heard, signal.n_samples, voices)
    del heard

    def block(index: int) -> Block:
        span = spans[index]
        masks = kept.get(index) or listen_to_block(tracker, signal, *span)[0]
        return index, signal.read(*span), masks, talkers.between(*span)

    def speech(index: int) -> float:
        return sum(each.activity.sum() for each in talkers.between(*spans[index]).talkers.values())

    if tracker.head.own:
        busiest = sorted(range(len(spans)), key=speech)[-_CHECKED_BLOCKS:]
        tracker = with_checked_head(tracker, map(block, busiest))

    def estimate(index: int) -> SourceEstimate:
        _, samples, masks, trajectories = block(index)
        kept.pop(index, None)
        fit = fit_spectra(tracker, fit_space(tracker, index, samples, masks, trajectories))
        result = tracks_estimate(tracker, fit, talkers, *spans[index])
        rows, wiener = list(fit.trajectories.talkers), WienerTalkers.of(fit, samples, masks)
        del fit
        stems = list(wiener.voices)
        if tracker.parts.post_filter:
            stems = in_threads(wiener.corrected, range(len(rows)))
        return with_stems(result, talkers.names, dict(zip(rows, stems, strict=True)))

    yield from streamed(estimate, range(len(spans)), _MOST_AT_ONCE)


def fit_space(
    tracker: Tracker, index: int, samples: Floats, masks: SpeechMasks, trajectories: Trajectories
) -> BlockFit:
    """Directions, spatial covariances and first variances for a block, (2, n_samples)."""
    head, parts = tracker.head, tracker.parts
    steps = trajectories.at(cue_time_s(samples.shape[1]))
    filtered = find_directions(tracker, (index, samples, masks, trajectories))

    # The cACGMM shares out the bins, moves the directions off the grid, and learns covariances.
    acoustics, spectra = analyse(samples, masks, trajectories)
    guide = Guide.of(samples, masks, trajectories, acoustics.frames)
    bins = UnitBins.of(spectra, guide, acoustics, tracker.bandwidth_hz)
    time_s = acoustics.frames.time_s(len(bins.power))
    angles = [each.angles_at(time_s, steps.time_s) for each in filtered]
    spatial = fit_spatial_model(bins, head, angles, refine=parts.refinement)

    # The local Gaussian model lets sources share a bin.
    mixture = MixtureBins.of(spectra, bins)
    gaussian = fit_from_masks(mixture, spatial)
    if parts.refinement:
        weight = spatial.directions.head_weight
        gaussian = fit_by_averaging(mixture, gaussian, weight, _PASSES)
        most = np.interp(weight, [0, 1], _MORE_PASSES)
        more = round(most * null_depth(mixture, gaussian))
        gaussian = fit_by_averaging(mixture, gaussian, weight, more)

    speech = tracker.speech(acoustics.frames)
    noise = NoiseDictionary.of(acoustics.frames.frequencies_hz)
    return BlockFit(index, steps, filtered, spatial.directions, mixture, gaussian, speech, noise)


def fit_spectra(tracker: Tracker, block: BlockFit) -> BlockFit:
    """In turn, the filter follows each voice's spectrum and the variances follow the filter."""
    if not tracker.parts.refinement:
        return _with_envelopes_as_variances(with_envelopes(tracker, block, 0))
    block = with_envelopes(tracker, block, 0)
    plain = determined(block.mixture, block.gaussian, block.directions)[:, None]
    if plain.min() == 1 or not block.trajectories.talkers or not tracker.parts.perceptrons:
        return block
    (first, second), averaged = (
        tracker.perceptrons,
        block.gaussian.variance if plain.any() else None,
    )
    block = relearned(tracker, block, first)
    block = weighed(tracker, block, first)
    block = with_envelopes(tracker, block, 1)
    block = with_low_band(block, weighed(tracker, below(block, REWEIGHED_HZ), second))
    if averaged is None:
        return block
    return with_variances(block, block.gaussian.variance ** (1 - plain) * averaged**plain)


def weighed(tracker: Tracker, block: BlockFit, family: PerceptronFamily) -> BlockFit:
    """The block with the perceptron's variances."""
    variance = weighed_variances(tracker, block, family)
    return with_variances(block, without_rumble(block.mixture, variance))


def relearned(tracker: Tracker, block: BlockFit, family: PerceptronFamily) -> BlockFit:
    """Rounds in which the voices' spectra mend covariances that have mixed the talkers up."""
    shallow = 1 - null_depth(block.mixture, block.gaussian)
    rounds = round(shallow * np.interp(block.mixture.guide.overlap, _OVERLAPS, _ROUNDS))
    if not rounds:
        return block
    low = below(block, RELEARNED_HZ)
    mixture, weight, start = low.mixture, low.directions.head_weight, low.gaussian.variance
    for left in reversed(range(rounds)):
        fit, variance = low.gaussian, weighed_variances(tracker, low, family)
        for _ in range(_LEARNING_PASSES):
            fit = learning_pass(mixture, fit.covariances, variance, weight)
        if not left:  # Variances that are fed back drift, so only the covariances are kept.
            fit = GaussianFit.of(mixture, fit.covariances, start)
        low = replace(low, gaussian=fit_by_averaging(mixture, fit, weight, _PASSES))
    return with_low_band(block, low)


def with_envelopes(tracker: Tracker, block: BlockFit, turn: int) -> BlockFit:
    """The particle filter follows each voice through the codebook, given its posterior power."""
    expected, talkers = block.gaussian.posterior.expected, block.trajectories.talkers
    if not tracker.parts.codebook:
        envelopes = unfiltered_envelopes(block.speech, expected[: len(talkers)])
    else:
        keys = [make_key(tracker.seed, block.index, voice, 1 + turn) for voice in talkers]
        envelopes = follow_envelopes(block.speech, expected, tracker.particles, keys)
    return replace(block, envelopes=envelopes)


def weighed_variances(tracker: Tracker, block: BlockFit, family: PerceptronFamily) -> Floats:
    """Each source's variance from all its cues, (n_sources, n_frames, n_bins)."""
    planes_of, level = features(tracker, block), np.log(block.mixture.power)
    each = list(map(family.under, conditions(block.mixture, block.gaussian)))
    return np.stack(in_threads(lambda k: each[k].variance(planes_of(k), level), range(len(each))))


def features(tracker: Tracker, block: BlockFit) -> Callable[[int], Floats]:
    """The block's `feature_planes`."""
    models = block.envelopes, block.speech, block.noise
    exact, harmonics = block.directions.head_weight, tracker.parts.harmonics
    return feature_planes(block.mixture, block.gaussian, *models, exact=exact, harmonics=harmonics)


def with_variances(block: BlockFit, variance: Floats) -> BlockFit:
    """The block with these variances, and the posterior that follows from them."""
    gaussian = GaussianFit.of(block.mixture, block.gaussian.covariances, variance)
    return replace(block, gaussian=gaussian)


def _with_envelopes_as_variances(block: BlockFit) -> BlockFit:
    voices = [np.exp(each.mean @ block.speech.spreading) for each in block.envelopes]
    return with_variances(block, np.stack([*voices, *block.gaussian.variance[len(voices) :]]))
