"""Time and peak memory of the commands that take a recording, at 3 s, 60 s and 30 min.

    python scripts/benchmarks/commands.py BINAURAL.wav MONAURAL.wav NOISE_CLIP.wav

Each file is repeated to length. Each time is also given as a multiple of real time.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from timing import time_and_memory

SECONDS = (3, 60, 1800)


def repeated(source: Path, seconds: int, target: Path) -> None:
    samples, rate = soundfile.read(source, dtype="float32", always_2d=True)
    with soundfile.SoundFile(target, "w", rate, samples.shape[1], "FLOAT") as file:
        for left in np.arange(seconds * rate, 0, -len(samples)):
            file.write(samples[:left])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("binaural", "monaural", "clip"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    commands = {
        "`separate`, two ears, no options": ["separate", "two.wav"],
        "`separate`, one microphone": [
            "separate",
            "one.wav",
            "--source",
            f"noise={args.clip.resolve()}",
        ],
        "`remix`": ["remix", "separated/two", "--gain", "voice_1=-6", "-o", "remix.wav"],
        "`source fit`": ["source", "fit", "one.wav", "-o", "model.h5"],
    }
    cells: dict[str, list[str]] = {name: [] for name in commands}
    for seconds in (SECONDS[0], *SECONDS):  # the first round compiles
        with tempfile.TemporaryDirectory() as folder:
            repeated(args.binaural, seconds, Path(folder, "two.wav"))
            repeated(args.monaural, seconds, Path(folder, "one.wav"))
            for name, words in commands.items():
                took, megabytes = time_and_memory([sys.executable, "-m", "casa", *words], folder)
                cells[name].append(f"{took:.1f} s ({seconds / took:.0f}x), {megabytes:.0f} MB")
    print(f"| Command | {' | '.join(f'{s} s' for s in SECONDS)} |\n|{'---|' * (len(SECONDS) + 1)}")
    for name, row in cells.items():
        print(f"| {name} | {' | '.join(row[1:])} |")


if __name__ == "__main__":
    main()
