"""The gains of a remix, in dB by a stem's name or by a talker's role."""

import reprlib
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from casa.errors import InputError
from casa.estimate.roles import ROLES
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
        if stems is not None and name not in stems and name not in ROLES:
            raise InputError(
                f"There is no stem {name!r} to set a gain for: {', '.join(stems)}. "
                f"The roles are {', '.join(ROLES)}."
            )
    return checked


def audible(names: Iterable[str], gains_db: Mapping[str, float]) -> list[str]:
    """The stems that are not muted."""
    return [name for name in names if gains_db.get(name, 0) > -np.inf]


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
