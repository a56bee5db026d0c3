"""The spectral part of each voice's state: a codebook entry and a level."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from casa.compute import in_threads
from casa.filterbanks.stft import Stft
from casa.tracker.hermitian import TINY, Floats
from casa.tracker.particle_filter import ParticleFilter
from codebook import Codebook
from vmp_backend.adaptive.chain import MarkovChain

ENTRIES = 1024
"""The level of the codebook's tree that is used."""

NEPERS_A_DB = np.float32(np.log(10) / 10)

_LEVELS = NEPERS_A_DB * np.array([-8, -4, 0, 4], np.float32)
_LEVEL_CHANGE = 0.02
_TEMPER = 0.3  # neighbouring bands err together


@dataclass(frozen=True, slots=True, eq=False)
class Envelope:
    """A voice's posterior over band levels, as natural logarithms of power, (n_frames, n_bands)."""

    mean: Floats
    deviation: Floats


@dataclass(frozen=True, slots=True, eq=False)
class SpeechModel:
    """A codebook as seen through one STFT. Levels are natural logarithms of power.

    Attributes
    ----------
    entries : (n_entries, n_bands)
    noise : (n_bands,)
        The variance of quantisation.
    usable : (n_bands,)
        Whether the recording reaches that high.
    pooling : (n_bins, n_bands)
        Averages bins into bands.
    spreading : (n_bands, n_bins)
        Interpolates between the bands' centres.
    """

    entries: Floats
    noise: Floats
    usable: NDArray[np.bool_]
    floor: float
    centres_hz: NDArray[np.float64]
    chain: MarkovChain
    pooling: Floats
    spreading: Floats

    @classmethod
    def of(
        cls, book: Codebook, frames: Stft, bandwidth_hz: float, *, memory: bool = True
    ) -> "SpeechModel":
        """Without `memory`, an entry does not depend on the one before."""
        hz, edges, centres = frames.frequencies_hz, book.analysis.edges_hz, book.analysis.centres_hz
        upper, lower = hz[:, None] + hz[1] / 2, hz[:, None] - hz[1] / 2
        pooling = np.maximum(np.minimum(upper, edges[1:]) - np.maximum(lower, edges[:-1]), 0)
        spreading = np.array([np.interp(hz, centres, row) for row in np.eye(len(centres))])
        doublings = int(np.log2(max(frames.hop / book.analysis.hop, 1)))
        return cls(
            book.spectra_db * NEPERS_A_DB,
            np.maximum(book.noise_db, 3).astype(np.float32) ** 2 * NEPERS_A_DB**2,
            edges[1:] < 0.95 * bandwidth_hz,
            10 ** (book.analysis.floor_db / 10),
            centres,
            _chain(book, doublings if memory else None),
            (pooling / pooling.sum(0)).astype(np.float32),
            spreading.astype(np.float32),
        )

    def follow(self, power: Floats, trust: Floats, particles: int, key: np.uint64) -> Envelope:
        """Filter and smooth one voice's band powers; `trust` is 0 where a band is masked, else 1.

        The voice's own colouring, and the head's, is learned first and taken off.
        """
        observed = np.log(power + np.float32(self.floor * power.mean() + 1e-12))
        precision = (np.float32(_TEMPER) * trust * self.usable + np.float32(1e-4)) / self.noise
        colour = self._colour(observed, precision)
        # A level adds the same to every band, so its part of the squared error comes out apart.
        own, offset = self._errors(observed - colour, precision)
        weight = precision.sum(1)[:, None, None]
        levels = _LEVELS[:, None]
        log_likelihood = own[:, None] + levels * offset[:, None]
        log_likelihood -= weight * levels**2 / 2
        steps = np.abs(np.arange(len(_LEVELS))[:, None] - np.arange(len(_LEVELS)))
        level_chain = MarkovChain.of(np.ones(len(_LEVELS)), _LEVEL_CHANGE**steps)
        posterior = ParticleFilter(level_chain, self.chain, particles, key).smooth(log_likelihood)

        by_entry, by_level = posterior.sum(1), posterior.sum(2)
        mean, level = by_entry @ self.entries, (by_level @ _LEVELS)[:, None]
        variance = by_entry @ self.entries**2 - mean**2 + self.noise
        return Envelope(mean + level + colour, np.sqrt(variance))

    def _errors(self, observed: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """Each entry's log likelihood, and its slope in the level, both (n_frames, n_entries)."""
        weighted = precision * observed
        own = np.hstack([weighted, -precision / 2]) @ np.hstack([self.entries, self.entries**2]).T
        return own, weighted.sum(1, keepdims=True) - precision @ self.entries.T

    def _colour(self, observed: Floats, precision: Floats) -> Floats:
        """What the loud frames have in each band beyond their nearest entries."""
        loudness = self.entries.mean(1)
        usual = self.chain.weights * (loudness > np.median(loudness))
        loud = observed.mean(1) >= np.percentile(observed.mean(1), 70)
        observed, precision = observed[loud], precision[loud]
        colour = observed.mean(0) - usual @ self.entries / usual.sum() if usual.any() else 0
        nearest = self._errors(observed - colour, precision)[0].argmax(1)
        return (precision * (observed - self.entries[nearest])).sum(0) / precision.sum(0)


@lru_cache(4)
def _chain(book: Codebook, doublings: int | None) -> MarkovChain:
    """Over 2 ** `doublings` of the codebook's frames, or with None over so many that it forgets."""
    if doublings is None:
        usual = book.frequency.astype(np.float32)
        return MarkovChain.of(book.frequency, np.tile(usual, (len(usual), 1)))
    transitions = np.maximum(book.transition_matrix(), np.float32(1e-9))
    return MarkovChain.of(book.frequency, np.linalg.matrix_power(transitions, 2**doublings))


def follow_envelopes(
    speech: SpeechModel, expected: Floats, particles: int, keys: Sequence[np.uint64]
) -> list[Envelope]:
    """Run the filter, with one key a voice, on posterior powers (n_sources, n_frames, n_bins)."""
    total = expected.sum(0)

    def follow(voice: int) -> Envelope:
        power = expected[voice] @ speech.pooling + TINY
        trust = (expected[voice] * (expected[voice] / total)) @ speech.pooling / power
        return speech.follow(power, trust, particles, keys[voice])

    return in_threads(follow, range(len(keys)))


def unfiltered_envelopes(speech: SpeechModel, expected: Floats) -> list[Envelope]:
    """The band levels of (n_voices, n_frames, n_bins) as they are, with no codebook."""
    levels = np.log(expected @ speech.pooling + TINY)
    return [Envelope(each, np.ones_like(each)) for each in levels]
