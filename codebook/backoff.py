"""Transition probabilities that back off through the tree, so that no entry is a dead end.

The tree is cut at sizes that shrink four times from level to level. At each level, with some
probability, an entry is followed like any frame of its cluster was: into a cluster drawn from the
counts, and within that to an entry drawn by frequency. Otherwise the next coarser level decides,
and past the coarsest the frequencies alone. The probability is Witten and Bell's: it grows with
the transitions seen from the cluster, and falls with the number of different ones.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codebook.counts import Counts

_SHRINK = 4
_NOVELTY = 6
"""Weight of each different successor. It is above 1 because new talkers bring new successors."""


@dataclass(frozen=True, slots=True, eq=False)
class Level:
    """One cut of the tree.

    Attributes
    ----------
    labels : (n_entries,)
        Each entry's cluster, in increasing order.
    counts
        Transitions between clusters.
    frequency : (n_clusters,)
    backoff : (n_clusters,)
        Probability of leaving the step to the coarser levels.
    per_count : (n_clusters,)
        Probability that each counted transition from the cluster stands for.
    """

    labels: NDArray[np.intp]
    counts: Counts
    frequency: NDArray[np.float64]
    backoff: NDArray[np.float64]
    per_count: NDArray[np.float64]


def make_levels(
    counts: Counts, split_rank: NDArray[np.integer], frequency: NDArray[np.float64]
) -> list[Level]:
    """The levels from the finest, which is the entries themselves, to the coarsest."""
    levels, size, labels = [], len(split_rank), np.arange(len(split_rank))
    while True:
        different = np.diff(counts.row_starts)
        total = counts.outgoing + _NOVELTY * different + 1
        backoff = (_NOVELTY * different + 1) / total
        share = np.bincount(labels, frequency).astype(np.float64)
        levels.append(Level(labels, counts, share, backoff, 1 / total))
        if size < 2 * _SHRINK:
            return levels
        finer, size = size, size // _SHRINK
        labels = np.cumsum(split_rank < size) - 1
        counts = counts.merged(labels[split_rank < finer])


def transition_matrix(levels: list[Level]) -> NDArray[np.float32]:
    """P(column follows row), (n_entries, n_entries)."""
    matrix, above = np.ones((1, 1), np.float32), np.zeros_like(levels[0].labels)
    for level in reversed(levels):
        parent = above[np.flatnonzero(np.diff(level.labels, prepend=-1))]
        share = level.frequency / np.bincount(parent, level.frequency)[parent]
        matrix = (matrix.take(parent, axis=1) * share.astype(np.float32)).take(parent, axis=0)
        matrix *= level.backoff.astype(np.float32)[:, None]
        counts, above = level.counts, level.labels
        seen = counts.count * level.per_count.repeat(np.diff(counts.row_starts))
        np.add.at(matrix.reshape(-1), counts.keys, seen.astype(np.float32))
    return matrix


def transition_probability(
    levels: list[Level], source: NDArray[np.integer], target: NDArray[np.integer]
) -> NDArray[np.float64]:
    """P(target follows source) for pairs of entries, at any size."""
    over_frequency = np.ones(len(source))
    for level in reversed(levels):
        row, column = level.labels[source], level.labels[target]
        seen = level.counts.look_up(row, column) * level.per_count[row]
        over_frequency = level.backoff[row] * over_frequency + seen / level.frequency[column]
    return over_frequency * levels[0].frequency[target]
