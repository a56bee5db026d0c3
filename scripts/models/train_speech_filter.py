"""Training the network of `casa.tracker.evidence.speech_filter`."""

from collections import deque
from pathlib import Path

import numpy as np
import torch
from optimiser import half_precision, train, with_neighbours
from scipy import fft
from torch import nn
from tracked_talkers import tracked_talkers
from training_scenes import Studio, microphones
from training_sounds import RATE, coloured, colouring, rumble, unit

from casa.tracker.evidence import speech
from casa.tracker.evidence.speech_filter import (
    HIGH_GROUPS,
    HIGH_WIDTH,
    LONG_FRAMES,
    LOW_GROUPS,
    N_HIGH,
    N_LAYERS,
    N_LOW,
    N_TAPS,
    Draft,
    band_product,
    filter_inputs,
)

LENGTH, CROP, BATCH, STEPS = 96_000, 96, 8, 34_000
TRACKED = 0.55  # the share of examples that are one talker from the tracker
POOL, FRESH = 128, 0.7  # examples that are kept, and how many a step replaces: making one is slow
ROOM_POOL = 48

_RATIOS_DB = (-15, -7), (-7, 13), (13, 45)
_HZ = fft.rfftfreq(LENGTH, 1 / RATE)
_BAND_HZ = np.r_[np.arange(N_LOW), N_LOW + 1.5 + HIGH_WIDTH * np.arange(N_HIGH)] * RATE / 768
_WIDTHS = torch.tensor([1.0] * N_LOW + [HIGH_WIDTH] * N_HIGH)
_THIRDS = torch.tensor(np.round(3 * np.log2(_BAND_HZ[:, None] / 150 + 1e-9)) == np.arange(15))
_WINDOW = torch.sin(torch.pi * torch.arange(2 * N_LOW) / (2 * N_LOW))


class BothWays(nn.Module):
    def __init__(self, n_inputs: int, n_units: int) -> None:
        super().__init__()
        self.ahead, self.back = nn.LSTM(n_inputs, n_units), nn.LSTM(n_inputs, n_units)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.ahead(values)[0], self.back(values.flip(0))[0].flip(0)], -1)


