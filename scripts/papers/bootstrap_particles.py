"""The bootstrap filter's direction errors against the number of particles.

    python scripts/papers/bootstrap_particles.py SCENE... [--particles N...] [--correlation R]

Scenes are folders with mix.wav and a truth.json that names the head. Every frame counts, pauses
included, and voices are matched to talkers once for the whole scene.
"""

import argparse
import json
from itertools import permutations
from pathlib import Path

import numpy as np

import casa
from casa.audio.recording import open_recording
from casa.bootstrap.following import follow, stacked, voice_power
from casa.bootstrap.state_space import EAR_CORRELATION, Model
from casa.models import codebooks
from hrtf import wrap_deg


def errors(scene, book, counts, correlation, seconds):
    """For each count: the mean azimuth and elevation errors, and how often the spread covers."""
    truth = json.loads((scene / "truth.json").read_text())
    mix, rate = casa.read_audio(scene / "mix.wav")
    signal = open_recording(mix[:, : round(seconds * rate)], rate)
    model = Model.of(book, casa.load_head(scene / truth["head"]), ear_correlation=correlation)
    voices = len(truth["azimuth"])
    unit = voice_power(signal, model, voices)
    for count in counts:
        found = stacked(follow(signal, model, n_voices=voices, n_particles=count, unit=unit))
        time_s = np.arange(found.power.shape[1]) * book.analysis.hop / book.analysis.rate
        true = [
            [np.interp(time_s, truth["time_s"], row) for row in truth[key]]
            for key in ("azimuth", "elevation")
        ]
        orders = [
            np.moveaxis(found.angles_deg[list(o)], -1, 0) for o in permutations(range(voices))
        ]
        angles = min(orders, key=lambda each: np.abs(wrap_deg(each[0] - true[0])).mean())
        error = np.abs(wrap_deg(angles[:2] - true))
        yield error[0].mean(), error[1].mean(), np.mean(error[0] <= angles[2])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--particles", nargs="+", type=int, default=[100, 1000, 10_000, 70_000])
    parser.add_argument("--correlation", type=float, default=EAR_CORRELATION)
    parser.add_argument("--seconds", type=float, default=10, help="of each scene")
    args = parser.parse_args()
    book = codebooks.load()
    table = [
        list(errors(s, book, args.particles, args.correlation, args.seconds)) for s in args.scenes
    ]
    print("| Particles | Azimuth | Worst scene | Elevation | Inside the 90% spread |")
    print("|---" * 5 + "|")
    for count, rows in zip(args.particles, np.swapaxes(table, 0, 1), strict=True):
        (azimuth, elevation, inside), worst = rows.mean(axis=0), rows[:, 0].max()
        print(f"| {count:,} | {azimuth:.1f} | {worst:.1f} | {elevation:.1f} | {inside:.0%} |")


if __name__ == "__main__":
    main()
