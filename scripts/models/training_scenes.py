"""Random scenes for the networks: simulated rooms, varied heads, movement, noise and faults."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import fft
from scipy.signal import fftconvolve, lfilter
from training_sounds import RATE, Sounds, coloured, colouring, unit

import hrtf
from casa.scenes.shoebox import Shoebox
from casa.scenes.spaces import FreeField, Route

_VARIANTS = 8  # of each head
_EARLY_HOP = 4000  # samples between updates of a moving talker's reflections
_ROUTE_STEP_S = 0.05
SPEEDS = (0.89, 1.0, 1.12)


@dataclass(frozen=True, eq=False)
class Surroundings:
    """A listener, in a room or in the open."""

    head: hrtf.Head
    room: Shoebox | None
    listener_m: np.ndarray
    facing_deg: float

    def place(self, azimuth_deg: float, distance_m: float) -> np.ndarray:
        way = hrtf.unit_vectors(azimuth_deg + self.facing_deg, 2.0).reshape(3)
        return np.clip(self.listener_m + distance_m * way, 0.2, np.array(self.room.size_m) - 0.2)


@dataclass(frozen=True, eq=False)
class Talkers:
    """`images` and their `direct` sound are (n_talkers, 2, n_samples). Routes are at the head.

    `wearer` tells whether the first is the listener.
    """

    images: np.ndarray
    direct: np.ndarray
    routes: list[Route]
    wearer: bool


class Studio:
    """The material, and the random choices that make scenes of it."""

    def __init__(self, args: argparse.Namespace) -> None:
        rng = np.random.default_rng(0)
        self.sounds = Sounds(args.speech, args.noise)
        self.measured = [hrtf.load(path) for path in args.heads]
        varied = [_varied(rng, head) for head in self.measured for _ in range(_VARIANTS)]
        self.heads = self.measured + varied

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("speech", type=Path, help="a folder of 16 kHz files, one a talker")
        parser.add_argument("noise", type=Path, help="a folder of 16 kHz files")
        parser.add_argument("heads", type=Path, nargs="+")

    def surroundings(self, rng: np.random.Generator, open_air: float = 0.25) -> Surroundings:
        size = rng.uniform([3.5, 3, 2.4], [11, 9, 4])
        room = Shoebox(tuple(size), np.exp(rng.uniform(-1.9, -0.05)), rng.uniform(0.4, 1))
        listener = np.r_[size[:2] * rng.uniform(0.25, 0.75, 2), rng.uniform(1.1, 1.7)]
        head = self.heads[rng.integers(len(self.heads))]
        return Surroundings(
            head, None if rng.random() < open_air else room, listener, rng.uniform(0, 360)
        )

    def talkers(
        self,
        rng: np.random.Generator,
        where: Surroundings,
        count: int,
        length: int,
        moving: float,
        turns: float = 0.5,
    ) -> Talkers:
        """At about unit power each. Some speak throughout, and some in turns."""
        routes, in_turns = _routes(rng, count, length / RATE, moving), rng.random() < turns
        gates = _turns(rng, count, length) if in_turns else np.ones((count, 1), np.float32)
        usual_m, parts = np.exp(rng.uniform(-0.4, 0.9)), []
        wearer = in_turns and rng.random() < 0.25
        for k, talker in enumerate(self.sounds.choose_talkers(rng, count)):
            pace = rng.integers(len(SPEEDS))
            sound = self.sounds.speech(rng, talker, length, SPEEDS[pace] * rng.uniform(0.98, 1.02))
            sound = unit(coloured(rng, sound, rng.uniform(0, 3))) * gates[k]
            distance_m, level_db = usual_m * rng.uniform(0.75, 1.3), rng.normal(0, 2.8)
            if k == 0 and wearer:
                routes[0] = Route.still(rng.normal(0, 1), rng.uniform(-45, -20))
                dull = rng.uniform(0.2, 0.7)
                sound = lfilter([1 - dull], [1, -dull], sound).astype(np.float32)
                distance_m, level_db = rng.uniform(0.1, 0.3), rng.uniform(4, 14)
            direct, image = render(rng, where, sound, routes[k], distance_m)
            scale = 10 ** (level_db / 20) * np.sqrt(np.mean(gates[k])) / (image.std() + 1e-9)
            parts.append(np.array([image, direct], np.float32) * np.float32(scale))
        return Talkers(*np.stack(parts, axis=1), routes, wearer)

    def noise(
        self, rng: np.random.Generator, where: Surroundings, length: int, babble: bool = False
    ) -> np.ndarray:
        """A few noises, each from one place or from all round, at unit power, (2, length)."""
        total = np.zeros((2, length), np.float32)
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 4])):
            sound = (self.sounds.babble if babble else self.sounds.noise)(rng, length)
            spectrum, heard = fft.rfft(sound), 0
            places = rng.choice([4, 6] if babble else [1, 1, 2, 4, 6])
            for _ in range(places):
                response = _noise_response(rng, where, diffuse=places > 2)
                shift = np.exp(
                    -2j * np.pi * rng.random() * np.arange(len(spectrum)), dtype=np.complex64
                )
                heard = heard + fft.rfft(response, length) * (spectrum * shift)
            total += unit(fft.irfft(heard, length)) * 10 ** rng.uniform(-0.6, 0)
        if rng.random() < 0.08:  # wind at the microphones is different at each
            gusts = np.stack([self.sounds.noise(rng, length) for _ in range(2)])
            total += unit(lfilter([1], [1, -0.98], gusts)) * rng.uniform(0.3, 2)
        return unit(total)


def render(
    rng: np.random.Generator,
    where: Surroundings,
    sound: np.ndarray,
    route: Route,
    distance_m: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The direct sound and the whole image, each (2, n_samples)."""
    direct, room, length = FreeField(where.head).render(sound, route), where.room, len(sound)
    if room is None:
        return direct, direct

    def early(time_s: float) -> np.ndarray:
        place = where.place(float(route.at(np.array(time_s))[0]), distance_m)
        return room.early_response(where.head, where.listener_m, place, where.facing_deg)

    late = room.late_response(where.head, distance_m, rng)
    echoes = np.zeros((2, length + 2 * _EARLY_HOP + 1024), np.float32)
    echoes[:, :length] = fftconvolve(sound[None], late, axes=1)[:, :length]
    for centre in range(0, length + _EARLY_HOP, _EARLY_HOP) if route.moves else [None]:
        start, piece = 0, sound
        if centre is not None:
            start = max(centre - _EARLY_HOP, 0)
            piece = sound[start : centre + _EARLY_HOP]
            piece = piece * (
                1 - abs(np.arange(len(piece), dtype=np.float32) + start - centre) / _EARLY_HOP
            )
        if piece.any():
            piece = fftconvolve(piece[None], early((centre or 0) / RATE), axes=1)
            echoes[:, start : start + piece.shape[1]] += piece
    # A mouth sends less to the walls than to whom it faces.
    return direct, direct + echoes[:, :length] * np.float32(rng.uniform(0.55, 1.1))


