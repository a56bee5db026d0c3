"""Writing audio files."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from casa.audio.reading import time_is_first
from casa.errors import InputError
from casa.storage.atomic import output_file

_MAX_RIFF_BYTES = 0xFFFFFFFF
_IEEE_FLOAT = 3


class WavWriter:
    """Float WAV of a known length, written in any order; RF64 beyond 4 GB.

    What is never written is silence. Unlike libsndfile's, these files hold no time stamp, so equal
    sound gives equal bytes, and a full disk raises an ordinary OSError.
    """

    def __init__(self, stream: BinaryIO, rate: int, n_channels: int, n_samples: int) -> None:
        self._stream, self._frame_bytes = stream, 4 * n_channels
        self._header_bytes = stream.write(_header(rate, n_channels, n_samples))
        stream.truncate(self._header_bytes + n_samples * self._frame_bytes)

    def write(self, start: int, samples: NDArray[np.floating]) -> None:
        """Put (n_channels, n_samples) at sample `start`."""
        self._stream.seek(self._header_bytes + start * self._frame_bytes)
        self._stream.write(np.stack(list(samples), axis=1, dtype="<f4").data)


@contextmanager
def open_wav(
    path: str | PathLike[str],
    rate: int,
    n_channels: int,
    n_samples: int,
    inputs: Iterable[object] = (),
) -> Iterator[WavWriter]:
    """Yield the writer of a file that appears whole, and replaces none of `inputs`."""
    check_wav_name(Path(path))
    with output_file(path, inputs) as partial, partial.open("wb") as stream:
        yield WavWriter(stream, rate, n_channels, n_samples)


def check_wav_name(path: Path) -> None:
    """Refuse a name that promises another format."""
    if path.suffix.lower() != ".wav":
        raise InputError(f"{path} would hold WAV audio: give it a name that ends in .wav.")


def write_audio(
    path: str | PathLike[str],
    samples: NDArray[np.floating],
    rate: int,
    *,
    inputs: Iterable[object] = (),
) -> None:
    """Save samples, with time along their longer axis, as float WAV, over none of `inputs`."""
    samples = samples.T if time_is_first(samples.shape) else np.atleast_2d(samples)
    with open_wav(path, rate, len(samples), samples.shape[1], inputs) as writer:
        writer.write(0, samples)


def _header(rate: int, n_channels: int, n_samples: int) -> bytes:
    frame = 4 * n_channels
    data = frame * n_samples
    layout = struct.pack(
        "<4sIHHIIHHH", b"fmt ", 18, _IEEE_FLOAT, n_channels, rate, rate * frame, frame, 32, 0
    )
    if data + 50 <= _MAX_RIFF_BYTES:
        opening = struct.pack("<4sI4s", b"RIFF", data + 50, b"WAVE")
        return opening + layout + struct.pack("<4sII4sI", b"fact", 4, n_samples, b"data", data)
    opening = struct.pack("<4si4s", b"RF64", -1, b"WAVE")
    sizes = struct.pack("<4sIQQQI", b"ds64", 28, data + 74, data, n_samples, 0)
    return opening + sizes + layout + struct.pack("<4si", b"data", -1)
