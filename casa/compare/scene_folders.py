"""Reading what a scene's files hold."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from casa.audio.reading import load_audio
from casa.audio.samples import Samples
from casa.compare.digests import digest, files_digest
from casa.compare.layouts import SceneFiles
from casa.compare.truth import Truth, target_index
from casa.errors import InputError
from casa.metrics.localisation import DirectionTrack
from casa.metrics.rttm import TURNS
from casa.scenes.folder import FORMAT_VERSION

MAX_MINUTES = 60
MAX_TALKERS = 16


@dataclass(frozen=True, slots=True, eq=False)
class StoredScene:
    """A scene's files and true directions. `clips` is empty unless every talker has one.

    `wearer` is the index of the talker who wears the microphones, and so has no direction, and
    `target` that of the only one who is scored. `channels` are those in use, counting from 1.
    """

    name: str
    folder: Path
    kind: str
    rate: int
    n_channels: int
    n_samples: int
    mix: Path
    images: tuple[Path, ...]
    channels: tuple[int, ...] | None
    digest: str
    target: int | None = None
    clips: tuple[Path, ...] = ()
    noise_clip: Path | None = None
    turns: Path | None = None
    head: Path | None = None
    tracks: tuple[DirectionTrack, ...] = ()
    wearer: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_channels, self.n_samples

    def open_mixture(self, scratch: Path) -> Samples:
        """If it is long, it is spooled in the folder `scratch`."""
        return load_audio(self.mix, channels=self.channels, scratch=scratch).samples

    def open_images(self, scratch: Path) -> list[Samples]:
        return [load_audio(p, channels=self.channels, scratch=scratch).samples for p in self.images]

    def open_truth(self, scratch: Path) -> Truth:
        sounds = self.open_mixture(scratch), self.open_images(scratch)
        labels = [str(path) for path in self.images]
        return Truth(self.rate, *sounds, labels, self.target, self.tracks, self.wearer, self.turns)


def open_scene(
    files: SceneFiles | Path, *, target: int | None = None, channels: Sequence[int] | None = None
) -> StoredScene:
    """Check a scene's sound and truth.json, and fingerprint all that a method's stems depend on."""
    files = SceneFiles.in_folder(files) if isinstance(files, Path) else files
    mix, images, chosen = files.mix, files.images, None if channels is None else tuple(channels)
    rate, n_channels, n_samples = layout = _layout(mix, chosen)
    if not 1 <= len(images) <= MAX_TALKERS:
        raise InputError(
            f"{files.folder} has the sound of {len(images)} talkers, such as image_<k>.wav; "
            f"give 1 to {MAX_TALKERS}."
        )
    if n_samples > MAX_MINUTES * 60 * rate:
        raise InputError(f"{mix} is longer than the limit of {MAX_MINUTES} minutes for a scene.")
    for image in images:
        if (found := _layout(image, chosen)) != layout:
            raise InputError(
                f"{image} has (rate, channels, samples) {found}, but the mixture has {layout}."
            )
    scene = StoredScene(
        name=files.name,
        folder=files.folder,
        kind=files.kind,
        rate=rate,
        n_channels=n_channels,
        n_samples=n_samples,
        mix=mix,
        images=images,
        channels=chosen,
        digest="",
        target=target_index(files.target if target is None else target, len(images), mix),
    )
    scene, extras = _with_extras(scene) if files.own_folder else (scene, [])
    content = files_digest([mix, *images, *extras])
    return replace(scene, digest=digest(content, chosen) if chosen else content)


def _with_extras(scene: StoredScene) -> tuple[StoredScene, list[Path]]:
    """With what else its folder holds, and the files that this depends on."""
    folder = scene.folder
    clips = [folder / image.name.replace("image", "clip") for image in scene.images]
    clips = clips if all(clip.exists() for clip in clips) else []
    noise_clip, turns, truth = folder / "noise_clip.wav", folder / TURNS, folder / "truth.json"
    kind, head, tracks, wearer = _read_truth(truth, len(scene.images))
    files = [*clips, noise_clip, turns, truth, *([head] if head else [])]
    return replace(
        scene,
        kind=kind,
        clips=tuple(clips),
        noise_clip=noise_clip if noise_clip.exists() else None,
        turns=turns if turns.exists() else None,
        head=head,
        tracks=tracks,
        wearer=wearer,
    ), files


def _layout(path: Path, channels: Sequence[int] | None) -> tuple[int, int, int]:
    audio = load_audio(path, channels=channels)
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
