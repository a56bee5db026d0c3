"""How reverberant a block is, and the frames and settings that follow from that."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.filterbanks.stft import Stft
from casa.tracker.evidence.reverberation import RIPPLE_FRAMES, ripple
from casa.tracker.evidence.speech import FRAMES, SpeechMasks
from casa.tracker.hermitian import Floats
from casa.tracker.talkers.trajectories import Trajectories

_SIZES = np.array([1024, 1536, 2048, 3072, 4096, 5120])
_LEAST_HOP = 512
_RIPPLES = np.log([0.006, 0.03])  # where `room` leaves 0, and where it reaches 1
_MOST_OCTAVES = 2.4  # that frames grow by in a room
_NOISE_SHARES, _NOISE_OCTAVES = np.log([0.005, 0.2]), (0, 0.8)
_SWEEPS_DEG, _SWEEP_OCTAVES = (10, 60), (0, 0.5)
_CROWD_OCTAVES = 1.25  # if a third talker were as much heard as the first
_DRY_WIDTHS_HZ = np.array([200, 150, 100, 100, 80, 60, 60, 40, 40, 30, 30, 30])
_ROOM_WIDTHS_HZ = np.array([30, 20, 10, 10, 5, 5, 0, 0, 0, 0, 0, 0])


@dataclass(frozen=True, slots=True)
class Acoustics:
    """`room` runs from 0 in free field to 1 where reflections shape every bin."""

    room: float
    frames: Stft

    @property
    def background_prior(self) -> float:
        """The cACGMM's prior for the background, against 1 for a voice."""
        return self._between(0.2, 0.01)

    @property
    def over_noise(self) -> float:
        """How far over the noise floor a bin has half the full weight.

        In a room that floor is mostly reverberation, which belongs to the talkers.
        """
        return self._between(4.0, 0.5)

    @property
    def widths_hz(self) -> NDArray[np.float64]:
        """For each pass of the cACGMM, how far it smooths what it learns."""
        widths = _DRY_WIDTHS_HZ + self.room * (_ROOM_WIDTHS_HZ - _DRY_WIDTHS_HZ)
        return widths[: round(self._between(12, 10))]

    @property
    def still_deg(self) -> float:
        """A path that spans less than this starts as a point."""
        return self._between(3.0, 8.0)

    @property
    def neighbour(self) -> float:
        """The weight of an adjacent bin in a local mean."""
        return self._between(0.25, 0.45)

    @property
    def direction_steps(self) -> int:
        """How many Gauss-Newton steps directions can take before reflections would mislead them."""
        return round(4 * (1 - self.room))

    def _between(self, dry: float, room: float) -> float:
        return float(dry * (room / dry) ** self.room)


def analyse(
    samples: Floats, masks: SpeechMasks, trajectories: Trajectories
) -> tuple[Acoustics, NDArray[np.complex64]]:
    """The settings that suit (2, n_samples), and its spectra in their frames.

    Long frames hold a talker's reflections together with the direct sound. But they smear what
    changes: noise, directions, and which two of a crowd must be told apart.
    """
    spectra = RIPPLE_FRAMES.analyse(samples)
    room = float(np.interp(np.log(max(ripple(spectra), 1e-9)), _RIPPLES, [0, 1]))
    octaves = room * (_MOST_OCTAVES - _unrest(samples, masks, trajectories))
    size = int(_SIZES[np.abs(np.log2(_SIZES / _SIZES[0]) - octaves).argmin()])
    frames = Stft(size, max(size // 4, _LEAST_HOP))
    return Acoustics(room, frames), spectra if frames == RIPPLE_FRAMES else frames.analyse(samples)


def _unrest(samples: Floats, masks: SpeechMasks, trajectories: Trajectories) -> float:
    """The octaves by which noise, movement and crowding shorten the frames."""
    spectra = FRAMES.analyse(samples)[..., 3:]
    power = (spectra.real**2 + spectra.imag**2).sum(0)
    noise = 1 - np.vdot(power, masks.speech[:, 3:]) / (power.sum() + 1e-20)
    talkers = trajectories.talkers.values()
    sweeps = [np.ptp(np.percentile(each.lateral_deg, [5, 95])) for each in talkers]
    heard = np.sort([each.activity for each in talkers], axis=0).sum(-1)
    return float(
        np.interp(np.log(max(noise, 1e-9)), _NOISE_SHARES, _NOISE_OCTAVES)
        + np.interp(np.mean(sweeps or 0), _SWEEPS_DEG, _SWEEP_OCTAVES)
        + (_CROWD_OCTAVES * heard[-3] / (heard[-1] + 1e-6) if len(talkers) > 2 else 0)
    )
