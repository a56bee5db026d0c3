"""Inner products of stems and images, step by step: all that most scores need of a long scene."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import Samples, spans

STEP_S = 0.1
_SAMPLES_AT_ONCE = 1 << 16

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True, eq=False)
class Products:
    """Sums over the channels and samples of each step. The last step may be short.

    Attributes
    ----------
    step_s
        The whole number of samples that is nearest to `STEP_S`.
    stem_energy : (n_stems, n_steps)
    image_energy : (n_talkers, n_steps)
    cross : (n_stems, n_talkers, n_steps)
    """

    step_s: float
    stem_energy: Floats
    image_energy: Floats
    cross: Floats

    def of_stems(self, rows: slice) -> "Products":
        return Products(self.step_s, self.stem_energy[rows], self.image_energy, self.cross[rows])


def step_products(stems: Sequence[Samples], images: Sequence[Samples], rate: int) -> Products:
    """One pass over sounds of one shape, in bounded memory."""
    step = round(STEP_S * rate)
    n_steps = -(-images[0].n_samples // step)
    stem_energy, image_energy = np.zeros((len(stems), n_steps)), np.zeros((len(images), n_steps))
    cross = np.zeros((len(stems), len(images), n_steps))
    for first, last in spans(0, n_steps, _SAMPLES_AT_ONCE // step):
        talkers = np.stack([_steps(image, first, last, step) for image in images])
        image_energy[:, first:last] = np.vecdot(talkers, talkers).sum(-2)
        for row, stem in enumerate(stems):
            block = _steps(stem, first, last, step)
            stem_energy[row, first:last] = np.vecdot(block, block).sum(-2)
            cross[row, :, first:last] = np.vecdot(block, talkers).sum(-2)
    return Products(step / rate, stem_energy, image_energy, cross)


def step_energy(sound: Samples, step: int) -> Floats:
    """The energy of all channels in each `step` samples, (n_steps,)."""
    batches = spans(0, -(-sound.n_samples // step), _SAMPLES_AT_ONCE // step)
    blocks = (_steps(sound, first, last, step) for first, last in batches)
    return np.concatenate([np.vecdot(block, block).sum(0) for block in blocks])


def _steps(sound: Samples, first: int, last: int, step: int) -> Floats:
    """(n_channels, last - first, step)."""
    return sound.read(first * step, last * step).astype(float).reshape(sound.n_channels, -1, step)
