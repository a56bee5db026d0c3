"""Whether two microphones are side by side, with no head between them."""

import numpy as np

from casa.calibration.observations import FEWEST_FRAMES, InterauralRatios

_MIDDLE_HZ, _HIGH_HZ = (600, 1500), 2500
_LONGEST_LAG_S = 60e-6  # 2 cm
_COHERENT = 0.78  # diffuse sound in the middle band gives about 0.9 over 1 cm and 0.2 across a head
_LEAST_SCATTER = 0.12  # nepers
_ABOVE_NOISE = 0.7  # the coherence of loud high bins, if their scatter is no microphone noise


def on_one_side(ratios: InterauralRatios) -> bool:
    """Whether diffuse sound is present, and coherent where a head would make it incoherent.

    A dry source straight ahead is coherent too, but its level difference is the same in every
    loud bin. Diffuse sound scatters the level differences of high frequencies.
    """
    middle = (ratios.hz > _MIDDLE_HZ[0]) & (ratios.hz < _MIDDLE_HZ[1])
    high, tenth = ratios.hz > _HIGH_HZ, len(ratios.centre) // 10
    if tenth < FEWEST_FRAMES // 3 or not high.any():
        return False

    phasor = ratios.phasor[:, middle]
    pauses = np.argsort(ratios.level[:, middle].mean(axis=1))[:tenth]
    lag_s = np.angle(phasor.mean(axis=0)) / (2 * np.pi * ratios.hz[middle])
    coherence = min(np.abs(each.mean(axis=0)).mean() for each in (phasor, phasor[pauses]))

    loudest = np.argsort(ratios.level[:, high], axis=0)[-tenth:]
    difference = np.log(np.take_along_axis(ratios.magnitude[:, high], loudest, axis=0))
    scatter = np.median(np.abs(difference - np.median(difference, axis=0)))
    above_noise = np.abs(np.take_along_axis(ratios.phasor[:, high], loudest, axis=0).mean(axis=0))
    return bool(
        coherence > _COHERENT
        and above_noise.mean() > _ABOVE_NOISE
        and np.abs(lag_s).mean() < _LONGEST_LAG_S
        and scatter > _LEAST_SCATTER
    )
