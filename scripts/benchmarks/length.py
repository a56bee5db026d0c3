"""Time, peak memory and steadiness of `casa separate` as recordings get longer.

    python scripts/benchmarks/length.py SCENE --minutes 3 30
    python scripts/benchmarks/length.py SCENE --minutes 120 --rate 48000    # 20 GB of scratch space

The scene is repeated, so at each seam its talkers jump back to where they began. Every repeat is
scored with the stems that the talkers had in the first: a swap or a seam shows as a poor worst
repeat. Other options go to casa. Run `casa demo` first, so that compiling is not counted.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
from timing import time_and_memory

from casa.audio.writing import open_wav
from casa.metrics.sdr import match_stems, si_sdr_db


def read_at(path, rate):
    return soxr.resample(*soundfile.read(path, dtype="float32", always_2d=True), rate).T


def gain_of_each_repeat(folder, mix, images):
    readers = [
        soundfile.blocks(p, mix.shape[1], always_2d=True) for p in folder.glob("voice_*.wav")
    ]
    before, order = np.mean([si_sdr_db(mix, image) for image in images]), None
    for blocks in zip(*readers, strict=True):
        stems = [block.T for block in blocks]
        order = match_stems(stems, images) if order is None else order
        yield np.mean([si_sdr_db(stems[k], i) for k, i in zip(order, images, strict=True)]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scene", type=Path)
    parser.add_argument("--minutes", nargs="+", type=float, default=[3, 30])
    parser.add_argument("--rate", type=int, default=16000)
    args, options = parser.parse_known_args()
    mix = read_at(args.scene / "mix.wav", args.rate)
    images = [read_at(path, args.rate) for path in sorted(args.scene.glob("image_*.wav"))]

    print("| Minutes | Rate, Hz | Time, s | Peak memory, MB | Mean gain, dB | Worst repeat, dB |")
    print("|---" * 6 + "|")
    for minutes in args.minutes:
        repeats = round(minutes * 60 * args.rate / mix.shape[1])
        with tempfile.TemporaryDirectory() as scratch:
            recording = Path(scratch, "long.wav")
            with open_wav(recording, args.rate, len(mix), repeats * mix.shape[1]) as writer:
                for repeat in range(repeats):
                    writer.write(repeat * mix.shape[1], mix)
            command = [sys.executable, "-m", "casa", "separate", recording, "-o", scratch]
            seconds, megabytes = time_and_memory([*command, *options])
            gains = list(gain_of_each_repeat(Path(scratch, "long"), mix, images))
        print(
            f"| {minutes:g} | {args.rate} | {seconds:.1f} | {megabytes:.0f} "
            f"| {np.mean(gains):.1f} | {min(gains):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
