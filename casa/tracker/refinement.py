"""The second stage of refinement: each source's power in every bin."""

import numpy as np
from numpy.typing import NDArray

from casa.compute import in_threads, kernel
from casa.tracker.backdrop import Backdrop
from casa.tracker.field import Field
from casa.tracker.gaussian import LocalGaussian
from casa.tracker.hermitian import Floats
from casa.tracker.masks import Masks
from casa.tracker.spectra import Envelope, SpeechModel

_TINY = np.float32(1e-8)
_NEIGHBOUR = 0.25
_WIDE = 0.003
_DRY_BACKGROUND, _ROOM_BACKGROUND = 0.1, 0.01  # times the noise floor


class Refinement:
    """The sources' variances under the local Gaussian model. Voices come first.

    Attributes
    ----------
    variance : (n_sources, n_frames, n_bins)
    """

    def __init__(
        self,
        spectra: NDArray[np.complex64],
        masks: Masks,
        field: Field,
        n_voices: int,
        in_room: bool,
    ) -> None:
        self.field, self.n_voices, self.in_room = field, n_voices, in_room
        self.power, self.floor = masks.power + _TINY, masks.floor
        self.variance = self.power * (masks.posterior + np.float32(0.003))
        self.variance[-1] = self.floor * (_ROOM_BACKGROUND if in_room else _DRY_BACKGROUND) + _TINY
        self.model = LocalGaussian(spectra, len(self.variance))
        self.model.update(field, self.variance)

    def relax(self, learn: bool) -> None:
        """One pass in which a source's variance is the mean of its power in and around a bin."""
        expected = self.model.expected
        in_threads(
            lambda k: _average(expected[k], _NEIGHBOUR, _WIDE, self.variance[k]),
            range(len(expected) - 1),
        )
        if not self.in_room:  # there a free background would take the talkers' reverberation
            self.variance[-1] = expected[-1].mean(0) + _TINY
        self.model.update(self.field, self.variance, width=int(learn))

    def follow_spectra(
        self, speech: SpeechModel, particles: int, keys: list[np.uint64]
    ) -> list[Envelope]:
        """Run each voice's spectral filter on what the model now hears of it."""
        expected = self.model.expected
        total = expected.sum(0)

        def follow(voice: int) -> Envelope:
            power = expected[voice] @ speech.pooling + _TINY
            trust = (expected[voice] * (expected[voice] / total)) @ speech.pooling / power
            return speech.follow(power, trust, particles, keys[voice])

        return in_threads(follow, range(self.n_voices))


@kernel
def _average(power: Floats, neighbour: float, wide: float, out: Floats) -> None:
    """Smooth over 3 x 3 bins, and add a little of the long-term spectrum at the frame's level."""
    n_frames, n_bins = power.shape
    usual, row = np.zeros(n_bins, np.float32), np.zeros(n_bins + 2, np.float32)
    side, scale = np.float32(neighbour), np.float32(1 / (1 + 2 * neighbour) ** 2)
    for t in range(n_frames):
        for f in range(n_bins):
            usual[f] += power[t, f] + _TINY
    for t in range(n_frames):
        before, now, after = power[max(t - 1, 0)], power[t], power[min(t + 1, n_frames - 1)]
        level = np.float32(0)
        for f in range(n_bins):
            row[f + 1] = now[f] + side * (before[f] + after[f])
            level += now[f] / usual[f]
        level *= np.float32(wide / n_bins)
        for f in range(n_bins):
            out[t, f] = (
                scale * (row[f + 1] + side * (row[f] + row[f + 2])) + level * usual[f] + _TINY
            )
