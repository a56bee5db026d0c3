"""What a separation gives back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casa.audio.origin import Origin
from casa.audio.reading import read_audio, time_is_first
from casa.estimate.turns import Turns
from casa.estimate.types import Spectra, Tracks, voice_number
from casa.separation.stem_readers import stem_path
from casa.synthesis.names import REMIX

Layout = tuple[int, ...] | None
"""The shape of the array that was separated, or None for a file."""


@dataclass(frozen=True, slots=True, eq=False)
class Separation:
    """The stems of one recording, and what was learned about its talkers.

    Attributes
    ----------
    stems
        Sound by name: voices, then other sources, then "background". They add up to the input and
        are laid out as it was; for a file that is (n_channels, n_samples). With a `folder`, each
        is read from there when asked for.
    tracks
        From binaural methods. Levels are in dB relative to a full-scale sample of 1.
    spectra
        From binaural methods, without a `folder`; with one they are in its estimate.h5.
    turns
        With `tracks`: for each talker's stem, (n_turns, 2), the start and stop in seconds of each
        run of `activity` above 0.5.
    origin
        Digests of the recording, with which a saved remix is marked.
    """

    method: str
    rate: int
    stems: Mapping[str, NDArray[np.float32]] = field(repr=False)
    tracks: Tracks | None = field(repr=False)
    spectra: Spectra | None = field(repr=False)
    folder: Path | None
    _remix: Mapping[str, NDArray[np.float32]] = field(repr=False)
    origin: Origin = field(repr=False)
    layout: Layout = field(repr=False)
    turns: Turns | None = field(default=None, repr=False)

    @property
    def voices(self) -> list[NDArray[np.float32]]:
        """The talkers' stems, in the order of the rows of `tracks`."""
        tracked = self.tracks.stems if self.tracks else ()
        names = dict.fromkeys([*filter(voice_number, self.stems), *tracked])
        return [self.stems[name] for name in names if name in self.stems]

    @property
    def remix(self) -> NDArray[np.float32] | None:
        """The remix, if gains, a profile or amplification asked for one."""
        return self._remix.get(REMIX)


def laid_out(samples: NDArray[np.float32], layout: Layout) -> NDArray[np.float32]:
    """(n_channels, n_samples) with its axes as the caller had them."""
    if layout is None:
        return samples
    if len(layout) == 1 and len(samples) == 1:
        return samples[0]
    return samples.T if time_is_first(layout) else samples


class StoredStems(Mapping[str, NDArray[np.float32]]):
    """The stems in a result folder, none of them kept in memory."""

    def __init__(self, folder: Path, names: list[str], layout: Layout) -> None:
        self.folder = folder.absolute()
        self._paths = {name: stem_path(self.folder, name) for name in names}
        self._layout = layout

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        return laid_out(read_audio(self._paths[name])[0], self._layout)

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