def microphones(rng: np.random.Generator, hz: np.ndarray) -> np.ndarray:
    """The two ears' transfer functions, which may differ a little, (2, n_frequencies)."""
    gains = np.ones((2, 1), np.complex64) * colouring(rng, hz, rng.uniform(0, 2))
    if rng.random() < 0.35:
        lag_s = rng.normal(0, 25e-6)
        gains[0] *= colouring(rng, hz, 1) * rng.lognormal(0, 0.15) * np.exp(2j * np.pi * hz * lag_s)
    if rng.random() < 0.3:
        gains /= 1 + (rng.uniform(40, 200) / (hz + 1)) ** 4
    if rng.random() < 0.15:
        gains *= np.clip((rng.choice([4000, 4000, 4000, 5500, 7000]) - hz) / 200, 1e-4, 1)
    return gains


def _varied(rng: np.random.Generator, head: hrtf.Head) -> hrtf.Head:
    """Another size, more or less shadow (as behind the ear), and perhaps the mirror image."""
    size, taps = rng.uniform(0.85, 1.18), head.impulse_responses.shape[-1]
    fine = fft.rfft(head.impulse_responses, 4096)
    spectra = fine[..., np.minimum(np.round(np.arange(257) * 8 * size), 1950).astype(int)]
    spectra *= (abs(spectra) + 0.02) ** rng.uniform(-0.4, 0.15)
    start = head.onset.min()
    spectra *= np.exp(2j * np.pi * np.arange(257) / 512 * start * (size - 1))
    onset = start + (head.onset - start) * size
    responses = fft.irfft(spectra)[..., :taps].astype(np.float32)
    side = rng.choice([1, -1])
    return replace(
        head,
        azimuth_deg=side * head.azimuth_deg,
        impulse_responses=responses[:, ::side].copy(),
        onset=onset[:, ::side].astype(np.float32),
        delay=(start + (head.delay - head.delay.min()) * size)[:, ::side].astype(np.float32),
    )


