"""The speech in a block of sound, with hindsight: a second pass over a first estimate.

That estimate is the masked sound of `speech`, or one talker from the tracker's Wiener filter. A
network that looks both ways in time corrects it. Below 2 kHz it adds complex multiples of each bin
and of its neighbours, which also repairs the phase. Above, it gives real gains to bands.
`scripts/models/train_speech_filter.py` trains it.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from casa.filterbanks.stft import Stft
from casa.models.networks import Floats, dense, lstm, rectified, sigmoid, with_neighbours
from casa.models.weights import Weights, load_weights
from casa.tracker.evidence import speech
from casa.tracker.evidence.harmonics import harmonic_ripple

Complexes = NDArray[np.complex64]

MODEL_PATH = Path(__file__).with_name("speech_filter.npz")
LONG_FRAMES = Stft(768, 256)
INPUTS = (
    "level", "speech_level", "over_usual_noise", "over_near_noise", "noise_contrast",
    "speech_contrast", "share", "direct", "unsteadiness", "two_ears", "in_a_beam", "rivals",
    "harmonics", "phase_shift", "detuning", "earlier", "later", "below", "above",
)  # fmt: skip
"""Those after `rivals` are for the low bins only, and those after `phase_shift` are complex."""

N_LOW, N_HIGH, HIGH_WIDTH = 96, 72, 4
LOW_GROUPS, HIGH_GROUPS, N_TAPS, N_LAYERS = 16, 6, 6, 2

_HZ = LONG_FRAMES.frequencies_hz
_BAND_OF_BIN = np.r_[np.arange(N_LOW), N_LOW + np.arange(N_HIGH).repeat(HIGH_WIDTH), 167]
_POOLING = (_BAND_OF_BIN[:, None] == np.unique(_BAND_OF_BIN)) / np.bincount(_BAND_OF_BIN)
_POOLING = _POOLING.astype(np.float32)
_SHORT_BIN = np.round(_HZ @ _POOLING / speech.FRAMES.frequencies_hz[1]).astype(np.intp)
_BELLS = np.exp(-0.5 * ((_HZ[:128, None] - _HZ[:128]) / 130) ** 2)
_ENVELOPE = (_BELLS / _BELLS.sum(0)).astype(np.float32)
_ADVANCE = np.exp(2j * np.pi * np.arange(N_LOW) * LONG_FRAMES.hop / LONG_FRAMES.size)
_NEAR_FRAMES = 21


class Draft(NamedTuple):
    """A sound, and a first estimate of the speech in it.

    Attributes
    ----------
    sound, first : (n_channels, n_samples)
    direct : (n_frames, n_bins)
        As in `SpeechMasks`.
    rivals : (n_channels, n_samples), optional
        The other talkers, if `sound` is a beam at one of them.
    """

    sound: Floats
    first: Floats
    direct: Floats
    rivals: Floats | None = None

    @classmethod
    def masked(cls, samples: Floats, weights: Weights) -> "Draft":
        """With all speech as one, as the network of `speech` finds it."""
        masks = speech.speech_masks(speech.SpeechState(), speech.FRAMES.analyse(samples), weights)[
            1
        ]
        return cls(samples, speech.FRAMES.apply(samples, masks.speech), masks.direct)


class FilterInputs(NamedTuple):
    """What the network reads, and what it filters.

    Attributes
    ----------
    low, high : (n_frames, LOW_GROUPS or HIGH_GROUPS, n)
    mixture, first : (n_channels, n_frames, n_bins)
        The sound, and the first pass's speech.
    taps : (N_TAPS, n_channels, n_frames, N_LOW)
        Those two, and the sound's neighbours in time and frequency.
    """

    low: Floats
    high: Floats
    mixture: Complexes
    first: Complexes
    taps: Complexes


@cache
def built_in() -> Weights:
    return load_weights(MODEL_PATH, INPUTS)


def find_speech(samples: Floats) -> Floats:
    """Both passes, with the built-in weights, on (n_channels, n_samples)."""
    return filter_speech(Draft.masked(samples, speech.built_in()), built_in())


def filter_speech(heard: Draft, weights: Weights) -> Floats:
    """The speech, (n_channels, n_samples). The ears share a filter."""
    inputs = filter_inputs(heard)
    low, high = network(weights, inputs.low, inputs.high)
    result, factors = np.empty_like(inputs.mixture), low[1::2] + np.complex64(1j) * low[2::2]
    result[..., :N_LOW] = (inputs.taps[1] + (factors[:, None] * inputs.taps).sum(0)) * _gate(low[0])
    gate, added = np.take(high, _BAND_OF_BIN[N_LOW:] - N_LOW, axis=2)
    upper = inputs.first[..., N_LOW:] + added * inputs.mixture[..., N_LOW:]
    result[..., N_LOW:] = upper * _gate(gate)
    return LONG_FRAMES.synthesise(result, heard.sound.shape[1])


def network(weights: Weights, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """A gate and the taps' factors, (1 + 2 N_TAPS, n_frames, N_LOW) and (2, n_frames, N_HIGH)."""
    state = np.concatenate([dense(weights, "low", low), dense(weights, "high", high)], axis=1)
    state = rectified(state + weights["place"])
    for layer in range(N_LAYERS):
        state += rectified(dense(weights, f"near.{layer}", with_neighbours(state, 1)))
        gist = dense(weights, f"gist.{layer}", state).reshape(len(state), 1, -1)
        whole = _both_ways(
            weights, f"whole.{layer}", rectified(dense(weights, f"gather.{layer}", gist))
        )
        spread = dense(weights, f"spread.{layer}", whole).reshape(*state.shape[:2], -1)
        along = _both_ways(weights, f"bands.{layer}", np.concatenate([state, spread], axis=2))
        state += dense(weights, f"join.{layer}", np.concatenate([along, spread], axis=2))
    hidden = rectified(dense(weights, "last", state))
    return (
        _ungrouped(dense(weights, "low_out", hidden[:, :LOW_GROUPS]), N_LOW),
        _ungrouped(dense(weights, "high_out", hidden[:, LOW_GROUPS:]), N_HIGH),
    )


