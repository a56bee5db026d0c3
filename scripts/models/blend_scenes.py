"""Random scenes for `scripts/models/build_blend.py`. Rooms and noises are synthetic."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

import hrtf
from casa.scenes.spaces import FreeField, Route

RATE = 16000
LENGTH = 7 * RATE


@dataclass(frozen=True, eq=False)
class Scene:
    """`images` is (n_talkers, 2, LENGTH). `clip` is any noise alone, at another time."""

    mixture: np.ndarray
    images: np.ndarray
    head: hrtf.Head
    clip: np.ndarray | None


def draw_scene(
    rng: np.random.Generator, speech: list[Path], heads: list[hrtf.Head], in_room: bool
) -> Scene:
    head = heads[rng.integers(len(heads))]
    noisy = rng.random() < (0.25 if in_room else 0.45)
    count = rng.choice([1, 2, 2, 2, 3, 3] if noisy or in_room else [2, 2, 2, 2, 3, 3, 3, 4, 4])
    least = 7 if count == 2 and not in_room and rng.random() < 0.4 else 20
    while True:
        azimuths = np.sort(rng.uniform(-80, 80, count))
        if (np.diff(azimuths) > least).all() and (least > 10 or np.ptp(azimuths) < 25):
            break
    room = rng.uniform(0.2, 0.9), rng.uniform(2, 12)
    images = []
    for azimuth, file in zip(
        azimuths, rng.choice(np.array(speech), count, replace=False), strict=True
    ):
        sound = _speech(rng, file, LENGTH)
        if rng.random() < 0.25:
            gate = np.abs(np.arange(LENGTH) / LENGTH - rng.random()) - rng.uniform(0.15, 0.4)
            sound *= np.clip(gate * 100, 0, 1)
        if in_room:
            image = fftconvolve(sound[None], _room(rng, head, azimuth, *room), axes=1)[:, :LENGTH]
        else:
            sway = rng.uniform(-25, 25) * (rng.random() < 0.4) * np.sin(np.linspace(0, 5, 30))
            route = Route(
                np.linspace(0, LENGTH / RATE, 30), azimuth + sway, np.full(30, rng.uniform(-15, 25))
            )
            image = FreeField(head).render(sound, route)
        images.append(image / image.std() * 10 ** (rng.uniform(-4, 4) / 20))
    mixture = sum(images) + rng.standard_normal((2, LENGTH)) * 10 ** (rng.uniform(-55, -35) / 20)
    clip = None
    if noisy:
        noise = _noise(rng, speech, head, LENGTH + 3 * RATE)
        noise *= 10 ** (rng.uniform(-20, 2) / 20) / noise.std()
        mixture, clip = mixture + noise[:, :LENGTH], noise[:, LENGTH:].astype(np.float32)
    scale = 1 / mixture.std()
    return Scene(
        (mixture * scale).astype(np.float32),
        (np.array(images) * scale).astype(np.float32),
        head,
        clip,
    )


def _speech(rng: np.random.Generator, file: Path, length: int) -> np.ndarray:
    start = rng.integers(max(soundfile.info(file).frames - length, 1))
    sound = np.resize(soundfile.read(file, length, start, dtype="float32")[0], length)
    return (sound - sound.mean()) / sound.std()


def _anywhere(rng: np.random.Generator, head: hrtf.Head, count: int) -> np.ndarray:
    """Impulse responses from random directions, (count, 2, 256)."""
    elevation = np.rad2deg(np.arcsin(rng.uniform(-0.6, 0.9, count)))
    return np.fft.irfft(head.response(rng.uniform(-180, 180, count), elevation, 256))


def _room(
    rng: np.random.Generator, head: hrtf.Head, azimuth: float, decay_s: float, direct_db: float
) -> np.ndarray:
    """The direct sound, then echoes from all round that thicken and fade by 60 dB in `decay_s`."""
    time_s = np.arange(int(decay_s * RATE)) / RATE
    chance = np.clip(0.0003 + (time_s / 0.25) ** 2, 0, 0.3) * (time_s > rng.uniform(0.002, 0.008))
    echoes = rng.standard_normal((24, 1, len(time_s))) * (rng.random((24, 1, len(time_s))) < chance)
    echoes *= 10 ** (-3 * time_s / decay_s) / np.sqrt(chance + 1e-9)
    tail = fftconvolve(echoes, _anywhere(rng, head, 24), axes=2).sum(0)
    direct = np.fft.irfft(head.response(azimuth, 0, 256))[0]
    tail *= np.linalg.norm(direct) / np.linalg.norm(tail) * 10 ** (-direct_db / 20)
    tail[:, :256] += direct
    return tail


def _noise(
    rng: np.random.Generator, speech: list[Path], head: hrtf.Head, length: int
) -> np.ndarray:
    """Babble, knocks, hum or a wavering roar, each with a random colour, from 12 directions."""
    kind, time_s = rng.choice(["babble", "knocks", "hum", "roar", "roar"]), np.arange(length) / RATE
    sounds = rng.standard_normal((12, length))
    if kind == "babble":
        voices = [_speech(rng, file, length) for file in rng.choice(np.array(speech), 6)]
        sounds = 0.1 * sounds + [
            sum(np.roll(v, rng.integers(length)) for v in voices) for _ in sounds
        ]
    elif kind == "knocks":
        knocks = (rng.random(sounds.shape) < rng.uniform(0.3, 8) / RATE) * rng.lognormal(
            size=sounds.shape
        )
        fading = np.exp(-time_s[:2000] / rng.uniform(0.002, 0.03))
        sounds *= 0.03 + fftconvolve(knocks, fading[None], axes=1)[:, :length]
    else:
        sounds *= np.exp(
            np.interp(time_s, np.arange(30) / 2, rng.normal(0, rng.uniform(0, 0.6), 30))
        )
    pitch = np.log(np.fft.rfftfreq(length, 1 / RATE) + 40)
    colour = np.interp(pitch, np.linspace(pitch[0], pitch[-1], 12), rng.normal(0, 0.6, 12))
    colour -= (kind != "babble") * rng.uniform(0, 0.4 if kind == "knocks" else 1.3) * pitch
    for tone in rng.uniform(4.5, 8, 6 * (kind == "hum")):
        colour += 3 * np.exp(-(((pitch - tone) / 0.01) ** 2))
    sounds = np.fft.irfft(np.fft.rfft(sounds) * np.exp(colour), length)
    return fftconvolve(sounds[:, None], _anywhere(rng, head, 12), axes=2).sum(0)[:, :length]
