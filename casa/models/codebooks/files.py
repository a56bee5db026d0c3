"""The codebook file, whose format docs/codebooks.md describes."""

from collections.abc import Iterable
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.storage.hdf5 import Format, create_model, open_model, put_array
from codebook import MAX_ENTRIES, Analysis, Codebook, Counts

CodebookLike = Codebook | str | PathLike[str] | None
"""A codebook, its file, or None for the built-in one."""

FORMAT = Format("codebook", version=1, max_bytes=1 << 30)
BUILT_IN = Path(__file__).with_name("speech.h5")
MAX_TRANSITIONS = 100_000_000

_STEPS_PER_DB = 128
_QUICK_SIZES = (512, 2048)
"""A large codebook also stores these cuts of itself, which load in milliseconds."""


def load_codebook(path: str | PathLike[str] | None = None, entries: int | None = None) -> Codebook:
    """The codebook in a file, or the built-in one, cut to `entries` if it has more."""
    _checked_size(entries)
    with open_model(BUILT_IN if path is None else path, FORMAT) as file:
        sizes = sorted(int(name) for name in file["cuts"])
        enough = [size for size in sizes if entries is not None and size >= entries]
        book = _read(file["cuts"][str(enough[0])] if enough else file, _read_analysis(file))
    return book.cut(entries or book.n_entries)


def as_codebook(given: CodebookLike, entries: int | None = None) -> Codebook:
    """Like `load_codebook`, but a codebook that is already in memory will also do."""
    if not isinstance(given, Codebook):
        return load_codebook(given, entries)
    return given.cut(_checked_size(entries) or given.n_entries)


def _checked_size(entries: int | None) -> int | None:
    if entries is not None and entries < 1:
        raise InputError(f"A codebook needs at least one entry, not {entries}.")
    return entries


def save_codebook(
    book: Codebook,
    path: str | PathLike[str],
    inputs: Iterable[object] = (),
    *,
    command: str = "casa.save_codebook",
    force: bool = False,
) -> None:
    """Write a codebook, whole or not at all, and never over one of `inputs`.

    It takes `force` to replace a file that is not a codebook from the same `command`.
    """
    with create_model(path, FORMAT, inputs, command=command, force=force) as file:
        file.create_group("analysis").attrs.update(asdict(book.analysis))
        _write(file, book)
        cuts = file.create_group("cuts")
        for size in _QUICK_SIZES:
            if 2 * size <= book.n_entries:
                _write(cuts.create_group(str(size)), book.cut(size), compress=False)


def describe_codebook(codebook: CodebookLike = None) -> dict[str, Any]:
    """The sizes, quantisation noise and analysis settings of a codebook."""
    book = as_codebook(codebook)
    return {
        "entries": book.n_entries,
        "frames": int(book.sizes.sum()),
        "transitions": book.counts.total,
        "distinct_transitions": len(book.counts.count),
        "entries_without_successor": int(np.count_nonzero(book.counts.outgoing == 0)),
        "quantisation_noise_db": round(float(np.sqrt(np.mean(book.noise_db**2))), 2),
        "bands": book.analysis.n_bands,
        "analysis": asdict(book.analysis),
    }


def _write(group: h5py.Group, book: Codebook, *, compress: bool = True) -> None:
    counts = book.counts
    pairs = np.diff(counts.row_starts)
    # Successors lie near each other in the tree, so their differences pack well.
    steps = np.diff(counts.target, prepend=0)
    firsts = counts.row_starts[:-1][pairs > 0]
    steps[firsts] = counts.target[firsts]
    spectra = np.round(book.spectra_db * _STEPS_PER_DB).astype(np.int16)
    put_array(group, "spectra", spectra, compress=compress)
    put_array(group, "noise_db", book.noise_db)
    whole_numbers = {
        "split_rank": book.split_rank,
        "sizes": book.sizes,
        "pairs": pairs,
        "target_steps": steps,
        "counts": counts.count,
    }
    for name, values in whole_numbers.items():
        narrow = values.astype(np.min_scalar_type(values.max(initial=0)))
        put_array(group, name, narrow, compress=compress)


def _read_analysis(file: h5py.File) -> Analysis:
    stored = file["analysis"].attrs
    defaults = asdict(Analysis())
    analysis = Analysis(**{name: type(value)(stored[name]) for name, value in defaults.items()})
    if not (
        analysis.rate == RATE
        and 32 <= 2 * analysis.hop <= analysis.window <= analysis.fft_size <= 4096
        and 1000 <= analysis.top_hz <= RATE / 2
        and 0.1 <= analysis.band_erb <= 10
        and -120 <= analysis.floor_db <= 0
    ):
        raise ValueError("its analysis settings are out of range")
    return analysis


def _read(group: h5py.Group, analysis: Analysis) -> Codebook:
    n_entries = len(group["spectra"])
    if not 1 <= n_entries <= MAX_ENTRIES:
        raise ValueError(f"it has {n_entries:,} entries, and 1 to {MAX_ENTRIES:,} are allowed")
    spectra = _integers(
        group, "spectra", (n_entries, analysis.n_bands), -150 * _STEPS_PER_DB, 100 * _STEPS_PER_DB
    )
    split_rank = _integers(group, "split_rank", (n_entries,), 0, n_entries - 1)
    if split_rank[0] != 0 or len(np.unique(split_rank)) != n_entries:
        raise ValueError("its ranks do not form a tree")
    noise_db = group["noise_db"][()].astype(np.float32)
    if noise_db.shape != (analysis.n_bands,) or not np.all((noise_db >= 0) & (noise_db < 250)):
        raise ValueError("its quantisation noise is out of range")
    return Codebook(
        analysis,
        np.divide(spectra, _STEPS_PER_DB, dtype=np.float32),
        split_rank.astype(np.intp),
        _integers(group, "sizes", (n_entries,), 1, MAX_TRANSITIONS).astype(np.int64),
        noise_db,
        _read_counts(group, n_entries),
    )


def _read_counts(group: h5py.Group, n_entries: int) -> Counts:
    pairs = _integers(group, "pairs", (n_entries,), 0, n_entries).astype(np.intp)
    row_starts = np.append(0, np.cumsum(pairs))
    count = _integers(group, "counts", (row_starts[-1],), 1, MAX_TRANSITIONS).astype(np.int64)
    if count.sum() > MAX_TRANSITIONS:
        raise ValueError(f"it counts more than {MAX_TRANSITIONS:,} transitions")
    steps = _integers(group, "target_steps", count.shape, 0, n_entries - 1).astype(np.int32)
    firsts = row_starts[:-1][pairs > 0]
    last_targets = np.add.reduceat(steps, firsts, dtype=np.int64)
    repeated = np.count_nonzero(steps == 0) - np.count_nonzero(steps[firsts] == 0)
    if repeated or np.any(last_targets >= n_entries):
        raise ValueError("its transitions do not fit its entries")
    steps[firsts[1:]] -= last_targets[:-1]
    return Counts(row_starts, np.cumsum(steps, dtype=np.int32), count)


def _integers(
    group: h5py.Group, name: str, shape: tuple[int, ...], low: int, high: int
) -> NDArray[np.integer]:
    dataset = group[name]
    if dataset.shape != shape or dataset.dtype.kind not in "iu":
        raise ValueError(f"{name!r} has the wrong shape or type")
    values: NDArray[np.integer] = dataset[()]
    if values.size and not low <= int(values.min()) <= int(values.max()) <= high:
        raise ValueError(f"{name!r} is out of range")
    return values
