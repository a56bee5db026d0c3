"""How long a scene takes to render, and what share of a separation goes on its page.

python scripts/benchmarks/scene_and_page.py [--seconds 3 60 1800]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import casa
from casa.report.page import write_report
from casa.scenes.sounds import SPEECH_FILES

TALKER = '[[talker]]\nspeech = "{}.wav"\nazimuth_deg = {}\n'


def seconds(work: Callable[..., object], *args: object, **options: object) -> float:
    start = time.perf_counter()
    work(*args, **options)
    return time.perf_counter() - start


def measure(folder: Path, duration_s: int) -> str:
    for index, file in enumerate(SPEECH_FILES):
        speech, rate = casa.read_audio(file)
        casa.write_audio(folder / f"{index}.wav", np.resize(speech, duration_s * rate), rate)
    spec, scene = folder / "scene.toml", folder / "scene"
    spec.write_text(TALKER.format(0, [70, 20]) + TALKER.format(1, [-20, -70]))
    command = [sys.executable, "-m", "casa", "scene", spec, "-o", scene]
    process = seconds(subprocess.run, command, check=True, capture_output=True)
    call = seconds(casa.render_scenes, spec, scene)
    start = time.perf_counter()
    result = casa.separate(scene / "mix.wav", folder / "out", voices=2, report=False)
    separating = time.perf_counter() - start
    options = {"title": "mix.wav", "method": result.method, "tracks": result.tracks}
    page = seconds(write_report, result.folder, list(result.stems), **options)
    return (
        f"{duration_s} s: casa scene {process:.2f} s, render_scenes {call:.2f} s, "
        f"page {page:.3f} s ({page / (page + separating):.1%} of the separation)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, nargs="+", default=[3, 60])
    durations = parser.parse_args().seconds
    for index, duration_s in enumerate([3, *durations]):
        with tempfile.TemporaryDirectory() as folder:
            line = measure(Path(folder), duration_s)
        if index:  # The first round compiles the tracker.
            print(line)


if __name__ == "__main__":
    main()
