"""The counting pass: quantise every frame, and count which entry follows which."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from casa.models.codebooks.corpus import Analysed
from casa.parallel import map_unordered
from casa.progress import progress_bar
from codebook import Codebook, count_transitions
from codebook.quantise import Quantiser

_FRAMES_PER_ENTRY = 2
"""A batch is this much longer than the codebook, so that sending the codebook costs little."""
_LEAST_BATCH = 2000

Quantised = tuple[list[NDArray[np.int32]], NDArray[np.float64]]
"""Each clip's entries, and the squared error of them all in each band."""


def with_counts(
    book: Codebook, clips: list[Analysed], *, jobs: int, scheduler: str | None
) -> Codebook:
    """The same entries, with the transitions and the quantisation noise of these clips."""
    starts = np.cumsum([0, *(clip.n_frames for clip in clips)])
    size = max(_FRAMES_PER_ENTRY * book.n_entries, _LEAST_BATCH, starts[-1] // 1000)
    groups: dict[int, list[Analysed]] = {}
    for clip, start in zip(clips, starts, strict=False):
        groups.setdefault(start // size, []).append(clip)
    work = partial(_quantise, Quantiser.of(book.spectra_db), book.spectra_db)
    done: dict[int, Quantised] = {}
    with progress_bar("Counting", len(groups)) as advance:
        for index, result in map_unordered(work, groups.values(), jobs=jobs, scheduler=scheduler):
            done[index] = result
            advance(1)
    sequences, errors = zip(*(done[index] for index in range(len(done))), strict=True)
    return replace(
        book,
        counts=count_transitions((each for batch in sequences for each in batch), book.n_entries),
        noise_db=np.sqrt(np.sum(errors, axis=0) / starts[-1]).astype(np.float32),
    )


def _quantise(
    quantiser: Quantiser, spectra_db: NDArray[np.float32], clips: list[Analysed]
) -> Quantised:
    frames = np.concatenate([clip.read() for clip in clips])
    entries = quantiser(frames)
    frames -= spectra_db.take(entries, axis=0)
    ends = np.cumsum([clip.n_frames for clip in clips])
    return np.split(entries, ends[:-1]), np.square(frames, out=frames).sum(0, dtype=np.float64)
