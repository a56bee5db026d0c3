"""What the filter assumes: how voices begin and move, and what they sound like at the ears.

The paper's azimuth and elevation are taken to be those of the CIPIC database, whose ranges it
starts from: the lateral angle, from the median plane, and the polar angle, about the ears' axis.
"""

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
from hrtf import Head, from_lateral_polar

LATERAL_DEG, POLAR_DEG = (-80, 80), (-45, 231)
"""The angles that a voice stays between. A polar angle of 180 is behind the listener."""

START_POLAR_DEG = (-45, 45)

LATERAL_STEP_DEG, POLAR_STEP_DEG = 2.5, 1.5
"""Standard deviations of a voice's move in one frame."""

EAR_CORRELATION = 0.95
"""Between the two ears' errors in a band. A voice's quantisation error reaches both ears alike."""

FLOOR = np.float32(10 ** (-35 / 10))
"""Power added to both sides of the comparison, so that the noise in pauses points nowhere."""

_LANES = 64
_LOOK_AHEAD = 12
_GRID_DEG = 2
_LATERALS, _POLARS = (np.arange(low, high + 1, _GRID_DEG) for low, high in (LATERAL_DEG, POLAR_DEG))
_N_LATERALS = len(_LATERALS)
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
    polar_deg
        `POLAR_DEG`, or ear height in front for a head that was measured at one height.
    """

    book: Codebook
    sampler: Sampler
    entry_power: NDArray[np.float32]
    head_power: NDArray[np.float32]
    precision: NDArray[np.float32]
    ear_correlation: float
    polar_deg: tuple[int, int]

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
        responses = (
            head.response(*from_lateral_polar(_LATERALS, rows[:, None]), analysis.fft_size)
            for rows in np.array_split(_POLARS, 12)
        )
        head_power = np.concatenate([analysis.pool(np.abs(each) ** 2) for each in responses])
        response = head_power[(START_POLAR_DEG[1] >= _POLARS).repeat(_N_LATERALS)].mean(axis=(0, 1))
        speech = np.einsum("e,eb->b", book.frequency, entry_power) + 1e-30
        head_power *= analysis.frame_power(speech) / analysis.frame_power(speech * response)
        heard = analysis.edges_hz[1:] <= 0.95 * bandwidth_hz
        precision = heard * (_DB_PER_NEPER / np.maximum(book.noise_db, _LEAST_NOISE_DB)) ** 2
        return cls(
            book,
            Sampler.of(book),
            _padded(entry_power),
            _padded(head_power),
            _padded(precision / (1 - ear_correlation**2)),
            ear_correlation,
            (0, 0) if head.horizontal_only else POLAR_DEG,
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
def grid_direction(lateral_deg: np.float32, polar_deg: np.float32) -> np.int32:
    """The row of `head_power` nearest to a direction within `LATERAL_DEG` and `POLAR_DEG`."""
    per_degree, half = np.float32(1 / _GRID_DEG), np.float32(0.5)
    column = np.int32((lateral_deg - np.float32(LATERAL_DEG[0])) * per_degree + half)
    row = np.int32((polar_deg - np.float32(POLAR_DEG[0])) * per_degree + half)
    return np.int32(row * _N_LATERALS + column)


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
