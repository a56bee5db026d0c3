"""Finding scene folders, and reading what they hold."""

import json
import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from casa.audio.reading import load_audio
from casa.audio.samples import Samples
from casa.compare.digests import files_digest
from casa.errors import InputError
from casa.metrics.localisation import DirectionTrack
from casa.metrics.rttm import TURNS
from casa.scenes.folder import FORMAT_VERSION

MAX_MINUTES = 60
MAX_TALKERS = 16


@dataclass(frozen=True, slots=True, eq=False)
class StoredScene:
    """A scene's files and true directions. `clips` is empty unless every talker has one.

    `wearer` is the index of the talker who wears the microphones, and so has no direction.
    """

    folder: Path
    kind: str
    rate: int
    n_channels: int
    n_samples: int
    images: tuple[Path, ...]
    clips: tuple[Path, ...]
    noise_clip: Path | None
    turns: Path | None
    head: Path | None
    tracks: tuple[DirectionTrack, ...]
    wearer: int | None
    digest: str

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def mix(self) -> Path:
        return self.folder / "mix.wav"

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_channels, self.n_samples

    def open_mixture(self, scratch: Path) -> Samples:
        """If it is long, it is spooled in the folder `scratch`."""
        return load_audio(self.mix, scratch=scratch).samples

    def open_images(self, scratch: Path) -> list[Samples]:
        return [load_audio(path, scratch=scratch).samples for path in self.images]


def in_natural_order(path: Path) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    return [int(s) if i % 2 else s for i, s in enumerate(re.split(r"([0-9]+)", path.name))]


def find_scenes(folder: Path) -> list[Path]:
    """The folder itself if it is a scene, or else the scenes directly inside it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a scene, or a folder of scenes.")
    inside = [path for path in folder.iterdir() if path.is_dir() and path.name[0] != "."]
    found = [folder] if _is_scene(folder) else [path for path in inside if _is_scene(path)]
    if not found:
        raise InputError(f"{folder} holds no scene: a folder with mix.wav and image_1.wav.")
    return sorted(found, key=in_natural_order)


def open_scene(folder: Path) -> StoredScene:
    """Check a scene's headers and truth.json, and fingerprint all that a result depends on."""
    mix, images = folder / "mix.wav", _images(folder)
    rate, n_channels, n_samples = layout = _layout(mix)
    if not 1 <= len(images) <= MAX_TALKERS:
        raise InputError(f"{folder} has {len(images)} image_<k>.wav; give 1 to {MAX_TALKERS}.")
    if n_samples > MAX_MINUTES * 60 * rate:
        raise InputError(f"{mix} is longer than the limit of {MAX_MINUTES} minutes for a scene.")
    for image in images:
        if (found := _layout(image)) != layout:
            raise InputError(
                f"{image} has (rate, channels, samples) {found}, but mix.wav has {layout}."
            )
    clips = [folder / image.name.replace("image", "clip") for image in images]
    clips = clips if all(clip.exists() for clip in clips) else []
    noise_clip, turns, truth = folder / "noise_clip.wav", folder / TURNS, folder / "truth.json"
    kind, head, tracks, wearer = _read_truth(truth, len(images))
    files = [mix, *images, *clips, noise_clip, turns, truth, *([head] if head else [])]
    return StoredScene(
        folder=folder,
        kind=kind,
        rate=rate,
        n_channels=n_channels,
        n_samples=n_samples,
        images=tuple(images),
        clips=tuple(clips),
        noise_clip=noise_clip if noise_clip.exists() else None,
        turns=turns if turns.exists() else None,
        head=head,
        tracks=tracks,
        wearer=wearer,
        digest=files_digest(files),
    )


def _is_scene(folder: Path) -> bool:
    return (folder / "mix.wav").exists() or bool(_images(folder))


def _images(folder: Path) -> list[Path]:
    paths = (path for path in folder.iterdir() if re.fullmatch(r"image_[0-9]+\.wav", path.name))
    return sorted(paths, key=in_natural_order)


def _layout(path: Path) -> tuple[int, int, int]:
    audio = load_audio(path)
    return audio.rate, audio.samples.n_channels, audio.samples.n_samples


def _read_truth(
    path: Path, n_talkers: int
) -> tuple[str, Path | None, tuple[DirectionTrack, ...], int | None]:
    if not path.exists():
        return "", None, (), None
    try:
        truth = json.loads(path.read_bytes())
        if truth.get("format_version", 1) > FORMAT_VERSION:
            raise ValueError("a newer casa wrote it")
        head = _find_head(path.parent, truth["head"]) if truth.get("head") else None
        tracks = _tracks(truth, n_talkers) if truth.get("azimuth") else ()
        if (wearer := truth.get("wearer")) not in (None, *range(1, n_talkers + 1)):
            raise ValueError(f"wearer must be the number of a talker, from 1 to {n_talkers}")
        return str(truth.get("kind") or ""), head, tracks, wearer and int(wearer) - 1
    except KeyError as error:
        raise InputError(f"{path} has azimuth but lacks {error}.") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} cannot be used: {error}.") from error


def _find_head(folder: Path, name: str) -> Path:
    """A head that is not where the truth says is expected in the scene's folder."""
    return folder / name if (folder / name).exists() else folder / PureWindowsPath(name).name


def _tracks(truth: dict[str, Any], n_talkers: int) -> tuple[DirectionTrack, ...]:
    time_s = np.array(truth["time_s"], float)
    angles = np.array([truth["azimuth"], truth["elevation"]], float)
    if time_s.ndim != 1 or angles.shape != (2, n_talkers, len(time_s)) or not len(time_s):
        raise ValueError(f"azimuth and elevation need {n_talkers} row(s) as long as time_s")
    if not (
        np.isfinite(angles).all() and np.isfinite(time_s).all() and (np.diff(time_s) > 0).all()
    ):
        raise ValueError("times and angles must be finite, and time_s must rise")
    return tuple(DirectionTrack(time_s, *pair) for pair in zip(*angles, strict=True))
