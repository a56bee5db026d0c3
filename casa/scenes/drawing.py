"""One scene from a description, with every random choice made."""

import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

import hrtf
from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.scenes.mixing import Scene, Source, mix_scene
from casa.scenes.sounds import make_noise, read_sound
from casa.scenes.spaces import FreeField, Route, Space, unmeasured
from casa.scenes.spec import MAX_SECONDS, SourceSpec, Spec

_SHORTEST_S = 0.1
_FADE_SAMPLES = RATE // 100
_ATTEMPTS = 2000
_CHECKS = 200  # moments along a route


def draw_scene(spec: Spec, seed: int, index: int) -> Scene:
    """Scene `index` of a set. It does not depend on how many others there are."""
    picks, placing, hiss, *rngs = np.random.default_rng([seed, index]).spawn(3 + len(spec.sources))
    setting = spec.settings[index % len(spec.settings)]
    sounds = _pick_sounds(spec.sources, picks)
    # Whatever serves as anybody's clip is kept out of everybody's part of the scene.
    reserved_s = {
        sound: max(s.clip_s for s, used in zip(spec.sources, sounds, strict=True) if used == sound)
        for sound in sounds
    }
    duration_s = spec.duration_s or MAX_SECONDS
    sources = [
        _cut(talker, sound, reserved_s[sound], duration_s, rng)
        for talker, sound, rng in zip(spec.talkers, sounds, rngs, strict=False)
    ]
    duration_s = spec.duration_s or max(map(_stop_s, sources))
    if spec.noise is not None:
        sources.append(_cut(spec.noise, sounds[-1], reserved_s[sounds[-1]], duration_s, rngs[-1]))
    routes = _draw_routes(spec, setting.space, sources, duration_s, placing)
    sources = [replace(source, route=route) for source, route in zip(sources, routes, strict=True)]
    talkers, noise = sources[: len(spec.talkers)], sources[-1] if spec.noise else None
    scene = mix_scene(
        setting.space,
        talkers,
        round(duration_s * RATE),
        noise=noise,
        sensor_noise_db=spec.sensor_noise_db,
        seed=int(hiss.integers(2**32)),
    )
    free_field = isinstance(setting.space, FreeField)
    facts = {
        "kind": spec.name,
        "seed": seed,
        "head": str(setting.path.resolve()) if setting.path and free_field else None,
        "responses": setting.path.name if setting.path else "builtin" if free_field else None,
        "talkers": [
            _facts("speech", sound, talker) | {"stop_s": round(_stop_s(talker), 4)}
            for sound, talker in zip(sounds, talkers, strict=False)
        ],
        "noise": noise and _facts("sound", sounds[-1], noise),
    }
    return replace(scene, truth=scene.truth | facts)


def _stop_s(talker: Source) -> float:
    return talker.start_s + len(talker.sound) / RATE


def _facts(key: str, sound: Path | str, source: Source) -> dict[str, Any]:
    return {key: Path(sound).name, "level_db": round(source.level_db, 2), "start_s": source.start_s}


def _pick_sounds(sources: tuple[SourceSpec, ...], rng: np.random.Generator) -> list[Path | str]:
    """A sound for each source: another speaker's if there is one, or else at least another file."""
    picked: dict[int, Path | str] = {}
    for index in sorted(range(len(sources)), key=lambda index: len(sources[index].sounds)):
        speakers = set(map(_speaker, picked.values()))
        unused = [sound for sound in sources[index].sounds if sound not in picked.values()]
        choice = [sound for sound in unused if _speaker(sound) not in speakers] or unused
        choice = choice or list(sources[index].sounds)
        picked[index] = choice[rng.integers(len(choice))]
    return [picked[index] for index in range(len(sources))]


def _speaker(sound: Path | str) -> str:
    """Corpora begin a file's name with its speaker: 1089-134686-0000.flac, p225_001.wav."""
    return re.split(r"[-_]", Path(sound).stem)[0]


