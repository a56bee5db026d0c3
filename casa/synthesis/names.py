"""The names of stems, which are also the names of their files."""

import re
import unicodedata
from collections.abc import Iterable

from casa.errors import InputError
from casa.estimate.types import BACKGROUND

REMIX = "remix"

_VOICE = re.compile(r"voice_([1-9][0-9]*)")
_UNSAFE = re.compile(r'[/\\:*?"<>|=]|^[-. ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)$', re.IGNORECASE)
_MAX_LENGTH = 60


def voice_number(name: str) -> int | None:
    """2 for "voice_2"; None for a stem that is no voice."""
    return int(match[1]) if (match := _VOICE.fullmatch(name)) else None


def in_stem_order(names: Iterable[str]) -> list[str]:
    """Each name once: voices by number, other sources as they came, and the background last."""
    return sorted(
        dict.fromkeys(names),
        key=lambda name: (name == BACKGROUND, voice_number(name) or float("inf")),
    )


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
        if name.casefold() in seen:
            raise InputError(f"The name {name!r} is taken, capitals aside. Choose another.")
        seen.add(name.casefold())


def check_source_names(names: Iterable[str]) -> None:
    """Like `check_stem_names`, and keep users' sources apart from voices and the background."""
    names = list(names)
    check_stem_names([BACKGROUND, *names])
    for name in names:
        if name.casefold().startswith("voice_"):
            raise InputError(f"The name {name!r} is taken: voice_... are the talkers found.")
