"""From frames to the entries of a codebook."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from codebook.analysis import Analysis
from codebook.counts import count_transitions
from codebook.errors import CodebookError
from codebook.tree import Codebook, cluster_means
from codebook.ward import ward

_STEP_DB = np.float32(0.5)
"""Entries are rounded to this, which halves their size on disk and adds 0.02 dB² of noise."""


def cluster(
    frames_db: NDArray[np.floating],
    n_entries: int,
    analysis: Analysis,
    progress: Callable[[int], None] = lambda merges: None,
) -> Codebook:
    """The Ward clusters of (n_frames, n_bands), with no transitions or noise counted yet."""
    if not 1 <= n_entries <= len(frames_db):
        raise CodebookError(f"{len(frames_db):,} frames cannot make {n_entries:,} entries.")
    tree = ward(frames_db, progress=progress)
    labels = tree.labels(n_entries)
    return Codebook(
        analysis,
        np.round(cluster_means(frames_db, labels) / _STEP_DB) * _STEP_DB,
        tree.split_rank[tree.split_rank < n_entries],
        np.bincount(labels),
        np.zeros(frames_db.shape[1], np.float32),
        count_transitions([], n_entries),
    )
