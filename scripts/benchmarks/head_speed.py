"""How well and how fast a head is interpolated, beside plain soxr and scipy.

    python scripts/benchmarks/head_speed.py HEAD.sofa...

Quality: every second measurement at ear height is left out and predicted from the rest. The figure
is what leaks through a null steered at the predicted direction, from 100 Hz to 7 kHz.
Speed: whole processes, which load the first head and compute responses on a 1024-point grid.
"""

import argparse
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np

import hrtf

SIZE = 1024
BAND = slice(7, 448)
DIRECTIONS = "import sys, numpy as np; v = np.random.default_rng(0).normal(size=({count}, 3))\n"
OURS = """import hrtf
hrtf.load(sys.argv[1]).response(*hrtf.azimuth_elevation(v), 1024)
"""
NEAREST_WITH_SCIPY = """import h5py, soxr
from scipy.spatial import KDTree
file = h5py.File(sys.argv[1])
taps, (a, e, _) = file["Data.IR"][()], np.deg2rad(file["SourcePosition"][()]).T
flat = soxr.resample(taps.reshape(-1, taps.shape[-1]).T, file["Data.SamplingRate"][0], 16000)
rows = KDTree(np.c_[np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)]).query(v)[1]
np.fft.rfft(flat.T.reshape(len(taps), 2, -1), 1024)[rows]
"""


def leak_db(true: np.ndarray, predicted: np.ndarray) -> float:
    true, predicted = true[..., BAND], predicted[..., BAND]
    leak = np.abs(true[:, 0] * predicted[:, 1] - true[:, 1] * predicted[:, 0]) ** 2
    leak /= np.sum(np.abs(true) ** 2, 1) * np.sum(np.abs(predicted) ** 2, 1)
    return float(10 * np.log10(leak.mean()))


def held_out_leaks(head: hrtf.Head) -> dict[str, float]:
    ring = np.flatnonzero(np.abs(head.elevation_deg) < 0.01)
    ring = ring[np.argsort(head.azimuth_deg[ring])]
    arrays = ("azimuth_deg", "elevation_deg", "impulse_responses", "onset", "delay")
    rest = replace(head, **{name: getattr(head, name)[ring[::2]] for name in arrays})
    azimuth = head.azimuth_deg[ring[1::2]]
    true = head.response(azimuth, 0, SIZE)
    measured = rest.response(rest.azimuth_deg, 0, SIZE)
    rows, weights = rest.weights(azimuth, 0)
    return {
        "nearest": leak_db(true, measured[rest.mesh.nearest(hrtf.unit_vectors(azimuth, 0))]),
        "mixed responses": leak_db(true, np.einsum("nk,nkef->nef", weights, measured[rows])),
        "delay and shape apart": leak_db(true, rest.response(azimuth, 0, SIZE)),
    }


def seconds(*arguments: str) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", nargs="+")
    paths = parser.parse_args().heads
    for path in paths:
        leaks = held_out_leaks(hrtf.load(path))
        print(path, ", ".join(f"{name} {value:.1f} dB" for name, value in leaks.items()))
    for count in (10, 3000):
        start = DIRECTIONS.format(count=count)
        ours, peer = (seconds("-c", start + code, paths[0]) for code in (OURS, NEAREST_WITH_SCIPY))
        print(f"{count} directions: {ours:.2f} s, {ours / peer:.2f} of nearest-neighbour in scipy")
    print(f"casa hrtf info: {seconds('-m', 'casa', 'hrtf', 'info', paths[0]):.2f} s")


if __name__ == "__main__":
    main()
