"""Ward's hierarchical clustering (Ward 1963), for millions of frames.

Each round merges every pair of clusters that are each other's cheapest partner. Ward's criterion is
reducible, so with true partners this builds the same tree as merging one pair at a time. For large
inputs a partner is sought in a graph of near neighbours, which merged clusters inherit and which is
searched afresh whenever half of them are gone. There a pair may also merge when it costs at most 5%
more than the cheapest partner of either, which saves hundreds of rounds.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codebook.compute import in_slices, kernel
from codebook.errors import CodebookError
from codebook.scan import FAR
from codebook.search import cell_centres, index_in_cells, make_index, nearest

EXACT_UP_TO = 20_000
"""By default, this many frames or fewer are clustered exactly."""

_EXACT_TOP = 512  # The top of every tree is exact.
_NEIGHBOURS = 10
_PROBES = 5
_SLACK = 1.05


@dataclass(frozen=True, slots=True, eq=False)
class Dendrogram:
    """A tree whose clusters, at every size, are runs of `order`.

    Attributes
    ----------
    order : (n_frames,)
        The frames from left to right.
    split_rank : (n_frames,)
        A cut into `n` clusters starts one at each position whose rank is below `n`.
    """

    order: NDArray[np.intp]
    split_rank: NDArray[np.intp]

    def labels(self, n_clusters: int) -> NDArray[np.intp]:
        """Each frame's cluster, numbered from left to right, (n_frames,)."""
        labels = np.empty_like(self.order)
        labels[self.order] = np.cumsum(self.split_rank < n_clusters) - 1
        return labels


def ward(
    frames: NDArray[np.floating],
    *,
    exact: bool | None = None,
    progress: Callable[[int], None] = lambda merges: None,
) -> Dendrogram:
    """Cluster (n_frames, n_bands). `progress` is told each new batch of merges."""
    if frames.ndim != 2 or frames.size == 0 or not np.isfinite(frames).all():
        raise CodebookError("Clustering needs a table of finite values, with a row for each frame.")
    exact = len(frames) <= EXACT_UP_TO if exact is None else exact
    clusters = _Clusters(frames)
    clusters.merge_identical()
    while clusters.count > 1:
        before = clusters.count
        if exact or clusters.count <= _EXACT_TOP:
            clusters.merge_exactly()
        else:
            clusters.merge_in_graph()
        progress(before - clusters.count)
    return clusters.dendrogram()


