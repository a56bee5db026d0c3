"""Intelligibility and quality at one ear, at the analysis rate, through pystoi and pesq."""

import io
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

from casa.errors import CasaError, InputError
from casa.filterbanks.protocol import RATE
from casa.metrics.activity import speaking_at
from casa.metrics.sdr import Audio

_PESQ_LONGEST_S = 20  # Its C code has room for 50 utterances, each at least 0.4 s with its pause.
_PESQ_LEAST_SPEECH_S = 1.0
_PESQ_TIMEOUT_S = 120  # For each piece.
_STEP_S = 0.1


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


def pesq(estimates: list[Audio], references: list[Audio]) -> list[float]:
    """Wide-band PESQ (ITU-T P.862.2) of each pair of (n_samples,) signals.

    Long audio gets the mean over pieces of at most 20 s that hold speech. The library runs in a
    process of its own, so that its crashes are ordinary errors here.
    """
    pieces = [_pieces(*pair) for pair in zip(references, estimates, strict=True)]
    flat, request = [piece for group in pieces for piece in group], io.BytesIO()
    np.savez(request, *flat)
    process = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("pesq_process.py"), str(RATE)],
        input=request.getvalue(),
        capture_output=True,
        timeout=_PESQ_TIMEOUT_S * len(flat),
    )
    if process.returncode:
        said = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CasaError(said or f"PESQ crashed with status {process.returncode}.")
    scores = map(float, process.stdout.splitlines()[-1].split())
    return [float(np.mean([next(scores) for _ in group])) for group in pieces]


def _pieces(reference: Audio, estimate: Audio) -> list[Audio]:
    """Each piece is (2, n_samples), with the reference first."""
    count = -(-len(reference) // (_PESQ_LONGEST_S * RATE))
    time_s = np.arange(_STEP_S / 2, len(reference) / RATE, _STEP_S)
    speaking = speaking_at(reference[None], RATE, time_s, _STEP_S)
    speech_s = np.array([part.sum() * _STEP_S for part in np.array_split(speaking, count)])
    pieces = np.array_split(np.stack([reference, estimate]), count, axis=1)
    return [
        pieces[i] for i in np.flatnonzero(speech_s >= min(_PESQ_LEAST_SPEECH_S, speech_s.max()))
    ]
