"""Drawing entries from the smoothed transitions, in constant time at any codebook size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codebook.compute import kernel
from codebook.errors import CodebookError
from codebook.tree import Codebook


@dataclass(frozen=True, slots=True, eq=False)
class Sampler:
    """The model of `codebook.backoff`. Clusters are runs, so each draw is a place in a run.

    Attributes
    ----------
    thresholds : (n_entries, n_levels)
        The chance, out of 2**32, that this level or a finer one makes the step.
    runs : (n_entries, n_levels + 1, 2)
        Start and length, in `pool`, of the entry's cluster. The last level is the whole codebook.
    pool : (n_occurrences,)
        Each entry, as often as it occurs.
    departures, targets
        The same for the counted transitions: each cluster's run, and where each of them went.
    """

    thresholds: NDArray[np.uint32]
    runs: NDArray[np.uint32]
    pool: NDArray[np.int32]
    departures: NDArray[np.uint32]
    targets: NDArray[np.int32]

    @classmethod
    def of(cls, book: Codebook) -> "Sampler":
        levels = book.levels()
        passed_on = np.cumprod([level.backoff[level.labels] for level in levels], axis=0)
        labels = [*(level.labels for level in levels), np.zeros(book.n_entries, np.intp)]

        def runs(lengths: NDArray[np.int64]) -> NDArray[np.uint32]:
            table = np.empty((book.n_entries, len(labels), 2), np.uint32)
            for level, label in enumerate(labels):
                length = np.bincount(label, lengths)
                table[:, level] = np.stack([np.cumsum(length) - length, length], axis=1)[label]
            return table

        return cls(
            np.ascontiguousarray((1 - passed_on.T) * (2**32 - 1), np.uint32),
            runs(book.occurrences),
            np.arange(book.n_entries, dtype=np.int32).repeat(book.occurrences),
            runs(book.counts.outgoing),
            np.append(book.counts.target.repeat(book.counts.count), np.int32(0)),
        )

    def first(self, bits: NDArray[np.uint32]) -> NDArray[np.int32]:
        """An entry, by frequency, for each 32 random bits."""
        return self.pool[bits.astype(np.int64) * len(self.pool) >> 32]

    def following(self, entries: NDArray[np.int32], bits: NDArray[np.uint32]) -> NDArray[np.int32]:
        """A successor of each of (n,) entries, from (3, n) times 32 random bits."""
        if bits.shape != (3, len(entries)) or not 0 <= entries.min() <= entries.max() < len(
            self.runs
        ):
            raise CodebookError("Give entries of this codebook, and three random words for each.")
        result = np.array(entries, np.int32)
        _step(self.thresholds, self.runs, self.pool, self.departures, self.targets, bits, result)
        return result


@kernel
def _step(
    thresholds: NDArray[np.uint32],
    runs: NDArray[np.uint32],
    pool: NDArray[np.int32],
    departures: NDArray[np.uint32],
    targets: NDArray[np.int32],
    bits: NDArray[np.uint32],
    entries: NDArray[np.int32],
) -> None:
    # One look-up a loop, with no branch, lets the processor wait for many cache misses at once.
    count, word = len(entries), np.uint64(32)
    levels, places = np.empty(count, np.uint8), np.empty(count, np.uint32)
    for draw in range(count):
        entry, level = np.uint32(entries[draw]), 0
        for finer in range(thresholds.shape[1]):
            level += bits[0, draw] >= thresholds[entry, finer]
        levels[draw] = level
        start, length = departures[entry, level, 0], departures[entry, level, 1]
        places[draw] = start + (np.uint64(bits[1, draw]) * length >> word)
    for draw in range(count):
        places[draw] = targets[places[draw]]
    for draw in range(count):
        start, length = runs[places[draw], levels[draw], 0], runs[places[draw], levels[draw], 1]
        places[draw] = start + (np.uint64(bits[2, draw]) * length >> word)
    for draw in range(count):
        entries[draw] = pool[places[draw]]
