"""Clicks, knocks and clatter, which a clip of a few seconds rarely shows."""

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.chain import Chain

_CORNERS_HZ = (100, 500, 2000, 6000)
_RESONANCES_HZ = (300, 700, 1500, 3000)
_RESONANCE_WIDTH = 0.35  # In natural log of frequency.
_POWERS = (2, 20)
_WEIGHT, _SWITCH = 0.004, 0.5


def with_bursts(sound: Chain) -> Chain:
    """A sound of unit power, with rare, brief components added that would else pass for speech."""
    hz = bands.CENTRES_HZ[: sound.spectra.shape[1]]
    shapes = [1 / (1 + (hz / corner) ** 2) for corner in _CORNERS_HZ]
    for centre in _RESONANCES_HZ:
        shapes.append(np.exp(-((np.log((hz + 50) / centre) / _RESONANCE_WIDTH) ** 2) / 2) + 1e-3)
    beneath = np.exp(sound.weights @ np.log(sound.spectra))
    spectra = [beneath + p * shape / bands.mean_power(shape) for shape in shapes for p in _POWERS]
    unordered = np.zeros((len(spectra), len(spectra)), np.float32)
    bursts = Chain.from_counts(np.array(spectra, np.float32), unordered)
    return sound.joined(bursts, _WEIGHT, _SWITCH)
