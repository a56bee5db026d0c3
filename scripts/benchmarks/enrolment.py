"""How often a 5 s clip names the right talker, and how often an absent person's stem stays silent.

    python scripts/benchmarks/enrolment.py SPEECH [--heads HEAD.sofa...] [--scenes N] [--talkers N]

SPEECH holds audio files whose names begin with the speaker, as in 1089-134686-0000.flac, two or
more for each. One file of each speaker is kept for clips, which are heard in another room and with
a random colouring. The others make conversations in noisy rooms, with a listener who turns.

Each person is enrolled alone: in turn everybody in the conversation, and as many who are not. Only
the tracker's first pass runs. A stem counts as the person whose turns hold most of its speech.
"""

import argparse
import json
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soxr
from scipy.signal import fftconvolve

import casa
import hrtf
from casa.audio.reading import read_audio
from casa.audio.recording import open_recording
from casa.estimate.signal import overlapping_blocks
from casa.filterbanks.protocol import RATE
from casa.methods import smc
from casa.methods.protocol import Settings
from casa.metrics.rttm import TURNS, read_rttm
from casa.scenes.shoebox import Shoebox
from casa.scenes.simulated_room import SimulatedRoom
from casa.scenes.spaces import FreeField, Route
from casa.tracker.configuration import Tracker
from casa.tracker.first_pass import STEP, find_talkers, join_blocks, listen_to_block
from casa.tracker.talkers.diarisation import Diarisation
from casa.tracker.talkers.enrolment import recognise
from casa.tracker.talkers.observations import talker_voices

CLIP_S, CLIP_SNR_DB, COLOURING_DB = 5, 30, 4
SURROUNDINGS = """
min_separation_deg = 25
[conversation]
turn_s = { min = 1.5, max = 7 }
[listener]
follow = { min = 0, max = 0.8 }
sway_deg = 3
[shoebox]
size_m = [{ min = 5, max = 8 }, { min = 4.5, max = 6 }, 2.8]
t60_s = { min = 0.2, max = 0.6 }
[noise]
sound = "pink"
level_db = { min = -52, max = -40 }
clip_s = 0
"""
TALKER = """
[[talker]]
speech = {files}
azimuth_deg = {{ min = -75, max = 75 }}
distance_m = {{ min = 0.9, max = 1.8 }}
"""


@dataclass(frozen=True, slots=True)
class Tally:
    """An outcome for each enrolment, and the log odds of each pair of a clip and a stem."""

    present: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    right_odds: list[float] = field(default_factory=list)
    wrong_odds: list[float] = field(default_factory=list)


def files_by_speaker(folder: Path) -> dict[str, list[Path]]:
    """Of the speakers who have two files or more."""
    found: dict[str, list[Path]] = {}
    for file in sorted(folder.resolve().rglob("*")):
        if file.suffix.lower() in (".wav", ".flac", ".ogg"):
            found.setdefault(re.split("[-_]", file.stem)[0], []).append(file)
    return {speaker: files for speaker, files in found.items() if len(files) > 1}


def record_clip(file: Path, rng: np.random.Generator) -> np.ndarray:
    """A part of the file at one microphone, in a room and with a colouring of its own."""
    samples, rate = read_audio(file)
    dry, head = soxr.resample(samples[0], rate, RATE), hrtf.builtin()
    start = rng.integers(max(len(dry) - CLIP_S * RATE, 0) + 1)
    size_m = rng.uniform([3.5, 3, 2.4], [7, 6, 3.2])
    box = Shoebox(tuple(size_m), rng.uniform(0.2, 0.6))
    room = SimulatedRoom(FreeField(head), head, box, 0.45 * size_m, rng.uniform(0.3, 1.2), rng)
    wet = room.render(dry[start : start + CLIP_S * RATE], Route.still(rng.uniform(-40, 40)))[0]
    octaves = np.log2(np.maximum(np.fft.rfftfreq(512, 1 / RATE), 62.5) / 62.5)
    gain_db = np.interp(octaves, np.arange(8), rng.normal(0, COLOURING_DB, 8))
    clip = fftconvolve(wet, np.fft.fftshift(np.fft.irfft(10 ** (gain_db / 20))), "same")
    clip = clip / clip.std() + rng.normal(0, 10 ** (-CLIP_SNR_DB / 20), len(clip))
    return (0.03 * clip).astype(np.float32)


def render_conversation(
    folder: Path, speech: Sequence[Sequence[Path]], head: Path | None, seconds: float, seed: int
) -> Path:
    """The folder of a scene with a talker for each list of files."""
    text = f"duration_s = {seconds}\n"
    text += f"head = {json.dumps(str(head.resolve()))}\n" if head else ""
    talkers = (TALKER.format(files=json.dumps([*map(str, files)])) for files in speech)
    (folder / "scene.toml").write_text(text + SURROUNDINGS + "".join(talkers))
    return casa.render_scenes(folder / "scene.toml", folder / "scene", seed=seed)[0]


