"""tracks.csv: a row for each frame and voice, in time order."""

from pathlib import Path

import numpy as np

from casa.audio.samples import spans
from casa.estimate.timeline import TRACK_COLUMNS
from casa.estimate.types import Tracks

FILE_NAME = "tracks.csv"
_ROW = "%.4f,%d" + ",%.2f" * (len(TRACK_COLUMNS) - 1) + ",%.3f\n"


def write_tracks(folder: Path, tracks: Tracks) -> None:
    """Write the table into a result folder."""
    voices = np.arange(1, len(tracks.activity) + 1)[:, None]
    with (folder / FILE_NAME).open("w", encoding="ascii", newline="") as file:
        file.write(",".join(["time_s", "voice", *TRACK_COLUMNS]) + "\n")
        for start, stop in spans(0, len(tracks.time_s), 4096):
            columns = [getattr(tracks, name)[:, start:stop] for name in TRACK_COLUMNS]
            table = np.stack(np.broadcast_arrays(tracks.time_s[start:stop], voices, *columns)).T
            file.write(_ROW * (table.shape[0] * table.shape[1]) % tuple(table.ravel().tolist()))
