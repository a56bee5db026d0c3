"""The second stage of refinement: each source's power in every bin."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from casa.compute import in_threads, kernel
from casa.tracker.acoustics import ROOM, Acoustics
from casa.tracker.backdrop import Backdrop
from casa.tracker.blend import PLANES, Perceptron
from casa.tracker.gaussian import LocalGaussian
from casa.tracker.harmonics import harmonic_ripple
from casa.tracker.hermitian import Floats
from casa.tracker.masks import Masks
from casa.tracker.placing import Placing
from casa.tracker.spectra import Envelope, SpeechModel

_TINY = np.float32(1e-8)
_CEILING = 2.0  # times the mixture's power, or sources in one direction would grow and cancel
_WIDE = 0.003
_DRY_BACKGROUND, _ROOM_BACKGROUND = 0.1, 0.01  # times the noise floor


class Refinement:
    """The sources' variances under the local Gaussian model. Voices come first.

    Attributes
    ----------
    variance : (n_sources, n_frames, n_bins)
    envelopes
        Each voice's spectrum, once `follow_spectra` has run.
    """

    def __init__(
        self,
        spectra: NDArray[np.complex64],
        masks: Masks,
        placing: Placing,
        acoustics: Acoustics,
        speech: SpeechModel,
        backdrop: Backdrop,
    ) -> None:
        self.placing, self.acoustics, self.speech, self.backdrop = (
            placing,
            acoustics,
            speech,
            backdrop,
        )
        self.power, self.floor = masks.power + _TINY, masks.floor
        self.variance = self.power * (masks.posterior + np.float32(0.003))
        self.variance[-1] = self.floor * (
            _ROOM_BACKGROUND if acoustics == ROOM else _DRY_BACKGROUND
        )
        self.variance[-1] += _TINY
        self.envelopes: list[Envelope] = []
        self._ceiling = np.full_like(self.power, 1e30)
        _average(self.power * np.float32(_CEILING), 0.5, 0.0, self._ceiling, self._ceiling)
        self.model = LocalGaussian(spectra, len(self.variance))
        self.infer()

    def infer(self, learn: bool = False) -> None:
        """Bring the model up to date with `variance`, and perhaps improve the field."""
        self.model.update(self.placing.field, self.variance, learn)

    def relax(self, learn: bool) -> None:
        """One pass in which a source's variance is the mean of its power in and around a bin."""
        in_threads(lambda k: self._average(k, self.variance[k]), range(len(self.variance) - 1))
        if self.acoustics != ROOM:  # there a free background would take the talkers' reverberation
            self.variance[-1] = self.model.expected[-1].mean(0) + _TINY
        self.infer(learn)

    def follow_spectra(self, particles: int, keys: list[np.uint64]) -> None:
        """Run the spectral filter, with one key a voice, on what the model now hears of each."""
        expected, pooling = self.model.expected, self.speech.pooling
        total = expected.sum(0)

        def follow(voice: int) -> Envelope:
            power = expected[voice] @ pooling + _TINY
            trust = (expected[voice] * (expected[voice] / total)) @ pooling / power
            return self.speech.follow(power, trust, particles, keys[voice])

        self.envelopes = in_threads(follow, range(len(keys)))

    def blend(self, perceptron: Perceptron) -> None:
        """Set each variance from all its cues, the filter's spectra among them."""
        planes_of, mixture = self.cues(), np.log(self.power)
        sources = range(len(self.variance))
        self.variance = np.stack(
            in_threads(lambda k: perceptron.variance(planes_of(k), mixture), sources)
        )

    def cues(self) -> Callable[[int], Floats]:
        """A function from a source to its `PLANES`, (n_planes, n_frames, n_bins)."""
        expected, heard, speech = self.model.expected, self.model.heard, self.speech
        averages, envelopes = np.empty_like(expected), np.empty_like(expected)
        for k in range(len(expected)):
            self._average(k, averages[k])
            if k < len(self.envelopes):
                np.exp(self.envelopes[k].mean @ speech.spreading, out=envelopes[k])
            else:
                envelopes[k] = self.backdrop.fit(expected[k] + _TINY)
        totals = expected.sum(0), averages.sum(0), envelopes.sum(0)
        hz, floor = (
            self.acoustics.frames.frequencies_hz,
            self.backdrop.usual(expected[-1], self.floor),
        )

        def planes_of(k: int) -> Floats:
            planes = np.empty((len(PLANES), *self.power.shape), np.float32)
            plane = dict(zip(PLANES, planes, strict=True))
            usual, voice = expected[k].mean(0) + _TINY, k < len(self.envelopes)
            powers = {
                "average": averages[k],
                "expected": expected[k],
                "heard": heard[k],
                "unsure": expected[k] - heard[k],
                "variance": self.variance[k],
                "envelope": envelopes[k],
                "wide": usual * (expected[k] @ (1 / usual / len(usual)))[:, None],
                "usual": usual,
                "rest": totals[0] - expected[k],
                "rest_average": totals[1] - averages[k],
                "rest_envelope": totals[2] - envelopes[k],
                "background": averages[-1],
                "floor": floor,
            }
            for name, power in powers.items():
                plane[name][:] = np.log(np.maximum(power, _TINY))
            plane["band"][:] = np.log(expected[k] @ speech.pooling + _TINY) @ speech.spreading
            plane["harmonics"][:], plane["deviation"][:] = plane["band"], 0
            if voice:
                trust = np.sqrt(averages[k] / totals[1])
                plane["harmonics"] += harmonic_ripple(
                    plane["expected"] - plane["band"], trust, self.acoustics.frames
                )
                plane["deviation"][:] = self.envelopes[k].deviation @ speech.spreading - 1
            plane["frequency"][:] = np.log((hz + 50) / 700) / 1.5
            plane["point"][:], plane["exact"][:] = k < len(expected) - 1, self.placing.exact
            plane["clip"][:] = bool(self.backdrop.names)
            return planes

        return planes_of

    def _average(self, source: int, out: Floats) -> None:
        _average(self.model.expected[source], self.acoustics.neighbour, _WIDE, self._ceiling, out)


@kernel
def _average(power: Floats, neighbour: float, wide: float, ceiling: Floats, out: Floats) -> None:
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
            mean = scale * (row[f + 1] + side * (row[f] + row[f + 2]))
            out[t, f] = min(mean + level * usual[f], ceiling[t, f]) + _TINY
