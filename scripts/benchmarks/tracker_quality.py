"""How often `smc` counts right, how honest its spreads and activity are, and what a clip adds.

    python scripts/benchmarks/tracker_quality.py SCENES

SCENES holds scene folders with mix.wav, image_<k>.wav and truth.json. The tracker is not told the
number of talkers. Spreads and activity are scored in the scenes that it counted right. The true
turns are those of turns.rttm, or else follow from the images' levels. Short pauses count as speech.
"""

import argparse
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

import casa
import hrtf
from casa.audio.reading import read_audio
from casa.audio.samples import ArraySamples
from casa.estimate.types import Tracks
from casa.metrics.activity import speaking_at
from casa.metrics.diarisation import Spans, spans_from_levels
from casa.metrics.products import STEP_S, step_energy
from casa.metrics.rttm import TURNS, read_rttm
from casa.metrics.sdr import match_stems, si_sdr_gains_db

EDGES = np.array([0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1])


def read_truth(scene: Path) -> dict[str, Any]:
    return json.loads((scene / "truth.json").read_text())


def true_turns(scene: Path, images: Sequence[np.ndarray], rate: int) -> list[Spans]:
    names = [f"talker_{number}" for number in range(1, len(images) + 1)]
    if (scene / TURNS).exists() and set(turns := read_rttm(scene / TURNS)) == set(names):
        return [turns[name] for name in names]
    energy = [step_energy(ArraySamples(image), round(STEP_S * rate)) for image in images]
    return spans_from_levels(np.array(energy), STEP_S)


def within_spreads(
    tracks: Tracks, rows: list[int], images: Sequence[np.ndarray], rate: int, truth: dict[str, Any]
) -> list[float]:
    """The shares of speech whose true azimuth and elevation lie within the stated spreads."""
    time_s = np.array(truth["time_s"])
    at = np.ix_(rows, np.searchsorted((tracks.time_s[1:] + tracks.time_s[:-1]) / 2, time_s))
    speaking = np.array([speaking_at(image, rate, time_s, STEP_S) for image in images])
    azimuth = np.abs(hrtf.wrap_deg(tracks.azimuth_deg[at] - truth["azimuth"]))
    elevation = np.abs(tracks.elevation_deg[at] - truth["elevation"])
    return [
        (azimuth <= tracks.azimuth_spread_deg[at])[speaking].mean(),
        (elevation <= tracks.elevation_spread_deg[at])[speaking].mean(),
    ]


def print_calibration(predicted: np.ndarray, observed: np.ndarray) -> None:
    """For each range of `activity`, its mean and how often the talker did speak."""
    bins, error = np.digitize(predicted, EDGES[1:-1]), 0.0
    print("\n| Activity | Share of frames | Predicted | Observed |\n|---|---|---|---|")
    for index in np.unique(bins):
        inside = bins == index
        share, mean, true = inside.mean(), predicted[inside].mean(), observed[inside].mean()
        error += share * abs(mean - true)
        print(
            f"| {EDGES[index]:g} to {EDGES[index + 1]:g} | {share:.1%} | {mean:.3f} | {true:.3f} |"
        )
    print(
        f"\nActivity is right in {np.mean((predicted > 0.5) == observed):.1%} of frames. "
        f"Calibration error {error:.3f}, Brier score {np.mean((predicted - observed) ** 2):.3f}.\n"
    )


def report(scenes: Sequence[Path], *, own_head: bool) -> None:
    spreads, activities, missed, clips = [], [], [], []
    for scene in scenes:
        (mixture, rate), truth = read_audio(scene / "mix.wav"), read_truth(scene)
        images = [read_audio(file)[0] for file in sorted(scene.glob("image_*.wav"))]
        head = scene / truth["head"] if own_head else None
        result = casa.separate(scene / "mix.wav", hrtf=head)
        if (tracks := result.tracks) is None or len(result.voices) != len(images):
            missed.append(f"{scene.name}: {len(result.voices)}")
            continue
        rows = match_stems(result.voices, images)
        if "azimuth" in truth and "elevation" in truth:
            spreads.append(within_spreads(tracks, rows, images, rate, truth))
        for row, turns in zip(rows, true_turns(scene, images, rate), strict=True):
            speaking = np.searchsorted(turns.ravel(), tracks.time_s) % 2
            activities.append([tracks.activity[row], speaking])
        if (clip := scene / "noise_clip.wav").exists():
            told = casa.separate(
                scene / "mix.wav", hrtf=head, voices=len(images), sources={"noise": clip}
            )
            clips.append(
                [np.mean(si_sdr_gains_db(r.voices, images, mixture)) for r in (result, told)]
            )
    print(
        f"{'With' if own_head else 'Without'} the head: "
        f"counted right in {len(scenes) - len(missed)} of {len(scenes)} {missed}"
    )
    if spreads:
        print("  within the spread: azimuth {:.0%}, elevation {:.0%}".format(*np.mean(spreads, 0)))
    if clips:
        print(
            "  gain without and with the noise clip: {:.1f} and {:.1f} dB".format(
                *np.mean(clips, 0)
            )
        )
    if activities:
        print_calibration(*np.hstack(activities))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path)
    folder = parser.parse_args().scenes
    logging.getLogger("casa").setLevel(logging.ERROR)
    mixes = sorted(folder.glob("*/mix.wav"))
    scenes = [mix.parent for mix in mixes if soundfile.info(mix).channels == 2]
    if not scenes:
        parser.error(f"{folder} holds no two-ear scenes")
    if with_head := [scene for scene in scenes if read_truth(scene).get("head")]:
        report(with_head, own_head=True)
    report(scenes, own_head=False)


if __name__ == "__main__":
    main()
