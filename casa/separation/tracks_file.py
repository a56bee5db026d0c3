"""tracks.csv: a row for each frame and voice, in time order."""

from pathlib import Path

import numpy as np

from casa.audio.samples import spans
from casa.errors import InputError
from casa.estimate.roles import ROLES, role_indices
from casa.estimate.timeline import TRACK_COLUMNS
from casa.estimate.types import Tracks

FILE_NAME = "tracks.csv"
_OPTIONAL = ("yaw_deg", "lateral_deg", "lateral_low_deg", "lateral_high_deg")
_HEADER = ("time_s", "voice", *TRACK_COLUMNS, "name", "role", *_OPTIONAL, "all_round")


def write_tracks(folder: Path, tracks: Tracks) -> None:
    """Write the table into a result folder. What the method did not estimate is left empty."""
    low, high = tracks.lateral_interval_deg or (None, None)
    optional = [tracks.yaw_deg, tracks.lateral_deg, low, high]
    columns = [tracks.time_s, *(getattr(tracks, name) for name in TRACK_COLUMNS)]
    columns += [column for column in optional if column is not None]
    usual = ",%.2f" * (len(TRACK_COLUMNS) - 1) + ",%.3f"
    ending = "".join("," if column is None else ",%.2f" for column in optional)
    ending += f",{int(tracks.all_round)}"
    layouts = [
        f"%.4f,{number}{usual},{_cell(name).replace('%', '%%')},{role}{ending}\n"
        for number, name in enumerate(tracks.stems, 1)
        for role in ROLES
    ]
    chosen = role_indices(tracks).T + len(ROLES) * np.arange(len(tracks.stems))
    with (folder / FILE_NAME).open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(_HEADER) + "\n")
        for start, stop in spans(0, len(tracks.time_s), 4096):
            table = np.stack(np.broadcast_arrays(*(c[..., start:stop] for c in columns))).T
            rows = "".join([layouts[index] for index in chosen[start:stop].ravel().tolist()])
            file.write(rows % tuple(table.ravel().tolist()))


def read_first_tracks(folder: Path) -> Tracks | None:
    """The tracks of a result of the first release, which kept them in this table alone."""
    from casa.metrics.spreadsheet import read_columns

    if not (path := folder / FILE_NAME).exists():
        return None
    table = read_columns(path, ("time_s", "voice", *TRACK_COLUMNS))
    time_s, n_voices = np.unique(table["time_s"]), len(np.unique(table["voice"]))
    if not n_voices:
        return None
    if len(table["voice"]) != n_voices * len(time_s):
        raise InputError(f"{path} lacks a row for some frame and voice. Separate again.")
    order = np.lexsort((table["time_s"], table["voice"])).reshape(n_voices, -1)
    azimuth, elevation, level, azimuth_spread, elevation_spread, activity = (
        table[name][order] for name in TRACK_COLUMNS
    )
    return Tracks(time_s, azimuth, elevation, level, azimuth_spread, elevation_spread, activity)


def _cell(name: str) -> str:
    """A stem's name, which holds no quote, so that a spreadsheet takes it for text."""
    text = f"'{name}" if name.startswith(("=", "+", "-", "@")) else name
    return f'"{text}"' if {",", ";"} & set(text) else text
