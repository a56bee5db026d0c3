"""The spectrum of sound that is not speech: what the codebook is to a voice."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.tracker.hermitian import Angles, Floats

_BAND_CENTRES_HZ = np.array([150, 500, 1500, 5000])
_PASSES = 6


@dataclass(frozen=True, slots=True, eq=False)
class NoiseDictionary:
    """Spectra whose levels are free in every frame.

    Attributes
    ----------
    names
        The sounds that the user gave clips of. Without any, a noise keeps its own long-term
        spectrum, with a free level in each of a few wide bands.
    owner : (n_spectra,)
        An index into `names`.
    spectra : (n_spectra, n_bins)
    """

    names: tuple[str, ...]
    owner: NDArray[np.intp]
    spectra: Floats

    @classmethod
    def of(cls, known: Mapping[str, tuple[Angles, Floats]], hz: Angles) -> "NoiseDictionary":
        """From each named sound's frequencies and (n, n_frequencies) power spectra."""
        rows = [np.interp(hz, at, row) for at, spectra in known.values() for row in spectra]
        owner = np.repeat(np.arange(len(known)), [len(spectra) for _, spectra in known.values()])
        if rows:
            spectra = np.array(rows) + 1e-30
            spectra = spectra / spectra.mean() + 1e-6
        else:
            pitch, centres = np.log(hz + 1), np.log(_BAND_CENTRES_HZ)
            spectra = np.array([np.interp(pitch, centres, row) for row in np.eye(len(centres))])
        return cls(tuple(known), owner, spectra.astype(np.float32))

    def fit(self, power: Floats) -> Floats:
        """The nearest sum of the spectra to (n_frames, n_bins), by the Itakura-Saito divergence."""
        levels, spectra = self._levels(power)
        return levels @ spectra

    def usual(self, power: Floats, floor: Floats) -> Floats:
        """The noise's typical spectrum: the clips' at the level of `power`, or else `floor`."""
        if not self.names:
            return floor
        shape = np.exp(np.log(self.spectra).mean(0))
        return shape * np.median(power.mean(0) / shape)

    def shares(self, power: Floats) -> Floats:
        """Each named sound's part of (n_frames, n_bins), as (n_names, n_frames, n_bins)."""
        levels, spectra = self._levels(power)
        parts = np.stack(
            [levels * (self.owner == name) @ spectra for name in range(len(self.names))]
        )
        return parts / parts.sum(0)

    def _levels(self, power: Floats) -> tuple[Floats, Floats]:
        spectra = self.spectra if self.names else self.spectra * power.mean(0)
        levels = (power / spectra.sum(0)).mean(1, keepdims=True).repeat(len(spectra), 1)
        for _ in range(_PASSES if self.names else 1):
            inverse = 1 / (levels @ spectra)
            levels *= (power * inverse * inverse) @ spectra.T / (inverse @ spectra.T)
        return levels, spectra
