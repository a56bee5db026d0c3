"""Directions as the listener sees them, in degrees.

x points ahead, y to the left and z up, as in SOFA. Azimuth is 0 ahead and +90 to the left;
elevation is positive upwards. The lateral angle is measured from the median plane (+90 at the left
ear), and the polar angle turns about the axis through the ears (0 ahead, 90 above, 180 behind).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def unit_vectors(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Floats:
    """Angles that broadcast to (...) -> (..., 3)."""
    azimuth, elevation = np.deg2rad(np.broadcast_arrays(azimuth_deg, elevation_deg), dtype=float)
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1)


def azimuth_elevation(vectors: ArrayLike) -> tuple[Floats, Floats]:
    """Vectors of any length, (..., 3) -> azimuth in [-180, 180] and elevation in [-90, 90]."""
    x, y, z = np.moveaxis(np.asarray(vectors, float), -1, 0)
    return np.rad2deg(np.arctan2(y, x)), np.rad2deg(np.arctan2(z, np.hypot(x, y)))


def lateral_polar(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> tuple[Floats, Floats]:
    """The lateral angle, in [-90, 90], and the polar angle, in [-180, 180]."""
    polar, lateral = azimuth_elevation(unit_vectors(azimuth_deg, elevation_deg)[..., [0, 2, 1]])
    return lateral, polar


def from_lateral_polar(lateral_deg: ArrayLike, polar_deg: ArrayLike) -> tuple[Floats, Floats]:
    """The azimuth and elevation: the inverse of `lateral_polar`."""
    return azimuth_elevation(unit_vectors(polar_deg, lateral_deg)[..., [0, 2, 1]])


def wrap_deg(angle_deg: ArrayLike) -> Floats:
    """The same angle in [-180, 180)."""
    return (np.asarray(angle_deg, float) + 180) % 360 - 180


def angle_between_deg(first: Floats, second: Floats) -> Floats:
    """The angle between unit vectors that broadcast to (..., 3)."""
    chord = np.linalg.norm(first - second, axis=-1)
    return np.rad2deg(2 * np.arcsin(np.minimum(chord / 2, 1)))


def best_aligned(vectors: Floats, candidates: Floats) -> NDArray[np.intp]:
    """For each of (n, d) vectors, the row of (m, d) candidates with the greatest dot product."""
    columns = np.ascontiguousarray(candidates.T)
    rows = max(1, 2**16 // len(candidates))  # so that the products stay in the cache
    best = np.empty(len(vectors), np.intp)
    for start in range(0, len(vectors), rows):
        best[start : start + rows] = (vectors[start : start + rows] @ columns).argmax(1)
    return best


def gap_deg(vectors: Floats, measured: Floats) -> Floats:
    """The angle from each of (n, 3) unit vectors to the nearest of (m, 3) measured ones."""
    return angle_between_deg(vectors, measured[best_aligned(vectors, measured)])
