"""What a scene file says, checked as far as that needs no audio."""

import re
from dataclasses import dataclass
from pathlib import Path

from casa.demonstration.clips import SPEECH_FILES
from casa.errors import InputError
from casa.models.heads import load_head
from casa.scenes.rooms import load_room
from casa.scenes.sounds import COLOURS
from casa.scenes.spaces import FreeField, OneMicrophone, Space
from casa.scenes.table import Number, Table

MAX_SECONDS = 3600
MAX_TALKERS = 8
MAX_SCENES = 10_000
MAX_SEED = 2**63 - 1
_LEVELS_DB = (-150, 0)
_AUDIO_ENDINGS = {".wav", ".flac", ".aif", ".aiff", ".ogg", ".opus", ".mp3"}

_TOP_KEYS = (
    *("name", "count", "seed", "duration_s", "channels", "head", "room"),
    *("min_separation_deg", "sensor_noise_db", "talker", "noise"),
)
_ROUTE_KEYS = ("azimuth_deg", "elevation_deg", "time_s")
_SOURCE_KEYS = ("level_db", "start_s", "skip_s", "clip_s", *_ROUTE_KEYS)


@dataclass(frozen=True, slots=True)
class SourceSpec:
    """A [[talker]] or the [noise]. `sounds` are files, or colours of noise, to draw one from."""

    table: Table
    sound_key: str
    sounds: tuple[Path | str, ...]
    level_db: Number
    start_s: Number
    stop_s: Number
    skip_s: Number
    clip_s: float
    azimuth_deg: tuple[Number, ...]
    elevation_deg: tuple[Number, ...]
    time_s: tuple[Number, ...]


@dataclass(frozen=True, slots=True)
class Setting:
    """A space, the file or folder that it came from, and what was corrected there."""

    space: Space
    path: Path | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Spec:
    """A scene, or with `count` a set of them. Without `duration_s` the last talker ends it."""

    table: Table
    name: str
    count: int | None
    seed: int
    duration_s: float | None
    settings: tuple[Setting, ...]
    min_separation_deg: float
    sensor_noise_db: float | None
    talkers: tuple[SourceSpec, ...]
    noise: SourceSpec | None

    @property
    def sources(self) -> tuple[SourceSpec, ...]:
        return self.talkers if self.noise is None else (*self.talkers, self.noise)

    @property
    def files(self) -> set[Path]:
        """Everything that rendering may read."""
        sounds = (sound for source in self.sources for sound in source.sounds)
        named = (self.table.file, *sounds, *(setting.path for setting in self.settings))
        return {file for file in named if isinstance(file, Path)}


def read_spec(file: Path) -> Spec:
    """Read a scene file, and the heads or rooms that it names."""
    top = Table.read(file)
    top.allow(_TOP_KEYS)
    talkers, noises = top.tables("talker"), top.tables("noise")
    if not 1 <= len(talkers) <= MAX_TALKERS:
        raise top.mistake(
            "talker", f"give 1 to {MAX_TALKERS} [[talker]] tables, not {len(talkers)}"
        )
    if len(noises) > 1:
        raise top.mistake("noise", f"a scene has one [noise], not {len(noises)}")
    names = top.texts("name") or [re.sub(r"[^\w.]+", "-", file.stem).strip("-.") or "scene"]
    if len(names) > 1 or not re.fullmatch(r"\w[\w. -]{0,99}", names[0]):
        raise top.mistake("name", "must be one name of letters, digits, spaces, dots and hyphens")
    binaural = top.whole("channels", 2, 1, 2) == 2
    for table in () if binaural else (top, *talkers, *noises):
        for key in ("head", "room", "min_separation_deg", *_ROUTE_KEYS):
            if key in table:
                raise table.mistake(key, "has no meaning with channels = 1")
    return Spec(
        table=top,
        name=names[0],
        count=top.whole("count", 1, 1, MAX_SCENES) if "count" in top else None,
        seed=top.whole("seed", 0, 0, MAX_SEED),
        duration_s=top.fixed("duration_s", 0, 0.25, MAX_SECONDS) if "duration_s" in top else None,
        min_separation_deg=top.fixed("min_separation_deg", 0, 0, 180),
        sensor_noise_db=(
            top.fixed("sensor_noise_db", 0, *_LEVELS_DB) if "sensor_noise_db" in top else None
        ),
        talkers=tuple(_talker(table, binaural) for table in talkers),
        noise=_noise(noises[0]) if noises else None,
        settings=_settings(top) if binaural else (Setting(OneMicrophone()),),
    )


