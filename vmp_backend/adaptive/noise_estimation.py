"""Learning the sound that nobody gave a clip of, from the recording itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.inference import separate_block
from vmp_backend.adaptive.learning import QUIET, fit_sound, quiet_frames
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.arrays import Floats

_FLOOR = 1e-7
_FAINT = 0.02
_MARGIN = 5
_QUIET_COMPONENTS, _COMPONENTS = 4, 12


def quiet_background(power: Floats) -> SpectralModel:
    """A model of the pauses in these frames, (n_frames, n_bands)."""
    return _fit_at_level(quiet_frames(power), _QUIET_COMPONENTS)


def learn_background(power: Floats, known: Sequence[SpectralModel]) -> SpectralModel:
    """A model of what the known sources leave of these frames, (n_frames, n_bands)."""
    if not any(model.is_talker for model in known):
        return _fit_at_level([(_excess(power, known) ** 2 + _FLOOR) * power], _COMPONENTS)
    pauses = quiet_background(power)
    left = (separate_block(power, [*known, pauses]).shares[-1] ** 2 + _FLOOR) * power
    if bands.mean_power(left.mean(axis=0)) < _FAINT * bands.mean_power(power.mean(axis=0)):
        return pauses  # What little is left is mostly speech that the model did not expect.
    return _fit_at_level([left], _COMPONENTS)


def _fit_at_level(stretches: Sequence[Floats], n_components: int) -> SpectralModel:
    stretches = [bands.extended(stretch) for stretch in stretches]
    level = bands.mean_power(np.concatenate(stretches).mean(axis=0))
    return replace(fit_sound(stretches, n_components), level=level)


def _excess(power: Floats, known: Sequence[SpectralModel]) -> Floats:
    """The share that rises above the known sounds, if they are as loud as the pauses allow."""
    n_bands = power.shape[1]
    typical = sum(np.exp(m.envelope.weights @ np.log(m.spectra[:, :n_bands])) for m in known)
    ratio = bands.smoothed(power / typical)
    return np.square(ratio / (ratio + _MARGIN * float(np.quantile(ratio, QUIET)) + _FLOOR))
