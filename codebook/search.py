"""Nearest neighbours among many spectra, by looking only in the cells around each query."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codebook.compute import aligned_zeros, in_slices
from codebook.errors import CodebookError
from codebook.scan import FAR, LANES, scan_cells
from codebook.tree import cluster_means

_CELL_SIZE = 256
_QUERIES_AT_ONCE = 4096
_EMPTY_LANE_DB = 1e17
_MAX_CELLS = 2**16 - 1  # NumPy sorts 16-bit keys in linear time


@dataclass(frozen=True, slots=True, eq=False)
class Index:
    """Points sorted into cells, and packed in blocks for the scan.

    Attributes
    ----------
    blocks : (n_blocks, n_bands, LANES)
    members, weights : (n_blocks, LANES)
        Each lane's point (-1 if none) and that point's weight.
    first_block : (n_cells + 1,)
    centres
        The index of the cells' centres, or None when there is one cell and search is exhaustive.
    probes
        How many cells a query visits.
    """

    blocks: NDArray[np.float32]
    members: NDArray[np.int32]
    weights: NDArray[np.float32]
    first_block: NDArray[np.intp]
    centres: "Index | None"
    probes: int


def make_index(
    points: NDArray[np.floating],
    weights: NDArray[np.floating] | None = None,
    *,
    centres: Index | None = None,
    cells: NDArray[np.integer] | None = None,
    probes: int = 1,
) -> Index:
    """Index (n_points, n_bands), given the cell of each point among `centres`, or in one cell."""
    cells = np.zeros(len(points), np.intp) if cells is None else cells
    sizes = np.bincount(cells, minlength=1 if centres is None else centres.members.max() + 1)
    first_block = np.append(0, np.cumsum(-(-sizes // LANES)))
    members = np.full((first_block[-1], LANES), -1, np.int32)
    gaps = first_block[:-1] * LANES - (np.cumsum(sizes) - sizes)
    members.reshape(-1)[np.arange(len(points)) + np.repeat(gaps, sizes)] = np.argsort(
        cells, kind="stable"
    )
    blocks = aligned_zeros((len(members), points.shape[1], LANES))

    def pack(part: slice) -> None:
        rows = points[members[part]]
        rows[members[part] < 0] = _EMPTY_LANE_DB
        blocks[part] = rows.transpose(0, 2, 1)

    in_slices(pack, len(members), 64)
    lane_weights = np.zeros(members.shape) if weights is None else weights[members]
    return Index(blocks, members, lane_weights.astype(np.float32), first_block, centres, probes)


def cell_centres(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Centres of cells of about equal population: a few k-means steps on a sample.

    Each step searches the centres through this module's own index. scikit-learn's k-means compares
    every point with every centre, which for millions of points takes several times as long.
    """
    n_cells = min(-(-len(points) // _CELL_SIZE), _MAX_CELLS)
    sample = points[np.random.default_rng(0).permutation(len(points))[: 32 * n_cells]]
    centres = sample[:n_cells]
    for _ in range(3):
        cells = nearest(index_in_cells(centres), sample)[:, 0]
        centres = cluster_means(sample, np.unique(cells, return_inverse=True)[1])
    return centres


def index_in_cells(points: NDArray[np.float32], probes: int = 3) -> Index:
    """An index whose queries visit the `probes` nearest cells, or all points if those are few."""
    if len(points) <= 2 * probes * _CELL_SIZE:
        return make_index(points)
    centres = cell_centres(points)
    used, cells = np.unique(nearest(index_in_cells(centres), points)[:, 0], return_inverse=True)
    return make_index(points, centres=index_in_cells(centres[used]), cells=cells, probes=probes)


def nearest(
    index: Index,
    queries: NDArray[np.floating],
    count: int = 1,
    *,
    weights: NDArray[np.floating] | None = None,
    cells: NDArray[np.int32] | None = None,
) -> NDArray[np.int32]:
    """The `count` cheapest points for each query, best first; -1 where there are too few.

    The cost is the squared distance over the sum of the query's and the point's weight. Unweighted
    that is the squared distance, and with weights of 1 / size it is Ward's criterion.

    Shapes: queries (n_queries, n_bands) and, if already known, the cells to visit, nearest first,
    (n_queries, n_probes) -> (n_queries, count).
    """
    if queries.shape[1] != index.blocks.shape[1]:
        raise CodebookError(
            f"The frames have {queries.shape[1]} bands but the codebook has "
            f"{index.blocks.shape[1]}. Use the codebook's own analysis."
        )
    if cells is None and index.centres is not None:
        cells = nearest(index.centres, queries, index.probes)
    probes = np.zeros((len(queries), 1), np.int32) if cells is None else cells
    own = np.ones(len(queries), np.float32) if weights is None else weights.astype(np.float32)
    # Queries from one region visit the same cells, which then stay in the cache.
    order = np.argsort(probes[:, 0].astype(np.uint16), kind="stable")
    found = np.empty((len(queries), count), np.int32)

    def search(part: slice) -> None:
        chosen = order[part]
        rows = np.ascontiguousarray(queries[chosen], np.float32)
        best = np.full((len(rows), count), -1, np.int32)
        cost = np.full(best.shape, FAR)
        for visits in (probes[chosen, :1], probes[chosen, 1:]):
            # A missing cell, -1, sorts first and is passed over.
            shifted = (visits.ravel() + 1).astype(np.uint16)
            by_cell = np.argsort(shifted, kind="stable")
            first_visitor = np.cumsum(np.bincount(shifted, minlength=len(index.first_block)))
            scan_cells(
                rows, own[chosen], by_cell // max(visits.shape[1], 1), first_visitor,
                index.blocks, index.weights, index.members, index.first_block, best, cost,
            )  # fmt: skip
        found[chosen] = best

    in_slices(search, len(queries), _QUERIES_AT_ONCE)
    return found
