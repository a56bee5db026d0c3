"""How often `smc` counts right, how honest its spreads are, and what a noise clip adds.

    python scripts/benchmarks/tracker_quality.py SCENES

SCENES holds scene folders with mix.wav, image_<k>.wav and truth.json. The tracker is not told the
number of talkers. Spreads and activity are scored in the scenes that it counted right.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import soundfile

import casa
import hrtf
from casa.metrics.sdr import match_stems, si_sdr_gains_db


def read(scene: Path) -> tuple[np.ndarray, list[np.ndarray], dict]:
    files = (scene / "mix.wav", *sorted(scene.glob("image_*.wav")))
    mixture, *images = (soundfile.read(file)[0].T for file in files)
    return mixture, images, json.loads((scene / "truth.json").read_text())


def honesty(result: casa.Separation, images: list[np.ndarray], truth: dict) -> np.ndarray:
    """The shares of speech within the two spreads, and of moments with the right activity."""
    tracks, rows, time_s = (
        result.tracks,
        match_stems(result.voices, images),
        np.array(truth["time_s"]),
    )
    at = np.ix_(rows, np.abs(tracks.time_s[:, None] - time_s).argmin(0))
    energy = np.square(images).sum(1).cumsum(1)
    edges = np.clip(
        (time_s + np.array([[-0.05], [0.05]])) * result.rate, 0, energy.shape[1] - 1
    ).astype(int)
    power = energy[:, edges[1]] - energy[:, edges[0]]
    speaking = power > 0.03 * power.mean(1, keepdims=True)
    azimuth = (
        np.abs(hrtf.wrap_deg(tracks.azimuth_deg[at] - truth["azimuth"]))
        <= tracks.azimuth_spread_deg[at]
    )
    elevation = (
        np.abs(tracks.elevation_deg[at] - truth["elevation"]) <= tracks.elevation_spread_deg[at]
    )
    right = (tracks.activity[at] > 0.5) == speaking
    return np.array([azimuth[speaking].mean(), elevation[speaking].mean(), right.mean()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path)
    scenes = [s for s in sorted(parser.parse_args().scenes.iterdir()) if "azimuth" in read(s)[2]]
    for own in (True, False):
        scores, missed, clips = [], [], []
        for scene in scenes:
            mixture, images, truth = read(scene)
            if own and not truth["head"]:
                continue
            options = {"recording": scene / "mix.wav", "hrtf": truth["head"] if own else None}
            result = casa.separate(**options)
            if len(result.voices) != len(images):
                missed.append(f"{scene.name}: {len(result.voices)}")
                continue
            scores.append(honesty(result, images, truth))
            if (scene / "noise_clip.wav").exists():
                told = casa.separate(
                    **options, voices=len(images), sources={"noise": scene / "noise_clip.wav"}
                )
                clips.append(
                    [np.mean(si_sdr_gains_db(r.voices, images, mixture)) for r in (result, told)]
                )
        azimuth, elevation, activity = np.mean(scores, axis=0)
        print(
            f"{'With' if own else 'Without'} the head: "
            f"counted right in {len(scores)} of {len(scores) + len(missed)} {missed}"
        )
        print(
            f"  within the spread: azimuth {azimuth:.0%}, elevation {elevation:.0%}; "
            f"activity right {activity:.0%}"
        )
        if clips:
            print(
                "  gain without and with the noise clip: {:.1f} and {:.1f} dB".format(
                    *np.mean(clips, 0)
                )
            )


if __name__ == "__main__":
    main()
