"""Remixing a finished separation."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import overload

import numpy as np
from numpy.typing import NDArray

from casa.audio.origin import Origin, origin_of
from casa.audio.samples import spans
from casa.audio.writing import open_wav
from casa.errors import InputError
from casa.separation.estimate_file import read_record
from casa.separation.result import Separation, StoredStems, laid_out
from casa.separation.stem_readers import HeldStems, StemReader, open_stems, stem_path
from casa.synthesis.gains import audible, check_gains, mix
from casa.synthesis.peaks import Peaks

FilePath = str | PathLike[str]
Result = Separation | FilePath


@overload
def remix(result: Result, gains: Mapping[str, float]) -> NDArray[np.float32]: ...
@overload
def remix(
    result: Result, gains: Mapping[str, float], output: FilePath, *, force: bool = False
) -> None: ...


def remix(
    result: Result,
    gains: Mapping[str, float],
    output: FilePath | None = None,
    *,
    force: bool = False,
) -> NDArray[np.float32] | None:
    """Add up the stems of a `Separation` or a result folder, each changed by its gain in dB.

    A stem without a gain stays as it is, and -inf mutes. The remix is written to `output`, a WAV
    file, in bounded memory; without one it is returned, laid out as the stems are. If it exceeds
    full scale its samples are kept as they are, and a warning says by how much. It takes `force` to
    replace a file that is not an earlier remix of the same recording.
    """
    opened: AbstractContextManager[StemReader]
    if isinstance(result, Separation):
        names, origin, layout = list(result.stems), result.origin, result.layout
        folder = result.stems.folder if isinstance(result.stems, StoredStems) else None
    else:
        record = read_record(folder := Path(result))
        names, origin, layout = record.stems, record.origin, None
    gains, label = check_gains(gains, names), str(folder or "the recording")
    if folder is not None:
        opened = open_stems(folder, _needed_stems(folder, names, gains))
    elif isinstance(result, Separation):
        opened = nullcontext(HeldStems(result.stems, result.rate))
    with opened as stems:
        if output is None:
            return laid_out(mix_in_memory(stems, gains, label), layout)
        _protect_recording(output, origin)
        inputs = [stem_path(folder, name) for name in names] if folder else []
        mix_to_file(stems, gains, label, output, origin, inputs, force=force)
    return None


def mix_in_memory(stems: StemReader, gains: Mapping[str, float], label: str) -> NDArray[np.float32]:
    """The remix, (n_channels, n_samples). `label` names the recording in a warning."""
    mixed = np.empty(stems.shape[1:], np.float32)
    for start, block in _mixed_blocks(stems, gains, label):
        mixed[:, start : start + block.shape[1]] = block
    return mixed


def mix_to_file(
    stems: StemReader,
    gains: Mapping[str, float],
    label: str,
    output: FilePath,
    origin: Origin,
    inputs: Iterable[Path] = (),
    *,
    force: bool = False,
) -> None:
    """Like `mix_in_memory`, but into a WAV file that is marked as a remix of `origin`."""
    mark = origin.mark("casa remix")
    rate, n_channels, n_samples = stems.shape
    with open_wav(output, rate, n_channels, n_samples, inputs, mark=mark, force=force) as writer:
        for start, block in _mixed_blocks(stems, gains, label):
            writer.write(start, block)


def _mixed_blocks(
    stems: StemReader, gains: Mapping[str, float], label: str
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Every remix is made here, whether it is asked for with the separation or later."""
    peaks = Peaks()
    for start, stop in spans(0, stems.shape[2]):
        block = mix(stems.read(start, stop), gains)
        peaks.add({"The remix": block})
        yield start, block
    peaks.warn(label, "lower every gain")


def _needed_stems(folder: Path, names: list[str], gains: Mapping[str, float]) -> list[str]:
    """A muted stem may have been deleted. If all are muted, one still has to give the length."""
    heard, present = audible(names, gains), [n for n in names if stem_path(folder, n).exists()]
    for name in heard:
        if name not in present:
            raise InputError(
                f"{stem_path(folder, name)} is missing. Restore or mute it: --gain {name}=-inf."
            )
    return heard or present[:1] or names


def _protect_recording(output: FilePath, origin: Origin) -> None:
    if origin.content and origin_of(output).content == origin.content:
        raise InputError(
            f"The remix would overwrite {output}, the recording that was separated. "
            "Choose another name."
        )