def filter_inputs(heard: Draft) -> FilterInputs:
    """The level does not matter."""
    mixture, first = LONG_FRAMES.analyse(heard.sound), LONG_FRAMES.analyse(heard.first)
    power, spoken = band_product(mixture, mixture), band_product(first, first)
    shared = band_product(mixture, first)
    level = spoken.mean() + np.float32(0.01) * np.mean(power**0.25) ** 4 + np.float32(1e-12)
    floor = np.float32(1e-5) * level
    noise = np.maximum(power - 2 * shared + spoken, 0) + floor
    sounding = (power.max(1, keepdims=True) > floor).astype(np.float32)
    power, spoken = power + floor, spoken + floor

    pause = np.square(np.square(noise / (noise + 2 * spoken))) * sounding + np.float32(1e-6)
    usual = (pause * noise).sum(0) / pause.sum(0)
    near = (_nearby(pause * noise) + np.float32(0.01) * usual) / (_nearby(pause) + np.float32(0.01))
    logs = (np.float32(0.25) * np.log(each / level) for each in (power, spoken, noise, usual, near))
    log_power, log_spoken, log_noise, log_usual, log_near = logs
    parts = [
        0.7 * log_power + 0.4,
        0.7 * log_spoken + 1,
        1.5 * (log_power - log_usual),
        2 * (log_power - log_near),
        2 * (log_noise - log_near) + 0.5,
        0.7 * (log_spoken - 0.25 * np.log(spoken.mean(0) / level)) + 0.7,
        2 * (shared / power).clip(-0.5, 1.5) - 0.7,
        2 * np.take(heard.direct, _SHORT_BIN, axis=1) - 0.5,
        3 * (log_usual - (pause * log_noise).sum(0) / pause.sum(0)) - 0.8,
        np.float32(len(mixture) > 1),
        np.float32(heard.rivals is not None),
        _rivalry(heard.rivals, power),
    ]
    planes = list(np.broadcast_arrays(*parts))
    taps, fine = _fine_structure(mixture, first, floor)
    return FilterInputs(
        _grouped([plane[:, :N_LOW] for plane in planes] + fine, LOW_GROUPS),
        _grouped([plane[:, N_LOW:] for plane in planes], HIGH_GROUPS),
        mixture,
        first,
        taps,
    )


