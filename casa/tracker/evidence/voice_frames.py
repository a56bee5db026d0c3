"""The spectrum of each talker that a step holds, for telling voices apart."""

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.tracker.evidence.direction_map import ANGLES_DEG, FRAMES_A_STEP
from casa.tracker.evidence.speech import SpeechMasks
from casa.tracker.hermitian import Floats

_LEAST_GAIN = 0.01  # of power: what lies deeper under other sound cannot be known


def talker_frames(
    power: Floats,
    stokes: Floats,
    masks: SpeechMasks,
    models: Floats,
    mass: Floats,
    lateral_deg: Floats,
) -> tuple[Floats, Floats]:
    """Share out the speech among the peaks with a mass, (n_steps, n_peaks), by direction.

    Gives their power, (n, FRAMES_A_STEP, n_bins) in the order of `np.nonzero(mass)`, and how much
    of each frame's sound is theirs, (n, FRAMES_A_STEP). `models` are densities at `ANGLES_DEG`.
    """
    cells = np.interp(lateral_deg, ANGLES_DEG, np.arange(len(ANGLES_DEG))).round().astype(np.intp)
    frames = np.empty((np.count_nonzero(mass), FRAMES_A_STEP, power.shape[1]), np.float32)
    clarity = np.empty(frames.shape[:2], np.float32)
    by_angle = np.ascontiguousarray(models.transpose(2, 1, 0))
    _share_out(power, stokes, *masks, by_angle, mass, cells, frames, clarity)
    return frames, clarity


def lone_talker_frames(power: Floats, masks: SpeechMasks) -> tuple[Floats, Floats]:
    """The same for every step of a sound with one talker, from any number of channels."""
    mass = np.ones((len(power) // FRAMES_A_STEP, 1), np.float32)
    anywhere = np.zeros((power.shape[1], 4, len(ANGLES_DEG)), np.float32)
    anywhere[:, 3] = 1
    stokes = np.zeros((len(power), 3, power.shape[1]), np.float32)
    return talker_frames(power, stokes, masks, anywhere, mass, mass)


@kernel
def _share_out(
    power: Floats,
    stokes: Floats,
    speech: Floats,
    direct: Floats,
    models: Floats,
    mass: Floats,
    cells: NDArray[np.intp],
    frames: Floats,
    clarity: Floats,
) -> None:
    n_bins, first = power.shape[1], 0
    total = np.empty(n_bins, np.float32)
    for step in range(len(mass)):
        count = int(np.count_nonzero(mass[step]))
        for frame in range(FRAMES_A_STEP):
            t, row = step * FRAMES_A_STEP + frame, first
            total[:] = 1e-20
            for peak in range(mass.shape[1]):
                if mass[step, peak] > 0:
                    m, s, out = models[cells[step, peak]], stokes[t], frames[row, frame]
                    for f in range(n_bins):
                        miss = (
                            np.float32(1)
                            - m[0, f] * s[0, f]
                            - m[1, f] * s[1, f]
                            - m[2, f] * s[2, f]
                        )
                        out[f] = mass[step, peak] * m[3, f] / (miss * miss)
                        total[f] += out[f]
                    row += 1
            for row in range(first, first + count):
                out, own, whole = frames[row, frame], np.float32(0), np.float32(1e-20)
                for f in range(n_bins):
                    share, amplitude = out[f] / total[f], np.sqrt(power[t, f])
                    own += amplitude * share * share * np.sqrt(speech[t, f] * direct[t, f])
                    whole += amplitude
                    out[f] = power[t, f] * max((share * speech[t, f]) ** 2, np.float32(_LEAST_GAIN))
                clarity[row, frame] = own / whole
        first += count