class _Clusters:
    """The clusters so far. Each is a chain of frames, and a merge joins two chains end to end."""

    def __init__(self, frames: NDArray[np.floating]) -> None:
        self.count = len(frames)
        self.mean = np.array(frames, np.float32, order="C")
        self.size = np.ones(self.count, np.float32)
        self.height = np.zeros(self.count, np.float32)
        self.ends = np.arange(self.count).repeat(2).reshape(-1, 2)
        # For each frame: the next in its chain, and when and at what cost it was joined on.
        self.following = np.full(self.count, -1)
        self.join_height = np.full(self.count, FAR)
        self.join_time = np.zeros(self.count, np.intp)

    def merge_identical(self) -> None:
        """Equal frames, such as digital silence, would otherwise merge one pair a round."""
        direction = np.random.default_rng(0).random(self.mean.shape[1], np.float32)
        key = np.einsum("fb,b->f", self.mean, direction)
        order = np.lexsort((self.mean[:, -1], self.mean[:, 0], key))
        while True:
            ties = np.flatnonzero(np.diff(key[order]) == 0)
            ties = ties[(self.mean[order[ties]] == self.mean[order[ties + 1]]).all(1)]
            ties = ties[(ties % 2 == 0) | ~(np.isin(ties - 1, ties) | np.isin(ties + 1, ties))]
            if len(ties) == 0:
                return self._drop_merged()
            self._merge(order[ties], order[ties + 1], np.zeros(len(ties), np.float32))
            order = np.delete(order, ties + 1)

    def merge_exactly(self) -> None:
        weights = 1 / self.size
        neighbours = nearest(make_index(self.mean, weights), self.mean, 2, weights=weights)
        self._merge_rounds(neighbours, self.count - 1, slack=1.0)

    def merge_in_graph(self) -> None:
        centres = index_in_cells(cell_centres(self.mean))
        cells = nearest(centres, self.mean, _PROBES)
        # Sorting by cell puts neighbours near each other in memory.
        order = np.argsort(cells[:, 0], kind="stable")
        self._select(order)
        cells, weights = cells[order], 1 / self.size
        index = make_index(self.mean, weights, centres=centres, cells=cells[:, 0])
        neighbours = nearest(index, self.mean, _NEIGHBOURS + 1, weights=weights, cells=cells)
        del index
        self._merge_rounds(neighbours, self.count // 2, _SLACK)

    def _merge_rounds(self, neighbours: NDArray[np.int32], until: int, slack: float) -> None:
        """Merge along the graph's links until `until` clusters are left, or few links are."""
        owner = np.arange(self.count, dtype=np.int32)
        absorbed = np.full(self.count, -1, np.int32)
        changed = np.ones(self.count, np.bool_)
        costs = np.full(neighbours.shape, FAR)
        partner = np.empty(self.count, np.int32)
        cheapest = np.empty(self.count, np.float32)

        def relink(part: slice) -> None:
            _relink(
                part.start,
                part.stop,
                self.mean,
                self.size,
                owner,
                absorbed,
                changed,
                neighbours,
                costs,
            )

        while self.count > until:
            in_slices(relink, len(owner), 16384)
            alive = np.flatnonzero(self.size > 0)
            _pair_up(alive, neighbours, costs, slack, cheapest, partner)
            left = alive[partner[alive] >= 0]
            right = partner[left]
            self._merge(left, right, cheapest[left])
            if len(left) <= self.count // 500:
                break
            changed[:] = False
            owner[right], absorbed[left], changed[left] = left, right, True
        self._drop_merged()

    def _merge(
        self, left: NDArray[np.integer], right: NDArray[np.integer], cost: NDArray[np.float32]
    ) -> None:
        # A restricted search can find a cheap merge late. It must still rank above its children.
        height = np.maximum(cost, np.maximum(self.height[left], self.height[right]))
        seam = self.ends[right, 0]
        self.following[self.ends[left, 1]] = seam
        self.join_height[seam], self.join_time[seam] = height, self.count
        self.ends[left, 1], self.height[left] = self.ends[right, 1], height
        _pool_means(self.mean, self.size, left.astype(np.intp), right.astype(np.intp))
        self.count -= len(left)

    def _drop_merged(self) -> None:
        if self.count < len(self.size):
            self._select(np.flatnonzero(self.size))

    def _select(self, rows: NDArray[np.intp]) -> None:
        self.mean, self.size = self.mean.take(rows, 0), self.size[rows]
        self.height, self.ends = self.height[rows], self.ends[rows]

    def dendrogram(self) -> Dendrogram:
        order = np.empty_like(self.following)
        _follow_chain(self.following, self.ends[0, 0], order)
        split_rank = np.empty_like(order)
        split_rank[np.lexsort((self.join_time[order], -self.join_height[order]))] = np.arange(
            len(order)
        )
        return Dendrogram(order, split_rank)


@kernel
def _relink(
    start: int,
    stop: int,
    mean: NDArray[np.float32],
    size: NDArray[np.float32],
    owner: NDArray[np.int32],
    absorbed: NDArray[np.int32],
    changed: NDArray[np.bool_],
    neighbours: NDArray[np.int32],
    costs: NDArray[np.float32],
) -> None:
    """After a round, keep the cheapest distinct neighbours of each cluster and of its mate."""
    width = neighbours.shape[1]
    kept, kept_cost = np.empty(width + 1, np.int32), np.empty(width + 1, np.float32)
    for cluster in range(start, stop):
        if size[cluster] == 0:
            continue
        mate = absorbed[cluster] if changed[cluster] else -1
        n_kept = 0
        for slot in range(2 * width if mate >= 0 else width):
            other = neighbours[cluster, slot] if slot < width else neighbours[mate, slot - width]
            if other < 0:
                continue
            other = owner[other]
            known = other == cluster
            for place in range(n_kept):
                known |= kept[place] == other
            if known:
                continue
            if changed[cluster] or changed[other]:
                cost = np.float32(0)
                for band in range(mean.shape[1]):
                    cost += (mean[cluster, band] - mean[other, band]) ** 2
                cost *= size[cluster] * size[other] / (size[cluster] + size[other])
            else:
                cost = costs[cluster, slot]
            place = n_kept
            while place > 0 and kept_cost[place - 1] > cost:
                kept[place], kept_cost[place] = kept[place - 1], kept_cost[place - 1]
                place -= 1
            kept[place], kept_cost[place] = other, cost
            if n_kept < width:
                n_kept += 1
        for slot in range(width):
            neighbours[cluster, slot] = kept[slot] if slot < n_kept else -1
            costs[cluster, slot] = kept_cost[slot] if slot < n_kept else FAR


@kernel
def _pair_up(
    alive: NDArray[np.intp],
    neighbours: NDArray[np.int32],
    costs: NDArray[np.float32],
    slack: float,
    cheapest: NDArray[np.float32],
    partner: NDArray[np.int32],
) -> None:
    """Match clusters whose link costs at most `slack` times the cheapest link of either.

    The first of a pair gets its `partner` and the pair's cost in `cheapest`; all others get -1.
    A link counts for both ends, whichever lists it, so the cheapest of all always makes a pair.
    """
    for cluster in alive:
        partner[cluster], cheapest[cluster] = -1, costs[cluster, 0]
    for cluster in alive:
        for slot in range(neighbours.shape[1]):
            other = neighbours[cluster, slot]
            if other >= 0:
                cheapest[other] = min(cheapest[other], costs[cluster, slot])
    taken = np.zeros(len(partner), np.bool_)
    for cluster in alive:
        for slot in range(neighbours.shape[1]):
            other, cost = neighbours[cluster, slot], costs[cluster, slot]
            if other < 0 or taken[cluster] or cost > slack * cheapest[cluster]:
                break
            if not taken[other] and cost <= slack * cheapest[other]:
                taken[cluster] = taken[other] = True
                partner[cluster], cheapest[cluster] = other, cost


@kernel
def _pool_means(
    mean: NDArray[np.float32],
    size: NDArray[np.float32],
    left: NDArray[np.intp],
    right: NDArray[np.intp],
) -> None:
    for pair in range(len(left)):
        keeper, joiner = left[pair], right[pair]
        size[keeper] += size[joiner]
        share = size[joiner] / size[keeper]
        size[joiner] = 0
        for band in range(mean.shape[1]):
            mean[keeper, band] += share * (mean[joiner, band] - mean[keeper, band])


@kernel
def _follow_chain(following: NDArray[np.intp], frame: int, order: NDArray[np.intp]) -> None:
    for position in range(len(order)):
        order[position] = frame
        frame = following[frame]