def _noise_response(rng: np.random.Generator, where: Surroundings, diffuse: bool) -> np.ndarray:
    direction = rng.uniform(-180, 180), rng.uniform(-30, 45) * (rng.random() < 0.5)
    direct = fft.irfft(where.head.response(*direction, 256)[0])
    if where.room is None and not (diffuse and rng.random() < 0.5):
        return direct
    room = where.room or Shoebox((3, 3, 3), 0.1)
    response = room.late_response(
        where.head, rng.uniform(2, 5) if diffuse else rng.uniform(0.5, 3), rng
    )
    response[:, :256] += direct
    return response


def _routes(rng: np.random.Generator, count: int, seconds: float, moving: float) -> list[Route]:
    reach, apart = rng.choice([85, 85, 180]), rng.choice([7, 15, 20])
    while True:
        seats = rng.uniform(-reach, reach, count)
        if count == 2 and rng.random() < 0.15:
            seats[1] = seats[0] + rng.uniform(7, 16)
        if (np.diff(np.sort(np.arcsin(np.sin(np.radians(seats))))) > np.radians(apart)).all():
            break
    heights = rng.uniform(-20, 30, count) * (rng.random() < 0.5)
    time_s = np.arange(0, seconds + _ROUTE_STEP_S, _ROUTE_STEP_S)
    azimuths = seats[:, None] + 0 * time_s
    if rng.random() < moving:
        walk, turn = rng.permutation([True, rng.random() < 0.15])
        for row in azimuths[: rng.integers(1, count + 1) * walk + walk]:
            pace = rng.uniform(0.2, 1.2)
            row += np.exp(rng.uniform(2, 4.1)) / pace * np.sin(pace * time_s + rng.uniform(0, 7))
        yaw = rng.uniform(0, 3) * np.sin(rng.uniform(1, 4) * time_s + rng.uniform(0, 7))
        for start in np.cumsum(rng.uniform(0.7, 2.8, 12)) - 0.7:
            ahead = rng.uniform(-55, 55) - np.interp(start + 2, time_s, yaw)
            share = np.clip((time_s - start) / max(rng.uniform(0.25, 1.1), abs(ahead) / 200), 0, 1)
            yaw += ahead * (share + rng.random() * (np.sin(np.pi / 2 * share) ** 2 - share))
        azimuths -= yaw * turn
    return [Route(time_s, a, h + 0 * time_s) for a, h in zip(azimuths, heights, strict=True)]


def _turns(rng: np.random.Generator, count: int, length: int) -> np.ndarray:
    """Gates, (count, length): turns with gaps and overlaps, and a few short remarks."""
    gates, now, time_s = (
        np.zeros((count, length), np.float32),
        rng.uniform(-1, 1),
        np.arange(length) / RATE,
    )
    talker = rng.integers(count)
    while now < time_s[-1]:
        end = now + np.exp(rng.uniform(-0.3, 1.7))
        remark = rng.uniform(now, end) + np.array([0, rng.uniform(0.3, 1.2)])
        spans = [(talker, now, end), (rng.integers(count), *remark)][: rng.integers(1, 3)]
        for who, first, last in spans:
            gates[who] = np.maximum(
                gates[who], np.clip(np.minimum(time_s - first, last - time_s) * 50, 0, 1)
            )
        talker, now = (talker + rng.integers(1, max(count, 2))) % count, end + rng.normal(0.2, 0.7)
    return gates
