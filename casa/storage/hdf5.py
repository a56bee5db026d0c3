"""HDF5 files that say what they are, and are safe to open whoever made them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike

from casa import __version__
from casa.errors import CasaError, InputError
from casa.storage.atomic import output_file
from casa.storage.deferring import DeferringFile

_MAX_OBJECTS = 10_000
_CHECKSUMMED_LAYOUT = ("v110", "v110")
_BUILT_IN_FILTERS = {  # Any other would make HDF5 look for a plug-in to run.
    h5py.h5z.FILTER_DEFLATE,
    h5py.h5z.FILTER_SHUFFLE,
    h5py.h5z.FILTER_FLETCHER32,
    h5py.h5z.FILTER_LZF,
    h5py.h5z.FILTER_SCALEOFFSET,
}


@dataclass(frozen=True, slots=True)
class Format:
    """A kind of file ("codebook"), its newest version, and how much it may hold once unpacked."""

    kind: str
    version: int
    max_bytes: int = 1 << 30


@contextmanager
def create_model(
    path: str | os.PathLike[str],
    format: Format,
    inputs: Iterable[object] = (),
    *,
    command: str = "",
    force: bool = False,
) -> Iterator[h5py.File]:
    """Yield a file to fill, which appears whole at `path`, marked as written by `command`."""
    ours = partial(_is_from, format, command)
    with (
        output_file(path, inputs, ours=ours, force=force) as unfinished,
        DeferringFile(unfinished) as stream,
    ):
        try:
            with h5py.File(stream, "w", libver=_CHECKSUMMED_LAYOUT) as file:
                put_text(file, "format", f"casa {format.kind}")
                file.attrs["format_version"] = format.version
                put_text(file, "casa_version", __version__)
                put_text(file, "written_by", command)
                yield file
        finally:
            if stream.failure is not None:
                raise stream.failure


def _is_from(format: Format, command: str, path: Path) -> bool:
    """The first release marked its files with their kind alone."""
    try:
        with open_model(path, format) as file:
            return "written_by" not in file.attrs or get_text(file, "written_by") == command
    except InputError:
        return False


def put_array(group: h5py.Group, name: str, values: ArrayLike, *, compress: bool = False) -> None:
    """Store an array with a checksum, so that damage is noticed on reading."""
    array = np.asarray(values)
    packing = {"compression": "gzip", "shuffle": True} if compress else {}
    options = {"fletcher32": True, **packing} if array.ndim and array.size else {}
    group.create_dataset(name, data=array, **options)


def put_text(group: h5py.Group, name: str, text: str) -> None:
    """Store an attribute as fixed-length UTF-8, which is checksummed.

    A plain `str` goes to HDF5's global heap, which is not: one bad byte there can hang the reader.
    """
    group.attrs[name] = np.bytes_(text.encode())


def get_text(group: h5py.Group, name: str) -> str:
    """An attribute as text."""
    value = group.attrs[name]
    return value.decode() if isinstance(value, bytes) else str(value)


@contextmanager
def open_model(path: str | os.PathLike[str], format: Format) -> Iterator[h5py.File]:
    """Yield a file to read, refusing one that is foreign, newer, too large or not self-contained.

    An error inside the block, such as a missing dataset or a ValueError from the caller's own
    checks, is reported as damage to the file.
    """
    try:
        Path(path).open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read the {format.kind} {path}: {error.strerror}.") from error
    if not is_hdf5(path):
        raise InputError(f"{path} is not a casa {format.kind}: it is no HDF5 file.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            _check_identity(path, file, format)
            _check_content(path, file, format)
            yield file
    except CasaError:
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"The {format.kind} {path} is damaged: {reason}.") from error


def is_hdf5(path: str | os.PathLike[str]) -> bool:
    """Whether the file begins as HDF5 does, which tells a saved model from a clip."""
    return bool(h5py.is_hdf5(os.fspath(path)))


def _check_identity(path: object, file: h5py.File, format: Format) -> None:
    found = get_text(file, "format") if "format" in file.attrs else ""
    if not found.startswith("casa "):
        raise InputError(f"{path} is not a casa {format.kind}: another program wrote it.")
    if found != f"casa {format.kind}":
        raise InputError(f"{path} is a {found[:40]}, not a casa {format.kind}.")
    version = int(file.attrs["format_version"])
    if version < 1:
        raise ValueError(f"its format version is {version}")
    if version > format.version:
        raise InputError(
            f"{path} has format version {version}, newer than the {format.version} that "
            f"casa {__version__} reads. Upgrade casa."
        )


def _check_content(path: object, file: h5py.File, format: Format) -> None:
    groups, n_objects, n_bytes = [file], 0, 0
    while groups:
        group = groups.pop()
        n_objects += len(group)
        if n_objects > _MAX_OBJECTS:
            raise ValueError(f"it holds more than {_MAX_OBJECTS} objects")
        for name in group:
            if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                raise ValueError(f"{name!r} is a link to somewhere else")
            if isinstance(item := group[name], h5py.Group):
                groups.append(item)
            else:
                n_bytes += _unpacked_size(item)
    if n_bytes > format.max_bytes:
        raise InputError(
            f"{path} unpacks to {n_bytes >> 20:,} MB, beyond the limit of "
            f"{format.max_bytes >> 20:,} MB for a {format.kind}."
        )


def _unpacked_size(dataset: h5py.Dataset) -> int:
    if dataset.is_virtual or dataset.external:
        raise ValueError(f"{dataset.name!r} keeps its data in another file")
    plan = dataset.id.get_create_plist()
    if any(plan.get_filter(i)[0] not in _BUILT_IN_FILTERS for i in range(plan.get_nfilters())):
        raise ValueError(f"{dataset.name!r} needs a plug-in to read")
    return int(max(prod(dataset.shape), prod(dataset.chunks or ())) * dataset.dtype.itemsize)
