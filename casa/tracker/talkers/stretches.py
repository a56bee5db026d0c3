"""Joining the localiser's peaks into stretches: short runs that surely have one owner.

A wrong join cannot be undone, while the filter mends a needless cut. So a stretch ends at any
doubt: at a pause, at a jump, and where it meets another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.tracker.evidence.localiser import MOST_AT_ONCE, Peaks
from casa.tracker.hermitian import Angles, Floats

_LONGEST, _LONGEST_PAUSE = 30, 2  # steps
_SIDE_DEG, _LONGEST_AT_SIDE = 65, 8  # there a talker may pass from front to back unseen
_SPEED_VARIANCE, _ACCELERATION = 6.0, 0.5  # in degrees and steps
_GATE, _RIVAL = 7.0, 4.0  # squared standard deviations

_NUMBER, _FIRST, _LAST, _ANGLE, _SPEED, _AA, _AS, _SS = range(8)


class OpenStretches(NamedTuple):
    """The steps and stretches so far, and a constant-velocity Kalman filter for each open one."""

    n_steps: int = 0
    n_stretches: int = 0
    filters: Angles = np.full(((_LONGEST_PAUSE + 2) * MOST_AT_ONCE, 8), -1e9)


class Links(NamedTuple):
    """For each peak, (n_steps, MOST_AT_ONCE).

    Attributes
    ----------
    stretch
        Numbered in the order in which they begin; -1 where there is no peak.
    log_density
        Of the peak's angle, given only its stretch so far.
    """

    stretch: NDArray[np.intp]
    log_density: Angles


def link(state: OpenStretches, peaks: Peaks) -> tuple[OpenStretches, Links]:
    """Advance by any number of steps."""
    filters = state.filters.copy()
    links = Links(np.full(peaks.mass.shape, -1), np.full(peaks.mass.shape, -np.log(180)))
    count = _link(*peaks[:3], state.n_steps, state.n_stretches, filters, *links)
    return OpenStretches(state.n_steps + len(peaks.mass), count, filters), links


@kernel
def _link(
    mass: Floats,
    angle: Floats,
    variance: Floats,
    first_step: int,
    count: int,
    filters: Angles,
    stretch: NDArray[np.intp],
    log_density: Angles,
) -> int:
    misses = np.empty((mass.shape[1], len(filters)))
    for t in range(len(mass)):
        now = first_step + t
        misses[:] = 1e9
        for index, f in enumerate(filters):
            if now - f[_LAST] > _LONGEST_PAUSE + 1:
                continue
            f[_ANGLE] += f[_SPEED]
            f[_AA] += 2 * f[_AS] + f[_SS]
            f[_AS] += f[_SS]
            f[_SS] += _ACCELERATION
            for peak in range(mass.shape[1]):
                if mass[t, peak] > 0:
                    misses[peak, index] = (angle[t, peak] - f[_ANGLE]) ** 2 / (
                        f[_AA] + variance[t, peak]
                    )
        for peak in range(mass.shape[1]):
            if mass[t, peak] <= 0:
                continue
            index = int(misses[peak].argmin())
            f, miss, rivals = filters[index], misses[peak, index], 0
            for other in range(len(filters)):
                # A stretch that suits another peak better is no rival.
                near = misses[peak, other] < min(miss + _RIVAL, _GATE) and other != index
                if near and misses[:, other].argmin() == peak:
                    filters[other, _LAST], rivals = -1e9, rivals + 1
            longest = _LONGEST_AT_SIDE if abs(angle[t, peak]) > _SIDE_DEG else _LONGEST
            nearest = miss < _GATE and misses[:, index].argmin() == peak
            if nearest and not rivals and now - f[_FIRST] < longest:
                total, error = f[_AA] + variance[t, peak], angle[t, peak] - f[_ANGLE]
                log_density[t, peak] = -0.5 * (miss + np.log(2 * np.pi * total))
                f[_ANGLE] += f[_AA] / total * error
                f[_SPEED] += f[_AS] / total * error
                f[_SS] -= f[_AS] ** 2 / total
                f[_AS] -= f[_AS] * f[_AA] / total
                f[_AA] -= f[_AA] ** 2 / total
            else:
                index = index if nearest else int(filters[:, _LAST].argmin())
                f, count = filters[index], count + 1
                f[_NUMBER], f[_FIRST], f[_ANGLE], f[_SPEED] = count - 1, now, angle[t, peak], 0
                f[_AA], f[_AS], f[_SS] = variance[t, peak], 0, _SPEED_VARIANCE
            f[_LAST], stretch[t, peak] = now, f[_NUMBER]
    return count
