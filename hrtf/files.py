"""Heads from files, and the built-in one."""

import zlib
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np

from hrtf.corrections import corrected
from hrtf.errors import HeadError
from hrtf.head import Head
from hrtf.matlab import read_matlab
from hrtf.measurement import Measurement
from hrtf.physics import likeliest_reading
from hrtf.preparation import make_head, onsets

BUILTIN_PATH = Path(__file__).with_name("kemar.npz")
BUILTIN_FORMAT_VERSION = 1

# What h5py and scipy raise on a damaged file, and NumPy on variables whose shapes disagree.
_DAMAGE = (OSError, ValueError, TypeError, LookupError, RuntimeError, zlib.error)


def read(path: str | PathLike[str], *, receivers: tuple[int, int] | None = None) -> Measurement:
    """The two-ear responses in a SOFA or MATLAB file, corrected, at their own rate and length."""
    from hrtf.sofa.responses import read_sofa

    path = Path(path)
    try:
        with path.open("rb") as file:
            signature = file.read(10)
    except OSError as error:
        raise HeadError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        if signature.startswith(b"\x89HDF"):
            return corrected(likeliest_reading(read_sofa(path)), receivers)
        if signature == b"MATLAB 5.0":
            return corrected(read_matlab(path), receivers)
        raise HeadError("it is neither a SOFA file nor a MATLAB file of version 5 to 7")
    except HeadError as error:
        raise HeadError(f"Cannot use {path}: {error}.") from error
    except _DAMAGE as error:
        reason = " ".join(str(error).split())
        raise HeadError(f"Cannot use {path}: it is damaged or cut off ({reason}).") from error


def load(path: str | PathLike[str], *, receivers: tuple[int, int] | None = None) -> Head:
    """The head in a SOFA file, or in a MATLAB file of the CIPIC or OlHeaD database.

    `receivers` picks the left and the right ear, counted from 0, whatever the file lists.
    """
    return make_head(str(path), read(path, receivers=receivers))


@cache
def builtin() -> Head:
    """The KEMAR manikin with normal pinnae (Gardner and Martin, MIT Media Lab, 1994)."""
    with np.load(BUILTIN_PATH) as stored:
        if stored["format_version"] != BUILTIN_FORMAT_VERSION:
            raise HeadError(f"{BUILTIN_PATH} belongs to another version. Install casa again.")
        responses = stored["impulse_responses"].astype(np.float32)
        azimuth, elevation = stored["azimuth_deg"], stored["elevation_deg"]
    onset = onsets(responses)
    for shared in (azimuth, elevation, responses, onset):
        shared.flags.writeable = False
    return Head("the built-in head (MIT KEMAR)", azimuth, elevation, responses, onset, onset)