def band_product(one: Complexes, other: Complexes) -> Floats:
    """The mean of Re(one other*) over the channels and each band, (n_frames, N_LOW + N_HIGH)."""
    return (one.real * other.real + one.imag * other.imag).mean(0) @ _POOLING


def _rivalry(rivals: Floats | None, power: Floats) -> Floats | np.float32:
    """How the other talkers compare with the sound's `power`; 0 where they are silent."""
    if rivals is None or not rivals.any():
        return np.float32(0)
    spectra = LONG_FRAMES.analyse(rivals)
    return np.float32(0.4) * np.log1p(30 * band_product(spectra, spectra) / power)


def _fine_structure(
    mixture: Complexes, first: Complexes, floor: np.floating
) -> tuple[Complexes, list[Floats]]:
    """The taps, and the inputs that only the low bins have."""
    sound, voice = mixture[..., :N_LOW], first[..., :N_LOW]
    # Neighbours in time are turned by the speech's own advance in phase, so that they add up.
    steps = np.pad((voice[:, 1:] * voice[:, :-1].conj()).mean(0), 1)
    steps = steps[1:] + steps[:-1]
    steps = steps[:, 1:-1] + np.float32(0.5) * (steps[:, 2:] + steps[:, :-2])
    advance = steps * (1 / (np.abs(steps) + floor))
    taps = np.zeros((N_TAPS, *sound.shape), np.complex64)
    taps[0], taps[1] = sound, voice
    taps[2, :, 1:], taps[3, :, :-1] = (
        sound[:, :-1] * advance[1:],
        sound[:, 1:] * advance[:-1].conj(),
    )
    taps[4, ..., 1:], taps[5] = sound[..., :-1], mixture[..., 1 : N_LOW + 1]

    powers = (taps.real**2 + taps.imag**2).mean(1) + floor
    likeness = (taps[1:] * sound.conj()).mean(1) * (2 / (powers[1:] + powers[0]))
    low = first[..., : len(_ENVELOPE)]
    spoken = (low.real**2 + low.imag**2).mean(0) + floor
    envelope = spoken @ _ENVELOPE
    trust = (envelope / envelope.max(1, keepdims=True)) ** np.float32(0.15)
    ripple = harmonic_ripple(np.log(spoken / envelope), np.float32(0.5) * trust, LONG_FRAMES)
    turns = [advance * _ADVANCE.conj().astype(np.complex64), *likeness[1:]]
    parts = [part for each in turns for part in (each.real, each.imag)]
    return taps, [ripple[:, :N_LOW], 3 * likeness[0].imag, *parts]


def _nearby(values: Floats) -> Floats:
    """A triangular mean over time. SciPy's filters take too long to import."""
    for _ in range(2):
        padded = np.pad(values, [(_NEAR_FRAMES // 2, _NEAR_FRAMES // 2), (0, 0)], "symmetric")
        values = sliding_window_view(padded, _NEAR_FRAMES, axis=0).mean(axis=2)
    return values


def _gate(logits: Floats) -> Floats:
    """1 at 0."""
    return np.float32(1.25) * sigmoid(4 * logits + np.float32(np.log(4)))


def _both_ways(weights: Weights, name: str, values: Floats) -> Floats:
    ahead = lstm(weights, f"{name}.ahead", values, None)[0]
    back = lstm(weights, f"{name}.back", values[::-1], None)[0]
    return np.concatenate([ahead, back[::-1]], axis=2)


def _grouped(planes: list[Floats], n_groups: int) -> Floats:
    """Planes of (n_frames, n_bands) -> (n_frames, n_groups, n)."""
    return np.stack(planes, axis=2, dtype=np.float32).reshape(len(planes[0]), n_groups, -1)


def _ungrouped(values: Floats, n_bands: int) -> Floats:
    """(n_frames, n_groups, n) -> (n_planes, n_frames, n_bands)."""
    return np.ascontiguousarray(values.reshape(len(values), n_bands, -1).transpose(2, 0, 1))
