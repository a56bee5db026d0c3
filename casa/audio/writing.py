"""Writing audio files."""

import logging
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from casa.audio.reading import open_sound_file, time_is_first
from casa.audio.wav_header import WavHeader, read_own_header
from casa.errors import InputError
from casa.storage.atomic import output_file
from casa.storage.overwriting import Mark

_SAVED = Mark("casa.write_audio")
_PCM = 1
_INTEGER_BITS = {"PCM_16": 16, "PCM_24": 24}

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _IntegerHeader(WavHeader):
    """The same chunks, for samples of 16 or 24 bits."""

    bits: int

    @property
    def frame_bytes(self) -> int:
        return self.bits // 8 * self.n_channels

    def encode(self) -> bytes:
        header = bytearray(WavHeader.encode(self))
        layout = header.index(b"fmt ") + 8
        struct.pack_into("<H", header, layout, _PCM)
        struct.pack_into("<H", header, layout + 14, self.bits)
        if self.frame_bytes * self.n_samples % 2:  # The size of the file counts a byte of padding.
            kind, place = ("<I", 4) if header.startswith(b"RIFF") else ("<Q", 20)
            struct.pack_into(kind, header, place, struct.unpack_from(kind, header, place)[0] + 1)
        return bytes(header)


class WavWriter:
    """WAV of a known length, written in any order; RF64 beyond 4 GB.

    What is never written is silence. Unlike libsndfile's, these files hold no time stamp, so equal
    sound gives equal bytes, and a full disk raises an ordinary OSError.
    """

    def __init__(self, stream: BinaryIO, header: WavHeader) -> None:
        self._stream, self._frame_bytes = stream, header.frame_bytes
        self._bits = header.bits if isinstance(header, _IntegerHeader) else None
        self._header_bytes = stream.write(header.encode())
        size = self._header_bytes + header.n_samples * self._frame_bytes
        stream.truncate(size + size % 2)

    def write(self, start: int, samples: NDArray[np.floating]) -> None:
        """Put (n_channels, n_samples) at sample `start`. Integers are rounded, with no dither."""
        self._stream.seek(self._header_bytes + start * self._frame_bytes)
        frames = np.stack(list(samples), axis=1, dtype="<f4")
        if self._bits is None:
            self._stream.write(frames.data)
        else:
            full = 1 << (self._bits - 1)
            whole = np.rint(frames * full).clip(-full, full - 1).astype("<i4").reshape(-1, 1)
            self._stream.write(whole.view(np.uint8)[:, : self._bits // 8].tobytes())


@contextmanager
def open_wav(
    path: str | PathLike[str],
    rate: int,
    n_channels: int,
    n_samples: int,
    inputs: Iterable[object] = (),
    *,
    mark: Mark = _SAVED,
    bits: int | None = None,
    force: bool = False,
) -> Iterator[WavWriter]:
    """Yield the writer of a file that appears whole, and carries `mark`. No `bits` is float.

    The first release left no mark. A file with the very header that it would have written is
    probably this output's earlier version, but that cannot be shown: it is kept under another name.
    """
    check_wav_name(Path(path))
    header = WavHeader(int(rate), n_channels, n_samples, mark)
    unmarked = replace(header, mark=None)
    if bits is not None:
        header = _IntegerHeader(int(rate), n_channels, n_samples, mark, int(bits))

    def ours(file: Path) -> bool:
        found = read_own_header(file) or _read_integer_header(file)
        return found == unmarked or bool(found and found.mark and mark.may_replace(found.mark))

    with output_file(path, inputs, ours=ours, force=force) as partial:
        with partial.open("wb") as stream:
            yield WavWriter(stream, header)
        if not force and read_own_header(target := Path(path).resolve()) == unmarked:
            _set_aside(target)


def _read_integer_header(path: Path) -> WavHeader | None:
    """Like `read_own_header`, for a file of integers."""
    with suppress(InputError, KeyError), open_sound_file(path) as file:
        command, *recording = file.software.split(", ")
        mark, bits = Mark(command, tuple(recording)), _INTEGER_BITS[file.subtype]
        header = _IntegerHeader(file.samplerate, file.channels, file.frames, mark, bits)
        with path.open("rb") as stream:
            return header if stream.read(len(header.encode())) == header.encode() else None
    return None


def _set_aside(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    _log.warning("%s was there already, with no mark of its writer. It is now %s.", path, kept.name)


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
    force: bool = False,
) -> None:
    """Save samples, with time along their longer axis, as float WAV, over none of `inputs`.

    It takes `force` to replace a file that this function did not write.
    """
    samples = samples.T if time_is_first(samples.shape) else np.atleast_2d(samples)
    with open_wav(path, rate, len(samples), samples.shape[1], inputs, force=force) as writer:
        writer.write(0, samples)
