"""Intelligibility and quality at one ear, at the analysis rate, through pystoi and pesq."""

import io
import subprocess
import sys
import warnings
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from casa.errors import CasaError, InputError
from casa.filterbanks.protocol import RATE
from casa.metrics.sdr import Audio

PESQ_LONGEST_S = 20  # Its C code has room for 50 utterances, each at least 0.4 s with its pause.
_PESQ_AT_ONCE = 16
_PESQ_TIMEOUT_S = 120  # For each piece.


def better_ear(image: Audio, mixture: Audio) -> int:
    """The channel in which the talker stands out most from the rest of the mixture."""
    wanted = np.square(image, dtype=np.float64).sum(1)
    total = wanted + np.square(mixture - image, dtype=np.float64).sum(1)
    return int(np.argmax(wanted / np.maximum(total, np.finfo(float).tiny)))


def stoi(estimate: Audio, reference: Audio) -> float:
    """Short-time objective intelligibility (Taal et al., 2011) of (n_samples,), from 0 to 1."""
    import pystoi

    scale = 1 / np.abs(reference).max().astype(np.float64)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Not enough STFT frames")  # It would go on to return 1e-5.
        try:
            return float(pystoi.stoi(reference * scale, estimate * scale, RATE))
        except RuntimeWarning:
            raise InputError("There is too little speech: STOI needs 0.4 s.") from None


def pesq(pairs: Iterable[tuple[Audio, Audio]]) -> list[float]:
    """Wide-band PESQ (ITU-T P.862.2) of each (estimate, reference), of at most `PESQ_LONGEST_S`.

    The library runs in a process of its own, so that its crashes are ordinary errors here.
    """
    scores, waiting = [], iter(pairs)
    while batch := list(islice(waiting, _PESQ_AT_ONCE)):
        np.savez(request := io.BytesIO(), *map(np.stack, batch))
        process = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("pesq_process.py"), str(RATE)],
            input=request.getvalue(),
            capture_output=True,
            timeout=_PESQ_TIMEOUT_S * len(batch),
        )
        if process.returncode:
            said = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CasaError(said or f"PESQ crashed with status {process.returncode}.")
        scores += [float(line) for line in process.stdout.splitlines()[-len(batch) :]]
    return scores
