"""Time the bootstrap filter against real time, and against its weighting step in plain NumPy.

python scripts/benchmarks/bootstrap_speed.py ONE_TALKER_SCENE TWO_TALKER_SCENE
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import casa
from casa.audio.recording import open_recording
from casa.bootstrap.following import follow, voice_power
from casa.bootstrap.state_space import Model
from casa.models import codebooks

PARTICLES, NUMPY_PARTICLES, NUMPY_BANDS, FRAMES = 2_000_000, 200_000, 57, 80


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def head_of(scene):
    return scene / json.loads((scene / "truth.json").read_text())["head"]


def numpy_weighting_s(n_entries):
    """For each two-voice particle, with as many directions as a CIPIC head has."""
    random = np.random.default_rng(0)
    book = random.random((n_entries, NUMPY_BANDS), np.float32) + 1
    head = random.random((1250, 2, NUMPY_BANDS), np.float32) + 1
    entries, directions = (random.integers(len(t), size=(2, NUMPY_PARTICLES)) for t in (book, head))

    def weigh():
        at_ears = (book[entries][:, :, None] * head[directions]).sum(0)
        return ((np.log(at_ears) - head[0]) ** 2).sum((1, 2))

    return min(seconds(weigh) for _ in range(3)) / NUMPY_PARTICLES


def time_command(recording, head, voices, particles):
    with tempfile.TemporaryDirectory() as scratch:
        line = [sys.executable, "-m", "casa", "separate", recording, "-o", scratch, "--hrtf", head]
        line += ["--method", "bootstrap", "--voices", str(voices), "--particles", str(particles)]
        taken = seconds(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL))
    return taken, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("one", type=Path)
    parser.add_argument("two", type=Path)
    args = parser.parse_args()
    mix, rate = casa.read_audio(args.two / "mix.wav")
    with tempfile.TemporaryDirectory() as scratch:
        short = Path(scratch, "short.wav")
        casa.write_audio(short, mix[:, rate : rate * 3 // 2], rate)
        for voices in (1, 2):  # Compiles.
            time_command(short, head_of(args.two), voices, 100)
        taken, peak_gb = time_command(short, head_of(args.two), 2, PARTICLES)
    print(f"Command, 0.5 s, two voices, {PARTICLES:,} particles: {taken:.1f} s, {peak_gb:.2f} GB")

    path, head = args.one / "mix.wav", head_of(args.one)
    mix, rate = casa.read_audio(path)
    command_s, _ = time_command(path, head, 1, 70_000)
    python_s = seconds(lambda: casa.separate(path, voices=1, hrtf=head, method="bootstrap"))
    print(
        f"One voice, 70,000 particles, {mix.shape[1] / rate:g} s: "
        f"command {command_s:.1f} s, Python {python_s:.1f} s"
    )

    model = Model.of(codebooks.load(), casa.load_head(head_of(args.two)))
    signal = open_recording(args.two / "mix.wav")
    unit = voice_power(signal, model, 2)
    reports = follow(signal, model, n_voices=2, n_particles=PARTICLES, unit=unit)
    frame_s = seconds(lambda: [next(reports) for _ in range(FRAMES)]) / FRAMES
    numpy_s = numpy_weighting_s(model.book.n_entries) * PARTICLES
    print(
        f"Two voices, {PARTICLES:,} particles: {frame_s * 1000:.0f} ms a whole frame, "
        f"{numpy_s / frame_s:.1f} times faster than NumPy's weighting ({numpy_s * 1000:.0f} ms)"
    )


if __name__ == "__main__":
    main()
