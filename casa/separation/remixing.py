"""Remixing a finished separation."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
from casa.separation.stem_readers import HeldStems, StemFiles, open_stems, stem_path
from casa.synthesis.gains import Mixer, check_gains

COMMAND = "casa remix"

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
    if isinstance(result, Separation):
        folder = result.stems.folder if isinstance(result.stems, StoredStems) else None
        names, origin = list(result.stems), result.origin
    else:
        record = read_record(folder := Path(result))
        names, origin = record.stems, record.origin
    mixer, mixed = Mixer(check_gains(gains, names)), None
    with _open(result, folder, names, mixer) as stems:
        rate, n_channels, n_samples = stems.shape
        blocks = ((span[0], mixer.mix(stems.read(*span))) for span in spans(0, n_samples))
        if output is None:
            layout = result.layout if isinstance(result, Separation) else None
            mixed = laid_out(np.concatenate([block for _, block in blocks], axis=1), layout)
        else:
            _protect_recording(output, origin)
            inputs = [stem_path(folder, name) for name in names] if folder else []
            mark = origin.mark(COMMAND)
            with open_wav(
                output, rate, n_channels, n_samples, inputs, mark=mark, force=force
            ) as writer:
                for start, block in blocks:
                    writer.write(start, block)
    mixer.warn_of_clipping(str(folder or "the recording"))
    return mixed


@contextmanager
def _open(
    result: Result, folder: Path | None, names: list[str], mixer: Mixer
) -> Iterator[HeldStems | StemFiles]:
    if folder is None:
        assert isinstance(result, Separation)
        yield HeldStems(result.stems, result.rate)
        return
    # A muted stem may have been deleted. If all are muted, one still has to give the length.
    present = [name for name in names if stem_path(folder, name).exists()]
    with open_stems(folder, mixer.audible(names) or present[:1] or names) as stems:
        yield stems


def _protect_recording(output: FilePath, origin: Origin) -> None:
    if origin.content and origin_of(output).content == origin.content:
        raise InputError(
            f"The remix would overwrite {output}, the recording that was separated. "
            "Choose another name."
        )
