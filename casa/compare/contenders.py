"""The kinds of method that can be compared: what each is told, and how it is run."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import ArrayLike

import casa
from casa.audio.reading import read_audio
from casa.compare.digests import files_digest
from casa.compare.scenes import Samples, Scene
from casa.compare.stem_folders import SECONDS, TRACKS, resample, stem_files
from casa.estimate.types import Tracks
from casa.methods.registry import MethodEntry
from casa.metrics.seeding import global_seed
from casa.separation.options import MAX_VOICES

Told = dict[str, Any]
"""What a method is given beside the mixture, under the keys of `_WORDS`."""
Output = tuple[Sequence[ArrayLike], Tracks | None]

_ONE_UNKNOWN_VOICE = ("algonquin", "scale-sum")
"""Without clips these put all speech in one stem, which then stands for every talker."""
_WORDS = {
    "voices": "talkers",
    "head": "head",
    "noise_clip": "noise clip",
    "clips": "enrolment clips",
    "images": "true images",
}


class NotApplicable(Exception):
    """A method has no business with this scene, which is no fault."""


def in_words(told: Told) -> str:
    """For the tables."""
    return ", ".join(word for key, word in _WORDS.items() if key in told) or "nothing"


def _on_offer(scene: Scene, *wanted: str) -> Told:
    offer = {
        "voices": len(scene.images),
        "head": scene.head,
        "noise_clip": scene.noise_clip,
        "clips": scene.clips,
    }
    return {key: value for key, value in offer.items() if value and key in wanted}


@dataclass(frozen=True, eq=False)
class Contender(ABC):
    """A row of the tables. `digest` changes whenever the method's code does."""

    name: str
    digest: str

    def tell(self, scene: Scene) -> Told:
        """What the method is given on this scene. May raise `NotApplicable`."""
        return {}

    def scene_digest(self, scene: Scene) -> str:
        """Of anything outside the scene's folder that the result depends on."""
        return ""


@dataclass(frozen=True, eq=False)
class Mixture(Contender):
    """The unprocessed mixture, as every talker's stem."""


@dataclass(frozen=True, eq=False)
class Written(Contender):
    """Stems that another program wrote to `folder/<scene>/`."""

    folder: Path

    def scene_digest(self, scene: Scene) -> str:
        own = self.folder / scene.name
        return files_digest([*stem_files(own), own / TRACKS, own / SECONDS])


@dataclass(frozen=True, eq=False)
class Runnable(Contender):
    """A method that is run here. Only casa's own code is `trusted` not to end the process."""

    trusted: bool

    @abstractmethod
    def prepare(self, scene: Scene, told: Told, seed: int) -> Callable[[Samples], Output]:
        """The function from the mixture to its stems, which is what is timed."""


@dataclass(frozen=True, eq=False)
class Separator(Runnable):
    """A method behind `casa.separate`."""

    entry: MethodEntry
    with_head: bool = True

    def tell(self, scene: Scene) -> Told:
        if scene.n_channels > 2 or (self.entry.binaural and scene.n_channels == 1):
            raise NotApplicable(f"The scene has {scene.n_channels} channel(s).")
        if len(scene.images) > MAX_VOICES:
            raise NotApplicable(f"It takes at most {MAX_VOICES} talkers.")
        head = ["head"] if self.with_head else []
        if self.entry.name == "bootstrap":  # The 2003 filter has no model of a background.
            return _on_offer(scene, "voices", *head)
        if self.entry.name in _ONE_UNKNOWN_VOICE and len(scene.images) > 1 and not scene.clips:
            return _on_offer(scene, "noise_clip")
        if self.entry.binaural:
            return _on_offer(scene, "voices", "noise_clip", *head)
        return _on_offer(scene, "voices", "noise_clip", "clips", *([] if self.trusted else head))

    def prepare(self, scene: Scene, told: Told, seed: int) -> Callable[[Samples], Output]:
        enrolled = {f"talker{k}": clip for k, clip in enumerate(told.get("clips", ()), 1)}
        noise = {"noise": told["noise_clip"]} if "noise_clip" in told else {}
        separate = casa.separate

        def run(mixture: Samples) -> Output:
            result = separate(
                mixture,
                rate=scene.rate,
                method=self.entry,
                voices=0 if enrolled else told.get("voices", 1),
                hrtf=told.get("head"),
                sources=enrolled | noise,
                seed=seed,
            )
            stems = [result.stems[name] for name in enrolled] or result.voices
            return stems * (1 if "voices" in told else len(scene.images)), result.tracks

        return run


@dataclass(frozen=True, eq=False)
class Function(Runnable):
    """`function(mixture, rate, voices) -> stems`, which may name any of `EXTRAS` too."""

    function: Callable[..., Iterable[ArrayLike]]

    EXTRAS: ClassVar = ("head", "noise_clip", "clips", "seed")

    def tell(self, scene: Scene) -> Told:
        return _on_offer(scene, *self._parameters())

    def prepare(self, scene: Scene, told: Told, seed: int) -> Callable[[Samples], Output]:
        def read(path: Path) -> Samples:
            return resample(*read_audio(path), scene.rate)

        values = {
            "rate": scene.rate,
            "voices": told.get("voices"),
            "head": told.get("head"),
            "noise_clip": read(told["noise_clip"]) if "noise_clip" in told else None,
            "clips": [read(clip) for clip in told.get("clips", ())],
            "seed": seed,
        }
        roles = self._parameters()
        keywords = {name: values[role] for role, name in roles.items()}

        def run(mixture: Samples) -> Output:
            with global_seed(seed):
                return list(self.function(mixture, **keywords)), None

        return run

    def _parameters(self) -> dict[str, str]:
        """The function's own name for each thing that it takes after the mixture."""
        _, *parameters = inspect.signature(self.function).parameters.values()
        roles = {p.name: p.name for p in parameters if p.name in ("rate", "voices", *self.EXTRAS)}
        unnamed = [
            p.name
            for p in parameters
            if p.kind is p.POSITIONAL_OR_KEYWORD and p.default is p.empty and p.name not in roles
        ]
        free = [role for role in ("rate", "voices") if role not in roles]
        return roles | dict(zip(free, unnamed, strict=False))


@dataclass(frozen=True, eq=False)
class Peer(Function):
    """A blind separator. A `determined` one needs as many channels as talkers."""

    determined: bool

    def tell(self, scene: Scene) -> Told:
        n_talkers = len(scene.images)
        if min(scene.n_channels, n_talkers) < 2:
            raise NotApplicable("It needs at least two channels and two talkers.")
        if self.determined and n_talkers != scene.n_channels:
            raise NotApplicable("It needs as many channels as talkers.")
        return super().tell(scene)


@dataclass(frozen=True, eq=False)
class Oracle(Runnable):
    """The Wiener filter that knows the images."""

    def tell(self, scene: Scene) -> Told:
        return {"images": scene.images}

    def prepare(self, scene: Scene, told: Told, seed: int) -> Callable[[Samples], Output]:
        from casa.compare.peers import oracle_wiener

        images = scene.read_images()
        return lambda mix: (list(oracle_wiener(mix, scene.rate, images[..., : mix.shape[1]])), None)
