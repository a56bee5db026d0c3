"""Whether the header of a WAV or AIFF file covers all of its sound.

FFmpeg either trusts the stated length, and so drops the rest of a recording whose header was never
updated or whose size wrapped at 4 GB, or ignores it, and so plays the tags after the sound as a
burst of noise. It has to be told which.
"""

import os
import re
import struct
from typing import BinaryIO

_BYTE_ORDER = {b"RIFF": "<", b"RF64": "<", b"BW64": "<", b"RIFX": ">", b"FORM": ">"}
_SOUND_CHUNKS = (b"data", b"SSND")
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_APPENDED_TAG = re.compile(rb"ID3[\x02-\x04]\x00|APETAGEX")
_ID3V1_BYTES = 128
_MOST_CHUNKS = 1000


def has_stale_length(file: BinaryIO) -> bool:
    """Whether what follows the stated end of the sound is more sound, rather than tags."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if (order := _BYTE_ORDER.get(file.read(4))) is None:
        return False
    position, long_length = 12, None
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        if len(opening := file.read(24)) < 8:
            break
        name, length = struct.unpack(f"{order}4sI", opening[:8])
        if name == b"ds64":
            long_length = int.from_bytes(opening[16:], "little")
        if name in _SOUND_CHUNKS:
            end = position + 8 + (length if long_length is None else long_length)
            return not any(_ends_well(file, at, size, order) for at in (end, end + end % 2))
        position += 8 + length + length % 2
    return False


def _ends_well(file: BinaryIO, position: int, size: int, order: str) -> bool:
    if (left := size - position) < 8:
        return True
    file.seek(position)
    opening = file.read(8)
    name, length = struct.unpack(f"{order}4sI", opening)
    if _APPENDED_TAG.match(opening) or (name.startswith(b"TAG") and left == _ID3V1_BYTES):
        return True
    # Four samples' bytes may spell a name, but then the next four are no short length.
    return bool(_CHUNK_NAME.match(name)) and length <= min(left, 1 << 28)
