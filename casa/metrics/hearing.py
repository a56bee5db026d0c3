"""MBSTOI and HASPI through pyclarity, at the analysis rate."""

from collections.abc import Callable

import numpy as np

from casa.audio.samples import ArraySamples
from casa.filterbanks.protocol import RATE
from casa.metrics.audiogram import Audiogram
from casa.metrics.diarisation import spans_from_levels
from casa.metrics.products import STEP_S, step_energy
from casa.metrics.sdr import Audio
from casa.metrics.seeding import global_seed

SPEECH_LEVEL_DB_SPL = 65.0
_HASPI_HZ = np.array([250, 500, 1000, 2000, 4000, 6000])

Aid = Callable[[Audio], Audio]
"""A hearing aid. In the sound that it takes and gives, unit power is `SPEECH_LEVEL_DB_SPL`."""


def mbstoi(stem: Audio, image: Audio, aid: Aid | None = None) -> float:
    """Binaural intelligibility for normal hearing (Andersen et al., 2018), of (2, n_samples)."""
    from clarity.evaluator.mbstoi import mbstoi as measure

    stem, image = _calibrated(stem, image)
    return float(measure(*image, *(aid(stem) if aid else stem), RATE))


def haspi(
    stem: Audio, image: Audio, audiogram: Audiogram, seed: int, aid: Aid | None = None
) -> float:
    """HASPI version 2 (Kates and Arehart, 2021) at the better ear. One channel goes to both ears.

    The clean talker is at 65 dB SPL, and the stem gets the same gain, and then the `aid`.
    """
    from clarity.evaluator.haspi import haspi_v2
    from clarity.utils.audiogram import Audiogram as ClarityAudiogram

    stem, image = _calibrated(stem, image)
    stem, scores = aid(stem) if aid else stem, []
    last = len(stem) - 1  # An aid makes one channel two if the ears differ.
    image = np.broadcast_to(image, stem.shape).copy()
    for channel, levels in {(0, audiogram.left_db_hl), (last, audiogram.right_db_hl)}:
        thresholds = np.interp(np.log(_HASPI_HZ), np.log(audiogram.frequency_hz), levels)
        ear = ClarityAudiogram(thresholds, _HASPI_HZ)
        with global_seed(seed):
            score, _ = haspi_v2(image[channel], RATE, stem[channel], RATE, ear, SPEECH_LEVEL_DB_SPL)
        scores.append(score)
    return float(np.max(scores))


def _calibrated(stem: Audio, image: Audio) -> tuple[Audio, Audio]:
    """Both, under the one gain that gives the image unit power during its turns."""
    energy = step_energy(ArraySamples(image), round(STEP_S * RATE))
    speech_s = np.diff(spans_from_levels(energy[None], STEP_S)[0]).sum()
    scale = np.sqrt(min(speech_s * RATE, image.shape[1]) * len(image) / energy.sum())
    return stem * scale, image * scale
