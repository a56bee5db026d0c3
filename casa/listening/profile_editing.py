"""Making and changing a profile, whose comments and layout stay as its owner left them."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit

from casa.audio.reading import AudioLike
from casa.errors import InputError
from casa.listening.hearing import Amplification, AudiogramLike
from casa.listening.profile import (
    FORMAT,
    GENERAL_GAINS,
    KINDS,
    PEOPLE,
    SOUNDS,
    VERSION,
    Profile,
    check_profile_names,
    parse_profile,
    read_text,
)
from casa.metrics.audiogram import COLUMNS
from casa.sources import files
from casa.sources.model import SourceModel
from casa.storage.atomic import output_file
from casa.storage.hdf5 import create_model, is_hdf5
from casa.synthesis.gains import check_gains
from casa.synthesis.names import canonical

ModelLike = SourceModel | str | os.PathLike[str] | tuple[AudioLike, int]
"""A source model, its file, a clip's file, or (array, rate)."""

_NEW = f'format = "{FORMAT}"\nformat_version = {VERSION}\n'
_HEARING_KEYS = {"audiogram": COLUMNS, "compression": ["compression"], "level": ["level_db_spl"]}

_log = logging.getLogger(__name__)


def edit_profile(
    path: str | os.PathLike[str],
    *,
    people: Mapping[str, ModelLike] | None = None,
    sounds: Mapping[str, ModelLike] | None = None,
    gains: Mapping[str, float] | None = None,
    audiogram: AudiogramLike | None = None,
    compression: float | None = None,
    level: float | None = None,
    remove: Iterable[str] = (),
    force: bool = False,
) -> Profile:
    """Change the profile in a TOML file, or make one. All changes are made, or none.

    Parameters
    ----------
    people, sounds
        For each name, a clip of it alone or a source model: a path, (array, rate) or a model.
        The model goes to a folder beside the profile. No model there is replaced or deleted.
    gains
        dB for people, sounds, "front", "own", "others" and "background"; -inf mutes.
    audiogram, compression, level
        As for `casa.amplify`.
    remove
        People, sounds, roles, "background", "audiogram", "compression" or "level".
    force
        Begin a new profile if the file holds something else.
    """
    path = Path(path)
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path} would hold a profile: give it a name that ends in .toml.")
    added = [
        (kind, canonical(name), source)
        for kind, sources in ((PEOPLE, people), (SOUNDS, sounds))
        for name, source in (sources or {}).items()
    ]
    check_profile_names([name for _, name, _ in added])
    before = _present_text(path, force)
    document = tomlkit.parse(before or _NEW)
    for name in [remove] if isinstance(remove, str) else remove:
        _remove(document, canonical(name), path)
    places = {name: _enter(document, kind, name, path) for kind, name, _ in added}
    _set_gains(document, gains or {})
    _set_hearing(document, audiogram, compression, level)
    text = tomlkit.dumps(document)
    profile = parse_profile(text, path)

    inputs = [audiogram, *(source for _, _, source in added)]
    with ExitStack() as stack:  # The models appear first, and the profile that names them last.
        partial = stack.enter_context(
            output_file(path, inputs, ours=lambda file: read_text(file) == before, force=force)
        )
        partial.write_text(text, "utf-8")
        for kind, name, source in added:
            model = _model(name, source, talker=kind == PEOPLE)
            file = stack.enter_context(create_model(places[name], files.FORMAT, command=FORMAT))
            files.write_source(file, model)
    return profile


def _present_text(path: Path, force: bool) -> str:
    """The profile to change; "" if there is none."""
    if not path.is_file() or not path.stat().st_size:
        return ""
    try:
        parse_profile(text := read_text(path), path)
    except InputError as error:
        if force:
            return ""
        raise InputError(f"{error} (--force begins a new profile in its place.)") from None
    return text


def _find(document: tomlkit.TOMLDocument, name: str) -> tuple[str, str] | None:
    """The kind of a person or sound, and its key as the file spells it."""
    keys = ((kind, key) for kind in KINDS for key in document.get(kind, {}))
    return next(((kind, key) for kind, key in keys if canonical(key) == name), None)


def _table(document: Any, key: str) -> Any:
    if key not in document:
        document[key] = tomlkit.table(is_super_table=key in KINDS)
    return document[key]


def _remove(document: Any, name: str, path: Path) -> None:
    if found := _find(document, name):
        model = document[found[0]].pop(found[1])["model"]
        _log.info("The model of %s stays in %s, for you to delete.", name, path.parent / model)
        return
    table, keys = ("hearing", _HEARING_KEYS[name]) if name in _HEARING_KEYS else ("gains", [name])
    if keys[0] not in document.get(table, {}):
        raise InputError(f"The profile {path} has no {name!r} to remove.")
    for key in keys:
        del document[table][key]


def _enter(document: Any, kind: str, name: str, path: Path) -> Path:
    """Give a person or a sound a model file that does not exist yet, and return that."""
    path = path.resolve()
    folder = path.with_name(f"{path.stem}-models")
    names = (f"{name}.h5" if number == 1 else f"{name} ({number}).h5" for number in count(1))
    place = next(folder / name for name in names if not os.path.lexists(folder / name))
    model = f"{folder.name}/{place.name}"
    if (found := _find(document, name)) and found[0] == kind:
        document[kind][found[1]]["model"] = model
    else:
        _table(document, kind)[name] = {"model": model}
    return place


def _set_gains(document: Any, gains: Mapping[str, float]) -> None:
    for name, gain in check_gains(gains, None).items():
        if found := _find(document, name):
            document[found[0]][found[1]]["gain_db"] = _plain(gain)
        elif name in GENERAL_GAINS:
            _table(document, "gains")[name] = _plain(gain)
        else:
            raise InputError(
                f"The profile has no {name!r} to set a gain for. Add it with --person or --sound, "
                f"or choose from {', '.join(GENERAL_GAINS)}."
            )


def _set_hearing(
    document: Any, audiogram: AudiogramLike | None, compression: float | None, level: float | None
) -> None:
    hearing = Amplification().changed(audiogram, compression, level)
    for key in COLUMNS if hearing.audiogram else ():
        _table(document, "hearing")[key] = [*map(_plain, getattr(hearing.audiogram, key))]
    for key, value in (("compression", compression), ("level_db_spl", level)):
        if value is not None:
            _table(document, "hearing")[key] = _plain(value)


def _plain(number: float) -> float:
    return int(number) if float(number).is_integer() else float(number)


def _model(name: str, source: ModelLike, *, talker: bool) -> SourceModel:
    from casa.sources.fitting import fit_source

    try:
        if isinstance(source, tuple):
            return fit_source(source[0], rate=source[1], talker=talker)
        if not isinstance(source, SourceModel):
            if not (isinstance(source, str | os.PathLike) and is_hdf5(source)):
                return fit_source(source, talker=talker)
            source = files.load_source(source)
    except InputError as error:
        raise InputError(f"The clip or model for {name!r} cannot be used. {error}") from error
    if source.spectral.is_talker != talker:
        kind, option = ("no talker", "--sound") if talker else ("a talker", "--person")
        raise InputError(f"The model for {name!r} is of {kind}. Add it with {option}.")
    return source
