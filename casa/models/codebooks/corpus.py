"""The speech that a job is given: finding it, and analysing it once into a work folder."""

import hashlib
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casa.audio.decoding import open_decoder
from casa.audio.finding import sound_files
from casa.audio.reading import AudioLike, load_audio
from casa.audio.recording import Recording
from casa.compute import in_threads
from casa.errors import InputError
from casa.models.codebooks.band_power import band_power_blocks
from casa.parallel import map_unordered
from casa.progress import progress_bar
from codebook import Analysis

Speech = AudioLike | Iterable[AudioLike]
"""Files, folders of them, or arrays of samples."""

_CLIPS_AT_ONCE = 16

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, eq=False)
class Clip:
    """One file or array. `key` changes when its content does.

    `seconds` is what it claims. Unless that is `exact`, it may be longer.
    """

    source: Path | NDArray[np.generic]
    rate: int | None
    key: str
    seconds: float
    exact: bool


@dataclass(frozen=True, slots=True)
class Analysed:
    """A clip's frames, in dB, in a file of the work folder."""

    path: Path
    n_frames: int

    def read(self) -> NDArray[np.float32]:
        return np.load(self.path).astype(np.float32)  # type: ignore[no-any-return]


def find_sources(speech: Speech) -> list[Path | NDArray[np.generic]]:
    """Each file once, in an order that does not depend on how they were named, then the arrays."""
    given = [speech] if isinstance(speech, str | os.PathLike | np.ndarray) else list(speech)
    files: set[Path] = set()
    for path in (Path(item) for item in given if isinstance(item, str | os.PathLike)):
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        found = sound_files(path, deep=True) if path.is_dir() else [path]
        files.update(Path(os.path.realpath(file)) for file in found)
    arrays = [np.asarray(item) for item in given if not isinstance(item, str | os.PathLike)]
    return [*sorted(files), *arrays]


def open_clips(
    sources: list[Path | NDArray[np.generic]], rate: int | None, skipped: list[str]
) -> list[Clip]:
    """Look at every header. Why a file cannot be opened is logged, and added to `skipped`."""
    clips = []
    for source in sources:
        if not isinstance(source, Path):
            audio = load_audio(source, rate)
            key = fingerprint(source.tobytes(), source.shape, source.dtype, rate)
            clips.append(Clip(source, rate, key, audio.samples.n_samples / audio.rate, True))
            continue
        try:
            with open_decoder(source, str(source)) as decoder:
                status = source.stat()
                key = fingerprint(source, status.st_size, status.st_mtime_ns)
                clips.append(Clip(source, None, key, decoder.claimed_s, decoder.exact))
        except InputError as error:
            _skip(str(error), skipped)
    return clips


def fingerprint(*parts: object) -> str:
    digest = hashlib.blake2b(digest_size=12)
    for part in parts:
        digest.update(part if isinstance(part, bytes) else ascii(part).encode())
    return digest.hexdigest()


def analyse_clips(
    clips: list[Clip],
    analysis: Analysis,
    folder: Path,
    skipped: list[str],
    *,
    jobs: int,
    scheduler: str | None,
) -> list[Analysed]:
    """The frames of each usable clip, in order. Those already in `folder` are not made again."""
    # One process spreads a batch over its threads. Several need many batches to share out.
    alone = jobs == 1 and scheduler is None
    size = _CLIPS_AT_ONCE if alone else min(max(len(clips) // 32, 1), _CLIPS_AT_ONCE)
    longest_first = sorted(clips, key=lambda clip: -clip.seconds)
    batches = [longest_first[start : start + size] for start in range(0, len(clips), size)]
    work = partial(_analyse_batch, analysis, folder)
    done: dict[str, Analysed] = {}
    with progress_bar("Analysing", sum(clip.seconds for clip in clips)) as advance:
        for index, results in map_unordered(work, batches, jobs=jobs, scheduler=scheduler):
            for clip, result in zip(batches[index], results, strict=True):
                advance(clip.seconds)
                if isinstance(result, str):
                    _skip(result, skipped)
                else:
                    done[clip.key] = result
    return [done[clip.key] for clip in clips if clip.key in done]


def _skip(reason: str, skipped: list[str]) -> None:
    _log.warning("Skipped: %s", reason)
    skipped.append(reason)


def _analyse_batch(analysis: Analysis, folder: Path, clips: list[Clip]) -> list[Analysed | str]:
    return in_threads(partial(_analyse, analysis, folder), clips)


def _analyse(analysis: Analysis, folder: Path, clip: Clip) -> Analysed | str:
    path = folder / f"{fingerprint(clip.key, analysis)}.npy"
    try:
        return Analysed(path, len(np.load(path, mmap_mode="r")))
    except (OSError, ValueError, EOFError):
        pass
    try:
        frames = speech_frames(clip.source, analysis, clip.rate)
    except InputError as error:
        return str(error)
    unfinished = path.with_suffix(f".{os.urandom(4).hex()}.partial")
    with unfinished.open("wb") as stream:
        # Through `write`, a full disk raises an error that names its cause.
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "<f2", "fortran_order": False, "shape": frames.shape}
        )
        stream.write(frames.astype("<f2").tobytes())
    unfinished.replace(path)
    return Analysed(path, len(frames))


def speech_frames(
    source: AudioLike, analysis: Analysis, rate: int | None = None
) -> NDArray[np.float32]:
    """The loudest channel at unit speech power, in dB, (n_frames, n_bands)."""
    recording = Recording(load_audio(source, rate), trim=True, min_seconds=0.05)
    channels = np.concatenate(list(band_power_blocks(recording, analysis)), axis=1)
    power = channels[analysis.frame_power(channels).sum(axis=1).argmax()]
    return analysis.to_db(power / analysis.speech_power(power))
