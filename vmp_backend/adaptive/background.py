"""Learning the sound that nobody gave a clip of, from the recording itself."""

from collections.abc import Sequence

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.fitting import fit_sound
from vmp_backend.adaptive.model import SpectralModel
from vmp_backend.adaptive.separation import separate_block
from vmp_backend.arrays import Floats

_FLOOR = 1e-7
_QUIET = 0.15
_WINDOW_FRAMES = 160
_QUIET_COMPONENTS, _COMPONENTS = 4, 12


def quiet_background(power: Floats) -> SpectralModel:
    """A model of the quietest frames of every few seconds, where speech pauses."""
    smooth = bands.smoothed(power)
    loudness = np.log(smooth + _FLOOR * smooth.mean()).mean(axis=1)
    parts = np.array_split(np.arange(len(power)), -(-len(power) // _WINDOW_FRAMES))
    quiet = [part[loudness[part] <= np.quantile(loudness[part], _QUIET)] for part in parts]
    return fit_sound([bands.extended(power[frames]) for frames in quiet], _QUIET_COMPONENTS)


def learn_background(power: Floats, known: Sequence[SpectralModel]) -> SpectralModel:
    """A model of what the known sources leave of these frames, (n_frames, n_bands)."""
    if not any(model.is_talker for model in known):
        return fit_sound([bands.extended(_excess(power, known))], _COMPONENTS)
    left = separate_block(power, [*known, quiet_background(power)]).shares[-1]
    return fit_sound([bands.extended(left * left * power)], _COMPONENTS)


def _excess(power: Floats, known: Sequence[SpectralModel]) -> Floats:
    """What rises above the known sounds, if they are as loud as the quiet frames allow."""
    n_bands = power.shape[1]
    typical = sum(np.exp(m.envelope.weights @ np.log(m.spectra[:, :n_bands])) for m in known)
    level = np.quantile(bands.smoothed(power / typical), _QUIET).astype(np.float32)
    return power * np.square(power / (power + _MARGIN * level * typical + _FLOOR * power.mean()))


_MARGIN = 10
