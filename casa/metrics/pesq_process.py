"""A program: (reference, estimate) pairs in NumPy's archive format in, one line of PESQ out."""

import io
import sys

import numpy as np

if __name__ == "__main__":
    from pesq import pesq

    pairs = np.load(io.BytesIO(sys.stdin.buffer.read())).values()
    print(*(pesq(int(sys.argv[1]), reference, estimate, "wb") for reference, estimate in pairs))
