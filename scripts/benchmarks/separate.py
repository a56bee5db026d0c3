"""Time `casa separate` beside pyroomacoustics' ILRMA, on 3 s and 60 s of each scene.

    python scripts/benchmarks/separate.py FREE_FIELD_SCENE ROOM_SCENE

A scene is repeated to fill the time, so its two talkers should stand still. casa gets the head
that truth.json names, if any. ILRMA (1024 points, 75% overlap, 50 iterations) is timed from array
to arrays, as is casa's Python API; the command is a whole process with its default outputs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import casa
from casa.compare.peers import separate_blindly
from casa.metrics.sdr import si_sdr_gains_db


def looped_scene(folder, seconds):
    """The mixture, the images, their rate, and the head's path or None."""
    mix, rate = casa.read_audio(folder / "mix.wav")
    images = np.stack([casa.read_audio(path)[0] for path in sorted(folder.glob("image_*.wav"))])
    loop = np.arange(round(seconds * rate)) % mix.shape[1]
    head = json.loads((folder / "truth.json").read_text()).get("head")
    return mix[:, loop], images[..., loop], rate, head and folder / head


def separate_command(recording, n_voices, head):
    output = recording.parent / "out"
    options = ["--voices", str(n_voices), *(["--hrtf", head] if head else [])]
    return [sys.executable, "-m", "casa", "separate", recording, "-o", output, *options]


def fastest(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def measure(folder, seconds, repeats, scratch):
    mix, images, rate, head = looped_scene(folder, seconds)
    casa.write_audio(scratch / "mix.wav", mix, rate)
    command = separate_command(scratch / "mix.wav", len(images), head)
    process = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    api = partial(casa.separate, mix, rate=rate, voices=len(images), hrtf=head)
    ilrma = partial(separate_blindly, "ilrma", 1024 / rate, mix, rate, len(images))

    api_s, result = fastest(api, repeats + 1)  # The first call may import and compile.
    process_s, _ = fastest(process, repeats)
    ilrma_s, stems = fastest(ilrma, repeats)
    gains = [np.mean(si_sdr_gains_db(found, images, mix)) for found in (result.voices, stems)]
    print(
        f"| {folder.name} | {'yes' if head else 'no'} | {seconds:g} | {ilrma_s:.2f} "
        f"| {process_s:.2f} ({process_s / ilrma_s:.2f}) | {api_s:.2f} ({api_s / ilrma_s:.2f}) "
        f"| {gains[0]:.1f} | {gains[1]:.1f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--seconds", nargs="+", type=float, default=[3, 60])
    parser.add_argument("--repeats", type=int, default=2, help="the fastest counts")
    args = parser.parse_args()
    print(
        "| Scene | Head | Audio, s | ILRMA, s | Command, s (ratio) | Python, s (ratio) "
        "| casa's gain, dB | ILRMA's gain, dB |\n" + "|---" * 8 + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for folder in args.scenes:
            for seconds in args.seconds:
                measure(folder, seconds, args.repeats, Path(scratch))


if __name__ == "__main__":
    main()
