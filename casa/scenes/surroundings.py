"""The [conversation], [listener] and [shoebox] tables of a scene file."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from casa.scenes.conversation import SHORTEST_TURN_S, Habits
from casa.scenes.source_spec import MAX_SECONDS
from casa.scenes.toml_table import Number, TomlTable
from casa.scenes.turning import Turning

CLEARANCE_M = 0.1
"""How near a source may come to a wall."""

_DRAWN_HABITS = {
    "turn_s": (SHORTEST_TURN_S, 600),
    "gap_s": (0, 600),
    "overlap_s": (0, 60),
    "interjection_s": (0.1, 10),
}
_FIXED_HABITS = {"overlap": (0, 1), "interjections_per_min": (0, 120), "level_spread_db": (0, 12)}
_TURNING = {"follow": (0, 1), "delay_s": (0, 10), "speed_deg_s": (1, 600), "sway_deg": (0, 45)}


@dataclass(frozen=True, slots=True)
class ShoeboxSpec:
    """A simulated room. Without `listener_m`, the listener sits near its middle."""

    table: TomlTable
    size_m: tuple[Number, ...]
    listener_m: tuple[Number, ...]
    t60_s: Number
    brightness: Number


def read_habits(table: TomlTable, top_keys: Collection[str]) -> Habits:
    table.allow((*_DRAWN_HABITS, *_FIXED_HABITS), belong_above=top_keys)
    given: dict[str, Any] = {
        key: table.number(key, 0, *_DRAWN_HABITS[key])
        if key in _DRAWN_HABITS
        else table.fixed(key, 0, *_FIXED_HABITS[key])
        for key in table.content
    }
    return Habits(**given)


def read_turning(table: TomlTable, top_keys: Collection[str]) -> Turning:
    table.allow(("yaw_deg", "time_s", *_TURNING), belong_above=top_keys)
    yaw_deg = table.numbers("yaw_deg", -36000, 36000)
    time_s = table.numbers("time_s", 0, MAX_SECONDS)
    if yaw_deg and "follow" in table:
        raise table.mistake("follow", "give either a yaw_deg to keep to, or a share to follow by")
    if time_s and len(yaw_deg) not in (1, len(time_s)):
        raise table.mistake("time_s", f"has {len(time_s)} value(s), but yaw_deg has {len(yaw_deg)}")
    for key in ("delay_s", "speed_deg_s"):
        if key in table and "follow" not in table:
            raise table.mistake(key, "has no meaning without follow")
    given = {key: table.number(key, 0, *_TURNING[key]) for key in _TURNING if key in table}
    return Turning(yaw_deg, time_s, **given)


def read_shoebox(table: TomlTable, top_keys: Collection[str]) -> ShoeboxSpec:
    table.allow(("size_m", "t60_s", "brightness", "listener_m"), belong_above=top_keys)
    size_m, listener_m = table.numbers("size_m", 1.5, 100), table.numbers("listener_m", 0, 100)
    if len(size_m) != 3:
        raise table.mistake("size_m", "give the length, width and height, as in [6, 4.5, 2.8]")
    if len(listener_m) not in (0, 3):
        raise table.mistake("listener_m", "give three distances from a corner, as in [3, 2, 1.3]")
    t60_s, brightness = table.number("t60_s", 0.4, 0.05, 5), table.number("brightness", 0.6, 0.1, 1)
    return ShoeboxSpec(table, size_m, listener_m, t60_s, brightness)
