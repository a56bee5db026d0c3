"""Reading measured room responses."""

import re
from pathlib import Path

import numpy as np

import hrtf
from casa.audio.reading import read_audio
from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.scenes.spaces import Room
from hrtf.corrections import corrected
from hrtf.preparation import onsets, resampled
from hrtf.triangles import Mesh

_AZIMUTH_IN_NAME = re.compile(r"((?:(?<![^_ -])-)?\d+(?:\.\d+)?)[_ ]?deg", re.IGNORECASE)


def load_room(path: Path) -> tuple[Room, tuple[str, ...]]:
    """A SOFA file, or a folder of WAV files with names such as `hall_-30deg.wav`, and its notes."""
    try:
        measured = corrected(_read_folder(path), strict=False) if path.is_dir() else hrtf.read(path)
    except hrtf.HeadError as error:
        raise InputError(f"Cannot use {path}: {error}." if path.is_dir() else str(error)) from error
    responses = resampled(measured.responses, measured.rate)
    delay = (measured.delay - measured.delay.min()) * RATE / measured.rate
    if delay.any():
        size = responses.shape[-1] + int(delay.max()) + 1
        ramp = np.exp(-2j * np.pi * np.fft.rfftfreq(size) * delay[..., None])
        responses = np.fft.irfft(np.fft.rfft(responses, size) * ramp, size).astype(np.float32)
    return Room(Mesh(measured.vectors), responses, int(onsets(responses).min())), measured.notes


def _read_folder(folder: Path) -> hrtf.Measurement:
    azimuths = {
        file: float(match[1])
        for file in sorted(folder.glob("[!.]*.[wW][aA][vV]"))
        if (match := _AZIMUTH_IN_NAME.search(file.stem))
    }
    if not azimuths:
        raise hrtf.HeadError("it holds no WAV files with names such as hall_-30deg.wav")
    clips, rates = zip(*map(read_audio, azimuths), strict=True)
    for file, clip, rate in zip(azimuths, clips, rates, strict=True):
        if (len(clip), rate) != (2, rates[0]):
            raise hrtf.HeadError(
                f"{file.name} has {len(clip)} channel(s) at {rate} Hz, not 2 at {rates[0]} Hz"
            )
    n_taps = max(clip.shape[1] for clip in clips)
    responses = np.stack([np.pad(clip, ((0, 0), (0, n_taps - clip.shape[1]))) for clip in clips])
    position = hrtf.unit_vectors(list(azimuths.values()), 0)
    return hrtf.Measurement(responses, rates[0], np.zeros((len(clips), 2)), position)
