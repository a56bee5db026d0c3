"""Which three measured directions surround a given one, and with what weights.

The spherical Delaunay triangles are the faces of the convex hull of the unit vectors.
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


class Mesh:
    """The triangles between (n_measured, 3) unit vectors."""

    def __init__(self, measured: Floats) -> None:
        from scipy.spatial import ConvexHull

        stand_ins, lenders = _fill_gaps(measured)
        points = np.concatenate([measured, stand_ins])
        # Regular grids have many points on one circle, so several triangulations. Slightly unequal
        # radii pick one, with edges along the horizontal plane.
        shrink = 1 + 1e-7 * np.abs(points[:, 2]) + 1e-10 * np.sin(np.arange(len(points)) ** 2.0)
        hull = ConvexHull(points / shrink[:, None])
        self.measured = measured
        self._rows = np.concatenate([np.arange(len(measured)), lenders])[hull.simplices]
        self._corners = points[hull.simplices]
        # A ray from the centre leaves through the face whose plane it meets first.
        self._planes = hull.equations[:, :3] / -hull.equations[:, 3:]

    def surrounding(self, wanted: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Measured rows, and weights that add up to 1, for (n, 3) unit vectors: each (n, 3)."""
        faces = best_aligned(wanted, self._planes)
        weights = np.linalg.solve(self._corners[faces].mT, wanted[..., None])[..., 0]
        weights[weights < 1e-6] = 0
        return self._rows[faces], weights / weights.sum(1, keepdims=True)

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
