"""Folders of stems: voice_<k>.wav, perhaps with tracks.csv and seconds.txt."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import ArrayLike

from casa.audio.reading import read_audio, time_is_first
from casa.audio.samples import padded_slice
from casa.compare.scenes import Samples, in_natural_order
from casa.errors import InputError
from casa.metrics.localisation import TrueTrack
from casa.separation import tracks_file

TRACKS, SECONDS = tracks_file.FILE_NAME, "seconds.txt"
_ENDINGS = {".wav", ".flac", ".aif", ".aiff", ".ogg", ".mp3"}
_NOT_TALKERS = {"mix", "mixture", "remix", "background", "noise"}
_LENGTH_SLACK_S = 0.5  # Frame-based programs pad or drop the end.


@dataclass(frozen=True, slots=True, eq=False)
class Stems:
    """Audio shaped like the mixture, in any order, and each one's track if there are any."""

    audio: Sequence[Samples]
    courses: Sequence[TrueTrack] = ()


def stem_files(folder: Path) -> list[Path]:
    """The voice_<k> files, or failing those all audio that is not named as something else."""
    paths = sorted(folder.iterdir(), key=in_natural_order) if folder.is_dir() else []
    audio = [path for path in paths if path.suffix.lower() in _ENDINGS and path.name[0] != "."]
    voices = [path for path in audio if path.name.lower().startswith("voice_")]
    return voices or [path for path in audio if path.stem.lower() not in _NOT_TALKERS]


def conform(stem: ArrayLike, shape: tuple[int, ...], rate: int, label: str) -> Samples:
    """A stem in the mixture's (n_channels, n_samples), or an error that says how it differs."""
    samples = np.asarray(stem, np.float32)
    samples = samples.T if time_is_first(samples.shape) else np.atleast_2d(samples)
    if (
        samples.shape[:-1] != shape[:-1]
        or abs(samples.shape[1] - shape[1]) > _LENGTH_SLACK_S * rate
    ):
        raise InputError(
            f"{label} has (channels, samples) {samples.shape}, but the mixture has {shape}."
        )
    if not np.isfinite(samples).all():
        raise InputError(f"{label} holds NaN or infinite samples.")
    return padded_slice(samples, 0, shape[1])


def read_stems(folder: Path, shape: tuple[int, ...], rate: int) -> Stems:
    """Read a folder's stems at the mixture's rate and shape."""
    if not (paths := stem_files(folder)):
        raise InputError(f"There are no stems in {folder}.")
    audio = []
    for path in paths:
        samples, own_rate = read_audio(path)
        audio.append(conform(resample(samples, own_rate, rate), shape, rate, str(path)))
    return Stems(audio, _read_courses(folder / TRACKS, len(audio)))


def resample(samples: Samples, rate: int, new_rate: int) -> Samples:
    """Of (n_channels, n_samples)."""
    return samples if rate == new_rate else soxr.resample(samples.T, rate, new_rate).T


def read_seconds(folder: Path) -> float | None:
    """The run time that a program noted beside its stems."""
    path = folder / SECONDS
    try:
        return float(path.read_text("utf-8-sig")) if path.exists() else None
    except ValueError:
        raise InputError(f"{path} must hold one number.") from None


def _read_courses(path: Path, n_stems: int) -> list[TrueTrack]:
    if not path.exists():
        return []
    moments = defaultdict(list)
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            for row in csv.DictReader(stream, skipinitialspace=True):
                values = (row[column] for column in ("time_s", "azimuth_deg", "elevation_deg"))
                moments[int(row["voice"])].append(tuple(map(float, values)))
    except (KeyError, ValueError, TypeError, csv.Error) as error:
        raise InputError(
            f"{path} needs numbers under time_s, voice, azimuth_deg and elevation_deg: {error}."
        ) from error
    if len(moments) != n_stems:
        raise InputError(f"{path} has {len(moments)} track(s) for {n_stems} stem(s).")
    return [TrueTrack(*np.array(sorted(moments[voice])).T) for voice in sorted(moments)]
