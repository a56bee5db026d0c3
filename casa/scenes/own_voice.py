"""The voice of the person who wears the microphones."""

import numpy as np

from casa.filterbanks.protocol import RATE
from casa.scenes.spaces import Route, Sound, Space, convolve, impulse_response

MOUTH_M = 0.2
"""The way from the mouth round the cheek to an ear."""

_DIRECT_S = (0.003, 0.006)  # After the peak, a response passes from the head's part to the room's.
_ROOM_GAIN = MOUTH_M / 1.5  # Rooms are measured from about this far.
_SHADOW_HZ = 1500
_SHADOW_GAIN = 0.25


class OwnVoice:
    """The response from straight ahead, drier and duller: the mouth is near, and points away.

    It does not change when the head turns.
    """

    n_channels = 2

    def __init__(self, space: Space) -> None:
        from scipy.signal import butter, lfilter

        response = impulse_response(space, 0, 0)
        since_peak_s = (np.arange(response.shape[1]) - np.abs(response).sum(0).argmax()) / RATE
        response = response * np.interp(since_peak_s, _DIRECT_S, (1, _ROOM_GAIN))
        low = lfilter(*butter(1, _SHADOW_HZ, fs=RATE), response)
        self._response = (low + _SHADOW_GAIN * (response - low)).astype(np.float32)
        self.mesh, self.reach = space.mesh, space.reach

    def place(self, route: Route) -> Route:
        return route

    def render(self, sound: Sound, route: Route) -> Sound:
        return convolve(sound, self._response, self.reach[0])
