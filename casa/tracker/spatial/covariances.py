"""Every source's spatial covariance over time and frequency.

R = D U D^H, where the diagonal D steers to the source's direction in that frame and U is a learned
correction for the real head and room, linear between nodes along the lateral angle. With the
steering stored as h h^H, that is an entrywise product.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.tracker.hermitian import Angles, Floats

CHUNK = 128
"""Frames that one thread takes at a time."""


class SpatialCovariances(NamedTuple):
    """
    Attributes
    ----------
    steering : (n_rows, 4, n_bins)
    correction : (n_nodes, 4, n_bins)
    row, node, onward : (n_sources, n_frames)
        Each frame's row of `steering`, its node, and how far it is towards the next node.
    """

    steering: Floats
    correction: Floats
    row: NDArray[np.int32]
    node: NDArray[np.int32]
    onward: Floats

    @classmethod
    def of(
        cls, steerings: Sequence[Floats], places: Sequence[Angles], corrections: Sequence[Floats]
    ) -> "SpatialCovariances":
        """For each source: its steering in one row or one a frame, its place among its own nodes
        in each frame, and those nodes' corrections."""
        frames = np.arange(len(places[0]))
        rows, nodes, first_row, first_node = [], [], 0, 0
        for steering, place, correction in zip(steerings, places, corrections, strict=True):
            rows.append(first_row + frames % len(steering))
            nodes.append(first_node + np.floor(place))
            first_node += len(correction)
            first_row += len(steering)
        onward = np.array(places) % 1
        indices = np.array(rows, np.int32), np.array(nodes, np.int32)
        return cls(
            np.concatenate(steerings),
            np.concatenate(corrections),
            *indices,
            onward.astype(np.float32),
        )

    def matrices(self) -> Floats:
        """(n_sources, n_frames, 4, n_bins), with one frame if nothing moves."""
        n_sources, n_frames = self.row.shape
        n_frames = n_frames if len(self.steering) > n_sources else 1
        result = np.empty((n_sources, n_frames, *self.steering.shape[1:]), np.float32)
        _fill_matrices(self, result)
        return result


def chunks(n_frames: int) -> list[tuple[int, int]]:
    return [(start, min(start + CHUNK, n_frames)) for start in range(0, n_frames, CHUNK)]


@kernel
def compose(spatial: SpatialCovariances, source: int, t: int, fresh: bool, out: Floats) -> None:
    """Put a frame's covariance in `out`, which holds the previous frame's unless `fresh`."""
    if not fresh and spatial.row[source, t] == spatial.row[source, t - 1]:
        return
    node, late = spatial.node[source, t], spatial.onward[source, t]
    steering, early = spatial.steering[spatial.row[source, t]], np.float32(1) - late
    first, second = spatial.correction[node], spatial.correction[node + (late > 0)]
    for ear in range(2):
        for f in range(out.shape[1]):
            out[ear, f] = steering[ear, f] * (early * first[ear, f] + late * second[ear, f])
    for f in range(out.shape[1]):
        real = early * first[2, f] + late * second[2, f]
        imag = early * first[3, f] + late * second[3, f]
        out[2, f] = steering[2, f] * real - steering[3, f] * imag
        out[3, f] = steering[2, f] * imag + steering[3, f] * real


@kernel
def gather(
    spatial: SpatialCovariances,
    source: int,
    t: int,
    matrices: Floats,
    weight: Floats,
    flip: int,
    sums: Floats,
) -> None:
    """Add D^H M D, weighted, to the frame's nodes; with `flip`, D^-1 M D^-H times |det D|^2."""
    steering, late = spatial.steering[spatial.row[source, t]], spatial.onward[source, t]
    for side in range(1 + (late > 0)):
        share, out = late if side else np.float32(1) - late, sums[spatial.node[source, t] + side]
        for ear in range(2):
            for f in range(len(weight)):
                out[ear, f] += share * weight[f] * steering[ear ^ flip, f] * matrices[ear, f]
        for f in range(len(weight)):
            real, imag = share * weight[f] * steering[2, f], share * weight[f] * steering[3, f]
            out[2, f] += real * matrices[2, f] + imag * matrices[3, f]
            out[3, f] += real * matrices[3, f] - imag * matrices[2, f]


@kernel
def _fill_matrices(spatial: SpatialCovariances, out: Floats) -> None:
    for source in range(out.shape[0]):
        for t in range(out.shape[1]):
            compose(spatial, source, t, t >= 0, out[source, t])
