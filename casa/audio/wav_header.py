"""The header of the float WAV files that casa writes, with the mark of the command."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

from casa.storage.overwriting import Mark

_MAX_RIFF_BYTES = 0xFFFFFFFF
_IEEE_FLOAT = 3
_LONGEST_HEADER = 512
_FIELDS = re.compile(
    rb"fmt .{6}(?P<layout>.{6}).*?(?:ISFT.{4}(?P<mark>[ -~]*)\0+)?data.{4}", re.DOTALL
)


@dataclass(frozen=True, slots=True)
class WavHeader:
    """RIFF, or RF64 beyond 4 GB. The mark is the standard tag that names the software."""

    rate: int
    n_channels: int
    n_samples: int
    mark: Mark | None

    @property
    def frame_bytes(self) -> int:
        return 4 * self.n_channels

    def encode(self) -> bytes:
        frame, data = self.frame_bytes, self.frame_bytes * self.n_samples
        fields = (_IEEE_FLOAT, self.n_channels, self.rate, self.rate * frame, frame, 32, 0)
        layout, tag = _chunk(b"fmt ", struct.pack("<HHIIHHH", *fields)), self._tag()
        if (size := data + len(tag) + 50) <= _MAX_RIFF_BYTES:
            opening = struct.pack("<4sI4s", b"RIFF", size, b"WAVE")
            length = _chunk(b"fact", struct.pack("<I", self.n_samples))
            return opening + layout + length + tag + struct.pack("<4sI", b"data", data)
        opening = struct.pack("<4si4s", b"RF64", -1, b"WAVE")
        sizes = _chunk(b"ds64", struct.pack("<QQQI", size + 24, data, self.n_samples, 0))
        return opening + sizes + layout + tag + struct.pack("<4si", b"data", -1)

    def _tag(self) -> bytes:
        if self.mark is None:
            return b""
        text = ", ".join([self.mark.command, *self.mark.recording]).encode()
        return _chunk(b"LIST", b"INFO" + _chunk(b"ISFT", text + bytes(2 - len(text) % 2)))


def read_own_header(path: Path) -> WavHeader | None:
    """None unless the file is laid out, byte for byte, as casa writes one.

    So a file that an editor saved again is not taken for ours, even if it kept the tag.
    """
    try:
        with path.open("rb") as file:
            beginning, size = file.read(_LONGEST_HEADER), path.stat().st_size
        if not (found := _FIELDS.search(beginning)):
            return None
        n_channels, rate = struct.unpack("<HI", found["layout"])
        command, *recording = (found["mark"] or b"").decode().split(", ")
        mark = Mark(command, tuple(recording)) if command else None
        header = WavHeader(rate, n_channels, (size - found.end()) // (4 * n_channels), mark)
        return header if header.encode() == beginning[: found.end()] else None
    except (OSError, ZeroDivisionError, struct.error):
        return None


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content
