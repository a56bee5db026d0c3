"""`smc`: the default for two ears. See docs/tracker.md."""

from collections.abc import Iterator
from functools import cache, lru_cache, partial
from pathlib import Path

import hrtf
from casa.errors import InputError
from casa.estimate.signal import Signal
from casa.estimate.types import SourceEstimate
from casa.methods.naming import with_named_sounds
from casa.methods.protocol import Settings
from casa.models import codebooks
from casa.tracker import offline
from casa.tracker.configuration import ALL_PARTS, Tracker, TrackerParts
from casa.tracker.evidence import localiser, voice
from casa.tracker.evidence import speech as speech_network
from casa.tracker.evidence.direction_map import Templates
from casa.tracker.spatial.hrtf_model import HrtfModel
from casa.tracker.spectral.envelopes import ENTRIES, SpeechModel
from casa.tracker.spectral.perceptrons import WEIGHTS_PATH, load_perceptrons
from casa.tracker.talkers.enrolment import enrol
from casa.tracker.talkers.listening import FrontEnd
from codebook import Codebook

PARTICLES, MOST_PARTICLES = 64, 100_000


def estimate(
    signal: Signal,
    settings: Settings,
    *,
    parts: TrackerParts = ALL_PARTS,
    weights: Path = WEIGHTS_PATH,
    voice_weights: Path = voice.MODEL_PATH,
) -> Iterator[SourceEstimate]:
    """The method. An ablation passes other `parts`, or other trained weights."""
    tracker = tracker_for(
        settings, signal.bandwidth_hz, parts=parts, weights=weights, voice_weights=voice_weights
    )
    estimates = offline.separate(tracker, signal, settings.voices)
    yield from with_named_sounds(estimates, signal, tracker.known)


def tracker_for(
    settings: Settings,
    bandwidth_hz: float,
    *,
    parts: TrackerParts = ALL_PARTS,
    weights: Path | None = WEIGHTS_PATH,
    voice_weights: Path = voice.MODEL_PATH,
) -> Tracker:
    """Load the models that these settings name. Training has no `weights` yet."""
    particles = settings.particles or PARTICLES
    if particles > MOST_PARTICLES:
        raise InputError(
            f"smc takes at most {MOST_PARTICLES:,} particles, not {particles:,}. "
            f"Its default of {PARTICLES} is enough."
        )
    voice_model, people, known = voice.built_in(voice_weights), {}, {}
    for name, source in settings.sources.items():
        from casa.sources import named_sound, voice_of

        if sample := voice_of(source, name):
            people[name] = enrol(voice_model, *sample)
        else:
            known[name] = named_sound(source, name)
    book = codebooks.load(settings.codebook, ENTRIES) if settings.codebook else _built_in_book()
    speech = partial(SpeechModel.of, book, bandwidth_hz=bandwidth_hz, memory=parts.transitions)
    head, templates = _head_models(settings.head, parts.phase)
    return Tracker(
        head=head,
        front_end=FrontEnd(
            speech_network.built_in(),
            localiser.built_in(),
            templates,
            voice_model,
        ),
        people=people,
        speech=cache(speech),
        known=known,
        perceptrons=load_perceptrons(weights) if weights else (),
        bandwidth_hz=bandwidth_hz,
        particles=particles,
        seed=settings.seed,
        parts=parts,
    )


@cache
def _built_in_book() -> Codebook:
    return codebooks.load(None, ENTRIES)


@lru_cache(1)
def _head_models(own: hrtf.Head | None, phase: bool) -> tuple[HrtfModel, Templates]:
    head = HrtfModel.of(own, phase=phase)
    return head, Templates.of(head.smoothed.steering)
