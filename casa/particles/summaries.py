"""Where a cloud of particles points, and how sure it is."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import hrtf

COVERAGE = 0.9


class Direction(NamedTuple):
    """In degrees. Within a spread of the angle, either way, lies 90% of the weight."""

    azimuth_deg: NDArray[np.float64]
    elevation_deg: NDArray[np.float64]
    azimuth_spread_deg: NDArray[np.float64]
    elevation_spread_deg: NDArray[np.float64]


def mean_direction(
    azimuth_deg: NDArray[np.floating],
    elevation_deg: NDArray[np.floating],
    weights: NDArray[np.floating] | NDArray[np.integer] | float = 1.0,
) -> Direction:
    """Average as Cartesian vectors over the last axis: (..., n_particles) -> (...)."""
    each = np.broadcast_to(weights, azimuth_deg.shape)
    vectors = hrtf.unit_vectors(azimuth_deg, elevation_deg)
    azimuth, elevation = hrtf.azimuth_elevation(np.einsum("...p,...px->...x", each, vectors))
    return Direction(
        azimuth,
        elevation,
        spread(hrtf.wrap_deg(azimuth_deg - azimuth[..., None]), each),
        spread(elevation_deg - elevation[..., None], each),
    )


def spread(deviation: NDArray[np.floating], weights: NDArray[np.number]) -> NDArray[np.float64]:
    """The least size of deviation that covers 90% of the weight: (..., n_particles) -> (...)."""
    size = np.abs(deviation, dtype=np.float64)
    order = size.argsort(axis=-1)
    reached = np.take_along_axis(weights, order, -1).cumsum(-1, dtype=np.float64)
    enough = (reached >= COVERAGE * reached[..., -1:]).argmax(-1, keepdims=True)
    return np.take_along_axis(size, np.take_along_axis(order, enough, -1), -1)[..., 0]
