"""What is believed about one source in one block, and the messages that change it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.chain import Chain
from vmp_backend.adaptive.coarse_mixture import CoarseMixture
from vmp_backend.adaptive.learning import fit_chain, quiet_frames
from vmp_backend.adaptive.marginals import heavy_tailed_evidence
from vmp_backend.adaptive.pitch import preference_from
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.arrays import Floats

_ENVELOPE_TEMPER, _PITCH_TEMPER, _SOUND_TEMPER = 0.17, 0.4, 0.1
_LARGEST_SURPRISE = 6
_COLOUR_DAMPING, _TONE_DAMPING, _DRIFT_DAMPING, _COMPONENT_DAMPING = 100, 50, 3, 30
_DRIFT_FRAMES = 60
_FRESH_COMPONENTS, _FRESH_WEIGHT, _FRESH_SWITCH = 12, 0.5, 0.05
_PAUSE_COMPONENTS, _PAUSE_WEIGHT = 4, 0.2
_RUMBLE_HZ = 90
_NOTHING = 1e-12
_UNHEARD = 0.7  # How much of its expected power a sound is granted where others hide it.
_TONE_FRAMES_AND_DAMPING = ((30, 0.3), (6, 1.5))


class Belief:
    """The source's expected power is `gain * envelope * pitch`, each (n_frames, n_bands)."""

    def __init__(self, model: SpectralModel, chain: Chain, gain: Floats, n_frames: int) -> None:
        """`chain` is the model's envelopes as this block uses them, and `gain` is (n_bands,)."""
        self._model = model
        self._n_bands = len(gain)
        self._chain = replace(chain, spectra=chain.spectra * gain + _NOTHING)
        self._first_gain = gain
        self._posterior: Floats = np.zeros((n_frames, 0), np.float32)
        self._pitches_heard = np.zeros(0, np.float32)
        self._gain = np.ones((n_frames, len(gain)), np.float32)
        self._envelope: Floats = np.ones_like(self._gain)
        self._pitch: Floats = np.ones_like(self._gain)
        self.is_talker = model.is_talker

    @property
    def power(self) -> Floats:
        return self._gain * self._envelope * self._pitch

    @property
    def level(self) -> float:
        """The power of the model at the gain that was found."""
        typical = self._model.envelope.weights @ self._model.spectra[:, : self._n_bands]
        return bands.mean_power(typical * self._whole_gain)

    @property
    def _whole_gain(self) -> Floats:
        return self._first_gain * self._gain.mean(axis=0)

    def coarse_mixture(self) -> CoarseMixture:
        """The envelopes on coarse bands."""
        spectra = bands.coarse(self._chain.spectra * self._gain.mean(axis=0))
        return CoarseMixture(spectra, self._chain.weights)

    def choose_envelope(self, log_likelihood: Floats) -> None:
        """Take in the evidence for each component, (n_frames, n_components)."""
        self._posterior = self._chain.smooth(log_likelihood)
        self._envelope = self._posterior @ self._chain.spectra

    def update_envelope(self, power: Floats, rest: Floats) -> None:
        """Choose again, at full resolution, with the other sources at their expected power."""
        scores = heavy_tailed_evidence(power, rest, self._gain * self._pitch, self._chain.spectra)
        self.choose_envelope(scores * (_ENVELOPE_TEMPER if self.is_talker else _SOUND_TEMPER))

    def update_pitch(self, power: Floats, rest: Floats) -> None:
        """The same for a talker's harmonics."""
        if chain := self._model.pitch:
            spectra = chain.spectra[:, : self._n_bands]
            scores = heavy_tailed_evidence(power, rest, self._gain * self._envelope, spectra)
            posterior = chain.smooth(scores * _PITCH_TEMPER)
            self._pitch, self._pitches_heard = posterior @ spectra, posterior.sum(axis=0)

    def adapt(self, power: Floats, rest: Floats) -> None:
        """Move the long-term spectrum, and for other sounds than talkers the drift and components.

        Each is a damped step of Fisher scoring on a log gain that a region has in common.
        """
        near = bands.neighbours(self._n_bands)
        slope, information = self._message(power, rest)
        if self.is_talker:
            self._gain *= _step(slope.sum(0) @ near, information.sum(0) @ near, _COLOUR_DAMPING)
            return
        self._gain *= _step(slope.sum(axis=0), information.sum(axis=0), _TONE_DAMPING)
        slope, information = (_around(p @ near, _DRIFT_FRAMES) for p in self._message(power, rest))
        self._gain *= _step(slope, information, _DRIFT_DAMPING)
        slope, information = (self._posterior.T @ p @ near for p in self._message(power, rest))
        step = _step(slope, information, _COMPONENT_DAMPING)
        self._chain = replace(self._chain, spectra=self._chain.spectra * step)
        self._envelope = self._posterior @ self._chain.spectra

    def learn_pauses(self, power: Floats) -> None:
        """Add components for what is heard while talkers pause, which a clip may no longer show."""
        pauses = fit_chain(quiet_frames(power), _PAUSE_COMPONENTS)
        expected = self._chain.weights @ self._chain.spectra
        rumble = bands.CENTRES_HZ[: self._n_bands] < _RUMBLE_HZ
        spectra = np.where(rumble, np.minimum(pauses.spectra, expected), pauses.spectra)
        self._chain = self._chain.joined(
            replace(pauses, spectra=spectra), _PAUSE_WEIGHT, _FRESH_SWITCH
        )

    def relearn(self, power: Floats, share: Floats) -> None:
        """Give a sound other than a talker more components, fitted to its part of the recording."""
        if not self.is_talker:
            heard = share * share * power / self._gain
            heard += _UNHEARD * (1.001 - share) * self._envelope
            fresh = fit_chain([heard], _FRESH_COMPONENTS)
            self._chain = self._chain.joined(fresh, _FRESH_WEIGHT, _FRESH_SWITCH)

    def follow_tones(self, power: Floats, rest: Floats) -> None:
        """Let each band of a sound other than a talker stray from the model for a moment."""
        if not self.is_talker:
            for frames, damping in _TONE_FRAMES_AND_DAMPING:
                slope, information = (_around(part, frames) for part in self._message(power, rest))
                self._gain *= _step(slope, information, damping)

    def adapted(self, live: NDArray[np.bool_]) -> SpectralModel:
        """The model at unit power, with the colour and the pitch range that were heard."""
        model = self._model
        gain = bands.smoothed(bands.filled(self._whole_gain, live)) / self.level
        colour = model.colour * bands.extended(gain)
        pitch = model.pitch
        if pitch:
            pitch = replace(pitch, preference=preference_from(self._pitches_heard, pitch))
        return replace(model, colour=colour.clip(1e-6, 1e6), pitch=pitch)

    def _message(self, power: Floats, rest: Floats) -> tuple[Floats, Floats]:
        """The scale sum node's slope in each bin, and its expected curvature."""
        own = self.power
        total = own + rest
        share = own / total
        return share * (np.minimum(power / total, _LARGEST_SURPRISE) - 1), share * share


def _step(slope: Floats, information: Floats, damping: float) -> Floats:
    return np.exp((slope / (information + damping)).clip(-1, 1))


def _around(values: Floats, frames: int) -> Floats:
    """The mean of each frame's neighbours under a triangle that reaches `frames` either way."""
    for lead in (frames // 2 + 1, (frames + 1) // 2):
        running = np.pad(values, ((lead, frames - lead), (0, 0))).cumsum(axis=0)
        values = (running[frames:] - running[:-frames]) / frames
    return values
