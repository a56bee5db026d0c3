"""The [[talker]] and [noise] tables of a scene file."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casa.audio.finding import SOUND_ENDINGS
from casa.scenes.sounds import COLOURS, SPEECH_FILES
from casa.scenes.toml_table import Number, TomlTable

MAX_SECONDS = 3600
LEVELS_DB = (-150, 0)
PLACE_KEYS = ("azimuth_deg", "elevation_deg", "time_s", "distance_m")
CONVERSATION_KEYS = ("away_s", "talkativeness")
_SOURCE_KEYS = ("level_db", "start_s", "skip_s", "clip_s", *PLACE_KEYS)


@dataclass(frozen=True, slots=True)
class SourceSpec:
    """A [[talker]] or the [noise]. `sounds` are files, or colours of noise, to draw one from."""

    table: TomlTable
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
    distance_m: Number
    speed: Number
    wearer: bool
    away_s: tuple[tuple[float, float], ...]
    talkativeness: Number

    def away_at(self, time_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.searchsorted(np.ravel(self.away_s), time_s) % 2 == 1


def read_talker(table: TomlTable, binaural: bool, top_keys: Collection[str]) -> SourceSpec:
    own_keys = ("speech", "stop_s", "speed", "wearer", *CONVERSATION_KEYS)
    table.allow((*own_keys, *_SOURCE_KEYS), belong_above=top_keys)
    if table.flag("wearer"):
        table.refuse(PLACE_KEYS, "has no meaning for the wearer, whose voice goes with the head")
        return _source(table, "speech", level_db=-25, clip_s=0)
    if binaural and "azimuth_deg" not in table:
        raise table.mistake("azimuth_deg", "missing. 0 is ahead and 90 is to the left")
    return _source(table, "speech", level_db=-30, clip_s=0)


def read_noise(table: TomlTable, top_keys: Collection[str]) -> SourceSpec:
    table.allow(("sound", *_SOURCE_KEYS), belong_above=top_keys)
    if "azimuth_deg" not in table and any(key in table for key in PLACE_KEYS):
        raise table.mistake("azimuth_deg", "missing. Noise from all round takes no direction keys")
    return _source(table, "sound", level_db=-35, clip_s=3)


def _source(table: TomlTable, sound_key: str, *, level_db: float, clip_s: float) -> SourceSpec:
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
        level_db=table.number("level_db", level_db, *LEVELS_DB),
        start_s=table.number("start_s", 0, 0, MAX_SECONDS),
        stop_s=table.number("stop_s", MAX_SECONDS, 0, MAX_SECONDS),
        skip_s=table.number("skip_s", 0, 0, 24 * 3600),
        clip_s=table.fixed("clip_s", clip_s, 0, 600),
        distance_m=table.number("distance_m", 1.5, 0.3, 100),
        speed=table.number("speed", 1, 0.5, 2),
        wearer=table.flag("wearer"),
        away_s=table.periods("away_s", 0, MAX_SECONDS),
        talkativeness=table.number("talkativeness", 1, 0.01, 100),
        **route,
    )


def _sounds(table: TomlTable, key: str) -> tuple[Path | str, ...]:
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


def _audio_files(table: TomlTable, key: str, text: str) -> list[Path]:
    found = table.paths(key, text)
    if len(found) > 1 or found[0].is_dir():
        found = [
            file
            for path in found
            for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
            if file.suffix.lower() in SOUND_ENDINGS and not file.name.startswith(".")
        ]
    if not found:
        raise table.mistake(key, f"{text} holds no audio files")
    return [file.resolve() for file in found]
