"""Sources in a space, mixed into a scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.scenes.spaces import Route, Sound, Space, render_diffuse

_TRUTH_STEP_S = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """A talker or a noise.

    Attributes
    ----------
    sound : (n_samples,)
        At the analysis rate.
    level_db
        Mean power at the microphones while it plays; 0 is a full-scale square wave.
    route
        None is from all round.
    clip : (n_clip_samples,), optional
        More of the same sound, for enrolment.
    """

    sound: Sound
    level_db: float
    route: Route | None = None
    start_s: float = 0.0
    clip: Sound | None = None
    label: str = "A source"


@dataclass(frozen=True, slots=True, eq=False)
class Scene:
    """Audio as (n_channels, n_samples) at the analysis rate. `truth` goes into truth.json."""

    mix: Sound
    images: tuple[Sound, ...]
    clips: tuple[Sound | None, ...]
    noise_clip: Sound | None
    truth: dict[str, Any]


def mix_scene(
    space: Space,
    talkers: Sequence[Source],
    n_samples: int,
    *,
    noise: Source | None = None,
    sensor_noise_db: float | None = None,
    seed: int = 0,
) -> Scene:
    """Render each source and add them. A talker speaks once; the noise loops."""
    images, clips = zip(*(_render(space, talker, n_samples) for talker in talkers), strict=True)
    mix, noise_clip = sum(images[1:], images[0].copy()), None
    if noise is not None:
        noise_image, noise_clip = _render(space, noise, n_samples, loop=True)
        mix += noise_image
    if sensor_noise_db is not None:
        hiss = np.random.default_rng(seed).standard_normal(mix.shape, np.float32)
        mix += hiss * np.float32(10 ** (sensor_noise_db / 20))
    return Scene(mix, images, clips, noise_clip, _truth(space, talkers, n_samples))


def _render(
    space: Space, source: Source, n_samples: int, *, loop: bool = False
) -> tuple[Sound, Sound | None]:
    """The source's image and its clip, which is heard from where the source starts."""
    start = round(source.start_s * RATE)
    stop = n_samples if loop else min(n_samples, start + len(source.sound))
    if source.route is None:
        image = render_diffuse(space, source.sound, stop - start)
        image = np.pad(image, ((0, 0), (start, n_samples - stop)))
    else:
        sound = np.pad(np.resize(source.sound, stop - start), (start, n_samples - stop))
        image = space.render(sound, source.route)
    power = np.mean(np.square(image[:, start:stop]), dtype=float)
    if not power > 1e-12 * np.mean(np.square(source.sound), dtype=float):
        raise InputError(f"{source.label} is silent in the part that the scene uses.")
    gain = np.float32(10 ** (source.level_db / 20) / np.sqrt(power))
    if source.clip is None:
        return image * gain, None
    if source.route is None:
        return image * gain, render_diffuse(space, source.clip, len(source.clip)) * gain
    first = Route.still(*map(float, source.route.at(np.array(source.start_s))))
    return image * gain, space.render(source.clip, first) * gain


def _truth(space: Space, talkers: Sequence[Source], n_samples: int) -> dict[str, Any]:
    truth: dict[str, Any] = {"kind": "scene", "head": None}
    routes = [space.place(talker.route) for talker in talkers if talker.route is not None]
    if space.mesh is None or len(routes) < len(talkers):
        return truth
    time_s = np.arange(0, n_samples / RATE + _TRUTH_STEP_S / 2, _TRUTH_STEP_S)
    angles = np.round([route.at(time_s) for route in routes], 2) + 0.0
    return truth | {
        "time_s": time_s.round(3).tolist(),
        "azimuth": angles[:, 0].tolist(),
        "elevation": angles[:, 1].tolist(),
    }
