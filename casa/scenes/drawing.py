"""One scene from a description, with every random choice made."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from casa.filterbanks.protocol import RATE
from casa.scenes.casting import Part, draw_part, hold_conversation, pick_sounds, play_once
from casa.scenes.mixing import Scene, Source, mix_scene
from casa.scenes.seating import Layout, draw_layout, draw_yaw, seat
from casa.scenes.source_spec import MAX_SECONDS
from casa.scenes.spaces import FreeField
from casa.scenes.spec import Spec


def draw_scene(spec: Spec, seed: int, index: int, scratch: Path | None = None) -> Scene:
    """Scene `index` of a set. It does not depend on how many others there are."""
    root = np.random.default_rng([seed, index])
    picks, placing, hiss, *rngs = root.spawn(3 + len(spec.sources))
    talking, turning, reverberating = root.spawn(3)
    venue, sounds = spec.venues[index % len(spec.venues)], pick_sounds(spec, picks)

    def part_of(k: int, duration_s: float) -> Part:
        # Whatever serves as anybody's clip is kept out of everybody's part of the scene.
        users = (s for s, own in zip(spec.sources, sounds, strict=True) if own[0] == sounds[k][0])
        reserved_s = max(source.clip_s for source in users)
        return draw_part(spec.sources[k], sounds[k], reserved_s, duration_s, rngs[k])

    n_talkers = len(spec.talkers)
    parts = [part_of(k, spec.duration_s or MAX_SECONDS) for k in range(n_talkers)]
    if spec.habits is None:
        sources = [play_once(part, rng, scratch) for part, rng in zip(parts, rngs, strict=False)]
        turns = sorted((source.start_s, k) for k, source in enumerate(sources))
        spans_s = [(source.start_s, source.stop_s) for source in sources]
    else:
        sources, turns = hold_conversation(parts, spec.habits, talking, scratch)
        spans_s = [(part.start_s, part.stop_s) for part in parts]
    duration_s = spec.duration_s or max(stop_s for _, stop_s in spans_s)
    if spec.noise is not None:
        parts.append(part_of(n_talkers, duration_s))
        sources.append(play_once(parts[-1], rngs[-1], scratch))
        spans_s.append((sources[-1].start_s, duration_s))

    layout = draw_layout(spec, venue.space, spans_s, duration_s, placing)
    yaw = draw_yaw(spec, layout, turns, duration_s, turning)
    sources = [
        seat(part.spec, source, venue.space, layout, k, yaw, reverberating)
        for k, (part, source) in enumerate(zip(parts, sources, strict=True))
    ]
    scene = mix_scene(
        venue.space,
        sources[:n_talkers],
        round(duration_s * RATE),
        noise=sources[-1] if spec.noise else None,
        sensor_noise_db=spec.sensor_noise_db,
        seed=int(hiss.integers(2**32)),
        scratch=scratch,
    )
    free_field = isinstance(venue.space, FreeField)
    described = [
        _facts(*each, layout) for each in zip(parts, sources, layout.distances_m, strict=True)
    ]
    facts = {
        "kind": spec.name,
        "seed": seed,
        "responses": venue.path.name if venue.path else "builtin" if free_field else None,
        "shoebox": _room_facts(layout),
        "wearer": next((k for k, talker in enumerate(spec.talkers, 1) if talker.wearer), None),
        "talkers": described[:n_talkers],
        "noise": described[-1] if spec.noise else None,
    }
    return replace(scene, truth=scene.truth | facts, head_file=venue.path if free_field else None)


def _facts(part: Part, source: Source, distance_m: float, layout: Layout) -> dict[str, Any]:
    spec = part.spec
    facts = {
        spec.sound_key: Path(part.sounds[0]).name,
        "level_db": round(source.level_db, 2),
        "start_s": source.start_s,
    }
    if spec.sound_key == "speech":
        facts |= {"stop_s": round(source.stop_s, 4), "away_s": spec.away_s}
        facts |= {"speed": round(part.speed, 3)}
    if layout.room and spec.azimuth_deg:
        facts |= {"distance_m": round(distance_m, 3)}
    return facts


def _room_facts(layout: Layout) -> dict[str, Any] | None:
    if (room := layout.room) is None:
        return None
    values = {"size_m": room.size_m, "t60_s": room.t60_s, "brightness": room.brightness}
    values |= {"listener_m": layout.listener_m.tolist()}
    return {key: np.round(np.array(value), 3).tolist() for key, value in values.items()}