class SpeechFilter(nn.Module):
    def __init__(self, width: int = 48, along: int = 32, whole: int = 80, gist: int = 12) -> None:
        super().__init__()
        n_groups, low, high = LOW_GROUPS + HIGH_GROUPS, N_LOW // LOW_GROUPS, N_HIGH // HIGH_GROUPS

        def layers(kind: type[nn.Module], *sizes: int) -> nn.ModuleList:
            return nn.ModuleList(kind(*sizes) for _ in range(N_LAYERS))

        self.low, self.high = nn.Linear(24 * low, width), nn.Linear(12 * high, width)
        self.place = nn.Parameter(0.1 * torch.randn(1, n_groups, width))
        self.near = layers(nn.Linear, 3 * width, width)
        self.gist = layers(nn.Linear, width, gist)
        self.gather = layers(nn.Linear, gist * n_groups, 128)
        self.whole = layers(BothWays, 128, whole)
        self.spread = layers(nn.Linear, 2 * whole, 16 * n_groups)
        self.bands = layers(BothWays, width + 16, along)
        self.join = layers(nn.Linear, 2 * along + 16, width)
        self.last = nn.Linear(width, 96)
        self.low_out, self.high_out = nn.Linear(96, (1 + 2 * N_TAPS) * low), nn.Linear(96, 2 * high)
        for each in (*self.low_out.parameters(), *self.high_out.parameters()):
            nn.init.zeros_(each)  # So it begins as the first pass.

    def forward(self, low: torch.Tensor, high: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(n_frames, n_scenes, n_groups, n) twice -> (n_frames, n_scenes, n_bands, n) twice."""
        state = torch.cat([self.low(low), self.high(high)], 2)
        state, outer = (state + self.place.to(state.dtype)).relu(), state.shape[:3]
        for k in range(N_LAYERS):
            state = state + self.near[k](with_neighbours(state, 1)).relu()
            whole = self.whole[k](self.gather[k](self.gist[k](state).flatten(2)).relu())
            spread = self.spread[k](whole).reshape(*outer, -1)
            along = self.bands[k](torch.cat([state, spread], -1).flatten(1, 2))
            state = state + self.join[k](torch.cat([along.reshape(*outer, -1), spread], -1))
        below, above = self.last(state).relu().split([LOW_GROUPS, HIGH_GROUPS], 2)
        return (
            self.low_out(below).reshape(*outer[:2], N_LOW, -1),
            self.high_out(above).reshape(*outer[:2], N_HIGH, -1),
        )


class Examples:
    def __init__(self, studio: Studio, tracked: list[Path]) -> None:
        self._studio, self._tracked, self._pool = studio, tracked, deque(maxlen=POOL)
        self._talkers, self._noises = deque(maxlen=ROOM_POOL), deque(maxlen=ROOM_POOL)

    def batch(self, rng: np.random.Generator) -> list[torch.Tensor]:
        for _ in range(int(FRESH + rng.random()) if self._pool else POOL // 3):
            draw = self._tracked_talker if rng.random() < TRACKED else self._noisy_speech
            self._pool.append(_example(*draw(rng)))
        rows = []
        for index in rng.choice(len(self._pool), BATCH, replace=False):
            start = rng.integers(len(self._pool[index][0]) - CROP)
            rows.append([part[start : start + CROP] for part in self._pool[index]])
        return [torch.stack(part, 1) for part in zip(*rows, strict=True)]

    def _tracked_talker(self, rng: np.random.Generator) -> tuple[Draft, np.ndarray]:
        """The ear that is scored comes first: each as often as the talker is loud there."""
        with np.load(self._tracked[rng.integers(len(self._tracked))]) as file:
            sounds, direct = (file[name].astype(np.float32) for name in ("sounds", "direct"))
        left, right = sounds[-1].var(axis=1)
        sounds, length = (
            sounds[:, :: 1 if rng.random() * (left + right) < left else -1],
            sounds.shape[2],
        )
        size = fft.next_fast_len(length, real=True)
        gain = colouring(rng, fft.rfftfreq(size, 1 / RATE), rng.uniform(0, 2.5))
        sound, first, rivals, clean = fft.irfft(fft.rfft(sounds, size) * gain, size)[..., :length]
        return Draft(sound, first, direct, rivals), clean

    def _noisy_speech(self, rng: np.random.Generator) -> tuple[Draft, np.ndarray]:
        clean, noise = self._close(rng) if rng.random() < 0.68 else self._in_a_room(rng)
        snr_db = rng.uniform(*_RATIOS_DB[rng.choice(3, p=[0.25, 0.65, 0.1])])
        noise = noise * np.float32(10 ** (-snr_db / 20))
        if rng.random() < 0.1:
            noise = noise * np.float32(10 ** rng.uniform(-1.5, 0)) + _slams(rng)
        if rng.random() < 0.25:
            noise = noise + _thumps(rng) * np.float32(10 ** rng.uniform(-0.7, 0.2) * noise.std())
        if rng.random() < 0.03:
            clean, noise = 0 * clean, unit(noise)
        gains = microphones(rng, _HZ)[: len(clean)]
        clean, noise = fft.irfft(fft.rfft([clean, noise]) * gains).astype(np.float32)
        if rng.random() < 0.2:
            level = (
                noise.std() * 10 ** rng.uniform(-0.6, 0.6)
                if rng.random() < 0.85
                else 10 ** rng.random()
            )
            noise = noise + rumble(rng, LENGTH)[: len(clean)] * np.float32(level)
        return Draft.masked(clean + noise, speech.built_in()), clean

    def _close(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        sounds = self._studio.sounds
        talker = sounds.choose_talkers(rng, 1)[0]
        sound = sounds.speech(rng, talker, LENGTH, rng.uniform(0.87, 1.14))
        noise = sounds.noise(rng, LENGTH)
        if self._noises and rng.random() < 0.4:
            other = self._noises[rng.integers(len(self._noises))][rng.integers(2)]
            noise = unit(noise + np.roll(other, rng.integers(LENGTH)) * rng.lognormal())
        return unit(coloured(rng, sound, rng.uniform(0, 2)))[None], noise[None]

    def _in_a_room(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if len(self._talkers) < 8 or rng.random() < 0.3:
            where, count = self._studio.surroundings(rng, 0.4), rng.choice([1, 1, 1, 2, 2, 3])
            self._talkers.append(self._studio.talkers(rng, where, count, LENGTH, 0).images.sum(0))
            self._noises.append(self._studio.noise(rng, where, LENGTH))
        clean, noise = (each[rng.integers(len(each))] for each in (self._talkers, self._noises))
        ears = rng.permutation(2)[: 1 if rng.random() < 0.4 else 2]
        return clean[ears], np.roll(noise[ears], rng.integers(LENGTH), axis=1)


def _example(heard: Draft, clean: np.ndarray) -> list[torch.Tensor]:
    """The inputs; at one ear the low bins' taps and speech, and the high bands' products."""
    inputs = filter_inputs(heard)
    x, first, target = inputs.mixture[:1], inputs.first[:1], LONG_FRAMES.analyse(clean[:1])
    pairs = (x, x), (x, first), (first, first), (x, target), (first, target), (target, target)
    products = np.stack([band_product(*pair)[:, N_LOW:] for pair in pairs], axis=1)
    # If silencing pure noise paid more, faint speech would be silenced with it.
    scale = np.float32(1 / (clean[0].var() + (0.03 if clean.any() else 1) * heard.sound[0].var()))
    parts = (
        inputs.taps[:, 0].transpose(1, 2, 0).copy() * scale**0.5,
        target[0, :, :N_LOW] * scale**0.5,
        products * scale,
    )
    halved = (torch.from_numpy(each).bfloat16() for each in inputs[:2])
    return [*halved, *map(torch.from_numpy, parts)]


def _slams(rng: np.random.Generator) -> np.ndarray:
    """A few loud, dull bangs that die away."""
    sound, time_s = np.zeros(LENGTH, np.float32), np.arange(LENGTH) / RATE
    for start in rng.integers(LENGTH - 2000, size=rng.integers(2, 6)):
        dull = 1 / (1 + (_HZ / np.exp(rng.uniform(4.5, 7.5))) ** 3) + 10 ** rng.uniform(-2.5, -0.7)
        roar = unit(coloured(rng, fft.irfft(fft.rfft(rng.standard_normal(LENGTH)) * dull), 3))
        fading = np.exp(-time_s / np.exp(rng.uniform(-3.7, -1.4))) * rng.lognormal(1.5, 0.6)
        sound[start:] += (roar * fading)[: LENGTH - start]
    return sound


def _thumps(rng: np.random.Generator) -> np.ndarray:
    """What steps and knocks send through a floor or a table, which recordings of noise lack."""
    strokes, count = np.zeros(LENGTH), int(np.exp(rng.uniform(1.5, 4.5)))
    strokes[rng.integers(LENGTH, size=count)] = rng.standard_normal(count)
    time_s, modes_hz = np.arange(4000) / RATE, np.exp(rng.uniform(3.3, 5, (3, 1)))
    ring = np.sin(2 * np.pi * modes_hz * time_s) * np.exp(-time_s / rng.uniform(0.01, 0.07, (3, 1)))
    return unit(fft.irfft(fft.rfft(strokes) * fft.rfft(ring.sum(0), LENGTH)))


def loss(network: SpeechFilter, batch: list[torch.Tensor]) -> torch.Tensor:
    """The error of the sound in dB, that of compressed magnitudes, and that of band envelopes."""
    low, high, taps, target, products = batch
    with half_precision():
        low, high = network(low.float(), high.float())
    gate, factors = low.split([1, 2 * N_TAPS], -1)
    factors = torch.view_as_complex(factors.float().unflatten(-1, (N_TAPS, 2)))
    below = (taps[..., 1] + (factors * taps).sum(-1)) * _gate(gate[..., 0].float())
    xx, xs, ss, xt, st, tt = products.unbind(2)
    gate, added = _gate(high[..., 0].float()), high[..., 1].float()
    above = (gate * gate * (ss + added * (2 * xs + added * xx))).clamp(min=0)

    error = _resynthesised_power(below - target)
    error = error + HIGH_WIDTH * (above - 2 * gate * (st + added * xt) + tt).sum(2).mean(0)
    power, wanted = torch.cat([_power(below), above], 2), torch.cat([_power(target), tt], 2)
    compressed = ((power + 1e-4) ** 0.2 - (wanted + 1e-4) ** 0.2).square().mean((0, 2))
    terms = [
        (error / 384 + 0.002).log10().mean(),
        0.6 * (compressed + 0.001).log10().mean(),
        1.5 * _envelope_mismatch(power, wanted),
    ]
    return torch.stack(terms)


def _gate(logits: torch.Tensor) -> torch.Tensor:
    return 1.25 * (4 * logits + np.log(4)).sigmoid()


def _power(spectra: torch.Tensor) -> torch.Tensor:
    return (spectra * spectra.conj()).real


def _resynthesised_power(spectra: torch.Tensor) -> torch.Tensor:
    """A frame's power, once overlap-add has cancelled what no sound could have, (n_scenes,)."""
    first, middle, last = (torch.fft.irfft(spectra, 2 * N_LOW) * _WINDOW).chunk(3, -1)
    return (first[2:] + middle[1:-1] + last[:-2]).square().sum(2).mean(0) * N_LOW / 1.5


def _envelope_mismatch(power: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """1 less the correlation of third-octave envelopes over 0.4 s, where there is speech."""
    pooling = _THIRDS * _WIDTHS[:, None]
    ours, theirs = ((each @ pooling + 1e-4).sqrt().unfold(0, 24, 12) for each in (power, wanted))
    spoken = (theirs.square().mean((2, 3)) > 0.3).float()
    ours, theirs = (each - each.mean(3, keepdim=True) for each in (ours, theirs))
    mismatch = 1 - nn.functional.cosine_similarity(ours, theirs, 3, 1e-3).mean(2)
    return (mismatch * spoken).sum() / (spoken.sum() + 1)


def fit(studio: Studio, work: Path, steps: int = STEPS) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    network, examples = SpeechFilter(), Examples(studio, tracked_talkers(studio, work))
    checkpoint = work / "speech_filter.pt"
    return train(network, lambda rng: loss(network, examples.batch(rng)), steps, checkpoint, 0.002)
