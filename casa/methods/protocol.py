"""What a method is given, and what it must do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from casa.estimate.types import SourceEstimate

if TYPE_CHECKING:
    from hrtf import Head


class Signal(Protocol):
    """A recording as methods see it: at the analysis rate, without DC, at unit mean power."""

    @property
    def n_channels(self) -> int: ...

    @property
    def n_samples(self) -> int: ...

    @property
    def bandwidth_hz(self) -> float:
        """Half the rate of the original, or of the analysis if that is lower."""

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        """(n_channels, stop - start). The whole may not fit in memory."""


@dataclass(frozen=True, slots=True, eq=False)
class Settings:
    """The user's choices. None leaves a choice to the method.

    Attributes
    ----------
    head
        The listener's own head. Without it a method uses the built-in one, as a rough guide.
    sources
        For each named sound, a clip of it alone (as a `Signal`) or the path of a saved model.
    """

    voices: int | None = None
    head: "Head | None" = None
    codebook: Path | None = None
    sources: Mapping[str, Signal | Path] = field(default_factory=dict)
    particles: int | None = None
    seed: int = 0


class Method(Protocol):
    """Covers a recording, in order, with source estimates of bounded length."""

    def __call__(self, signal: Signal, settings: Settings) -> Iterator[SourceEstimate]: ...


def overlapping_blocks(n_samples: int, longest: int, overlap: int) -> list[tuple[int, int]]:
    """Cut `0:n_samples` into the fewest equal (start, stop) blocks that share `overlap` samples."""
    count = max(1, -(-(n_samples - overlap) // (longest - overlap)))
    starts = [index * (n_samples - overlap) // count for index in range(count)]
    return list(zip(starts, [*(start + overlap for start in starts[1:]), n_samples], strict=True))
