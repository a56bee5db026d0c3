"""The bootstrap filter, one frame at a time: predict, weight, resample, report."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import spans
from casa.bootstrap.state_space import (
    LATERAL_DEG,
    LATERAL_STEP_DEG,
    POLAR_STEP_DEG,
    START_POLAR_DEG,
    Model,
    grid_direction,
)
from casa.compute import in_threads, kernel
from casa.particles.random import make_key, normal, random_bits
from casa.particles.selection import systematic, to_weights
from casa.particles.summaries import mean_direction
from hrtf import from_lateral_polar

_PARTICLES_AT_ONCE = 1 << 14
_REPORTED = 4096
"""Expectations are over this many of the resampled particles, evenly spaced."""
_SPEAKING_POWER = 0.01
"""A voice counts as speaking while it is less than 20 dB below its long-term power."""


class ParticleCloud(NamedTuple):
    """Each is (n_voices, n_particles). `directions` are the nearest rows of the head's table."""

    entries: NDArray[np.int32]
    lateral_deg: NDArray[np.float32]
    polar_deg: NDArray[np.float32]
    directions: NDArray[np.int32]


class Report(NamedTuple):
    """Expectations for one frame, on the codebook's scale. The first axis is the voice.

    Attributes
    ----------
    angles_deg : (n_voices, 4)
        Azimuth, elevation, and the 90% spread of each.
    ear_power : (n_voices, 2, n_bands)
    mean_db, std_db : (n_voices, n_bands)
        The spectrum before the head filters it.
    power : (n_voices,)
        The level before the head filters it, averaged as a power.
    activity : (n_voices,)
    """

    angles_deg: NDArray[np.floating]
    ear_power: NDArray[np.floating]
    mean_db: NDArray[np.floating]
    std_db: NDArray[np.floating]
    power: NDArray[np.floating]
    activity: NDArray[np.floating]


class BootstrapFilter:
    """Joint particles for all voices, proposed from the transition prior, with no hindsight."""

    def __init__(self, model: Model, n_voices: int, n_particles: int, seed: int = 0) -> None:
        self._model, self._seed, self._frame = model, seed, 0
        self._random = np.random.default_rng(seed)
        shape = (n_voices, n_particles)
        self._particles = ParticleCloud(
            model.sampler.first(self._random.integers(2**32, size=shape, dtype=np.uint32)),
            self._random.uniform(*LATERAL_DEG, shape).astype(np.float32),
            self._random.uniform(*START_POLAR_DEG, shape).astype(np.float32),
            np.zeros(shape, np.int32),
        )
        self._spare = deepcopy(self._particles)
        self._ancestors = np.arange(n_particles, dtype=np.int32)
        self._weights = np.empty(n_particles, np.float32)

    def step(self, band_power: NDArray[np.floating]) -> Report:
        """Take in both ears' (2, n_bands) powers, scaled so that each voice has unit power."""
        observation = self._model.observation(band_power)
        key = make_key(self._seed, self._frame)
        in_threads(
            lambda span: self._predict_and_weigh(key, observation, *span),
            spans(0, len(self._weights), _PARTICLES_AT_ONCE),
        )
        self._particles, self._spare = self._spare, self._particles
        self._frame += 1
        to_weights(self._weights)
        systematic(self._weights, self._random.random(), self._ancestors)
        return self._report()

    def _predict_and_weigh(
        self, key: np.uint64, observation: NDArray[np.float32], start: int, stop: int
    ) -> None:
        old, new, part = self._particles, self._spare, slice(start, stop)
        ancestors, bits = self._ancestors[part], np.empty((4, stop - start), np.uint32)
        for voice in range(len(old.entries)):
            counter = voice * len(self._weights) + start
            _move(
                key,
                counter,
                self._model.polar_deg,
                ancestors,
                bits,
                *(a[voice] for a in old[:3]),
                *(a[voice, part] for a in new),
            )
            new.entries[voice, part] = self._model.sampler.following(
                new.entries[voice, part], bits[:3]
            )
        self._weights[part] = self._model.log_likelihood(
            observation, new.entries[:, part].copy(), new.directions[:, part].copy()
        )

    def _report(self) -> Report:
        model, analysis = self._model, self._model.book.analysis
        spacing = -(-len(self._ancestors) // _REPORTED)
        survivors, copies = np.unique(self._ancestors[spacing // 2 :: spacing], return_counts=True)
        weights = (copies / copies.sum()).astype(np.float32)
        entries, lateral, polar, directions = ParticleCloud._make(
            values[:, survivors] for values in self._particles
        )
        bands = slice(model.book.spectra_db.shape[1])
        spectra_db, entry_power = model.book.spectra_db[entries], model.entry_power[entries, bands]
        mean_db = np.einsum("p,vpb->vb", weights, spectra_db)
        power = analysis.frame_power(entry_power)
        return Report(
            np.stack(mean_direction(*from_lateral_polar(lateral, polar), weights), axis=1),
            np.einsum(
                "p,vpb,vpeb->veb", weights, entry_power, model.head_power[directions, :, bands]
            ),
            mean_db,
            np.sqrt(np.einsum("p,vpb->vb", weights, (spectra_db - mean_db[:, None]) ** 2)),
            (power * weights).sum(axis=1),
            np.minimum(((power > _SPEAKING_POWER) * weights).sum(axis=1), 1),
        )


@kernel
def _move(
    key: np.uint64,
    counter: int,
    polar_deg: tuple[int, int],
    ancestors: NDArray[np.int32],
    bits: NDArray[np.uint32],
    old_entries: NDArray[np.int32],
    old_lateral: NDArray[np.float32],
    old_polar: NDArray[np.float32],
    entries: NDArray[np.int32],
    lateral: NDArray[np.float32],
    polar: NDArray[np.float32],
    directions: NDArray[np.int32],
) -> None:
    """Copy one voice from the ancestors, step its direction, and draw `bits` for its next entry."""
    for particle in range(len(ancestors)):
        ancestor = np.uint32(ancestors[particle])
        entries[particle] = old_entries[ancestor]
        lateral[particle], polar[particle] = old_lateral[ancestor], old_polar[ancestor]
    for pair in range(2):
        for particle in range(len(ancestors)):
            word = random_bits(key, 4 * (counter + particle) + pair)
            bits[2 * pair, particle] = np.uint32(word)
            bits[2 * pair + 1, particle] = np.uint32(word >> np.uint64(32))
    right, left = np.float32(LATERAL_DEG[0]), np.float32(LATERAL_DEG[1])
    lowest, highest = np.float32(polar_deg[0]), np.float32(polar_deg[1])
    for particle in range(len(ancestors)):
        draw = 4 * (counter + particle)
        across = lateral[particle] + np.float32(LATERAL_STEP_DEG) * normal(key, draw + 2)
        around = polar[particle] + np.float32(POLAR_STEP_DEG) * normal(key, draw + 3)
        across, around = min(max(across, right), left), min(max(around, lowest), highest)
        lateral[particle], polar[particle] = across, around
        directions[particle] = grid_direction(across, around)
