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

GRID = 512
"""A sound that is cut at multiples of this many samples renders in pieces as it does whole."""

_HOP = 64  # A moving source gets a new response every 4 ms.
_FRAMES_AT_ONCE = 2048
_TOLERANCE_DEG = 2.0

Waypoints = Sequence[float] | Floats


@dataclass(frozen=True, slots=True, eq=False)
class Route:
    """Waypoints in the room, joined by straight lines in azimuth and elevation. The ends are held.

    Azimuths are not wrapped: 170 to 190 passes behind the listener, 170 to -170 in front.
    `yaw_deg` is the azimuth that the listener faces at the same moments, or nothing for 0.
    """

    time_s: Waypoints = (0.0,)
    azimuth_deg: Waypoints = (0.0,)
    elevation_deg: Waypoints = (0.0,)
    yaw_deg: Waypoints = ()

    @classmethod
    def still(cls, azimuth_deg: float, elevation_deg: float = 0.0) -> "Route":
        return cls((0.0,), (azimuth_deg,), (elevation_deg,))

    @property
    def moves(self) -> bool:
        """Whether the direction from the head changes."""
        azimuth, elevation, yaw = self.pose(np.asarray(self.time_s))
        return bool(np.ptp(azimuth - yaw) or np.ptp(elevation))

    def pose(self, time_s: Floats) -> Floats:
        """Azimuth and elevation in the room, and the listener's yaw: (3, n_moments)."""
        yaw = self.yaw_deg if len(self.yaw_deg) else np.zeros(len(self.time_s))
        angles = (self.azimuth_deg, self.elevation_deg, yaw)
        return np.stack([np.interp(time_s, self.time_s, angle) for angle in angles])

    def at(self, time_s: Floats) -> tuple[Floats, Floats]:
        """Azimuth and elevation from the head at these times."""
        azimuth, elevation, yaw = self.pose(time_s)
        return hrtf.wrap_deg(azimuth - yaw), elevation

    def vectors(self, time_s: Floats) -> Floats:
        return hrtf.unit_vectors(*self.at(time_s))

    def turned(self, time_s: Floats, yaw_deg: Floats) -> "Route":
        """The same route, with a listener who turns so."""
        moments_s = np.union1d(self.time_s, time_s)
        azimuth, elevation, _ = self.pose(moments_s)
        return Route(moments_s, azimuth, elevation, np.interp(moments_s, time_s, yaw_deg))

    def between(self, start_s: float, stop_s: float) -> "Route":
        """That stretch, with its time counted from `start_s`."""
        first, last = np.searchsorted(self.time_s, [start_s, stop_s])
        moments_s = np.unique([start_s, *self.time_s[first:last], stop_s])
        return Route(moments_s - start_s, *self.pose(moments_s))

    def held_at(self, time_s: float) -> "Route":
        return self.between(time_s, time_s)


class Space(Protocol):
    """Microphones and their surroundings."""

    @property
    def n_channels(self) -> int: ...

    @property
    def mesh(self) -> Mesh | None:
        """The measured directions, or None if direction plays no part."""

    @property
    def reach(self) -> tuple[int, int]:
        """For how many samples before and after itself a sample can be heard."""

    def place(self, route: Route) -> Route:
        """The nearest route that renders well."""

    def render(self, sound: Sound, route: Route) -> Sound:
        """(n_samples,) -> (n_channels, n_samples), without the delay common to all directions."""


class OneMicrophone:
    """The sound as it is."""

    n_channels, mesh, reach = 1, None, (0, 0)

    def place(self, route: Route) -> Route:
        return route

    def render(self, sound: Sound, route: Route) -> Sound:
        return sound[None].copy()


@dataclass(frozen=True, slots=True, eq=False)
class FreeField:
    """A head and no walls."""

    head: hrtf.Head
    n_channels = 2

    @property
    def reach(self) -> tuple[int, int]:
        return int(self.head.delay.min()) + _HOP, self._size

    @property
    def _size(self) -> int:
        n_taps = self.head.impulse_responses.shape[-1] + int(np.ptp(self.head.delay))
        return 1 << (n_taps + 2 * _HOP).bit_length()

    @property
    def mesh(self) -> Mesh:
        return self.head.mesh

    def place(self, route: Route) -> Route:
        return route

    def render(self, sound: Sound, route: Route) -> Sound:
        size, latency = self._size, int(self.head.delay.min())
        if not route.moves:
            response = self.head.response(*route.at(np.zeros(1)), size)[0]
            return convolve(sound, np.fft.irfft(response).astype(np.float32), latency)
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
    n_channels = 2

    @property
    def reach(self) -> tuple[int, int]:
        return self.latency, self.responses.shape[-1] - self.latency

    def place(self, route: Route) -> Route:
        if route.moves:
            return route
        nearest = self.mesh.nearest(route.vectors(np.zeros(1)))[0]
        azimuth, elevation = map(float, hrtf.azimuth_elevation(self.mesh.measured[nearest]))
        yaw = float(route.pose(np.zeros(1))[2, 0])
        return Route((0.0,), (azimuth + yaw,), (elevation,), (yaw,))

    def render(self, sound: Sound, route: Route) -> Sound:
        moments = np.arange(0, len(sound) + GRID, GRID // 2)
        rows, weights = self.mesh.surrounding(route.vectors(moments / RATE))
        image = np.zeros((2, len(sound)), np.float32)
        for row in np.unique(rows[weights > 0]):
            shares = (weights * (rows == row)).sum(1)
            used = moments[shares > 0]
            first = max(used[0] - GRID - self.latency, 0)
            span = np.arange(first, min(used[-1] + GRID + self.reach[1], len(sound)))
            if len(span):
                part = sound[span] * np.interp(span, moments, shares).astype(np.float32)
                image[:, first : span[-1] + 1] += convolve(part, self.responses[row], self.latency)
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


def impulse_response(space: Space, azimuth_deg: float, elevation_deg: float) -> Sound:
    """(n_channels, n_taps), for an impulse at sample `space.reach[0]`."""
    impulse = np.pad(np.ones(1, np.float32), space.reach)
    return space.render(impulse, space.place(Route.still(azimuth_deg, elevation_deg)))


def convolve(sound: Sound, responses: Sound, latency: int) -> Sound:
    """(n_samples,) through (n_channels, n_taps), moved `latency` samples earlier."""
    from scipy.signal import oaconvolve

    return oaconvolve(sound[None], responses, axes=-1)[:, latency : latency + len(sound)]
