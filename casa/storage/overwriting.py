"""The one rule for what output may replace.

casa replaces only what it can show that the same command wrote there, from the same recording where
there is one. Anything else needs `--force` (in Python, `force=True`). An input of the running
command is never replaced, forced or not. An empty file holds nothing to lose.

There are two ways to show it:

- A WAV or HDF5 file carries the `Mark` of the command that wrote it. `open_wav` and `create_model`
  write the mark and compare it.
- A command that fills a folder stores `inventory(folder)` in a file of its own there. Its next run
  may replace what `unchanged(folder, stored)` lists. What was added or edited since is the user's.

`casa.storage.atomic` applies the rule, before the work and again when the output appears. Pass it
the proof: `output_folder(replaces=unchanged(...), force=)` or `output_file(ours=, force=)`.
"""

import glob
import os
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from casa.errors import InputError

_READ_BYTES = 1 << 20


class InTheWay(InputError):
    """Output would take the place of something that the rule protects."""

    def __init__(self, path: object) -> None:
        super().__init__(path)  # So that it survives the trip from a worker process.

    def __str__(self) -> str:
        return (
            f"{self.args[0]} is in the way, and casa cannot show that this command wrote it from "
            "the same input. Move it, choose another output, or overwrite it with --force."
        )


@dataclass(frozen=True, slots=True)
class Mark:
    """Who wrote a file. `recording` holds digests, any one of which identifies the recording."""

    command: str
    recording: tuple[str, ...] = ()

    def may_replace(self, earlier: "Mark") -> bool:
        same_recording = not self.recording or bool({*self.recording} & {*earlier.recording})
        return self.command == earlier.command and same_recording


def check_replaceable(path: Path, *, ours: bool, force: bool) -> None:
    """Refuse if something is at `path` that is not `ours` to replace."""
    if not (ours or force or not path.exists() or (path.is_file() and not path.stat().st_size)):
        raise InTheWay(path)


def protect_inputs(inputs: Iterable[object], doomed: Iterable[Path]) -> None:
    """Refuse if an input is, or is inside, one of `doomed`. Inputs that are no paths are safe."""
    doomed = [path for path in doomed if path.exists()]
    for source in inputs if doomed else ():
        if isinstance(source, str | os.PathLike) and (real := Path(source).resolve()).exists():
            for path in doomed:
                if any(path.samefile(place) for place in (real, *real.parents)):
                    raise InputError(
                        f"The output would overwrite the input {source}. Choose another place."
                    )


def inventory(folder: Path, names: Iterable[str] | None = None) -> dict[str, str]:
    """A checksum of each entry of a folder, or of those named. A subfolder is one entry."""
    names = os.listdir(folder) if names is None else names
    return {name: checksum(folder / name) for name in sorted(names)}


def unchanged(folder: Path, stored: Mapping[str, str]) -> list[str]:
    """The entries that are still as an `inventory` found them, as patterns for `replaces`."""
    present = [name for name in os.listdir(folder) if name in stored] if folder.is_dir() else []
    return [glob.escape(name) for name in present if checksum(folder / name) == stored[name]]


def checksum(path: Path) -> str:
    """The size and CRC-32 of a file, or of a folder's inventory; "" for anything else."""
    if path.is_symlink() or not path.exists():
        return ""
    if path.is_dir():
        entries = inventory(path)
        return f"{len(entries)}/{zlib.crc32(ascii(entries).encode()):08x}"
    crc = 0
    with path.open("rb") as file:
        while block := file.read(_READ_BYTES):
            crc = zlib.crc32(block, crc)
        return f"{file.tell()}:{crc:08x}"
