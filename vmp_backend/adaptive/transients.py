"""Clicks, knocks and clatter, which a clip of a few seconds rarely shows."""

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.chain import Chain

_CORNERS_HZ = (500, 2000, 6000)
_RESONANCES_HZ = (300, 700, 1500, 3000)
_RESONANCE_WIDTH = 0.35  # In natural log of frequency.
_POPS_HZ = 200.0  # Below this, a burst is as likely to be breath on the microphone.
_POWERS = (2, 20)
_OVER_MEDIAN = 2
_WEIGHT, _SWITCH = 0.02, 0.5


def with_transients(sound: Chain) -> Chain:
    """A sound of unit power, with rare, brief components added that would else pass for speech."""
    hz = bands.CENTRES_HZ[: sound.spectra.shape[1]]
    above_pops = (hz + 1) ** 4 / ((hz + 1) ** 4 + _POPS_HZ**4)
    shapes = [above_pops / (1 + (hz / corner) ** 2) for corner in _CORNERS_HZ]
    for centre in _RESONANCES_HZ:
        shapes.append(np.exp(-((np.log((hz + 50) / centre) / _RESONANCE_WIDTH) ** 2) / 2) + 1e-3)
    beneath = np.exp(sound.weights @ np.log(sound.spectra))
    # Scaled by the sound's median band, so that a loud hum does not license loud clatter.
    level = min(_OVER_MEDIAN * np.median(sound.weights @ sound.spectra), 1)
    units = [level * shape / bands.mean_power(shape) for shape in shapes]
    spectra = [beneath + power * unit for unit in units for power in _POWERS]
    unordered = np.zeros((len(spectra), len(spectra)), np.float32)
    transients = Chain.from_counts(np.array(spectra, np.float32), unordered)
    return sound.joined(transients, _WEIGHT, _SWITCH)