def _talker(table: Table, binaural: bool) -> SourceSpec:
    table.allow(("speech", "stop_s", *_SOURCE_KEYS), belong_above=_TOP_KEYS)
    if binaural and "azimuth_deg" not in table:
        raise table.mistake("azimuth_deg", "missing. 0 is ahead and 90 is to the left")
    return _source(table, "speech", level_db=-30, clip_s=0)


def _noise(table: Table) -> SourceSpec:
    table.allow(("sound", *_SOURCE_KEYS), belong_above=_TOP_KEYS)
    if "azimuth_deg" not in table and any(key in table for key in _ROUTE_KEYS):
        raise table.mistake("azimuth_deg", "missing. Noise from all round takes no direction keys")
    return _source(table, "sound", level_db=-35, clip_s=3)


def _source(table: Table, sound_key: str, *, level_db: float, clip_s: float) -> SourceSpec:
    route = {
        "azimuth_deg": table.numbers("azimuth_deg", -36000, 36000),
        "elevation_deg": table.numbers("elevation_deg", -90, 90),
        "time_s": table.numbers("time_s", 0, MAX_SECONDS),
    }
    longest = max(route, key=lambda key: len(route[key]))
    for key, values in route.items():
        if len(values) not in (0, len(route[longest]), 0 if key == "time_s" else 1):
            raise table.mistake(
                key, f"has {len(values)} value(s), but {longest} has {len(route[longest])}"
            )
    return SourceSpec(
        table=table,
        sound_key=sound_key,
        sounds=_sounds(table, sound_key),
        level_db=table.number("level_db", level_db, *_LEVELS_DB),
        start_s=table.number("start_s", 0, 0, MAX_SECONDS),
        stop_s=table.number("stop_s", MAX_SECONDS, 0, MAX_SECONDS),
        skip_s=table.number("skip_s", 0, 0, 24 * 3600),
        clip_s=table.fixed("clip_s", clip_s, 0, 600),
        **route,
    )


def _sounds(table: Table, key: str) -> tuple[Path | str, ...]:
    if key not in table:
        raise table.mistake(key, "missing. Name an audio file, a folder or a pattern")
    sounds: list[Path | str] = []
    for text in table.texts(key):
        if key == "sound" and text in COLOURS:
            sounds.append(text)
        elif key == "speech" and text == "builtin":
            sounds += SPEECH_FILES
        else:
            sounds += _audio_files(table, key, text)
    return tuple(dict.fromkeys(sounds))


def _audio_files(table: Table, key: str, text: str) -> list[Path]:
    found = table.paths(key, text)
    if len(found) > 1 or found[0].is_dir():
        found = [
            file
            for path in found
            for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
            if file.suffix.lower() in _AUDIO_ENDINGS and not file.name.startswith(".")
        ]
    if not found:
        raise table.mistake(key, f"{text} holds no audio files")
    return [file.resolve() for file in found]


def _settings(top: Table) -> tuple[Setting, ...]:
    if "head" in top and "room" in top:
        raise top.mistake("room", "give a head or a room: a room's responses include their head")
    key = "room" if "room" in top else "head"
    if key not in top:
        return (Setting(FreeField(load_head(None))),)
    paths = [path for text in top.texts(key) for path in top.paths(key, text)]
    try:
        if key == "room":
            return tuple(_room(path) for path in paths)
        heads = [(load_head(path, for_tracking=False), path) for path in paths]
    except InputError as error:
        raise top.mistake(key, str(error)) from error
    return tuple(Setting(FreeField(head), path, head.notes) for head, path in heads)


def _room(path: Path) -> Setting:
    room, notes = load_room(path)
    return Setting(room, path, notes)
