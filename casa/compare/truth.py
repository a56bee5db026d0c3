"""What stems are scored against, whether it came from files or from arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import Samples
from casa.errors import InputError
from casa.metrics.localisation import DirectionTrack


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """`labels` name the images in messages. A `target` is the index of the only talker scored."""

    rate: int
    mixture: Samples
    images: Sequence[Samples]
    labels: Sequence[str]
    target: int | None = None
    tracks: Sequence[DirectionTrack] = ()
    wearer: int | None = None
    turns: Path | None = None

    def part(self, span: tuple[int, int], channel: int | None) -> "Truth":
        """Silent outside a span, and perhaps with only one channel."""
        mixture, *images = (Portion(sound, span, channel) for sound in (self.mixture, *self.images))
        return replace(self, mixture=mixture, images=images)


class Portion:
    """A sound that is silent outside `span`. With a `channel`, it has only that one."""

    def __init__(self, sound: Samples, span: tuple[int, int], channel: int | None = None) -> None:
        self._sound, self._span = sound, span
        self._channels = slice(None) if channel is None else slice(channel, channel + 1)
        self.n_channels = sound.n_channels if channel is None else 1
        self.n_samples = sound.n_samples

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        block = self._sound.read(start, stop)[self._channels]
        block[:, : max(self._span[0] - start, 0)] = 0
        block[:, max(self._span[1] - start, 0) :] = 0
        return block


def target_index(number: int | None, n_talkers: int, label: object) -> int | None:
    """From a talker's number, which counts from 1."""
    if number not in (None, *range(1, n_talkers + 1)):
        raise InputError(
            f"{label} has {n_talkers} talker(s), so the target cannot be {number!r}. "
            "Give a talker's number, counting from 1."
        )
    return None if number is None else int(number) - 1
