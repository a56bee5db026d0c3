"""A program: (estimate, reference) pairs in NumPy's archive format in, a line of PESQ each out."""

import io
import sys

import numpy as np

_LOWEST = 1.0  # for silence, on which the library fails

if __name__ == "__main__":
    from pesq import pesq

    for estimate, reference in np.load(io.BytesIO(sys.stdin.buffer.read())).values():
        score = pesq(int(sys.argv[1]), reference, estimate, "wb") if estimate.any() else _LOWEST
        print(score, flush=True)  # which ends this process if its parent has gone
