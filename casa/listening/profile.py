"""A listener's profile, and reading its TOML file. docs/listening.md describes the format."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from casa import __version__
from casa.errors import InputError
from casa.estimate.roles import ROLES
from casa.estimate.types import BACKGROUND
from casa.listening.hearing import Amplification
from casa.metrics.audiogram import COLUMNS, Audiogram
from casa.synthesis.gains import check_gains
from casa.synthesis.names import MAX_SOURCES, canonical, check_source_names

FORMAT, VERSION = "casa profile", 1
KINDS = PEOPLE, SOUNDS = ("people", "sounds")
GENERAL_GAINS = (*ROLES, BACKGROUND)
"""The gains that mean the same in every recording."""

_MAX_BYTES = 1 << 20


@dataclass(frozen=True, slots=True, eq=False)
class Profile:
    """What a listener wants to hear, in any recording.

    Attributes
    ----------
    people, sounds
        The file of each one's source model, by name.
    gains
        dB for some of those names, for roles, and for the background.
    """

    people: Mapping[str, Path] = field(default_factory=dict)
    sounds: Mapping[str, Path] = field(default_factory=dict)
    gains: Mapping[str, float] = field(default_factory=dict)
    hearing: Amplification = field(default_factory=Amplification)

    @property
    def models(self) -> dict[str, Path]:
        """The people and the sounds, as the `sources` of a separation."""
        return {**self.people, **self.sounds}

    def check_models(self) -> None:
        """Refuse if a model is not where the profile says."""
        for name, path in self.models.items():
            if not path.is_file():
                raise InputError(
                    f"The profile's model of {name}, {path}, is missing. Keep the folder of models "
                    "beside the profile, or take the name out with casa profile --remove."
                )


def load_profile(path: str | PathLike[str]) -> Profile:
    """Read a profile. Its models are not opened."""
    return parse_profile(read_text(Path(path)), Path(path))


def read_text(path: Path) -> str:
    """The content of a profile's file."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is far too large for a profile. Give its TOML file.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read the profile {path}: {error.strerror}.") from error
    except UnicodeError:
        raise InputError(f"The profile {path} is not UTF-8 text. Save it as that.") from None


def parse_profile(text: str, path: Path) -> Profile:
    """The profile that `text` would be in the file `path`."""
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"The profile {path} is not valid TOML: {error}. Write decimals with a point, "
            'paths with /, and text in "straight quotes".'
        ) from None
    if content.get("format") != FORMAT:
        raise InputError(f'{path} is not a casa profile: it does not say format = "{FORMAT}".')
    try:
        return _profile(content, path.resolve().parent)
    except InputError as error:
        raise InputError(f"The profile {path} cannot be used. {error}") from None


def check_profile_names(names: Collection[str]) -> None:
    """Refuse people and sounds that one separation could not take."""
    check_source_names(names)
    for name in names:
        if name.casefold() in ROLES:
            raise InputError(f"The name {name!r} is taken by a role. Choose another.")
    if len(names) > MAX_SOURCES:
        raise InputError(f"A profile holds up to {MAX_SOURCES} people and sounds. Remove some.")


def _profile(content: dict[str, Any], folder: Path) -> Profile:
    version = content.get("format_version")
    if type(version) is not int or version < 1:
        raise InputError(f"Give it the line format_version = {VERSION}.")
    if version > VERSION:
        raise InputError(
            f"It has format version {version}, newer than the {VERSION} that casa {__version__} "
            "reads. Upgrade casa."
        )
    _table(content, "Its top level", ("format", "format_version", "gains", *KINDS, "hearing"))
    gains = dict(_table(content.get("gains", {}), "[gains]", GENERAL_GAINS))
    tables = {kind: _table(content.get(kind, {}), f"[{kind}]") for kind in KINDS}
    check_profile_names([canonical(name) for table in tables.values() for name in table])
    models: dict[str, dict[str, Path]] = {kind: {} for kind in KINDS}
    for kind, table in tables.items():
        for name, entry in table.items():
            model = _table(entry, f"[{kind}.{name}]", ("model", "gain_db")).get("model")
            if not (isinstance(model, str) and model.isprintable()):
                raise InputError(f'Give [{kind}.{name}] a line such as model = "models/{name}.h5".')
            models[kind][canonical(name)] = folder / model.replace("\\", "/")
            if "gain_db" in entry:
                gains[name] = entry["gain_db"]
    hearing = _hearing(content.get("hearing", {}))
    return Profile(models[PEOPLE], models[SOUNDS], check_gains(gains, None), hearing)


def _hearing(given: object) -> Amplification:
    table = dict(_table(given, "[hearing]", (*COLUMNS, "compression", "level_db_spl")))
    if not table.keys() & COLUMNS:
        return Amplification(**table)
    columns = [table.pop(name, None) for name in COLUMNS]
    if not all(isinstance(column, list) for column in columns):
        raise InputError(f"An audiogram needs all of {', '.join(COLUMNS)}, as in [250, 4000].")
    return Amplification(Audiogram(*map(tuple, columns)), **table)


def _table(given: object, label: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InputError(f"{label} should be a table, not {given!r}.")
    for key in given:
        if keys is not None and key not in keys:
            raise InputError(f"{label} has {key!r}, but takes only {', '.join(keys)}.")
    return given
