"""One source in a shoebox room, heard through any head while either of them moves."""

from functools import lru_cache

import numpy as np
from scipy import fft

import hrtf
from casa.filterbanks.protocol import RATE
from casa.scenes.shoebox import EARLY_TAPS, Shoebox
from casa.scenes.spaces import GRID, Route, Sound, Space, convolve
from hrtf.directions import Floats

_STEP_DEG = 2.0  # Reflections are computed for poses this far apart, and faded between.
_POSES_KEPT = 512


class SimulatedRoom:
    """The `direct` sound, reflections that follow the source and the head, and a diffuse tail.

    The source is `distance_m` from the listener, in the direction that its route has in the room.
    """

    n_channels = 2

    def __init__(
        self,
        direct: Space,
        head: hrtf.Head,
        room: Shoebox,
        listener_m: Floats,
        distance_m: float,
        rng: np.random.Generator,
    ) -> None:
        self._direct, self._late = direct, room.late_response(head, distance_m, rng)
        self._size = fft.next_fast_len(2 * GRID + EARLY_TAPS, real=True)
        self.mesh = direct.mesh
        self.reach = direct.reach[0], max(direct.reach[1], EARLY_TAPS, self._late.shape[1])
        size = self._size

        @lru_cache(_POSES_KEPT)
        def early(azimuth_deg: float, elevation_deg: float, yaw_deg: float) -> np.ndarray:
            source_m = listener_m + distance_m * hrtf.unit_vectors(azimuth_deg, elevation_deg)
            return fft.rfft(room.early_response(head, listener_m, source_m, yaw_deg), size)

        self._early = early

    def place(self, route: Route) -> Route:
        return route

    def render(self, sound: Sound, route: Route) -> Sound:
        image = convolve(sound, self._late, 0)
        # What rings on after the last sample needs no direct sound, which is the costly part.
        ends = min(
            len(np.trim_zeros(sound, "b")) + max(self._direct.reach[1], EARLY_TAPS), len(sound)
        )
        image[:, :ends] += self._direct.render(sound[:ends], route)
        image[:, :ends] += self._reflections(sound[:ends], route)
        return image

    def _reflections(self, sound: Sound, route: Route) -> Sound:
        n_frames = len(sound) // GRID + 2
        padded = np.pad(sound, (GRID, 2 * GRID))
        frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * GRID)[::GRID][:n_frames]
        window = np.hanning(2 * GRID + 1)[:-1].astype(np.float32)
        poses = np.round(route.pose(np.arange(n_frames) * GRID / RATE) / _STEP_DEG) * _STEP_DEG
        transfer = np.stack([self._early(*pose) for pose in poses.T.tolist()])
        pieces = fft.irfft(transfer * fft.rfft(frames * window, self._size)[:, None], self._size)
        total = np.zeros((2, n_frames * GRID + self._size), np.float32)
        for frame, piece in enumerate(pieces):
            total[:, frame * GRID : frame * GRID + self._size] += piece
        return total[:, GRID : GRID + len(sound)]
