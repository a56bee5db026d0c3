"""Time the codebook commands and functions beside scipy's exact Ward and NumPy's exhaustive search.

    python scripts/benchmarks/codebook_speed.py TRAINING_SPEECH TEST_SPEECH [--quick]

The full build runs once, as a whole process with decoding; --quick leaves it out.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy

from casa.models import codebooks
from casa.models.codebooks.building import build_codebook, count_codebook
from casa.models.codebooks.corpus import find_sources, speech_frames
from casa.models.codebooks.encoding import encode_speech
from codebook.quantise import Quantiser
from codebook.ward import ward

SCIPY_FRAMES, FULL_FRAMES = 10_000, 2_000_000


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def command(*arguments):
    line = [sys.executable, "-m", "casa", "codebook", *map(str, arguments)]
    return seconds(subprocess.run, line, check=True, stdout=subprocess.DEVNULL)


def numpy_search(entries, frames):
    half_norms = (entries**2).sum(1) / 2
    return [(half_norms - part @ entries.T).argmin(1) for part in np.array_split(frames, 50)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("training", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    book, files = codebooks.load(), find_sources(args.test)
    frames = np.concatenate([speech_frames(path, book.analysis) for path in files])
    sample = np.random.default_rng(0).permutation(frames)[:SCIPY_FRAMES]
    ward(sample[:1000], exact=False)  # Compiles.
    scipy_s = min(seconds(hierarchy.ward, sample.astype(float)) for _ in range(2))
    print(
        f"Exact Ward, {len(sample):,} frames: {seconds(ward, sample):.2f} s, scipy {scipy_s:.2f} s"
    )
    ours = seconds(Quantiser.of(book.spectra_db), frames) / len(frames)
    theirs = seconds(numpy_search, book.spectra_db, sample) / len(sample)
    print(f"Quantising: {ours * 1e6:.1f} us a frame, NumPy {theirs * 1e6:.0f} us")
    with tempfile.TemporaryDirectory() as scratch:
        saved, sound = Path(scratch, "book.h5"), Path(scratch, "coded.wav")
        for name, function, inputs, output in (
            ("build", build_codebook, [args.test], saved),
            ("count", count_codebook, [None, args.test], saved),
            ("encode", encode_speech, [None, files[0]], sound),
        ):
            python_s = seconds(function, *inputs, output)
            command_s = command(name, *(item or "builtin" for item in inputs), "-o", output)
            print(f"{name} {inputs[-1].name}: command {command_s:.2f} s, Python {python_s:.2f} s")
        print(f"info: command {command('info'):.2f} s", flush=True)
        if not args.quick:
            sizes = ("--entries", 100_000, "--frames", FULL_FRAMES)
            full_s = command("build", args.training, "-o", saved, *sizes)
            peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
            exact_s = scipy_s * (FULL_FRAMES / len(sample)) ** 2
            print(
                f"Full build: {full_s:.0f} s and {peak_gb:.1f} GB; {exact_s / full_s:.0f} times "
                f"faster than scipy's Ward, extrapolated to {exact_s / 3600:.0f} hours"
            )


if __name__ == "__main__":
    main()
