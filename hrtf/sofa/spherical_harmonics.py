"""Responses that are stored as spherical harmonics, and not direction by direction."""

from math import isqrt

import numpy as np

from hrtf.directions import Floats, azimuth_elevation, unit_vectors
from hrtf.errors import HeadError

_STEP_DEG = 5
_HIGHEST_DEGREE = 80  # beyond it, Legendre functions overflow


def sampling_grid() -> Floats:
    """Unit vectors about 5 degrees apart on rings of equal elevation, (n_directions, 3)."""
    rings = []
    for elevation in range(-90, 91, _STEP_DEG):
        count = max(1, round(360 / _STEP_DEG * np.cos(np.deg2rad(elevation))))
        rings.append(unit_vectors(np.arange(count) * 360 / count, elevation))
    return np.concatenate(rings)


def real_basis(vectors: Floats, count: int) -> Floats:
    """The first `count` harmonics at (n, 3) unit vectors, (n, count).

    As in SOFA they are real and orthonormal, in ACN order, without the Condon-Shortley phase.
    """
    from scipy.special import gammaln, lpmv

    n_degrees = isqrt(count)
    if n_degrees**2 != count or n_degrees > _HIGHEST_DEGREE + 1:
        raise HeadError(
            f"its {count} emitters are no full set of spherical harmonics up to order "
            f"{_HIGHEST_DEGREE}. Export it as SimpleFreeFieldHRIR"
        )
    degree = np.sqrt(np.arange(count)).astype(int)
    order = np.arange(count) - degree * (degree + 1)
    size = np.abs(order)
    factorials = np.exp(gammaln(degree - size + 1) - gammaln(degree + size + 1))
    scale = (-1.0) ** size * np.sqrt((1 + (size > 0)) * (2 * degree + 1) / (4 * np.pi) * factorials)
    heights, ring = np.unique(vectors[:, 2], return_inverse=True)
    angle = size * np.deg2rad(azimuth_elevation(vectors)[0])[:, None]
    around = np.where(order < 0, np.sin(angle), np.cos(angle))
    return scale * lpmv(size, degree, heights[:, None])[ring] * around
