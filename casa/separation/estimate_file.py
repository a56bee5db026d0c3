"""estimate.h5: the voices' spectra, and a record of how a result was made."""

import json
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from os import PathLike
from pathlib import Path

import h5py

from casa import __version__
from casa.audio.origin import Origin
from casa.errors import InputError
from casa.estimate.timeline import SILENT_DB
from casa.estimate.types import Spectra
from casa.separation.options import Options
from casa.storage.hdf5 import Format, create_model, open_model, put_array, put_text
from casa.synthesis.names import check_stem_names

FILE_NAME = "estimate.h5"
COMMAND = "casa separate"
FORMAT = Format("separation", version=1, max_bytes=1 << 40)
_CHUNK_FRAMES = 256
_LIBRARIES = ("numpy", "scipy", "numba", "soxr", "soundfile", "h5py")


@dataclass(frozen=True, slots=True)
class Record:
    """What later commands need to know about a result folder.

    `files` is the inventory of the other files as they were written. The first release kept none.
    """

    stems: list[str]
    origin: Origin
    files: dict[str, str] | None
    remixed: bool


def read_record(folder: Path) -> Record:
    """The record in a result folder."""
    if not (folder / FILE_NAME).is_file():
        raise InputError(
            f"{folder} is not a result of casa separate: it has no {FILE_NAME}. "
            "Give the folder that holds the stems."
        )
    with open_model(folder / FILE_NAME, FORMAT) as file:
        stems = [str(name) for name in json.loads(file.attrs["stems"])]
        if not stems:
            raise ValueError("it names no stems")
        check_stem_names(stems)
        files = dict(json.loads(file.attrs["files"])) if "files" in file.attrs else None
        remixed = bool(json.loads(file.attrs["settings"])["gains_db"])
        return Record(stems, Origin(*json.loads(file.attrs["origin"])), files, remixed)


class EstimateWriter:
    """Fills an open estimate.h5."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file

    def add_spectra(self, spectra: Spectra) -> None:
        """Append frames. A voice that they do not name is silent there."""
        if "spectra" not in self._file:
            self._begin_spectra(spectra)
        group = self._file["spectra"]
        start = len(group["time_s"])
        stop = start + len(spectra.time_s)
        group["time_s"].resize((stop,))
        group["time_s"][start:] = spectra.time_s
        for name, values in (("mean_db", spectra.mean_db), ("std_db", spectra.std_db)):
            dataset = group[name]
            dataset.resize((max(len(dataset), len(values)), stop, values.shape[2]))
            dataset[: len(values), start:] = values

    def describe(self, record: Record, method: str, rate: int, options: Options) -> None:
        """Store the names of the stems, the settings and the versions."""
        settings = {
            "voices": options.voices,
            "hrtf": _file_name(options.hrtf),
            "codebook": _file_name(options.codebook),
            "sources": {name: _file_name(source) for name, source in options.sources.items()},
            "gains_db": {name: f"{gain:g}" for name, gain in options.gains.items()},
            "particles": options.particles,
            "channels": None if options.channels is None else list(options.channels),
        }
        versions = {
            "casa": __version__,
            "python": platform.python_version(),
            **{name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules},
        }
        self._file.attrs.update(seed=options.seed, rate=rate)
        put_text(self._file, "method", method)
        for name, value in [
            ("stems", record.stems),
            ("origin", astuple(record.origin)),
            ("files", record.files),
            ("settings", settings),
            ("versions", versions),
        ]:
            put_text(self._file, name, json.dumps(value, default=int))

    def _begin_spectra(self, spectra: Spectra) -> None:
        group, n_bands = self._file.create_group("spectra"), len(spectra.centre_hz)
        put_array(group, "centre_hz", spectra.centre_hz)
        group.create_dataset("time_s", (0,), "f8", maxshape=(None,), chunks=(_CHUNK_FRAMES,))
        for name, fill in (("mean_db", SILENT_DB), ("std_db", 0)):
            group.create_dataset(
                name,
                (0, 0, n_bands),
                "f4",
                maxshape=(None, None, n_bands),
                chunks=(1, _CHUNK_FRAMES, n_bands),
                fillvalue=fill,
                fletcher32=True,
            )


@contextmanager
def open_estimate(folder: Path) -> Iterator[EstimateWriter]:
    """Yield the writer of a folder's estimate.h5."""
    with create_model(folder / FILE_NAME, FORMAT, command=COMMAND) as file:
        yield EstimateWriter(file)


def _file_name(given: object) -> str | None:
    """A file's name without its folders, which are nobody else's business."""
    if given is None:
        return None
    return Path(given).name if isinstance(given, str | PathLike) else "(in memory)"
