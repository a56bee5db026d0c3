"""Which three measured directions surround a given one, and with what weights.

The spherical Delaunay triangle around a direction q solves a linear programme: write q as a
non-negative sum of the measured unit vectors with the least total weight. A few simplex steps, for
all directions at once, take less time than importing a triangulation library.
"""

import numpy as np
from numpy.typing import NDArray

from hrtf.directions import (
    Floats,
    azimuth_elevation,
    best_aligned,
    from_lateral_polar,
    gap_deg,
    lateral_polar,
    unit_vectors,
)

WIDEST_BRIDGE_DEG = 31.0
"""Farther than this from every measurement, a direction borrows from its cone of confusion."""

_AXES = np.concatenate([np.eye(3), -np.eye(3)])
_NUDGE = np.array([1.0, 2**0.5, np.pi]) * 1e-10  # off every edge, where the simplex could cycle
_MOST_STEPS = 200


class Mesh:
    """The triangles between (n_measured, 3) unit vectors."""

    def __init__(self, measured: Floats) -> None:
        stand_ins, lenders = _fill_gaps(measured)
        points = np.concatenate([measured, stand_ins])
        # Regular grids have many points on one circle, so several triangulations. Slightly unequal
        # costs pick one for all directions, with edges along the horizontal plane.
        cost = 1 + 1e-7 * np.abs(points[:, 2]) + 1e-10 * np.sin(np.arange(len(points)) ** 2.0)
        self.measured = measured
        self._rows = np.concatenate([np.arange(len(measured)), lenders])
        # Every search starts from the axes, which cost too much to stay.
        self._points, self._cost = np.concatenate([points, _AXES]), np.append(cost, np.full(6, 4))

    def surrounding(self, wanted: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Measured rows, and weights that add up to 1, for (n, 3) unit vectors: each (n, 3)."""
        corners, weights = _solve(self._points, self._cost, wanted + _NUDGE)
        weights[weights < 1e-6] = 0
        return self._rows[corners], weights / weights.sum(1, keepdims=True)

    def nearest(self, wanted: Floats) -> NDArray[np.intp]:
        """The measured row nearest to each of (n, 3) unit vectors."""
        return best_aligned(wanted, self.measured)


def _fill_gaps(measured: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Points in the unmeasured parts of the sphere, and the measured row that each one copies.

    That row has about the same lateral angle, which sets the differences between the ears.
    """
    lateral, polar = (grid.ravel() for grid in np.mgrid[-90:91:10.0, -165:180:30.0])
    points = unit_vectors(*from_lateral_polar(lateral, polar))
    empty = gap_deg(points, measured) > WIDEST_BRIDGE_DEG
    lateral, polar, points = lateral[empty], polar[empty], points[empty]
    known, _ = lateral_polar(*azimuth_elevation(measured))
    lenders = (np.abs(lateral[:, None] - known) - 10 * points @ measured.T).argmin(1)
    lateral = np.clip(known[lenders], lateral - 10, lateral + 10)
    return unit_vectors(*from_lateral_polar(lateral, polar)), lenders


def _solve(points: Floats, cost: Floats, wanted: Floats) -> tuple[NDArray[np.intp], Floats]:
    corners = len(points) - len(_AXES) + np.arange(3) + 3 * (wanted < 0)
    priced = np.column_stack([points, -cost])
    weights = np.empty_like(wanted)
    unsolved = np.arange(len(wanted))
    for _ in range(_MOST_STEPS):
        keys = np.sort(corners[unsolved]) @ len(points) ** np.arange(3)
        _, first, shared = np.unique(keys, return_index=True, return_inverse=True)
        triangles = corners[unsolved[first]]
        corners[unsolved] = triangles[shared]
        inverse = _invert(points[triangles])
        weights[unsolved] = np.einsum("nc,nck->nk", wanted[unsolved], inverse[shared])
        plane = np.column_stack(
            [np.einsum("nck,nk->nc", inverse, cost[triangles]), np.ones(len(triangles))]
        )
        entering = best_aligned(plane, priced)
        saves = np.einsum("nc,nc->n", plane, priced[entering]) > 1e-12
        saves &= (triangles != entering[:, None]).all(1)
        step = np.einsum("nc,nck->nk", points[entering], inverse)
        unsolved, shared = unsolved[saves[shared]], shared[saves[shared]]
        if not len(unsolved):
            return corners, weights
        room = np.full((len(unsolved), 3), np.inf)
        np.divide(weights[unsolved], step[shared], out=room, where=step[shared] > 1e-9)
        corners[unsolved, room.argmin(1)] = entering[shared]
    raise ArithmeticError("The search for surrounding directions did not end.")


def _invert(matrices: Floats) -> Floats:
    """Inverses of (n, 3, 3), by cofactors: several times faster than LAPACK at this size."""
    wrapped = matrices[:, [[1], [2], [0], [1]], [1, 2, 0, 1]]
    cofactors = wrapped[:, :3, :3] * wrapped[:, 1:, 1:] - wrapped[:, :3, 1:] * wrapped[:, 1:, :3]
    determinant = np.einsum("nc,nc->n", matrices[:, 0], cofactors[:, 0])
    return cofactors.transpose(0, 2, 1) / determinant[:, None, None]