def first_pass(tracker: Tracker, mix: Path) -> tuple[Diarisation, np.ndarray]:
    """The talkers, and the statistics of their voices."""
    signal = open_recording(mix)
    spans = overlapping_blocks(signal.n_samples, 16 * RATE, RATE)
    blocks = [listen_to_block(tracker, signal, a // STEP * STEP, b)[1] for a, b in spans]
    heard = join_blocks(blocks, [stop for _, stop in spans])
    found = find_talkers(tracker, heard, signal.n_samples, None)
    # A talker's activity is the mass of its peak. Between equal masses, the angle decides.
    equal = found.activity[:, heard.step] == np.minimum(heard.mass, 1)
    apart = np.where(equal, np.abs(found.lateral_deg[:, heard.step] - heard.lateral_deg), np.inf)
    owner = np.vstack([np.full(len(heard.step), 360), apart]).argmin(0) - 1
    return found, talker_voices(heard, owner, tracker.front_end.voice)


def speakers_of(found: Diarisation, scene: Path, speakers: Sequence[str]) -> list[str]:
    """For each stem, the speaker whose turns hold most of its speech."""
    turns = read_rttm(scene / TURNS)
    edges = (turns[f"talker_{number}"].ravel() for number in range(1, len(speakers) + 1))
    speaking = np.array([np.searchsorted(each, found.time_s) % 2 for each in edges])
    return [speakers[best] for best in (found.activity @ speaking.T).argmax(1)]


def try_person(
    tracker: Tracker, name: str, voices: np.ndarray, owners: Sequence[str], tally: Tally
) -> str:
    """What the person's stem is. The odds against each stem go into the tally."""
    if name not in tracker.people:
        return "taken for a noise"
    model, person = tracker.front_end.voice, tracker.people[name]
    for owner, voice in zip(owners, voices, strict=True):
        odds = tally.right_odds if owner == name else tally.wrong_odds
        odds.append(model.same_person(person, voice))
    row = recognise(model, {name: person}, voices).get(name)
    return "silent" if row is None else "that person" if owners[row] == name else "somebody else"


def print_tally(tally: Tally) -> None:
    for title, outcomes in (("Present", tally.present), ("Absent", tally.absent)):
        shares = (f"{kind} {n / len(outcomes):.0%}" for kind, n in Counter(outcomes).most_common())
        print(f"{title}, {len(outcomes)} clips. The stem is: {', '.join(shares)}")
    points = (0, 5, 25, 50, 75, 95, 100)
    print(f"\n| Log odds | Pairs | {' | '.join(f'{point}%' for point in points)} |")
    print(f"|{'---|' * (len(points) + 2)}")
    for title, odds in (("Right pairs", tally.right_odds), ("Wrong pairs", tally.wrong_odds)):
        if odds:
            cells = (f"{value:.1f}" for value in np.percentile(odds, points))
            print(f"| {title} | {len(odds)} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--heads", type=Path, nargs="+", default=[None], help="default: built in")
    parser.add_argument("--scenes", type=int, default=20)
    parser.add_argument("--talkers", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=45)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.getLogger("casa").setLevel(logging.ERROR)
    files = files_by_speaker(args.speech)
    if min(args.scenes, args.talkers) < 1:
        parser.error("give at least one scene and one talker")
    if len(files) <= args.talkers:
        parser.error(f"{args.speech} needs {args.talkers + 1} speakers with two files each")

    tally, tracker = Tally(), smc.tracker_for(Settings(), RATE / 2)
    for index in range(args.scenes):
        rng = np.random.default_rng([args.seed, index])
        speakers = rng.permutation(list(files))[: 2 * args.talkers].tolist()
        kept = {name: files[name][rng.integers(len(files[name]))] for name in speakers}
        clips = {name: open_recording(record_clip(kept[name], rng), RATE) for name in speakers}
        enrolled = smc.tracker_for(Settings(sources=clips), RATE / 2)
        present, head = speakers[: args.talkers], args.heads[index % len(args.heads)]
        speech = [[file for file in files[name] if file != kept[name]] for name in present]
        with TemporaryDirectory() as folder:
            seed = int(rng.integers(2**32))
            scene = render_conversation(Path(folder), speech, head, args.seconds, seed)
            found, voices = first_pass(tracker, scene / "mix.wav")
            owners = speakers_of(found, scene, present)
        for name in speakers:
            outcome = try_person(enrolled, name, voices, owners, tally)
            (tally.present if name in present else tally.absent).append(outcome)
    print_tally(tally)


if __name__ == "__main__":
    main()
