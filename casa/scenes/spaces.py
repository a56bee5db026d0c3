"""How a sound gets from where it is to the microphones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

import hrtf
from casa.filterbanks.protocol import RATE
from hrtf.directions import Floats, gap_deg
from hrtf.head import WIDEST_GAP_DEG
from hrtf.triangles import Mesh

Sound = NDArray[np.float32]

_HOP = 64  # A moving source gets a new response every 4 ms.
_FRAMES_AT_ONCE = 2048
_ROOM_STEP_S = 0.02
_DIFFUSE_DIRECTIONS = 24
_TOLERANCE_DEG = 2.0


@dataclass(frozen=True, slots=True)
class Route:
    """Waypoints, joined by straight lines in azimuth and elevation. The ends are held.

    Azimuths are not wrapped: 170 to 190 passes behind the listener, 170 to -170 in front.
    """

    time_s: Sequence[float] = (0.0,)
    azimuth_deg: Sequence[float] = (0.0,)
    elevation_deg: Sequence[float] = (0.0,)

    @classmethod
    def still(cls, azimuth_deg: float, elevation_deg: float = 0.0) -> "Route":
        return cls((0.0,), (azimuth_deg,), (elevation_deg,))

    @property
    def moves(self) -> bool:
        return bool(np.ptp(self.azimuth_deg) or np.ptp(self.elevation_deg))

    def at(self, time_s: Floats) -> tuple[Floats, Floats]:
        """Azimuth and elevation at these times."""
        azimuth = np.interp(time_s, self.time_s, self.azimuth_deg)
        return hrtf.wrap_deg(azimuth), np.interp(time_s, self.time_s, self.elevation_deg)

    def vectors(self, time_s: Floats) -> Floats:
        return hrtf.unit_vectors(*self.at(time_s))


class Space(Protocol):
    """Microphones and their surroundings."""

    @property
    def mesh(self) -> Mesh | None:
        """The measured directions, or None if direction plays no part."""

    def place(self, route: Route) -> Route:
        """The route that `render` really takes."""

    def render(self, sound: Sound, route: Route) -> Sound:
        """(n_samples,) -> (n_channels, n_samples), without the delay common to all directions."""


class OneMicrophone:
    """The sound as it is."""

    mesh = None

    def place(self, route: Route) -> Route:
        return route

    def render(self, sound: Sound, route: Route) -> Sound:
        return sound[None].copy()


@dataclass(frozen=True, slots=True, eq=False)
class FreeField:
    """A head and no walls."""

    head: hrtf.Head

    @property
    def mesh(self) -> Mesh:
        return self.head.mesh

    def place(self, route: Route) -> Route:
        return route

    def render(self, sound: Sound, route: Route) -> Sound:
        n_taps = self.head.impulse_responses.shape[-1] + int(np.ptp(self.head.delay))
        size, latency = 1 << (n_taps + 2 * _HOP).bit_length(), int(self.head.delay.min())
        if not route.moves:
            response = self.head.response(*route.at(np.zeros(1)), size)[0]
            return _convolve(sound, np.fft.irfft(response).astype(np.float32), latency)
        n_frames = len(sound) // _HOP + 2
        padded = np.pad(sound, (_HOP, 2 * _HOP))
        frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * _HOP)[::_HOP]
        window = np.hanning(2 * _HOP + 1)[:-1].astype(np.float32)
        total = np.zeros((n_frames + size // _HOP, 2, _HOP), np.float32)
        for first in range(0, n_frames, _FRAMES_AT_ONCE):
            batch = np.arange(first, min(first + _FRAMES_AT_ONCE, n_frames))
            spectra = self.head.response(*route.at(batch * _HOP / RATE), size)
            spectra *= np.fft.rfft(frames[batch] * window, size, norm="ortho")[:, None]
            pieces = np.fft.irfft(spectra, norm="ortho").reshape(len(batch), 2, -1, _HOP)
            for lag in range(size // _HOP):
                total[first + lag : first + lag + len(batch)] += pieces[:, :, lag]
        return total.transpose(1, 0, 2).reshape(2, -1)[:, _HOP + latency :][:, : len(sound)]


@dataclass(frozen=True, slots=True, eq=False)
class Room:
    """Two-ear responses of a room, (n_measured, 2, n_taps), that begin `latency` samples in.

    Reflections cannot be interpolated. So a still source stands at the nearest measured place, and
    a moving one fades from each place to the next.
    """

    mesh: Mesh
    responses: Sound
    latency: int

    def place(self, route: Route) -> Route:
        if route.moves:
            return route
        nearest = self.mesh.nearest(route.vectors(np.zeros(1)))[0]
        return Route.still(*map(float, hrtf.azimuth_elevation(self.mesh.measured[nearest])))

    def render(self, sound: Sound, route: Route) -> Sound:
        route, duration_s = self.place(route), len(sound) / RATE
        time_s = np.arange(0, duration_s + _ROOM_STEP_S, _ROOM_STEP_S) if route.moves else [0.0]
        rows, weights = self.mesh.surrounding(route.vectors(np.asarray(time_s)))
        image = np.zeros((2, len(sound)), np.float32)
        for row in np.unique(rows[weights > 0]):
            share = np.interp(
                np.arange(len(sound)) / RATE, time_s, (weights * (rows == row)).sum(1)
            )
            image += _convolve(sound * share.astype(np.float32), self.responses[row], self.latency)
        return image


def unmeasured(space: Space, vectors: Floats) -> NDArray[np.bool_]:
    """Which of (n, 3) directions do not lie among the measured ones, so cannot be rendered."""
    if (mesh := space.mesh) is None:
        return np.zeros(len(vectors), bool)
    rows, weights = mesh.surrounding(vectors)
    blend = (weights[:, None] @ mesh.measured[rows])[:, 0]
    rendered = hrtf.unit_vectors(*hrtf.azimuth_elevation(blend))
    astray = hrtf.angle_between_deg(rendered, vectors) > _TOLERANCE_DEG
    return astray | (gap_deg(vectors, mesh.measured) > WIDEST_GAP_DEG)


def render_diffuse(space: Space, sound: Sound, n_samples: int) -> Sound:
    """A sound from all round: each direction loops it from another point."""
    if (mesh := space.mesh) is None:
        return space.render(np.resize(sound, n_samples), Route())
    order = np.arange(_DIFFUSE_DIRECTIONS)
    spiral = (order * 137.508, np.rad2deg(np.arcsin((2 * order + 1) / len(order) - 1)))
    around = mesh.measured[np.unique(mesh.nearest(hrtf.unit_vectors(*spiral)))]
    lead = RATE  # so that a room is already full of the sound when the scene begins
    image = np.zeros((2, lead + n_samples), np.float32)
    for index, direction in enumerate(zip(*hrtf.azimuth_elevation(around), strict=True)):
        shift = int(len(sound) * (index * 2**0.5 % 1))
        image += space.render(
            np.resize(np.roll(sound, shift), lead + n_samples), Route.still(*direction)
        )
    return image[:, lead:]


def _convolve(sound: Sound, responses: Sound, latency: int) -> Sound:
    from scipy.signal import oaconvolve

    return oaconvolve(sound[None], responses, axes=-1)[:, latency : latency + len(sound)]
