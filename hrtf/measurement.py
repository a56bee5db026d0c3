"""Responses as a file holds them, and the corrections that published files need."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hrtf.directions import Floats
from hrtf.errors import HeadError

MOST_VALUES = 200_000_000
MOST_DIRECTIONS = 100_000
RATES_HZ = (8000, 768_000)
TALKER_DISTANCE_M = 1.5


@dataclass(frozen=True, slots=True, eq=False)
class Measurement:
    """Impulse responses at the file's own rate and length.

    Attributes
    ----------
    responses : (n_measured, n_receivers, n_taps)
    delay : (n_measured, n_receivers)
        Samples to add before each response.
    position : (n_measured, 3)
        Of the source, in metres: ahead of, to the left of and above the listener.
    notes
        What was corrected or left out.
    """

    responses: NDArray[np.float32]
    rate: float
    delay: Floats
    position: Floats
    notes: tuple[str, ...] = ()

    @property
    def vectors(self) -> Floats:
        """Unit vectors towards the sources, (n_measured, 3)."""
        return self.position / np.linalg.norm(self.position, axis=1, keepdims=True)

    def keep(self, rows: NDArray[np.intp], note: str) -> "Measurement":
        """Only these rows, with the note if that leaves any out."""
        if len(rows) == len(self.position):
            return self
        return Measurement(
            self.responses[rows],
            self.rate,
            self.delay[rows],
            self.position[rows],
            (*self.notes, note),
        )


def corrected(raw: Measurement, receivers: tuple[int, int] | None = None) -> Measurement:
    """Two ears, one response a direction, and positive azimuths on the side of ear 0."""
    _check(raw)
    return _unmirrored(_two_ears(_one_per_direction(_usable(raw)), receivers))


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


def _energy(responses: NDArray[np.float32]) -> Floats:
    return np.einsum("mrt,mrt->mr", responses, responses, dtype=float)


def _usable(raw: Measurement) -> Measurement:
    energy, radius = _energy(raw.responses), np.linalg.norm(raw.position, axis=1)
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
    if receivers is None:
        if count == 2:
            return raw
        level = np.log(_energy(raw.responses) + 1e-30)
        leftness = raw.vectors[:, 1] @ (level - level.mean(0))
        # Hearing aids list their microphones by side or by pair. Either way, the first one on the
        # other side is the partner of receiver 0.
        receivers = (0, 1 + int(np.argmax(leftness[1:] * leftness[0] < 0)))
    if receivers[0] == receivers[1] or not all(0 <= index < count for index in receivers):
        raise HeadError(f"it has receivers 0 to {count - 1}, so {receivers} is no pair of ears")
    pair = list(receivers)
    note = f"of {count} receivers, used {pair[0]} (left) and {pair[1]} (right), counting from 0"
    return replace(
        raw, responses=raw.responses[:, pair], delay=raw.delay[:, pair], notes=(*raw.notes, note)
    )


def _unmirrored(raw: Measurement) -> Measurement:
    """The nearer ear is the louder one, whatever the labels and the receiver list say."""
    side = raw.vectors[:, 1]
    if np.abs(side).max() < 0.2:
        return raw
    left_db, right_db = 10 * np.log10(_energy(raw.responses).T + 1e-30)
    difference = left_db - right_db
    if np.ptp(side) > 0.5:  # with enough spread, unequal microphone gains can be ignored
        side, difference = side - side.mean(), difference - difference.mean()
    agreement = side @ difference / (np.linalg.norm(side) * np.linalg.norm(difference) + 1e-9)
    if abs(agreement) < 0.5:
        raise HeadError(
            "the level difference between its two channels does not follow its azimuths, so "
            "either the channels are not a left and a right ear or the directions are mislabelled"
        )
    if agreement > 0:
        return raw
    note = "mirrored the azimuths: the file's positive ones lie on the right (channel 0 is left)"
    return replace(raw, position=raw.position * [1, -1, 1], notes=(*raw.notes, note))
