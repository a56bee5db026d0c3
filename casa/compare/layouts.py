"""Where the files of scenes lie: in casa's own folders, or as public data sets have them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice, takewhile
from pathlib import Path

from casa.errors import InputError

_CLARITY_MIX = re.compile(r"(S[0-9]+)_mix(?:ed)?_CH1\.wav")
_DEEPEST_HINT, _MOST_HINTS = 5, 3


@dataclass(frozen=True, slots=True)
class SceneFiles:
    """`folder` holds the files, and with `own_folder` nothing of any other scene.

    `target` is the number of the only talker who counts, where the layout says so.
    """

    name: str
    folder: Path
    mix: Path
    images: tuple[Path, ...]
    kind: str = ""
    target: int | None = None
    own_folder: bool = False

    @classmethod
    def in_folder(cls, folder: Path) -> "SceneFiles":
        """casa's own layout."""
        images = (p for p in folder.iterdir() if re.fullmatch(r"image_[0-9]+\.wav", p.name))
        ordered = tuple(sorted(images, key=in_natural_order))
        return cls(folder.name, folder, folder / "mix.wav", ordered, own_folder=True)


def in_natural_order(path: Path) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    return [int(s) if i % 2 else s for i, s in enumerate(re.split(r"([0-9]+)", path.name))]


def find_scenes(folder: Path) -> list[SceneFiles]:
    """The scenes of a folder in any known layout."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a scene, or a folder of scenes.")
    if found := _scenes_in(folder):
        return found
    if below := [str(path) for path in islice(_sets_below(folder), _MOST_HINTS)]:
        raise InputError(
            f"{folder} holds no scene itself. Give one further in, such as {' or '.join(below)}."
        )
    raise InputError(
        f"{folder} holds no scene: a folder with mix.wav and image_1.wav, folders mix* and s1 "
        "side by side, or Clarity's S*_mix_CH1.wav."
    )


def _scenes_in(folder: Path) -> list[SceneFiles]:
    entries = _entries(folder)
    inside = [path for path in entries if path.is_dir()]
    return (
        _own([folder])
        or _by_source([folder])
        or _by_source(inside)
        or _clarity(entries)
        or _own(inside)
    )


def _entries(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if path.name[0] != "."), key=in_natural_order)


def _own(folders: list[Path]) -> list[SceneFiles]:
    scenes = map(SceneFiles.in_folder, folders)
    return [scene for scene in scenes if scene.images or scene.mix.exists()]


def _by_source(folders: list[Path]) -> list[SceneFiles]:
    """LibriMix, WHAM, WHAMR and WSJ0-2mix: files of one name in mix*, s1, s2 and so on."""
    mixes = {mix: own for mix in folders if mix.name.startswith("mix") and (own := _sources(mix))}
    return [
        SceneFiles(
            f"{mix.name}-{path.stem}" if len(mixes) > 1 else path.stem,
            mix.parent,
            path,
            tuple(source / path.name for source in sources),
            kind=mix.name,
        )
        for mix, sources in mixes.items()
        for path in _entries(mix)
        if path.suffix.lower() == ".wav"
    ]


def _sources(mix: Path) -> list[Path]:
    """The folders of the talkers as they are in this mixture. mix_single* has only the first."""
    room = next(filter(mix.name.endswith, ("_reverb", "_anechoic")), "")
    found = list(takewhile(Path.is_dir, (mix.with_name(f"s{k}{room}") for k in count(1))))
    return found[:1] if mix.name.startswith("mix_single") else found


def _clarity(entries: list[Path]) -> list[SceneFiles]:
    """The front microphones. The interferers are a second source, on which nobody is scored."""
    scenes = []
    for mix in entries:
        if match := _CLARITY_MIX.fullmatch(mix.name):
            target, rest = (
                mix.with_name(f"{match[1]}_{s}_CH1.wav") for s in ("target", "interferer")
            )
            images = (target, rest) if rest.exists() else (target,)
            scenes.append(SceneFiles(match[1], mix.parent, mix, images, target=1))
    return scenes


def _sets_below(folder: Path) -> Iterator[Path]:
    for place, inside, files in os.walk(folder):
        path = Path(place)
        inside[:] = sorted(name for name in inside if name[0] != ".")
        if any(map(_CLARITY_MIX.fullmatch, files)) or any(
            name.startswith("mix") and _sources(path / name) for name in inside
        ):
            inside.clear()
            yield path
        elif len(path.parts) - len(folder.parts) >= _DEEPEST_HINT:
            inside.clear()
