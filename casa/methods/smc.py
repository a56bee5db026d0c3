"""`smc`: the default for two ears. See docs/tracker.md."""

import logging
from collections.abc import Iterator
from functools import cache, partial

from casa.compute import in_threads, thread_count
from casa.errors import InputError
from casa.estimate.signal import Signal, overlapping_blocks
from casa.estimate.types import SourceEstimate
from casa.filterbanks.protocol import RATE
from casa.methods.protocol import Settings
from casa.models import codebooks
from casa.tracker.assembly import resting_azimuths, source_estimate, with_silent
from casa.tracker.block import Block, Tracker
from casa.tracker.counting import Survey, survey
from casa.tracker.cues import Cues, find_cues
from casa.tracker.identity import link
from casa.tracker.listener import Listener
from casa.tracker.spectra import ENTRIES, SpeechModel

PARTICLES, MOST_PARTICLES = 64, 100_000

_BLOCK, _OVERLAP = 16 * RATE, RATE
_MOST_AT_ONCE = 4  # blocks in memory
_KEPT_CUES = (
    8  # blocks whose cues are kept from the first pass; for the others they are found again
)

_log = logging.getLogger(__name__)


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
    resting = resting_azimuths(casts, settings.voices or 0)
    unheard = sorted(set(range(resting.shape[1])).difference(*(cast.talkers for cast in casts)))
    if unheard:
        _log.warning(
            "Only %d of the %d voices were heard; the other stems are silent.",
            resting.shape[1] - len(unheard),
            resting.shape[1],
        )

    def separate(index: int) -> SourceEstimate:
        block = Block(tracker, index, signal.read(*spans[index]), cues_of(index), casts[index])
        block.finish()
        result = source_estimate(block, *spans[index], resting[index])
        return with_silent(result, unheard) if unheard and index == 0 else result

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
    book = codebooks.load(settings.codebook, ENTRIES)
    speech = cache(partial(SpeechModel.of, book, bandwidth_hz=signal.bandwidth_hz))
    listener = Listener.of(settings.head)
    return Tracker(listener, speech, known, signal.bandwidth_hz, particles, settings.seed)
