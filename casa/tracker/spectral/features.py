"""The cues to each source's power that the perceptrons weigh."""

from collections.abc import Callable, Sequence
from functools import cache
from threading import get_ident

import numpy as np

from casa.tracker.evidence.harmonics import harmonic_ripple
from casa.tracker.evidence.reverberation import tail
from casa.tracker.hermitian import TINY, Floats
from casa.tracker.spectral.envelopes import Envelope, SpeechModel
from casa.tracker.spectral.noise_dictionary import NoiseDictionary
from casa.tracker.spectral.perceptrons import PLANES
from casa.tracker.spectral.variances import GaussianFit, MixtureBins, local_means


def feature_planes(
    mixture: MixtureBins,
    fit: GaussianFit,
    envelopes: Sequence[Envelope],
    speech: SpeechModel,
    noise: NoiseDictionary,
    *,
    exact: float,
    harmonics: bool = True,
) -> Callable[[int], Floats]:
    """A function from a source to its `PLANES`, (n_planes, n_frames, n_bins).

    All sources' planes at once would take much memory, so a thread's next call overwrites them.
    Those with an envelope are the voices. `exact` is the own HRTF's weight.
    """
    expected, wiener, frames = (
        fit.posterior.expected,
        fit.posterior.wiener,
        mixture.acoustics.frames,
    )
    averages, modelled = local_means(mixture, expected, len(expected)), np.empty_like(expected)
    for k in range(len(expected)):
        if k < len(envelopes):
            np.exp(envelopes[k].mean @ speech.spreading, out=modelled[k])
        else:
            modelled[k] = noise.fit(expected[k] + TINY)
    tails = np.stack([tail(each, frames) for each in expected])
    totals = expected.sum(0), averages.sum(0), modelled.sum(0), tails.sum(0)

    guide = mixture.guide
    shared = {
        "background": averages[-1],
        "floor": mixture.floor,
        "noise": mixture.noise,
        "speech": mixture.power * guide.speech**2,
        "direct": mixture.power * guide.direct,
    }
    shared = {name: np.log(np.maximum(power, TINY)) for name, power in shared.items()}

    energy = expected.sum(2)
    shares = 0.4 * np.log(energy / energy.sum(0) + np.float32(1e-3)) + 1
    shared["frequency"] = np.log((frames.frequencies_hz[: len(mixture.floor)] + 50) / 700) / 1.5
    shared["exact"] = exact

    @cache
    def shared_planes(_thread: int) -> Floats:
        planes = np.empty((len(PLANES), *mixture.power.shape), np.float32)
        for name, values in shared.items():
            planes[PLANES.index(name)] = np.asarray(values, np.float32)
        return planes

    def planes_of(k: int) -> Floats:
        planes = shared_planes(get_ident())
        plane = dict(zip(PLANES, planes, strict=True))
        usual, voice = expected[k].mean(0) + TINY, k < len(envelopes)
        powers = {
            "average": averages[k],
            "expected": expected[k],
            "wiener": wiener[k],
            "residual": expected[k] - wiener[k],
            "variance": fit.variance[k],
            "envelope": modelled[k],
            "wide": usual * (expected[k] @ (1 / usual / len(usual)))[:, None],
            "tail": tails[k],
            "rest_tail": totals[3] - tails[k],
            "rest": totals[0] - expected[k],
            "rest_average": totals[1] - averages[k],
            "rest_envelope": totals[2] - modelled[k],
        }
        for name, power in powers.items():
            np.log(np.maximum(power, TINY, out=plane[name]), out=plane[name])
        plane["usual"][:] = np.log(usual)
        plane["share"][:] = shares[k, :, None]
        plane["heard"][:] = guide.heard[k, :, None] if voice else 0
        plane["present"][:] = guide.present[k, :, None] if voice else 0
        plane["others_present"][:] = np.tanh(
            guide.present.sum(0)[:, None] - plane["present"][:, :1]
        )
        np.matmul(np.log(expected[k] @ speech.pooling + TINY), speech.spreading, out=plane["band"])
        plane["harmonics"][:] = plane["band"]
        if voice and harmonics:
            trust = np.sqrt(averages[k] / totals[1])
            plane["harmonics"] += harmonic_ripple(plane["expected"] - plane["band"], trust, frames)
        plane["deviation"][:] = envelopes[k].deviation @ speech.spreading - 1 if voice else 0
        return planes

    return planes_of


def conditions(mixture: MixtureBins, fit: GaussianFit) -> Floats:
    """Each source's `CONDITIONS`, (n_sources, n_conditions)."""
    expected, acoustics = fit.posterior.expected, mixture.acoustics
    noisiness = 0.25 * np.log(expected[-1].sum() / mixture.power.sum() + 1e-4) + 0.8
    row = [1, acoustics.room - 0.5, np.log2(acoustics.frames.size / 2048) / 2, noisiness, 0]
    result = np.tile(np.array(row, np.float32), (len(expected), 1))
    result[-1, -1] = 1
    return result
