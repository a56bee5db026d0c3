"""Setting a remix's signal-to-noise ratio and loudness."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from casa.errors import InputError
from casa.listening.hearing import Amplification
from casa.separation.mixdown import Mixdown
from casa.synthesis.gains import MAX_GAIN_DB

_log = logging.getLogger(__name__)


def at_snr(mixdown: Mixdown, names: Iterable[str], target: str, snr_db: float) -> Mixdown:
    """With the gain that puts one stem's power `snr_db` above that of the rest of the remix."""
    signal = _energy(_unaided(mixdown, {name: -np.inf for name in names if name != target}))
    noise = _energy(_unaided(mixdown, {**mixdown.gains, target: -np.inf}))
    gain_db = snr_db + 10 * np.log10(noise / signal) if signal and noise else np.inf
    if gain_db > MAX_GAIN_DB:
        silent = target if noise else f"all but {target}"
        raise InputError(
            f"In {mixdown.label}, {silent} is silent or muted, so no gain gives an SNR of "
            f"{snr_db:g} dB. Choose another stem, or other gains."
        )
    _log.info("%s gets %+.2f dB, for an SNR of %g dB.", target, gain_db, snr_db)
    return replace(mixdown, gains={**mixdown.gains, target: float(gain_db)})


def as_loud_as_input(mixdown: Mixdown) -> Mixdown:
    """With the scale that gives it the loudness of the sum of its stems, before amplification."""
    from casa.listening.loudness import loudness_lufs

    wanted, found = (
        loudness_lufs(_unaided(mixdown, gains).blocks(), mixdown.stems.shape[0])
        for gains in ({}, mixdown.gains)
    )
    if not -np.inf < wanted - found <= MAX_GAIN_DB:
        raise InputError(
            f"The remix of {mixdown.label} is silent, so it cannot be as loud as the recording. "
            "Mute fewer stems."
        )
    _log.info("The remix gets %+.2f dB, to be as loud as the recording.", wanted - found)
    return replace(mixdown, scale=10 ** ((wanted - found) / 20))


def _unaided(mixdown: Mixdown, gains: Mapping[str, float]) -> Mixdown:
    return replace(mixdown, gains=gains, hearing=Amplification())


def _energy(mixdown: Mixdown) -> float:
    return sum(float(np.square(block, dtype=float).sum()) for block in mixdown.blocks())
