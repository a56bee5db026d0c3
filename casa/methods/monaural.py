"""The methods for one microphone. Two channels get one filter. See docs/soundscaping.md."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from casa.compute import in_threads, streamed
from casa.errors import InputError
from casa.estimate.signal import Signal, overlapping_blocks
from casa.estimate.types import BACKGROUND, SourceEstimate, voice_name
from casa.filterbanks.protocol import RATE
from casa.methods.naming import with_named_sounds
from casa.methods.protocol import Settings
from casa.sources.files import built_in_speech
from casa.sources.fitting import SOUND_COMPONENTS, fit_mixture
from casa.sources.frames import STFT, WARPED, band_power, frame_power
from casa.sources.model import NODES
from casa.sources.resolving import mixture_model, spectral_model, typical_spectra
from casa.tracker.evidence.speech_filter import find_speech
from vmp_backend import ModelError
from vmp_backend.adaptive import bands
from vmp_backend.adaptive.blockwise import BlockSeparator
from vmp_backend.adaptive.inference import BlockEstimate
from vmp_backend.adaptive.speaker_adaptation import unknown_voices
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.nodes.protocol import Node
from vmp_backend.published.averaging import average_models
from vmp_backend.published.mixture import GaussianMixture

_BLOCK, _OVERLAP = 16 * RATE, RATE // 2
_MOST_AT_ONCE = 4  # blocks in memory
_LOWEST_LEVEL = 1e-9
_RUMBLE_BINS, _WORD_FRAMES, _LEAST_SPEECH = 4, 20, 0.03

_log = logging.getLogger(__name__)


def vmp(signal: Signal, settings: Settings) -> Iterator[SourceEstimate]:
    """The default for one channel."""
    models = _models(settings)
    talkers = {name: model for name, model in models.items() if model.is_talker}
    sounds = {name: typical_spectra(model) for name, model in models.items() if not model.is_talker}
    return with_named_sounds(_voices(signal, talkers), signal, sounds)


def algonquin(signal: Signal, settings: Settings) -> Iterator[SourceEstimate]:
    """The 2021 paper with its Algonquin node."""
    return published(signal, settings, NODES["algonquin"], "algonquin")


def scale_sum(signal: Signal, settings: Settings) -> Iterator[SourceEstimate]:
    """The 2021 paper with its Gaussian scale sum node."""
    return published(signal, settings, NODES["scale-sum"], "scale-sum")


def published(
    signal: Signal, settings: Settings, node: Node, trained_for: str
) -> Iterator[SourceEstimate]:
    """The 2021 paper with any node. Saved models supply their mixture for the node `trained_for`.

    The paper is told how loud each source is. Here the Markov chains find that, block by block,
    and also the sound to train a background on if no clip describes one.
    """
    if (settings.voices or 0) > 1:
        _log.warning(
            "This method has one model for all unknown voices, so each voice's stem holds them "
            "all. Give a clip of each talker with --source, and add --voices 0."
        )
    models = _models(settings)
    mixtures = [
        mixture_model(settings.sources[name], model, trained_for, node)
        if name in settings.sources
        else built_in_speech().mixtures[trained_for]
        for name, model in models.items()
    ]
    for estimate, samples, found in _adaptive(signal, models):
        power = frame_power(WARPED, samples)
        shares = np.zeros((len(estimate.names), *power.shape), np.float32)
        if any(found.levels):
            levels = np.maximum(found.levels, _LOWEST_LEVEL)
            sources = list(map(GaussianMixture.scaled, mixtures, levels))
            if BACKGROUND in estimate.names:
                sources.append(_background(samples, found, node))
            average = average_models(power, sources, node, in_threads)
            shares, node = average.shares, average.node
        yield replace(estimate, filterbank=WARPED, power=np.multiply(shares, power))


def _models(settings: Settings) -> dict[str, SpectralModel]:
    count = 1 if settings.voices is None else settings.voices
    if not (count or settings.sources):
        raise InputError(
            "With --voices 0 there is nothing to separate. Name a sound with --source."
        )
    voices = unknown_voices(built_in_speech().spectral, count)
    models = {voice_name(index): voice for index, voice in enumerate(voices)}
    return models | {name: spectral_model(clip, name) for name, clip in settings.sources.items()}


def _voices(signal: Signal, talkers: dict[str, SpectralModel]) -> Iterator[SourceEstimate]:
    """The networks find the speech, and the Markov chains share it among several talkers."""
    spans = overlapping_blocks(signal.n_samples, _BLOCK, _OVERLAP)
    if not talkers:
        yield from (SourceEstimate.of_sounds(*span, {}) for span in spans)
        return

    def find(span: tuple[int, int]) -> tuple[NDArray[np.float32], bool]:
        samples = signal.read(*span)
        return (voice := find_speech(samples)), _holds_a_word(voice, samples)

    separator, heard = BlockSeparator(list(talkers.values())), False
    for span, (voice, word) in zip(spans, streamed(find, spans, _MOST_AT_ONCE), strict=True):
        heard, parts = heard or word, [voice]
        if len(talkers) > 1:
            shares = _separated(separator, band_power(voice, signal.bandwidth_hz)).shares
            shares = bands.to_bins(shares[:-1]) + np.float32(1e-9)
            parts = [STFT.apply(voice, share) for share in shares / shares.sum(axis=0)]
        yield SourceEstimate.of_sounds(*span, dict(zip(talkers, parts, strict=True)))
    if not heard:
        _log.warning("No talker was found, so next to all the sound is in the background.")


def _holds_a_word(voice: NDArray[np.float32], samples: NDArray[np.float32]) -> bool:
    """Whether for a moment the speech is a fair part of the sound, rumble apart."""
    spoken, whole = (
        np.convolve(frame_power(STFT, each)[:, _RUMBLE_BINS:].sum(axis=1), np.ones(_WORD_FRAMES))
        for each in (voice, samples)
    )
    return bool((spoken > _LEAST_SPEECH * (whole + 0.01 * whole.mean())).any())


def _separated(separator: BlockSeparator, power: NDArray[np.float32]) -> BlockEstimate:
    try:
        return separator.separate(power)
    except ModelError as error:
        raise InputError(f"The source models do not suit this recording. {error}") from error


def _adaptive(
    signal: Signal, models: dict[str, SpectralModel]
) -> Iterator[tuple[SourceEstimate, NDArray[np.float32], BlockEstimate]]:
    separator = BlockSeparator(list(models.values()))
    names = (*models, BACKGROUND) if separator.learns_background else tuple(models)
    for start, stop in overlapping_blocks(signal.n_samples, _BLOCK, _OVERLAP):
        samples = signal.read(start, stop)
        power = band_power(samples, signal.bandwidth_hz)
        found = _separated(separator, power)
        powers = np.multiply(bands.to_bins(found.shares), bands.to_bins(power))
        yield SourceEstimate(start, stop, STFT, names, powers), samples, found


def _background(samples: NDArray[np.float32], found: BlockEstimate, node: Node) -> GaussianMixture:
    """Trained on what the Markov chains heard of it, and at that level."""
    sound = STFT.apply(samples, bands.to_bins(found.shares[-1]))
    level = max(float(np.square(sound).mean()), _LOWEST_LEVEL**2)
    mixture = fit_mixture([sound / level**0.5], node, SOUND_COMPONENTS)
    return mixture.scaled(max(level, _LOWEST_LEVEL))