def _cut(
    spec: SourceSpec,
    sound: Path | str,
    reserved_s: float,
    duration_s: float,
    rng: np.random.Generator,
) -> Source:
    """The part of a sound that the scene plays, and its clip."""
    level_db, start_s, stop_s, skip_s = (
        number.draw(rng) for number in (spec.level_db, spec.start_s, spec.stop_s, spec.skip_s)
    )
    start_s, stop_s = round(start_s * RATE) / RATE, min(stop_s, duration_s)
    if stop_s - start_s < _SHORTEST_S:
        raise spec.table.mistake("start_s", f"{start_s:g} leaves no time before {stop_s:g} s")
    first, n_clip = round((reserved_s + skip_s) * RATE), round(spec.clip_s * RATE)
    length = round((stop_s - start_s) * RATE)
    if isinstance(sound, str):
        clip, played = make_noise(sound, max(n_clip, 1), rng), make_noise(sound, length, rng)
    else:
        try:
            clip, played = read_sound(sound, (0, n_clip), (first, first + length))
        except InputError as error:
            raise spec.table.mistake(spec.sound_key, str(error)) from error
        if len(played) < _SHORTEST_S * RATE:
            raise spec.table.mistake(
                "skip_s" if skip_s else "clip_s",
                f"{sound} ends within the {reserved_s:g} s of clip and {skip_s:g} s skipped",
            )
        ramp = np.linspace(0, 1, _FADE_SAMPLES, dtype=np.float32)  # against a click at each cut
        played[: len(ramp)] *= ramp
        played[-len(ramp) :] *= ramp[::-1]
    if n_clip and not clip.any():
        raise spec.table.mistake("clip_s", f"the first {spec.clip_s:g} s of {sound} are silent")
    label = f"{spec.table.file}: {spec.table.prefix}{spec.sound_key}: {sound}"
    return Source(played, level_db, None, start_s, clip if n_clip else None, label)


def _draw_routes(
    spec: Spec, space: Space, sources: list[Source], duration_s: float, rng: np.random.Generator
) -> list[Route | None]:
    """Routes that keep the talkers as far apart as was asked."""
    if space.mesh is None:
        return [None] * len(sources)
    time_s = np.linspace(0, duration_s, _CHECKS)
    stops_s = [*map(_stop_s, sources[: len(spec.talkers)]), duration_s]
    for _ in range(_ATTEMPTS):
        routes = [
            _draw_route(described, source.start_s, stop_s, rng) if described.azimuth_deg else None
            for described, source, stop_s in zip(spec.sources, sources, stops_s, strict=False)
        ]
        places = [space.place(r).vectors(time_s) for r in routes[: len(spec.talkers)] if r]
        gaps = (hrtf.angle_between_deg(*pair).min() for pair in combinations(places, 2))
        if min(gaps, default=180) >= spec.min_separation_deg - 1e-6:
            break
    else:
        raise spec.table.mistake(
            "min_separation_deg", f"the talkers cannot be kept {spec.min_separation_deg:g} apart"
        )
    for described, route in zip(spec.sources, routes, strict=True):
        if route is not None:
            _require_measured(described, space, route, np.union1d(time_s, route.time_s))
    return routes


def _draw_route(spec: SourceSpec, start_s: float, stop_s: float, rng: np.random.Generator) -> Route:
    azimuth, elevation, time_s = (
        [number.draw(rng) for number in numbers]
        for numbers in (spec.azimuth_deg, spec.elevation_deg, spec.time_s)
    )
    count = max(len(azimuth), len(elevation), len(time_s))
    if np.any(np.diff(time_s) <= 0):
        raise spec.table.mistake("time_s", "each time must be later than the one before")
    return Route(
        time_s or np.linspace(start_s, stop_s, count).tolist(),
        azimuth * (count // len(azimuth)),
        elevation * (count // len(elevation)) if elevation else [0.0] * count,
    )


def _require_measured(spec: SourceSpec, space: Space, route: Route, time_s: np.ndarray) -> None:
    azimuth, elevation = route.at(time_s)
    outside = np.flatnonzero(unmeasured(space, hrtf.unit_vectors(azimuth, elevation)))
    if len(outside):
        azimuth, elevation = azimuth[outside[0]], elevation[outside[0]]
        level_too = unmeasured(space, hrtf.unit_vectors([azimuth], 0))[0]
        raise spec.table.mistake(
            "azimuth_deg" if level_too else "elevation_deg",
            f"the head or room was not measured around azimuth {azimuth:.0f} "
            f"(positive is left), elevation {elevation:.0f}",
        )
