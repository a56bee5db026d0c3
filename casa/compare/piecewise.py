"""Running a separator that needs all its input in memory on a scene of any length."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import Samples
from casa.estimate.signal import overlapping_blocks
from casa.metrics.sdr import best_pairs

Floats = NDArray[np.float32]


def in_pieces(
    separate: Callable[[Floats], Floats], mixture: Samples, longest: int
) -> Iterator[tuple[int, Floats]]:
    """Yield each piece's first sample and its stems, (n_stems, n_channels, n_samples).

    Neighbours share a sixth of `longest`. There the stems are paired by their likeness, and faded
    into each other, so a later piece replaces the end of the one before.
    """
    overlap, before = longest // 6, None
    for start, stop in overlapping_blocks(mixture.n_samples, longest, overlap):
        piece = mixture.read(start, stop)
        if not piece.any() and stop - start < mixture.n_samples:
            before = None
            continue
        stems = separate(piece)
        if before is not None:
            likeness = np.einsum("acn,bcn->ab", before, stems[..., :overlap], dtype=float)
            stems = stems[list(best_pairs(likeness).values())]
            fade = np.linspace(1, 0, overlap, dtype=np.float32)
            stems[..., :overlap] += fade * (before - stems[..., :overlap])
        before = stems[..., -overlap:].copy()
        yield start, stems
