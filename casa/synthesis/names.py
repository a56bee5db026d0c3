"""The names of stems, which are also the names of their files."""

import re
import unicodedata
from collections.abc import Iterable

from casa.errors import InputError
from casa.estimate.types import BACKGROUND, voice_number

__all__ = [
    "MAX_SOURCES",
    "REMIX",
    "canonical",
    "check_source_names",
    "check_stem_names",
    "voice_number",
]

REMIX = "remix"
MAX_SOURCES = 8

_UNSAFE = re.compile(r'[/\\:*?"<>|=]|^[-. ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)$', re.IGNORECASE)
_MAX_LENGTH = 60


def canonical(name: str) -> str:
    """One spelling for accents, whichever way the keyboard or the file system composed them."""
    return unicodedata.normalize("NFC", name)


def check_stem_names(names: Iterable[str]) -> None:
    """Refuse names that would not each make a file of their own, on any system."""
    seen = {REMIX}
    for name in names:
        if not (0 < len(name) <= _MAX_LENGTH and name.isprintable()) or _UNSAFE.search(name):
            raise InputError(
                f"{name!r} cannot name a source, since it becomes a file name. "
                f"Use up to {_MAX_LENGTH} letters, digits, spaces, - and _."
            )
        if (key := name.casefold().replace(" ", "_")) in seen:  # RTTM has _ for a space.
            raise InputError(f"The name {name!r} is taken, capitals and _ aside. Choose another.")
        seen.add(key)


def check_source_names(names: Iterable[str]) -> None:
    """Like `check_stem_names`, and keep users' sources apart from voices and the background."""
    names = list(names)
    check_stem_names([BACKGROUND, *names])
    for name in names:
        if name.casefold().startswith("voice_") or voice_number(name.lower().replace(" ", "_")):
            raise InputError(f"The name {name!r} is taken: voice_... are the talkers found.")
