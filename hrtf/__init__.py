"""Head-related transfer functions: reading them, and interpolating over the whole sphere."""

from hrtf.directions import (
    angle_between_deg,
    azimuth_elevation,
    from_lateral_polar,
    lateral_polar,
    unit_vectors,
    wrap_deg,
)
from hrtf.errors import HeadError
from hrtf.files import builtin, load, read
from hrtf.head import RATE, Head
from hrtf.measurement import Measurement

__all__ = [
    "RATE",
    "Head",
    "HeadError",
    "Measurement",
    "angle_between_deg",
    "azimuth_elevation",
    "builtin",
    "from_lateral_polar",
    "lateral_polar",
    "load",
    "read",
    "unit_vectors",
    "wrap_deg",
]
