"""The bootstrap filter, one frame at a time: predict, weight, resample, report."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import spans
from casa.bootstrap.model import (
    AZIMUTH_STEP_DEG,
    ELEVATION_STEP_DEG,
    START_AZIMUTH_DEG,
    START_ELEVATION_DEG,
    Model,
    grid_direction,
)
from casa.compute import in_threads, kernel
from casa.particles.directions import mean_direction
from casa.particles.random import make_key, normal, random_bits
from casa.particles.resampling import systematic, to_weights

_PARTICLES_AT_ONCE = 1 << 14
_REPORTED = 4096
"""Expectations are over this many of the resampled particles, evenly spaced."""
_SPEAKING_POWER = 0.01
"""A voice counts as speaking while it is less than 20 dB below its long-term power."""


class Particles(NamedTuple):
    """Each is (n_voices, n_particles). `directions` are the nearest rows of the head's table."""

    entries: NDArray[np.int32]
    azimuth_deg: NDArray[np.float32]
    elevation_deg: NDArray[np.float32]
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
        self._particles = Particles(
            model.sampler.first(self._random.integers(2**32, size=shape, dtype=np.uint32)),
            (2 * self._random.random(shape, np.float32) - 1) * START_AZIMUTH_DEG,
            (2 * self._random.random(shape, np.float32) - 1) * START_ELEVATION_DEG,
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
        entries, azimuth, elevation, directions = Particles._make(
            values[:, survivors] for values in self._particles
        )
        bands = slice(model.book.spectra_db.shape[1])
        spectra_db, entry_power = model.book.spectra_db[entries], model.entry_power[entries, bands]
        mean_db = np.einsum("p,vpb->vb", weights, spectra_db)
        power = analysis.frame_power(entry_power)
        return Report(
            np.stack(mean_direction(azimuth, elevation, weights), axis=1),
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
    ancestors: NDArray[np.int32],
    bits: NDArray[np.uint32],
    old_entries: NDArray[np.int32],
    old_azimuth: NDArray[np.float32],
    old_elevation: NDArray[np.float32],
    entries: NDArray[np.int32],
    azimuth: NDArray[np.float32],
    elevation: NDArray[np.float32],
    directions: NDArray[np.int32],
) -> None:
    """Copy one voice from the ancestors, step its direction, and draw `bits` for its next entry."""
    for particle in range(len(ancestors)):
        ancestor = np.uint32(ancestors[particle])
        entries[particle] = old_entries[ancestor]
        azimuth[particle], elevation[particle] = old_azimuth[ancestor], old_elevation[ancestor]
    for pair in range(2):
        for particle in range(len(ancestors)):
            word = random_bits(key, 4 * (counter + particle) + pair)
            bits[2 * pair, particle] = np.uint32(word)
            bits[2 * pair + 1, particle] = np.uint32(word >> np.uint64(32))
    turn, pole = np.float32(360), np.float32(90)
    for particle in range(len(ancestors)):
        draw = 4 * (counter + particle)
        around = azimuth[particle] + np.float32(AZIMUTH_STEP_DEG) * normal(key, draw + 2)
        around -= turn * np.floor(around / turn + np.float32(0.5))
        up = elevation[particle] + np.float32(ELEVATION_STEP_DEG) * normal(key, draw + 3)
        up = min(max(up, -pole), pole)
        azimuth[particle], elevation[particle] = around, up
        directions[particle] = grid_direction(around, up)
