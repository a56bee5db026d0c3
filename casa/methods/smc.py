"""`smc`: the default for two ears. See docs/tracker.md."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from casa import codebooks
from casa.compute import in_threads, thread_count
from casa.errors import InputError
from casa.estimate.types import BACKGROUND, SourceEstimate, Spectra, Tracks, voice_name
from casa.filterbanks.protocol import RATE
from casa.methods.protocol import Settings, Signal, overlapping_blocks
from casa.tracker.block import Block, Tracker
from casa.tracker.counting import Survey, survey
from casa.tracker.cues import Cues, find_cues
from casa.tracker.hermitian import Floats
from casa.tracker.identity import Cast, link
from casa.tracker.listener import Listener
from casa.tracker.lookahead import LATERAL_DEG
from casa.tracker.spectra import ENTRIES, NEPERS_A_DB, SpeechModel
from casa.tracker.tracks import describe

PARTICLES, MOST_PARTICLES = 64, 100_000

_BLOCK, _OVERLAP = 16 * RATE, RATE
_MOST_AT_ONCE = 4  # blocks in memory
_KEPT_CUES = (
    8  # blocks whose cues are kept from the first pass; for the others they are found again
)
_SILENT_DB = -120.0


def estimate(signal: Signal, settings: Settings) -> Iterator[SourceEstimate]:
    """Look ahead over the whole recording to name its talkers, then separate block by block."""
    tracker = tracker_for(signal, settings)
    spans = overlapping_blocks(signal.n_samples, _BLOCK, _OVERLAP)
    kept: dict[int, Cues] = {}

    def cues_of(index: int) -> Cues:
        return kept.pop(index, None) or find_cues(signal.read(*spans[index]), signal.bandwidth_hz)

    def look(index: int) -> list[Survey]:
        cues = cues_of(index)
        if index < _KEPT_CUES:
            kept[index] = cues
        return survey(cues, tracker.listener.models, settings.voices)

    surveys = in_threads(look, range(len(spans)))
    casts = link(surveys, [start / RATE for start, _ in spans], settings.voices)
    resting = _resting_azimuths(casts, settings.voices or 0)

    def separate(index: int) -> SourceEstimate:
        block = Block(tracker, index, signal.read(*spans[index]), cues_of(index), casts[index])
        block.finish()
        return _source_estimate(block, *spans[index], resting[index])

    at_once = min(thread_count(), _MOST_AT_ONCE)
    for first in range(0, len(spans), at_once):
        yield from in_threads(separate, range(first, min(first + at_once, len(spans))))


def tracker_for(signal: Signal, settings: Settings) -> Tracker:
    """Load the models that these settings name."""
    particles = settings.particles or PARTICLES
    if particles > MOST_PARTICLES:
        raise InputError(
            f"smc takes at most {MOST_PARTICLES:,} particles, not {particles:,}. "
            f"Its default of {PARTICLES} is nearly exact."
        )
    known = {}
    if settings.sources:
        from casa.sources import power_spectra

        known = {name: power_spectra(source, name) for name, source in settings.sources.items()}
    speech = cache(partial(SpeechModel.of, codebooks.load(settings.codebook, ENTRIES)))
    listener = Listener.of(settings.head)
    return Tracker(listener, speech, known, signal.bandwidth_hz, particles, settings.seed)


def _resting_azimuths(casts: list[Cast], voices: int) -> np.ndarray:
    """Where each voice was last heard, or else is first heard, (n_blocks, n_voices)."""
    place = dict.fromkeys(range(voices), len(LATERAL_DEG) // 2)
    place |= {v: each.path[0] for cast in casts[::-1] for v, each in cast.talkers.items()}
    cells = []
    for cast in casts:
        cells.append([place[voice] for voice in sorted(place)])
        place |= {voice: each.path[-1] for voice, each in cast.talkers.items()}
    return np.clip(LATERAL_DEG[np.array(cells, np.intp)], -90, 90)


def _source_estimate(block: Block, start: int, stop: int, resting: np.ndarray) -> SourceEstimate:
    time_s, n_voices = start / RATE + block.time_s, len(resting)
    # A voice that is not heard in this block could be anywhere by now.
    columns = np.empty((6, n_voices, len(time_s)))
    columns[0], columns[1:] = resting[:, None], np.reshape([0, _SILENT_DB, 180, 90, 0], (5, 1, 1))
    mean_db = np.full(
        (n_voices, len(time_s), len(block.refinement.speech.centres_hz)), _SILENT_DB, np.float32
    )
    std_db = np.zeros_like(mean_db)
    for row, (voice, envelope) in enumerate(
        zip(block.cast.talkers, block.refinement.envelopes, strict=True)
    ):
        columns[:, voice] = describe(block, row)
        mean_db[voice], std_db[voice] = (
            envelope.mean / NEPERS_A_DB,
            envelope.deviation / NEPERS_A_DB,
        )
    names = (
        *map(voice_name, block.cast.talkers),
        *(block.refinement.backdrop.names or [BACKGROUND]),
    )
    result = SourceEstimate(start, stop, block.acoustics.frames, names, *_covariances(block))
    if not n_voices:
        return result
    spectra = Spectra(time_s, block.refinement.speech.centres_hz, mean_db, std_db)
    return replace(result, tracks=Tracks(time_s, *columns), spectra=spectra)


def _covariances(block: Block) -> tuple[Floats, Floats]:
    """The voices, then all else as one background, or shared out among the named sounds."""
    power, spatial = block.refinement.variance, block.placing.field.covariances()
    voices, others = slice(len(block.cast.talkers)), slice(len(block.cast.talkers), None)
    if len(block.refinement.backdrop.names) < 2 and not block.cast.noises:
        return power, spatial
    parts = power[None, others]
    if len(block.refinement.backdrop.names) > 1:
        parts = np.stack(
            [block.refinement.backdrop.shares(each) * each for each in power[others]], axis=1
        )
    total = parts.sum(1) + np.float32(1e-30)
    spatial = np.broadcast_to(spatial, (*power.shape[:2], *spatial.shape[2:]))
    merged = np.einsum("nstf,stcf->ntcf", parts / total[:, None], spatial[others])
    return np.concatenate([power[voices], total]), np.concatenate([spatial[voices], merged])
