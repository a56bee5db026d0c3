"""From a file's responses to one pair of ears for each direction."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hrtf.errors import HeadError
from hrtf.measurement import Measurement
from hrtf.physics import made_physical

MOST_DIRECTIONS = 100_000
RATES_HZ = (8000, 768_000)
TALKER_DISTANCE_M = 1.5


def corrected(
    raw: Measurement, receivers: tuple[int, int] | None = None, *, strict: bool = True
) -> Measurement:
    """One response a direction for each of two ears, put right by `made_physical`."""
    _check(raw)
    pair = _two_ears(_one_per_direction(_usable(raw)), receivers)
    return made_physical(pair, strict=strict)


def _check(raw: Measurement) -> None:
    n_measured, n_receivers, _ = raw.responses.shape
    if n_receivers < 2:
        raise HeadError(f"it has {n_receivers} receiver, and a head needs two ears")
    if n_measured > MOST_DIRECTIONS:
        raise HeadError(f"it has {n_measured:,} directions, and the limit is {MOST_DIRECTIONS:,}")
    if not RATES_HZ[0] <= raw.rate <= RATES_HZ[1]:
        raise HeadError(f"its rate of {raw.rate:g} Hz is outside {RATES_HZ[0]} to {RATES_HZ[1]} Hz")
    if not (np.abs(raw.delay) < raw.rate).all():
        raise HeadError("its delays are not all numbers below one second")


def _usable(raw: Measurement) -> Measurement:
    energy, radius = raw.energy, np.linalg.norm(raw.position, axis=1)
    good = np.isfinite(energy.sum(1) + radius) & ((energy > 0).sum(1) >= 2) & (radius > 0)
    if not good.any():
        raise HeadError("every response is silent at an ear, not a number or without a direction")
    note = f"left out {np.sum(~good)} responses that are silent, not a number or without direction"
    return raw.keep(np.flatnonzero(good), note)


def _distinct(raw: Measurement) -> NDArray[np.intp]:
    """The first row of each direction."""
    return np.sort(np.unique(np.rint(raw.vectors * 1e4).astype(int), axis=0, return_index=True)[1])


def _one_per_direction(raw: Measurement) -> Measurement:
    radius = np.linalg.norm(raw.position, axis=1)
    order = np.argsort(radius)
    shells = np.split(order, 1 + np.flatnonzero(np.diff(np.log(radius[order])) > 0.04))
    # Distances also differ within one set, as on a dome of loudspeakers; then few directions recur.
    if len(shells) > 1 and len(_distinct(raw)) < 0.9 * len(radius):
        full = [shell for shell in shells if len(shell) >= 0.5 * max(map(len, shells))]
        rows = min(full, key=lambda shell: abs(np.log(radius[shell].mean() / TALKER_DISTANCE_M)))
        note = f"of {len(shells)} distances, used {radius[rows].mean():.3g} m"
        raw = raw.keep(np.sort(rows), note)
    rows = _distinct(raw)
    return raw.keep(rows, f"left out {len(raw.position) - len(rows)} repeats of a direction")


def _two_ears(raw: Measurement, receivers: tuple[int, int] | None) -> Measurement:
    count = raw.responses.shape[1]
    if receivers is not None:
        raw = replace(raw, listed_side=None)  # The caller's word on left and right stands.
    else:
        if count == 2:
            return raw
        level = np.log(raw.energy + 1e-30)
        leftness = raw.vectors[:, 1] @ (level - level.mean(0))
        # Hearing aids list their microphones by side or by pair. Either way, the first one on the
        # other side is the partner of receiver 0.
        receivers = (0, 1 + int(np.argmax(leftness[1:] * leftness[0] < 0)))
    if receivers[0] == receivers[1] or not all(0 <= index < count for index in receivers):
        raise HeadError(f"it has receivers 0 to {count - 1}, so {receivers} is no pair of ears")
    left, right = receivers
    note = f"of {count} receivers, used {left} (left) and {right} (right), counting from 0"
    return raw.ears(left, right, note)
