"""Separating a recording of any length, block by block."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vmp_backend.adaptive.inference import BlockEstimate, separate_block
from vmp_backend.adaptive.noise_estimation import learn_background
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.arrays import Floats

_SILENT = 1e-12  # Of the block's mean power.
_FEWEST_FRAMES = 4
_MEMORY = 0.4


class BlockSeparator:
    """Remembers each talker's colour and pitch range from one block to the next.

    Attributes
    ----------
    learns_background
        Whether the results hold one more source than was given, learned from each block. It is
        needed unless there are several sources and one of them is no talker.
    """

    def __init__(self, models: Sequence[SpectralModel]) -> None:
        self._given = self._current = tuple(models)
        self.learns_background = len(models) < 2 or all(model.is_talker for model in models)

    def separate(self, power: Floats) -> BlockEstimate:
        """The next block, (n_frames, n_bands). In digital silence every share is zero."""
        loudness = power.mean(axis=1)
        sounding = loudness > _SILENT * max(loudness.mean(), 1e-6)
        shares = np.zeros((len(self._given) + self.learns_background, *power.shape), np.float32)
        if sounding.sum() < _FEWEST_FRAMES:
            return BlockEstimate(shares, (0.0,) * len(shares), self._current)
        power, models = power[sounding], list(self._current)
        if self.learns_background:
            models.append(learn_background(power, models))
        result = separate_block(power, models)
        self._current = tuple(
            given.towards(heard, _MEMORY) if given.is_talker else given
            for given, heard in zip(self._given, result.adapted, strict=False)
        )
        shares[:, sounding] = result.shares
        return replace(result, shares=shares)
