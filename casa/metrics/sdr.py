"""Signal-to-distortion ratios, and which stem belongs to which talker."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from casa.errors import InputError

Audio = NDArray[np.floating]

_FLOOR = 1e-15
"""Relative to the signal's energy, so that ratios stay within 150 dB at any level."""


def si_sdr_db(estimate: Audio, reference: Audio) -> float:
    """Scale-invariant signal-to-distortion ratio (Le Roux et al., 2019).

    All channels share one scale, so a wrong interaural level or delay counts as distortion.
    """
    return si_sdr_of_sums(*_sums(estimate, reference))


def snr_db(estimate: Audio, reference: Audio) -> float:
    """Energy of the reference over that of the error, with no rescaling."""
    return snr_of_sums(*_sums(estimate, reference))


def si_sdr_of_sums(estimate_energy: float, cross: float, reference_energy: float) -> float:
    """`si_sdr_db` from the two energies and the inner product."""
    if not estimate_energy:
        return 0.0
    wanted = cross * (cross / reference_energy)
    return _ratio_db(wanted, estimate_energy - wanted)


def snr_of_sums(estimate_energy: float, cross: float, reference_energy: float) -> float:
    """`snr_db` from the two energies and the inner product."""
    return _ratio_db(reference_energy, estimate_energy - 2 * cross + reference_energy)


def match_stems(stems: Sequence[Audio], images: Sequence[Audio]) -> list[int]:
    """For each talker's image, the index of its stem: one choice, with the best total SI-SDR."""
    if len(stems) < len(images):
        raise InputError(f"There are {len(stems)} stem(s) for {len(images)} talker(s).")
    fit_db = np.array([[si_sdr_db(stem, image) for stem in stems] for image in images])
    return list(best_pairs(fit_db).values())


def best_pairs(fit: NDArray[np.floating]) -> dict[int, int]:
    """A column for as many rows as can have their own, with the best total fit."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(fit, maximize=True)
    return dict(zip(rows.tolist(), columns.tolist(), strict=True))


def si_sdr_gains_db(stems: Sequence[Audio], images: Sequence[Audio], mixture: Audio) -> list[float]:
    """For each talker, the SI-SDR of its stem less that of the mixture. Stems come in any order."""
    return [
        si_sdr_db(stems[index], image) - si_sdr_db(mixture, image)
        for index, image in zip(match_stems(stems, images), images, strict=True)
    ]


def _sums(estimate: Audio, reference: Audio) -> tuple[float, float, float]:
    if estimate.shape != reference.shape:
        raise InputError(
            f"The estimate has shape {estimate.shape} but the reference has {reference.shape}."
        )
    if not reference.any():
        raise InputError("The reference is silent, so there is nothing to measure against.")
    found, true = np.asarray(estimate, float).ravel(), np.asarray(reference, float).ravel()
    return float(found @ found), float(found @ true), float(true @ true)


def _ratio_db(wanted: float, unwanted: float) -> float:
    unwanted = max(unwanted, 0.0)  # Rounding may take a difference of sums below zero.
    floor = _FLOOR * (wanted + unwanted)
    return float(10 * np.log10((wanted + floor) / (unwanted + floor)))
