"""What a scene file says, checked as far as that needs no audio."""

import re
from dataclasses import dataclass
from pathlib import Path

from casa.errors import InputError
from casa.models.heads import load_head
from casa.scenes.conversation import Habits
from casa.scenes.rooms import load_room
from casa.scenes.source_spec import (
    CONVERSATION_KEYS,
    LEVELS_DB,
    MAX_SECONDS,
    PLACE_KEYS,
    SourceSpec,
    read_noise,
    read_talker,
)
from casa.scenes.spaces import FreeField, OneMicrophone, Space
from casa.scenes.surroundings import ShoeboxSpec, read_habits, read_shoebox, read_turning
from casa.scenes.toml_table import TomlTable
from casa.scenes.turning import Turning

MAX_TALKERS = 8
MAX_SCENES = 10_000
MAX_SEED = 2**63 - 1

_TOP_KEYS = (
    *("name", "count", "seed", "duration_s", "channels", "head", "room"),
    *("min_separation_deg", "sensor_noise_db"),
)
_TABLES = ("noise", "conversation", "listener", "shoebox")
_BINAURAL_KEYS = (
    "head",
    "room",
    "min_separation_deg",
    "listener",
    "shoebox",
    "wearer",
    *PLACE_KEYS,
)


@dataclass(frozen=True, slots=True)
class Venue:
    """A space, the file or folder that it came from, and what was corrected there."""

    space: Space
    path: Path | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Spec:
    """A scene, or with `count` a set of them. Without `duration_s` the last talker ends it."""

    table: TomlTable
    name: str
    count: int | None
    seed: int
    duration_s: float | None
    venues: tuple[Venue, ...]
    min_separation_deg: float
    sensor_noise_db: float | None
    talkers: tuple[SourceSpec, ...]
    noise: SourceSpec | None
    habits: Habits | None
    listener: tuple[TomlTable, Turning] | None
    shoebox: ShoeboxSpec | None

    @property
    def sources(self) -> tuple[SourceSpec, ...]:
        return self.talkers if self.noise is None else (*self.talkers, self.noise)

    @property
    def files(self) -> set[Path]:
        """Everything that rendering may read."""
        sounds = (sound for source in self.sources for sound in source.sounds)
        named = (self.table.file, *sounds, *(venue.path for venue in self.venues))
        return {file for file in named if isinstance(file, Path)}


def read_spec(file: Path) -> Spec:
    """Read a scene file, and the heads or rooms that it names."""
    top = TomlTable.read(file)
    top.allow((*_TOP_KEYS, "talker", *_TABLES))
    talkers = top.tables("talker")
    noise, conversation, listener, shoebox = map(top.table, _TABLES)
    if not 1 <= len(talkers) <= MAX_TALKERS:
        raise top.mistake(
            "talker", f"give 1 to {MAX_TALKERS} [[talker]] tables, not {len(talkers)}"
        )
    names = top.texts("name") or [re.sub(r"[^\w.]+", "-", file.stem).strip("-.") or "scene"]
    if len(names) > 1 or not re.fullmatch(r"\w[\w. -]{0,99}", names[0]):
        raise top.mistake("name", "must be one name of letters, digits, spaces, dots and hyphens")
    binaural = top.whole("channels", 2, 1, 2) == 2
    sources = [*talkers, noise] if noise else talkers
    for table in () if binaural else (top, *sources):
        table.refuse(_BINAURAL_KEYS, "has no meaning with channels = 1")
    _check_together(top, talkers, sources)
    return Spec(
        table=top,
        name=names[0],
        count=top.whole("count", 1, 1, MAX_SCENES) if "count" in top else None,
        seed=top.whole("seed", 0, 0, MAX_SEED),
        duration_s=top.fixed("duration_s", 0, 0.25, MAX_SECONDS) if "duration_s" in top else None,
        min_separation_deg=top.fixed("min_separation_deg", 0, 0, 180),
        sensor_noise_db=(
            top.fixed("sensor_noise_db", 0, *LEVELS_DB) if "sensor_noise_db" in top else None
        ),
        talkers=tuple(read_talker(table, binaural, _TOP_KEYS) for table in talkers),
        noise=read_noise(noise, _TOP_KEYS) if noise else None,
        habits=read_habits(conversation, _TOP_KEYS) if conversation else None,
        listener=(listener, read_turning(listener, _TOP_KEYS)) if listener else None,
        shoebox=read_shoebox(shoebox, _TOP_KEYS) if shoebox else None,
        venues=_venues(top) if binaural else (Venue(OneMicrophone()),),
    )


def _check_together(top: TomlTable, talkers: list[TomlTable], sources: list[TomlTable]) -> None:
    """Refuse keys that need a table which is not there, or that rule each other out."""
    if "conversation" in top and "duration_s" not in top:
        raise top.mistake("duration_s", "missing. A [conversation] goes on until then")
    if "shoebox" in top and "room" in top:
        raise top.mistake("room", "give a measured room or a [shoebox], which takes a head")
    for table in sources:
        if "conversation" not in top:
            table.refuse(CONVERSATION_KEYS, "has no meaning without a [conversation] table")
        if "shoebox" not in top:
            table.refuse(["distance_m"], "has no meaning without a [shoebox] table")
    if len(wearers := [table for table in talkers if table.flag("wearer")]) > 1:
        raise wearers[1].mistake("wearer", "only one talker can wear the microphones")


def _venues(top: TomlTable) -> tuple[Venue, ...]:
    if "head" in top and "room" in top:
        raise top.mistake("room", "give a head or a room: a room's responses include their head")
    key = "room" if "room" in top else "head"
    if key not in top:
        return (Venue(FreeField(load_head(None))),)
    paths = [path for text in top.texts(key) for path in top.paths(key, text)]
    try:
        if key == "room":
            return tuple(_room(path) for path in paths)
        heads = [(load_head(path, for_tracking=False), path) for path in paths]
    except InputError as error:
        raise top.mistake(key, str(error)) from error
    return tuple(Venue(FreeField(head), path, head.notes) for head, path in heads)


def _room(path: Path) -> Venue:
    room, notes = load_room(path)
    return Venue(room, path, notes)
