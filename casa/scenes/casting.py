"""What each source of a scene plays, and when."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from casa.audio.samples import Samples, spans
from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.scenes.conversation import SHORTEST_TURN_S, Habits, Participant, Script, converse
from casa.scenes.mixing import Source
from casa.scenes.sounds import Edited, Excerpt, make_noise, read_sound
from casa.scenes.source_spec import SourceSpec
from casa.scenes.spec import Spec

_SHORTEST_S = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """A source's files, or its colour of noise, with its numbers drawn.

    `reserved_s` at the start of the files serve as somebody's clip, and are never played.
    """

    spec: SourceSpec
    sounds: tuple[Path | str, ...]
    reserved_s: float
    level_db: float
    start_s: float
    stop_s: float
    skip_s: float
    speed: float

    @property
    def label(self) -> str:
        table = self.spec.table
        return f"{table.file}: {table.prefix}{self.spec.sound_key}: {self.sounds[0]}"


def pick_sounds(spec: Spec, rng: np.random.Generator) -> list[tuple[Path | str, ...]]:
    """A sound for each source: another speaker's if there is one, or else at least another file.

    In a conversation a talker gets all the files of that speaker.
    """
    sources = spec.sources
    picked: dict[int, Path | str] = {}
    for index in sorted(range(len(sources)), key=lambda index: len(sources[index].sounds)):
        speakers = set(map(_speaker, picked.values()))
        unused = [sound for sound in sources[index].sounds if sound not in picked.values()]
        choice = [sound for sound in unused if _speaker(sound) not in speakers] or unused
        choice = choice or list(sources[index].sounds)
        picked[index] = choice[rng.integers(len(choice))]
    return [
        tuple(sound for sound in source.sounds if _speaker(sound) == _speaker(picked[index]))
        if spec.habits and source is not spec.noise
        else (picked[index],)
        for index, source in enumerate(sources)
    ]


def draw_part(
    spec: SourceSpec,
    sounds: tuple[Path | str, ...],
    reserved_s: float,
    duration_s: float,
    rng: np.random.Generator,
) -> Part:
    level_db, start_s, stop_s, skip_s = (
        number.draw(rng) for number in (spec.level_db, spec.start_s, spec.stop_s, spec.skip_s)
    )
    start_s, stop_s = round(start_s * RATE) / RATE, min(stop_s, duration_s)
    if stop_s - start_s < _SHORTEST_S:
        raise spec.table.mistake("start_s", f"{start_s:g} leaves no time before {stop_s:g} s")
    speed = spec.speed.draw(rng.spawn(1)[0])
    return Part(spec, sounds, reserved_s, level_db, start_s, stop_s, skip_s, speed)


def play_once(part: Part, rng: np.random.Generator, scratch: Path | None) -> Source:
    """A source that plays its sound straight through."""
    if isinstance(colour := part.sounds[0], str):
        n_clip = round(part.spec.clip_s * RATE)
        clip: Samples | None = make_noise(colour, max(n_clip, 1), rng)
        played = make_noise(colour, round((part.stop_s - part.start_s) * RATE), rng)
        clip = clip if n_clip else None
    else:
        played, clip = _read(part, scratch)
    return Source(played, part.level_db, None, part.start_s, clip, part.label)


def hold_conversation(
    parts: Sequence[Part], habits: Habits, rng: np.random.Generator, scratch: Path | None
) -> tuple[list[Source], list[tuple[float, int]]]:
    """Talkers who take turns, and when each turn begins and whose it is."""
    speech, clips = zip(*(_read(part, scratch) for part in parts), strict=True)
    people = [
        Participant(Script(own, rng), _stays_s(part), part.spec.talkativeness.draw(rng))
        for part, own in zip(parts, speech, strict=True)
    ]
    turns, sources = converse(people, habits, rng), []
    for part, person, clip in zip(parts, people, clips, strict=True):
        if not person.excerpts:
            raise part.spec.table.mistake(
                part.spec.sound_key,
                "this talker never gets a turn. Give more time with duration_s, start_s, stop_s "
                "or away_s, or shorten turn_s in [conversation]",
            )
        start = person.excerpts[0].start
        excerpts = [Excerpt(e.start - start, e.first, e.length, e.gain) for e in person.excerpts]
        sound, n_playing = Edited(person.script.loop, excerpts), sum(e.length for e in excerpts)
        sources.append(
            Source(sound, part.level_db, None, start / RATE, clip, part.label, None, n_playing)
        )
    return sources, turns


def _stays_s(part: Part) -> list[tuple[float, float]]:
    edges = np.clip([0, *np.ravel(part.spec.away_s), np.inf], part.start_s, part.stop_s)
    return [(a, b) for a, b in edges.reshape(-1, 2).tolist() if b - a >= SHORTEST_TURN_S]


def _read(part: Part, scratch: Path | None) -> tuple[Samples, Samples | None]:
    """What may be played of a part's files, and its clip."""
    spec, name = part.spec, part.sounds[0]
    first, n_clip = round((part.reserved_s + part.skip_s) * RATE), round(spec.clip_s * RATE)
    length = round((part.stop_s - part.start_s) * RATE)
    try:
        sound = read_sound(map(Path, part.sounds), first + length, part.speed, scratch)
    except InputError as error:
        raise spec.table.mistake(spec.sound_key, str(error)) from error
    if sound.n_samples - first < _SHORTEST_S * RATE:
        raise spec.table.mistake(
            "skip_s" if part.skip_s else "clip_s",
            f"{name} ends within the {part.reserved_s:g} s of clip and {part.skip_s:g} s skipped",
        )
    if n_clip and not any(sound.read(*span).any() for span in spans(0, n_clip)):
        raise spec.table.mistake("clip_s", f"the first {spec.clip_s:g} s of {name} are silent")
    clip = Edited(sound, [Excerpt(0, 0, n_clip)], fade=False) if n_clip else None
    return Edited(sound, [Excerpt(0, first, sound.n_samples - first)]), clip


def _speaker(sound: Path | str) -> str:
    """Corpora begin a file's name with its speaker: 1089-134686-0000.flac, p225_001.wav."""
    return re.split(r"[-_]", Path(sound).stem)[0]
