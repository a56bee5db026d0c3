"""Reading a TOML file value by value, so that every mistake is named by its key."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from glob import glob
from pathlib import Path
from typing import Any

import numpy as np

from casa.errors import InputError

_MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Number:
    """Uniform in one of several ranges. A plain number is a single range of no width."""

    ranges: tuple[tuple[float, float], ...]

    @property
    def highest(self) -> float:
        return max(high for _, high in self.ranges)

    def draw(self, rng: np.random.Generator) -> float:
        which, share = rng.random(2)
        low, high = self.ranges[int(which * len(self.ranges))]
        return float(low + share * (high - low))


@dataclass(frozen=True, slots=True)
class TomlTable:
    """A table of `file`, whose keys messages spell as `prefix` + key."""

    file: Path
    prefix: str
    content: dict[str, Any]

    @classmethod
    def read(cls, file: Path) -> "TomlTable":
        try:
            if file.stat().st_size > _MAX_FILE_BYTES:
                raise InputError(f"{file} is larger than 1 MB, the limit for a scene file.")
            return cls(file, "", tomllib.loads(file.read_text("utf-8-sig")))
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8 text, as TOML must be. Save it so.") from error
        except tomllib.TOMLDecodeError as error:
            lines = file.read_text("utf-8-sig").split("\n")
            line = next((text for n, text in enumerate(lines, 1) if f"line {n}," in str(error)), "")
            shown = f": {line.strip()[:80]!r}" if line else ""
            hint = " (write paths with /)" if "\\" in line else ""
            raise InputError(f"{file} is not valid TOML. {error}{shown}{hint}") from error

    def __contains__(self, key: str) -> bool:
        return key in self.content

    def mistake(self, key: str, complaint: str) -> InputError:
        return InputError(f"{self.file}: {self.prefix}{key}: {complaint.rstrip('.')}.")

    def allow(self, keys: Collection[str], *, belong_above: Collection[str] = ()) -> None:
        """Refuse any other key."""
        for key in self.content:
            if key in keys:
                continue
            if key in belong_above:
                raise self.mistake(key, "this key belongs at the top, before the first [table]")
            like = get_close_matches(key.lower(), keys, 1)
            advice = f"The nearest is {like[0]}" if like else f"The keys are {', '.join(keys)}"
            raise self.mistake(key if key.isprintable() else repr(key), f"unknown key. {advice}")

    def refuse(self, keys: Collection[str], complaint: str) -> None:
        """Refuse any of these keys."""
        for key in keys:
            if key in self:
                raise self.mistake(key, complaint)

    def tables(self, key: str) -> list["TomlTable"]:
        """A [key] or several [[key]], which messages count from 1."""
        value = self.content.get(key, [])
        if isinstance(value, dict):
            return [TomlTable(self.file, f"{key}.", value)]
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise self.mistake(key, f"must be a table that begins with the line [[{key}]]")
        return [TomlTable(self.file, f"{key}[{n}].", item) for n, item in enumerate(value, 1)]

    def table(self, key: str) -> "TomlTable | None":
        """The one [key], if there is any."""
        if len(found := self.tables(key)) > 1:
            raise self.mistake(key, f"a scene has one [{key}], not {len(found)}")
        return found[0] if found else None

    def flag(self, key: str) -> bool:
        if not isinstance(value := self.content.get(key, False), bool):
            raise self.mistake(key, f"must be true or false, without quotes, not {value!r}")
        return value

    def periods(self, key: str, low: float, high: float) -> tuple[tuple[float, float], ...]:
        """One [from, until], or a list of them in order; none if the key is missing."""
        items = self._items(key)
        pairs = items if all(isinstance(item, list) for item in items) else [items]
        ends = [self._plain(key, end, low, high) for pair in pairs for end in pair]
        if any(len(pair) != 2 for pair in pairs) or np.any(np.diff(ends) <= 0):
            raise self.mistake(key, "give rising times, as in [60, 90] or [[60, 90], [200, 230]]")
        return tuple(zip(ends[::2], ends[1::2], strict=True))

    def whole(self, key: str, default: int, low: int, high: int) -> int:
        value = self.content.get(key, default)
        if self._plain(key, value, low, high) % 1:
            raise self.mistake(key, f"must be a whole number, not {value!r}")
        return int(value)

    def fixed(self, key: str, default: float, low: float, high: float) -> float:
        return self._plain(key, self.content.get(key, default), low, high)

    def number(self, key: str, default: float, low: float, high: float) -> Number:
        return self._number(key, self.content.get(key, default), low, high)

    def numbers(self, key: str, low: float, high: float) -> tuple[Number, ...]:
        """One number or a list of them; none if the key is missing."""
        return tuple(self._number(key, item, low, high) for item in self._items(key))

    def texts(self, key: str) -> list[str]:
        """One text or a list of them; none if the key is missing."""
        for item in self._items(key):
            if not isinstance(item, str) or not item.strip():
                raise self.mistake(key, f"must be text in quotes, not {item!r}")
            if any(character < " " for character in item):
                raise self.mistake(key, f"{item!r} holds a control character. Write paths with /")
        return self._items(key)

    def paths(self, key: str, text: str) -> list[Path]:
        """What a name or a pattern finds, starting from the folder of the file."""
        folder = self.file.parent
        name = Path(text.replace("\\", "/"))
        name = name.expanduser() if name.parts[:1] == ("~",) else name
        if (folder / name).exists():
            return [folder / name]
        if found := sorted(glob(str(name), root_dir=folder, recursive=True)):
            return [folder / match for match in found]
        raise self.mistake(key, f"there is no {folder / name}")

    def _items(self, key: str) -> list[Any]:
        value = self.content.get(key)
        if value == []:
            raise self.mistake(key, "the list is empty")
        return [] if value is None else value if isinstance(value, list) else [value]

    def _number(self, key: str, value: object, low: float, high: float) -> Number:
        if not isinstance(value, dict | list):
            return Number(((self._plain(key, value, low, high),) * 2,))
        if isinstance(value, dict) and value.keys() == {"min", "max"}:
            least, most = (self._plain(key, value[end], low, high) for end in ("min", "max"))
            if least > most:
                raise self.mistake(key, f"min ({least:g}) is above max ({most:g})")
            return Number(((least, most),))
        options = value.get("one_of") if isinstance(value, dict) and len(value) == 1 else None
        if not isinstance(options, list) or not options:
            raise self.mistake(key, "must be a number, {min = 1, max = 2} or {one_of = [1, 2]}")
        return Number(
            tuple(r for item in options for r in self._number(key, item, low, high).ranges)
        )

    def _plain(self, key: str, value: object, low: float, high: float) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise self.mistake(key, f"must be a number, not {value!r}")
        if not low <= value <= high:
            raise self.mistake(key, f"must lie between {low:g} and {high:g}, not {value}")
        return float(value)
