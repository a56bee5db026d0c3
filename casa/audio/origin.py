"""Digests by which a recording is known again."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from casa.audio.reading import Audio, AudioLike
from casa.storage.overwriting import Mark

_DIGEST_BYTES = 1 << 20
_N_EXCERPTS, _EXCERPT_SAMPLES = 64, 1024
_MARK_DIGITS = 16


@dataclass(frozen=True, slots=True)
class Origin:
    """Digests of a file's path, of parts of its bytes, and of parts of its sound; "" if unknown.

    The sound outlasts a change of tags, and the bytes a different choice of channels.
    """

    place: str = ""
    content: str = ""
    sound: str = ""

    def mark(self, command: str) -> Mark:
        """For a file that `command` makes from this recording."""
        return Mark(command, tuple(d[:_MARK_DIGITS] for d in (self.content, self.sound) if d))


def origin_of(source: AudioLike, audio: Audio | None = None) -> Origin:
    """The digests of an input, with that of its sound if `audio` is what it decoded to."""
    sound = "" if audio is None else _sound_digest(audio)
    if not isinstance(source, str | os.PathLike):
        return Origin(sound=sound)
    path = Path(source).resolve()
    return Origin(hashlib.sha256(os.fsencode(path)).hexdigest(), _content_digest(path), sound)


def _content_digest(path: Path) -> str:
    if path.is_file():  # A pipe can be read only once.
        with suppress(OSError), path.open("rb") as file:
            size, digest = path.stat().st_size, hashlib.sha256()
            for offset in (0, size // 2):
                file.seek(offset)
                digest.update(b"%d " % size + file.read(_DIGEST_BYTES))
            return digest.hexdigest()
    return ""


def _sound_digest(audio: Audio) -> str:
    length = audio.samples.n_samples
    digest = hashlib.sha256(b"%d %d" % (audio.rate, length))
    for start in range(0, length, max(length // _N_EXCERPTS, _EXCERPT_SAMPLES)):
        digest.update(audio.samples.read(start, start + _EXCERPT_SAMPLES).tobytes())
    return digest.hexdigest()
