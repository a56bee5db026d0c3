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
    estimate, reference = _flattened(estimate, reference)
    if not estimate.any():
        return 0.0
    target = reference * (estimate @ reference / (reference @ reference))
    return _ratio_db(target, estimate - target)


def snr_db(estimate: Audio, reference: Audio) -> float:
    """Energy of the reference over that of the error, with no rescaling."""
    estimate, reference = _flattened(estimate, reference)
    return _ratio_db(reference, estimate - reference)


def match_stems(stems: Sequence[Audio], images: Sequence[Audio]) -> list[int]:
    """For each talker's image, the index of its stem: one choice, with the best total SI-SDR."""
    from scipy.optimize import linear_sum_assignment

    if len(stems) < len(images):
        raise InputError(f"There are {len(stems)} stem(s) for {len(images)} talker(s).")
    fit = [[si_sdr_db(stem, image) for stem in stems] for image in images]
    return linear_sum_assignment(fit, maximize=True)[1].tolist()


def si_sdr_gains_db(stems: Sequence[Audio], images: Sequence[Audio], mixture: Audio) -> list[float]:
    """For each talker, the SI-SDR of its stem less that of the mixture. Stems come in any order."""
    return [
        si_sdr_db(stems[index], image) - si_sdr_db(mixture, image)
        for index, image in zip(match_stems(stems, images), images, strict=True)
    ]


def _flattened(estimate: Audio, reference: Audio) -> tuple[Audio, Audio]:
    if estimate.shape != reference.shape:
        raise InputError(
            f"The estimate has shape {estimate.shape} but the reference has {reference.shape}."
        )
    if not reference.any():
        raise InputError("The reference is silent, so there is nothing to measure against.")
    return np.asarray(estimate, np.float64).ravel(), np.asarray(reference, np.float64).ravel()


def _ratio_db(signal: Audio, error: Audio) -> float:
    wanted, unwanted = signal @ signal, error @ error
    floor = _FLOOR * (wanted + unwanted)
    return float(10 * np.log10((wanted + floor) / (unwanted + floor)))
