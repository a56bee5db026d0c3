"""What the filter assumes: how voices begin and move, and what they sound like at the ears."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.compute import inlined, kernel
from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.particles.fastmath import fast_log
from casa.particles.prefetch import LINE, prefetch
from codebook import Codebook
from codebook.compute import aligned_zeros
from codebook.sampler import Sampler
from hrtf import Head

START_AZIMUTH_DEG, START_ELEVATION_DEG = 80.0, 45.0
"""Voices begin anywhere within these angles either way of straight ahead."""

AZIMUTH_STEP_DEG, ELEVATION_STEP_DEG = 2.5, 1.5
"""Standard deviations of a voice's move in one frame."""

EAR_CORRELATION = 0.9
"""Between the two ears' errors in a band. A voice's quantisation error reaches both ears alike."""

FLOOR = np.float32(1e-4)
"""Power added to both sides of the comparison, so that the noise in pauses points nowhere."""

_LANES = 64
_LOOK_AHEAD = 12
_GRID_DEG = 2
_N_AZIMUTHS, _N_ELEVATIONS = 360 // _GRID_DEG + 1, 180 // _GRID_DEG + 1
_LEAST_NOISE_DB = 1.0
_DB_PER_NEPER = 10 / np.log(10)


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    """Tables whose bands are padded to 64, the spare ones having no precision.

    Attributes
    ----------
    entry_power : (n_entries, 64)
    head_power : (n_directions, 2, 64)
        Scaled so that a voice from the front has, on average, its own power at the ears.
    precision : (64,)
        One over the variance of a band's natural logarithm at one ear, given the other ear's.
    """

    book: Codebook
    sampler: Sampler
    entry_power: NDArray[np.float32]
    head_power: NDArray[np.float32]
    precision: NDArray[np.float32]
    ear_correlation: float

    @classmethod
    def of(
        cls,
        book: Codebook,
        head: Head,
        bandwidth_hz: float = RATE / 2,
        ear_correlation: float = EAR_CORRELATION,
    ) -> "Model":
        analysis = book.analysis
        if analysis.n_bands > _LANES:
            raise InputError(
                f"The codebook has {analysis.n_bands} bands, but bootstrap takes at most {_LANES}."
            )
        entry_power = analysis.from_db(book.spectra_db)
        azimuths, elevations = np.arange(-180, 181, _GRID_DEG), np.arange(-90, 91, _GRID_DEG)
        head_power = np.stack(
            [
                analysis.pool(
                    np.abs(head.response(azimuths, rows[:, None], analysis.fft_size)) ** 2
                )
                for rows in elevations.reshape(13, -1)
            ]
        ).reshape(_N_ELEVATIONS, _N_AZIMUTHS, 2, -1)
        front = head_power[np.abs(elevations) <= START_ELEVATION_DEG]
        response = front[:, np.abs(azimuths) <= START_AZIMUTH_DEG].mean(axis=(0, 1, 2))
        speech = np.einsum("e,eb->b", book.frequency, entry_power) + 1e-30
        head_power *= analysis.frame_power(speech) / analysis.frame_power(speech * response)
        heard = analysis.edges_hz[1:] <= 0.95 * bandwidth_hz
        precision = heard * (_DB_PER_NEPER / np.maximum(book.noise_db, _LEAST_NOISE_DB)) ** 2
        return cls(
            book,
            Sampler.of(book),
            _padded(entry_power),
            _padded(head_power.reshape(-1, 2, analysis.n_bands)),
            _padded(precision / (1 - ear_correlation**2)),
            ear_correlation,
        )

    def observation(self, band_power: NDArray[np.floating]) -> NDArray[np.float32]:
        """One frame's (2, n_bands) powers, in the form that `log_likelihood` compares."""
        return _padded(np.log(band_power + FLOOR))

    def log_likelihood(
        self,
        observation: NDArray[np.float32],
        entries: NDArray[np.int32],
        directions: NDArray[np.int32],
    ) -> NDArray[np.float32]:
        """Up to a constant. Entries and grid directions are (n_voices, n_particles)."""
        result = np.empty(entries.shape[1], np.float32)
        # The length of a tuple is known when compiling, so the sum over voices unrolls.
        voices = tuple(range(len(entries)))
        _weigh(
            voices, self.entry_power, self.head_power, self.precision,
            np.float32(2 * self.ear_correlation), observation, entries, directions, result,
        )  # fmt: skip
        return result


@inlined
def grid_direction(azimuth_deg: np.float32, elevation_deg: np.float32) -> np.int32:
    """The row of `head_power` nearest to a direction within -180..180 and -90..90."""
    column = np.int32(azimuth_deg * np.float32(1 / _GRID_DEG) + np.float32(_N_AZIMUTHS / 2))
    row = np.int32(elevation_deg * np.float32(1 / _GRID_DEG) + np.float32(_N_ELEVATIONS / 2))
    return np.int32(row * _N_AZIMUTHS + column)


def _padded(values: NDArray[np.floating]) -> NDArray[np.float32]:
    result = aligned_zeros((*values.shape[:-1], _LANES))
    result[..., : values.shape[-1]] = values
    return result


@kernel
def _weigh(
    voices: tuple[int, ...],
    entry_power: NDArray[np.float32],
    head_power: NDArray[np.float32],
    precision: NDArray[np.float32],
    coupling: np.float32,
    observation: NDArray[np.float32],
    entries: NDArray[np.int32],
    directions: NDArray[np.int32],
    result: NDArray[np.float32],
) -> None:
    for particle in range(len(result)):
        # Waiting for entries at random addresses would take longer than the arithmetic.
        ahead = min(particle + _LOOK_AHEAD, len(result) - 1)
        for voice in range(len(voices)):
            for band in range(0, _LANES, LINE):
                prefetch(entry_power, entries[voice, ahead] * _LANES + band)  # type: ignore[call-arg]
        misfit = np.float32(0)
        for band in range(_LANES):
            left = right = FLOOR
            for voice in range(len(voices)):
                power = entry_power[np.uint32(entries[voice, particle]), band]
                left += power * head_power[np.uint32(directions[voice, particle]), 0, band]
                right += power * head_power[np.uint32(directions[voice, particle]), 1, band]
            left, right = (
                fast_log(left) - observation[0, band],
                fast_log(right) - observation[1, band],
            )
            misfit += precision[band] * (left * left + right * right - coupling * left * right)
        result[particle] = np.float32(-0.5) * misfit
