"""Remixing a finished separation."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import overload

import numpy as np
import soundfile
from numpy.typing import NDArray

from casa.audio.reading import open_sound_file
from casa.audio.samples import spans
from casa.audio.writing import open_wav, write_audio
from casa.errors import InputError
from casa.separation.estimate_file import origin_of, read_record
from casa.separation.result import Separation, stem_path
from casa.synthesis.gains import Mixer, check_gains

Result = Separation | str | PathLike[str]


@overload
def remix(result: Result, gains: Mapping[str, float]) -> NDArray[np.float32]: ...
@overload
def remix(result: Result, gains: Mapping[str, float], output: str | PathLike[str]) -> None: ...


def remix(
    result: Result, gains: Mapping[str, float], output: str | PathLike[str] | None = None
) -> NDArray[np.float32] | None:
    """Add up the stems of a `Separation` or a result folder, each changed by its gain in dB.

    A stem without a gain stays as it is, and -inf mutes. The remix is written to `output`, a WAV
    file, in bounded memory; without one it is returned, laid out as the stems are. If it exceeds
    full scale its samples are kept as they are, and a warning says by how much.
    """
    if not isinstance(result, Separation):
        return _remix_folder(Path(result), gains, output)
    if result.folder is not None and output is not None:
        return _remix_folder(result.folder, gains, output)
    mixer = Mixer(check_gains(gains, result.stems))
    mixed = mixer.mix(dict(result.stems))
    mixer.warn_of_clipping("the recording")
    if output is None:
        return mixed
    write_audio(output, mixed, result.rate)
    return None


def _remix_folder(
    folder: Path, gains: Mapping[str, float], output: str | PathLike[str] | None
) -> NDArray[np.float32] | None:
    record = read_record(folder)
    if (
        output is not None
        and Path(output).is_file()
        and origin_of(output).content == record.origin.content
    ):
        raise InputError(f"The remix would overwrite {output}, the recording that was separated.")
    paths = {name: stem_path(folder, name) for name in record.stems}
    mixer, mixed = Mixer(check_gains(gains, paths)), None
    with ExitStack() as stack:
        files = {name: stack.enter_context(open_sound_file(path)) for name, path in paths.items()}
        shapes = {(file.samplerate, file.channels, file.frames) for file in files.values()}
        if len(shapes) > 1:
            raise InputError(
                f"The stems in {folder} differ in rate, channels or length: one was cut or edited."
            )
        rate, n_channels, n_samples = shapes.pop()
        blocks = _mixed_blocks(files, mixer, n_samples)
        if output is None:
            mixed = np.concatenate([block for _, block in blocks], axis=1)
        else:
            with open_wav(output, rate, n_channels, n_samples, paths.values()) as writer:
                for start, block in blocks:
                    writer.write(start, block)
    mixer.warn_of_clipping(str(folder))
    return mixed


def _mixed_blocks(
    files: Mapping[str, soundfile.SoundFile], mixer: Mixer, n_samples: int
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    for start, stop in spans(0, n_samples):
        stems = {name: file.read(stop - start, "float32", True) for name, file in files.items()}
        yield start, mixer.mix(stems).T
