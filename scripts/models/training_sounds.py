"""The dry sounds that the networks learn from: speech and noise, varied at random."""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import fft
from scipy.signal import lfilter

RATE = 16000


def colouring(rng: np.random.Generator, hz: np.ndarray, spread_db: float) -> np.ndarray:
    """A random gain that is smooth over frequency, with a tilt."""
    octaves, knots = np.log2((hz + 60) / 1000), rng.integers(4, 14)
    gain_db = np.interp(octaves, np.linspace(-4, 3, knots), rng.normal(0, spread_db, knots))
    return (10 ** ((gain_db + rng.normal(0, spread_db / 2.5) * octaves) / 20)).astype(np.float32)


def coloured(rng: np.random.Generator, sound: np.ndarray, spread_db: float) -> np.ndarray:
    """Also refills the top kilohertz, which coding and resampling empty, from the one below."""
    length, spectrum = sound.shape[-1], fft.rfft(sound)
    top = length * 1000 // RATE
    spectrum[-top:] += spectrum[-2 * top : -top] * np.float32(rng.random())
    gain = colouring(rng, fft.rfftfreq(length, 1 / RATE), spread_db)
    return fft.irfft(spectrum * gain, length)


def unit(sound: np.ndarray) -> np.ndarray:
    return (sound / (sound.std() + 1e-9)).astype(np.float32)


def rumble(rng: np.random.Generator, length: int) -> np.ndarray:
    """Ventilation or far traffic, which clips of noise have mostly lost, (2, length).

    The ears hear nearly the same of it.
    """
    hz, top_hz = fft.rfftfreq(length, 1 / RATE), np.exp(rng.uniform(3, 4.8))
    shape = (
        1
        / (1 + (hz / top_hz) ** rng.uniform(2, 6))
        / (1 + (rng.uniform(0, 0.8) * top_hz / (hz + 1)) ** 4)
    )
    common, apart = fft.rfft(rng.standard_normal((2, length), np.float32)) * shape
    apart *= hz / 500 + rng.uniform(0, 0.1)
    sound = fft.irfft([common + apart, common - apart], length)
    return unit(sound * _wavering(rng, length, rng.uniform(0, 0.4)))


class Sounds:
    """Folders of 16 kHz files: one a talker, and one a noise."""

    def __init__(self, speech: Path, noise: Path) -> None:
        self.talkers, self.noises = (
            [
                unit(soundfile.read(file, dtype="float32")[0])
                for file in sorted(folder.glob("*.opus"))
            ]
            for folder in (speech, noise)
        )
        weight = np.sqrt([len(each) for each in self.talkers])
        self._chance = weight / weight.sum()

    def choose_talkers(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.choice(len(self.talkers), count, replace=False, p=self._chance)

    def speech(
        self, rng: np.random.Generator, talker: int, length: int, speed: float
    ) -> np.ndarray:
        """At about unit power. Another speed makes another person."""
        return _piece(rng, self.talkers[talker], length, speed)

    def babble(self, rng: np.random.Generator, length: int) -> np.ndarray:
        chosen = self.choose_talkers(rng, rng.integers(5, 14))
        return unit(sum(self.speech(rng, k, length, 1) * rng.uniform(0.5, 1) for k in chosen))

    def noise(self, rng: np.random.Generator, length: int) -> np.ndarray:
        """Of one kind, at unit power."""
        kind = rng.choice(6, p=[0.62, 0.1, 0.08, 0.08, 0.06, 0.06])
        if kind == 0:
            speed = np.exp(rng.normal(0, 0.3)) if rng.random() < 0.6 else 1
            sound = _piece(rng, self.noises[rng.integers(len(self.noises))], length, speed)
            sound = sound[::-1] if rng.random() < 0.1 else sound
        elif kind == 1:
            sound = self.babble(rng, length)
        else:
            sound = (_knocks, _roar, _hum, _clatter)[kind - 2](rng, length)
        return unit(coloured(rng, unit(sound), rng.uniform(1, 7)))


def _piece(rng: np.random.Generator, sound: np.ndarray, length: int, speed: float) -> np.ndarray:
    needed = int(length * speed) + 2
    start = rng.integers(max(len(sound) - needed, 1))
    piece = np.resize(sound[start : start + needed], needed)
    return (piece if speed == 1 else soxr.resample(piece, RATE * speed, RATE))[:length]


def _wavering(rng: np.random.Generator, length: int, depth: float) -> np.ndarray:
    knots = int(length / RATE * np.exp(rng.uniform(-1, 2.5))) + 2
    return np.exp(
        np.interp(np.arange(length), np.linspace(0, length, knots), rng.normal(0, depth, knots))
    )


def _roar(rng: np.random.Generator, length: int) -> np.ndarray:
    """Wind, rumble or hiss."""
    sound = lfilter([1], [1, -(1 - 10 ** rng.uniform(-2.5, 0))], rng.standard_normal(length))
    return sound * _wavering(rng, length, rng.uniform(0, 0.8))


def _hum(rng: np.random.Generator, length: int) -> np.ndarray:
    """A motor or a beep: harmonics of a nearly steady pitch."""
    pitch_hz = np.exp(rng.uniform(3.5, 7.5))
    orders = np.arange(1, min(7000 / pitch_hz, 40))
    strengths = rng.lognormal(0, 1.2, len(orders)) / orders ** rng.uniform(0.3, 1.5)
    cycle = fft.irfft(np.r_[0, strengths * np.exp(7j * rng.random(len(orders)))], 4096)
    turns = np.cumsum(pitch_hz / RATE * _wavering(rng, length, rng.uniform(0, 0.1) ** 2))
    tone = unit(cycle[(turns % 1 * 4096).astype(int)]) * _wavering(rng, length, rng.uniform(0, 0.6))
    return tone + unit(_roar(rng, length)) * 10 ** rng.uniform(-1.5, 0.3)


def _strokes(
    rng: np.random.Generator, length: int, shapes: list[np.ndarray], a_second: float
) -> np.ndarray:
    count = rng.poisson(a_second * length / RATE) + 1
    regular = (np.arange(count) + rng.normal(0.5, 0.05, count)) / count
    sound = np.zeros(length + max(map(len, shapes)))
    for start in ((regular if rng.random() < 0.25 else rng.random(count)) % 1 * length).astype(int):
        shape = shapes[rng.integers(len(shapes))]
        sound[start : start + len(shape)] += shape * rng.lognormal(0, 0.7)
    return unit(sound[:length]) + unit(_roar(rng, length)) * 10 ** rng.uniform(-2, -0.3)


def _knocks(rng: np.random.Generator, length: int) -> np.ndarray:
    """Keys, claps, steps and doors."""
    fading = np.exp(-np.arange(3200) / RATE / np.exp(rng.uniform(-6.5, -3)))
    shapes = [unit(coloured(rng, rng.standard_normal(3200), 6)) * fading for _ in range(5)]
    return _strokes(rng, length, shapes, np.exp(rng.uniform(-1, 4)))


def _clatter(rng: np.random.Generator, length: int) -> np.ndarray:
    """Dishes and tools, which ring."""
    time_s = np.arange(4000, dtype=np.float32) / RATE
    modes = -np.exp(rng.uniform(2.7, 5, (4, 5, 1))) + 2j * np.pi * rng.uniform(300, 7500, (4, 5, 1))
    shapes = (np.exp(modes * time_s).imag * rng.lognormal(0, 0.7, modes.shape)).sum(1)
    shapes += rng.standard_normal(shapes.shape) * np.exp(-300 * time_s) * 2
    return _strokes(rng, length, list(shapes), np.exp(rng.uniform(-0.5, 2.3)))
