"""Raw counts of which entry follows which."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
class Counts:
    """A sparse square table, row by row: how often each row's entry was followed by each target.

    Attributes
    ----------
    row_starts : (n_entries + 1,)
        Row `r` holds the pairs `row_starts[r]:row_starts[r + 1]`.
    target, count : (n_pairs,)
        Targets increase along a row.
    """

    row_starts: NDArray[np.intp]
    target: NDArray[np.int32]
    count: NDArray[np.int64]

    @classmethod
    def from_keys(
        cls, n_entries: int, keys: NDArray[np.int64], count: NDArray[np.int64]
    ) -> "Counts":
        """From increasing values of `source * n_entries + target`."""
        first_keys = np.arange(n_entries + 1) * n_entries
        row_starts = np.searchsorted(keys, first_keys)
        target = keys - first_keys[:-1].repeat(np.diff(row_starts))
        return cls(row_starts, target.astype(np.int32), count)

    @property
    def n_entries(self) -> int:
        return len(self.row_starts) - 1

    @property
    def keys(self) -> NDArray[np.int64]:
        return (np.arange(self.n_entries) * self.n_entries).repeat(
            np.diff(self.row_starts)
        ) + self.target

    @property
    def total(self) -> int:
        return int(self.count.sum())

    @property
    def outgoing(self) -> NDArray[np.int64]:
        """Transitions that leave each entry, (n_entries,)."""
        totals, used = np.zeros(self.n_entries, np.int64), np.diff(self.row_starts) > 0
        totals[used] = np.add.reduceat(self.count, self.row_starts[:-1][used])
        return totals

    def merged(self, labels: NDArray[np.intp]) -> "Counts":
        """The counts between groups of entries, given each entry's group in increasing order."""
        size = int(labels[-1]) + 1
        keys = (labels * size).repeat(np.diff(self.row_starts)) + labels.take(self.target)
        if size**2 <= 4 * len(keys):
            table = np.bincount(keys, self.count)
            keys = np.flatnonzero(table > 0)
            return Counts.from_keys(size, keys, table[keys].astype(np.int64))
        keys, pair = np.unique(keys, return_inverse=True)
        return Counts.from_keys(size, keys, np.bincount(pair, self.count).astype(np.int64))

    def look_up(
        self, source: NDArray[np.integer], target: NDArray[np.integer]
    ) -> NDArray[np.int64]:
        """How often each pair was seen."""
        keys, wanted = (
            np.append(self.keys, self.n_entries**2),
            source * np.int64(self.n_entries) + target,
        )
        place = np.searchsorted(keys, wanted)
        return np.where(keys[place] == wanted, np.append(self.count, 0)[place], 0)


def count_transitions(sequences: Iterable[NDArray[np.integer]], n_entries: int) -> Counts:
    """Count successive entries inside each sequence, never from one sequence to the next."""
    pairs = [entries[:-1] * np.int64(n_entries) + entries[1:] for entries in sequences]
    keys, count = np.unique(np.concatenate([np.zeros(0, np.int64), *pairs]), return_counts=True)
    return Counts.from_keys(n_entries, keys, count)
