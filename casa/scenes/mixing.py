"""Sources in a space, mixed into a scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from casa.audio.samples import ArraySamples, Samples, Spool, spans
from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.metrics.diarisation import Spans, spans_from_levels
from casa.metrics.products import step_energy
from casa.scenes.rendering import render_diffuse, render_source
from casa.scenes.sounds import Edited, Excerpt, Looped
from casa.scenes.spaces import Route, Sound, Space

TRUTH_STEP_S = 0.1
_TURN_STEP = RATE // 20


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """A talker or a noise.

    Attributes
    ----------
    sound
        One channel at the analysis rate: (n_samples,), or a store of any length.
    level_db
        Mean power at the microphones while it plays; 0 is a full-scale square wave.
    route
        None is from all round.
    clip
        More of the same sound, for enrolment.
    space
        How this source is heard, if not as the others are.
    n_playing
        How many samples it plays for, if it is silent between turns.
    """

    sound: Sound | Samples
    level_db: float
    route: Route | None = None
    start_s: float = 0.0
    clip: Samples | None = None
    label: str = "A source"
    space: Space | None = None
    n_playing: int | None = None

    @property
    def samples(self) -> Samples:
        return ArraySamples(self.sound[None]) if isinstance(self.sound, np.ndarray) else self.sound

    @property
    def stop_s(self) -> float:
        return self.start_s + self.samples.n_samples / RATE


@dataclass(frozen=True, slots=True, eq=False)
class Scene:
    """A scene's sounds at the analysis rate, by the names of their files, and its truth.

    Attributes
    ----------
    turns
        When each talker speaks.
    peak
        The highest sample of the mixture and the images.
    head_file
        The file of the head, which goes with the scene.
    """

    sounds: dict[str, Samples]
    turns: tuple[Spans, ...]
    truth: dict[str, Any]
    peak: float
    head_file: Path | None = None

    @property
    def mix(self) -> Sound:
        """All of it in memory, (n_channels, n_samples)."""
        return self._whole("mix")

    @property
    def images(self) -> tuple[Sound, ...]:
        """Each talker's, in memory."""
        return tuple(self._whole(f"image_{k + 1}") for k in range(len(self.turns)))

    def _whole(self, name: str) -> Sound:
        return self.sounds[name].read(0, self.sounds[name].n_samples)


def mix_scene(
    space: Space,
    talkers: Sequence[Source],
    n_samples: int,
    *,
    noise: Source | None = None,
    sensor_noise_db: float | None = None,
    seed: int = 0,
    scratch: Path | None = None,
) -> Scene:
    """Render each source and add them. The noise loops. Long sounds are spooled in `scratch`."""
    sounds: dict[str, Samples | None] = {}
    parts, turns = [], []
    for number, talker in enumerate(talkers, 1):
        image, sounds[f"clip_{number}"] = _render(space, talker, n_samples, scratch, loop=False)
        sounds[f"image_{number}"] = image
        parts.append(image)
        turns.append(_turns(talker, n_samples / RATE))
    if noise is not None:
        image, sounds["noise_clip"] = _render(space, noise, n_samples, scratch, loop=True)
        parts.append(image)
    mix, peak, rng = Spool(space.n_channels, scratch), 0.0, np.random.default_rng(seed)
    for span in spans(0, n_samples):
        blocks = [part.read(*span) for part in parts]
        total = sum(blocks[1:], blocks[0].copy())
        if sensor_noise_db is not None:
            hiss = rng.standard_normal(total.shape, np.float32)
            total += hiss * np.float32(10 ** (sensor_noise_db / 20))
        peak = max(peak, *(float(np.abs(b).max()) for b in (total, *blocks[: len(talkers)])))
        mix.append(total)
    present = {name: sound for name, sound in sounds.items() if sound is not None}
    return Scene({"mix": mix, **present}, tuple(turns), _truth(space, talkers, n_samples), peak)


def _render(
    space: Space, source: Source, n_samples: int, scratch: Path | None, *, loop: bool
) -> tuple[Samples, Samples | None]:
    """The source's image and its clip, which is heard from where the source starts."""
    space, sound, route, clip = source.space or space, source.samples, source.route, source.clip
    start = round(source.start_s * RATE)
    length = n_samples - start if loop else min(n_samples - start, sound.n_samples)
    if route is None:
        image = _placed(render_diffuse(space, sound, length, scratch), start, length)
        clip = clip and render_diffuse(space, clip, clip.n_samples, scratch)
    else:
        dry = _placed(Looped(sound) if loop else sound, start, length)
        image = render_source(space, dry, space.place(route), n_samples, scratch)
        first = space.place(route.held_at(source.start_s))
        clip = clip and render_source(space, clip, first, clip.n_samples, scratch)
    energy = _energy(image, start, start + length) / space.n_channels
    power = energy / (source.n_playing or length)
    if not power > 1e-12 * _energy(sound, 0, sound.n_samples) / sound.n_samples:
        raise InputError(f"{source.label} is silent in the part that the scene uses.")
    gain = 10 ** (source.level_db / 20) / power**0.5
    return _placed(image, 0, n_samples, gain), clip and _placed(clip, 0, clip.n_samples, gain)


def _placed(sound: Samples, start: int, length: int, gain: float = 1.0) -> Samples:
    return Edited(sound, [Excerpt(start, 0, length, gain)], fade=False)


def _energy(sound: Samples, start: int, stop: int) -> float:
    return float(sum(np.square(sound.read(*span)).sum(dtype=float) for span in spans(start, stop)))


def _turns(talker: Source, duration_s: float) -> Spans:
    (turns,) = spans_from_levels(step_energy(talker.samples, _TURN_STEP)[None], _TURN_STEP / RATE)
    turns = np.minimum(turns + talker.start_s, min(duration_s, talker.stop_s))
    return turns[turns[:, 1] > turns[:, 0]]


def _truth(space: Space, talkers: Sequence[Source], n_samples: int) -> dict[str, Any]:
    truth: dict[str, Any] = {"kind": "scene", "head": None}
    routes = [(t.space or space).place(t.route) for t in talkers if t.route is not None]
    if space.mesh is None or len(routes) < len(talkers):
        return truth
    time_s = np.arange(0, n_samples / RATE + TRUTH_STEP_S / 2, TRUTH_STEP_S)
    angles = np.round([route.at(time_s) for route in routes], 2) + 0.0
    return truth | {
        "time_s": time_s.round(3).tolist(),
        "azimuth": angles[:, 0].tolist(),
        "elevation": angles[:, 1].tolist(),
        "yaw": (routes[0].pose(time_s)[2].round(2) + 0.0).tolist(),
    }
