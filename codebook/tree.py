"""A codebook: spectra at the leaves of a tree, and the transitions counted between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codebook import backoff
from codebook.analysis import Analysis
from codebook.counts import Counts
from codebook.errors import CodebookError

MAX_ENTRIES = 1_000_000
MAX_DENSE_ENTRIES = 16_384


@dataclass(frozen=True, slots=True, eq=False)
class Codebook:
    """Entries are in the tree's left-to-right order, so every cluster of them is a run.

    Attributes
    ----------
    spectra_db : (n_entries, n_bands)
        For speech of unit power; white noise of unit power would have 0 dB in each band.
    split_rank : (n_entries,)
        A cut into `n` clusters starts one at each entry whose rank is below `n`.
    sizes : (n_entries,)
        How many of the clustered frames each entry is the mean of.
    noise_db : (n_bands,)
        Root-mean-square difference between the counted frames and their entries.
    """

    analysis: Analysis
    spectra_db: NDArray[np.float32]
    split_rank: NDArray[np.intp]
    sizes: NDArray[np.int64]
    noise_db: NDArray[np.float32]
    counts: Counts

    @property
    def n_entries(self) -> int:
        return len(self.spectra_db)

    @property
    def occurrences(self) -> NDArray[np.int64]:
        """Transitions counted from each entry, plus one so that all can occur, (n_entries,)."""
        return self.counts.outgoing + 1

    @property
    def frequency(self) -> NDArray[np.float64]:
        """How often each entry occurs, (n_entries,). The sum is 1."""
        occurrences = self.occurrences
        return occurrences / occurrences.sum()

    def labels(self, n_entries: int) -> NDArray[np.intp]:
        """For each entry, the entry of `cut(n_entries)` that holds it."""
        return np.cumsum(self.split_rank < n_entries) - 1

    def cut(self, n_entries: int) -> "Codebook":
        """The same tree at a coarser size, or this codebook if it is no larger than that."""
        if n_entries < 1:
            raise CodebookError(f"A codebook cannot have {n_entries} entries.")
        if n_entries >= self.n_entries:
            return self
        labels = self.labels(n_entries)
        spectra_db = cluster_means(self.spectra_db, labels, self.sizes)
        added = (self.frequency[:, None] * (self.spectra_db - spectra_db[labels]) ** 2).sum(0)
        return Codebook(
            self.analysis,
            spectra_db,
            self.split_rank[self.split_rank < n_entries],
            np.bincount(labels, self.sizes).astype(np.int64),
            np.sqrt(self.noise_db**2 + added).astype(np.float32),
            self.counts.merged(labels),
        )

    def levels(self) -> list[backoff.Level]:
        """The smoothed transition model, in the form that `codebook.backoff` describes."""
        return backoff.make_levels(self.counts, self.split_rank, self.frequency)

    def transition_matrix(self) -> NDArray[np.float32]:
        """Smoothed P(column follows row), (n_entries, n_entries). Every value is positive."""
        if self.n_entries > MAX_DENSE_ENTRIES:
            raise CodebookError(
                f"A dense matrix of {self.n_entries:,} entries is too large. Cut the codebook to "
                f"at most {MAX_DENSE_ENTRIES:,}, or draw from a Sampler."
            )
        return backoff.transition_matrix(self.levels())

    def perplexity(self, sequences: Sequence[NDArray[np.integer]]) -> float:
        """Of each entry given the one before, under the smoothed model."""
        source = np.concatenate([entries[:-1] for entries in sequences])
        target = np.concatenate([entries[1:] for entries in sequences])
        probability = backoff.transition_probability(self.levels(), source, target)
        return float(np.exp(-np.log(probability).mean()))


def cluster_means(
    rows: NDArray[np.floating], labels: NDArray[np.integer], weights: NDArray[np.integer] | int = 1
) -> NDArray[np.float32]:
    """The weighted mean of the rows with each label, (n_labels, n_columns)."""
    each = np.broadcast_to(weights, len(rows))
    totals = np.stack([np.bincount(labels, column * each) for column in rows.T], axis=1)
    return (totals / np.bincount(labels, each)[:, None]).astype(np.float32)
