"""Cut a piece of 2 to 3 s, in which every talker speaks, from each still and room scene.

    python scripts/benchmarks/short_recordings.py SCENES OUT [--seed N]

The new scenes keep their names and their true directions, but do not name the head.
"""

import argparse
import json
import zlib
from pathlib import Path

import numpy as np
import soundfile

LENGTHS_S = (2.0, 2.5, 3.0)
STEP_S = 0.1
LEAST_SHARE = 0.4
"""Every talker speaks for at least this share of a piece."""


def choose_start(images, step, n_steps, rng):
    """The first step of a random piece in which everyone speaks, or None if there is none."""
    count = images.shape[1] // step
    power = (images[:, : count * step] ** 2).reshape(len(images), count, -1).mean(-1)
    speaking = power > 0.03 * power.mean(1, keepdims=True)
    share = np.lib.stride_tricks.sliding_window_view(speaking, n_steps, axis=1).mean(-1)
    starts = np.flatnonzero(share.min(0) >= LEAST_SHARE)
    return int(rng.choice(starts)) if len(starts) else None


def cut_truth(truth, start_s, length_s):
    times = np.arange(round(length_s / STEP_S) + 1) * STEP_S
    nearest = np.abs(np.array(truth["time_s"]) - start_s - times[:, None]).argmin(1)
    angles = {key: np.array(truth[key])[:, nearest].tolist() for key in ("azimuth", "elevation")}
    return {"kind": truth["kind"], "head": None, "time_s": times.round(3).tolist(), **angles}


def cut_scene(scene, out, seed):
    paths = sorted(scene.glob("image_*.wav"))
    if len(paths) < 2:
        return
    rng = np.random.default_rng([seed, zlib.crc32(scene.name.encode())])
    mixture, rate = soundfile.read(scene / "mix.wav")
    images = np.stack([soundfile.read(path)[0] for path in paths])
    length_s, step = rng.choice(LENGTHS_S), round(STEP_S * rate)
    n_steps = round(length_s / STEP_S)
    first = choose_start(images, step, n_steps, rng)
    if first is None:
        print(f"{scene.name}: no piece of {length_s} s has every talker")
        return
    out.mkdir(parents=True)
    piece = slice(first * step, (first + n_steps) * step)
    for name, audio in zip(["mix.wav", *(p.name for p in paths)], [mixture, *images], strict=True):
        soundfile.write(out / name, audio[piece], rate, subtype="FLOAT")
    truth = json.loads((scene / "truth.json").read_text())
    (out / "truth.json").write_text(json.dumps(cut_truth(truth, first * STEP_S, length_s)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists already")
    for scene in sorted(args.scenes.iterdir()):
        if scene.name.startswith(("still", "room")):
            cut_scene(scene, args.out / scene.name, args.seed)


if __name__ == "__main__":
    main()
