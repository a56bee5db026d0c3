"""A remix: the sum of the stems, each at its own gain."""

import reprlib
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from casa.errors import InputError
from casa.synthesis.names import canonical

MAX_GAIN_DB = 120


def check_gains(gains_db: Mapping[str, float], stems: Collection[str] | None) -> dict[str, float]:
    """The gains under their canonical names. `stems` is None if any name may turn up."""
    if not isinstance(gains_db, Mapping) or not all(isinstance(name, str) for name in gains_db):
        raise InputError(
            f"The gains are {reprlib.repr(gains_db)}. Give them by name, as in {{'voice_1': -6}}."
        )
    checked = {canonical(name): _decibels(name, gain) for name, gain in gains_db.items()}
    for name in checked:
        if stems is not None and name not in stems:
            raise InputError(f"There is no stem {name!r} to set a gain for: {', '.join(stems)}.")
    return checked


def audible(names: Iterable[str], gains_db: Mapping[str, float]) -> list[str]:
    """The stems that are not muted."""
    return [name for name in names if gains_db.get(name, 0) > -np.inf]


def mix(
    stems: Mapping[str, NDArray[np.float32]], gains_db: Mapping[str, float]
) -> NDArray[np.float32]:
    """Blocks of one shape -> their weighted sum. A stem without a gain stays at 0 dB."""
    total = np.zeros_like(next(iter(stems.values())))
    for name in audible(stems, gains_db):
        total += np.float32(10 ** (gains_db.get(name, 0) / 20)) * stems[name]
    return total


def _decibels(name: str, given: float) -> float:
    try:
        gain = float(given)
    except (TypeError, ValueError):
        raise InputError(
            f"The gain of {name} is {reprlib.repr(given)}. Give one number of dB, or -inf to mute."
        ) from None
    if not gain <= MAX_GAIN_DB:
        raise InputError(
            f"The gain of {name} is {gain:g} dB. Give at most {MAX_GAIN_DB}, or -inf to mute."
        )
    return gain
