"""`bootstrap`: the 2003 paper's filter, as a method that makes sound."""

import logging
from collections.abc import Iterator
from itertools import islice

import numpy as np

from casa.bootstrap.filter import Report
from casa.bootstrap.following import follow, stacked, voice_power
from casa.bootstrap.state_space import FLOOR, Model
from casa.errors import InputError
from casa.estimate.signal import Signal, overlapping_blocks
from casa.estimate.types import BACKGROUND, SourceEstimate, Spectra, Tracks, voice_name
from casa.filterbanks.protocol import RATE
from casa.methods.protocol import Settings
from casa.models import codebooks
from casa.models.codebooks.band_power import count_frames, stft_of
from casa.models.heads import load_head

ONE_VOICE_PARTICLES, SEVERAL_VOICE_PARTICLES = 70_000, 2_000_000
_BLOCK_FRAMES, _OVERLAP_FRAMES = 160, 8

_log = logging.getLogger(__name__)


def estimate(signal: Signal, settings: Settings) -> Iterator[SourceEstimate]:
    """Each voice's expected band power at each ear, frame by frame."""
    if settings.sources:
        raise InputError("bootstrap models voices only. Leave out --source, or use smc.")
    if settings.voices is None:
        _log.warning("bootstrap cannot count talkers, and assumes two. Say how many with --voices.")
    n_voices = settings.voices or 2
    usual = ONE_VOICE_PARTICLES if n_voices == 1 else SEVERAL_VOICE_PARTICLES
    head = settings.head or load_head(None)
    model = Model.of(codebooks.load(settings.codebook), head, signal.bandwidth_hz)
    unit = voice_power(signal, model, n_voices)
    reports = follow(
        signal,
        model,
        n_voices=n_voices,
        n_particles=settings.particles or usual,
        unit=unit,
        seed=settings.seed,
    )
    held: list[Report] = []
    hop, n_frames = model.book.analysis.hop, count_frames(signal, model.book.analysis)
    for first, stop in overlapping_blocks(n_frames, _BLOCK_FRAMES, _OVERLAP_FRAMES):
        held = held[-_OVERLAP_FRAMES:]
        held += islice(reports, stop - first - len(held))
        report = stacked(held)
        if head.horizontal_only:
            report.angles_deg[..., 3] = 90  # Such a head says nothing of elevation.
        yield _source_estimate(
            report, model, unit, first * hop, min((stop - 1) * hop, signal.n_samples)
        )


def _source_estimate(
    report: Report, model: Model, unit: float, start: int, stop: int
) -> SourceEstimate:
    analysis, stft = model.book.analysis, stft_of(model.book.analysis)
    n_voices, n_frames = report.power.shape
    time_s = (start + analysis.hop * np.arange(n_frames)) / RATE
    # The background is the model's floor. Each ear has its own powers, and there is no phase.
    ears = np.concatenate([report.ear_power, np.full_like(report.ear_power[:1], FLOOR)])
    ears = ears[..., analysis.band_of(stft.frequencies_hz)] * np.float32(unit)
    power = ears.mean(axis=2)
    spatial = np.concatenate([ears / (power[:, :, None] + 1e-30), np.zeros_like(ears)], axis=2)
    azimuth, elevation, azimuth_spread, elevation_spread = np.moveaxis(report.angles_deg, -1, 0)
    level = analysis.frame_power(report.ear_power.mean(axis=2) + FLOOR) * unit
    return SourceEstimate(
        start,
        stop,
        stft,
        (*map(voice_name, range(n_voices)), BACKGROUND),
        power,
        spatial,
        Tracks(
            time_s,
            azimuth,
            elevation,
            10 * np.log10(level),
            azimuth_spread,
            elevation_spread,
            report.activity,
        ),
        Spectra(time_s, analysis.centres_hz, report.mean_db + 10 * np.log10(unit), report.std_db),
    )
