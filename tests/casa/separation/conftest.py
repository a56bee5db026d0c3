import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import casa
from casa.estimate.types import Spectra
from casa.scenes.sounds import SPEECH_FILES


@pytest.fixture(autouse=True)
def panned(tmp_path, tmp_path_factory, monkeypatch):
    """Installs panned.py's methods as a user's package would, and moves to an empty folder."""
    site = tmp_path_factory.mktemp("site")
    (info := site / "panned-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: panned\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[casa.methods]\npanned = panned:estimate\nstalling = panned:stalling\n"
    )
    for folder in (site, Path(__file__).parent):
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    import panned

    return panned


@pytest.fixture
def scene(panned):
    """Three seconds of two talkers, also saved as mix.wav."""
    speech = np.stack([casa.read_audio(path)[0][0, 4000:52000] for path in SPEECH_FILES])
    speech -= speech.mean(axis=1, keepdims=True)
    speech *= 0.05 / speech.std(axis=1, keepdims=True)
    images = (panned.PANS[:, :, None] * speech[:, None]).astype(np.float32)
    soundfile.write("mix.wav", images.sum(axis=0).T, 16000, "FLOAT")
    return SimpleNamespace(images=images, mix=images.sum(axis=0))


@pytest.fixture
def start_casa():
    """Start a command line as a process of its own."""

    def start(*args, **options):
        command = [sys.executable, "-m", "casa", *map(str, args)]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)

    return start


@pytest.fixture
def snapshot():
    """Every file under a folder, hidden ones too, with its content."""
    return lambda folder: {p: p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.fixture
def meeting():
    """A method for three seconds of noise, which it shares out evenly among its talkers.

    voice_1 is the wearer. The first source, if any, is a person who is ahead until 1.5 s and then
    on the left. voice_2 is on the right, and is named only from the second estimate on.
    """
    stft = casa.Stft(512, 128)
    noise = np.random.default_rng(0).normal(0, 0.05, (48000, 2))
    soundfile.write("my talk.wav", noise, 16000, "FLOAT")

    def estimate(signal, settings):
        for start, stop in ((0, 16000), (12800, 48000)):
            names = ("voice_1", *["voice_2"] * bool(start), *settings.sources)
            time_s = (start + 128 * np.arange(stft.count_frames(stop - start))) / 16000
            ways = {
                "voice_1": (0 * time_s, (time_s < 0.5) | (time_s >= 2.5)),
                "voice_2": (0 * time_s - 150, time_s >= 2),
            }
            person = (np.where(time_s < 1.5, 20.0, 60.0), (time_s >= 0.4) & (time_s < 1.2))
            azimuth, speaking = np.stack([ways.get(name, person) for name in names], axis=1)
            ones = np.ones_like(azimuth)
            tracks = casa.Tracks(
                *(time_s, azimuth, 0 * ones, -ones, ones, ones, 0.5 + 0.01 * speaking),
                names=names,
                wearer="voice_1",
                yaw_deg=10 * time_s,
                lateral_spread_deg=40 * ones,
            )
            spectra = Spectra(time_s, np.array([1000.0]), azimuth[..., None], ones[..., None])
            power = np.ones((len(names), len(time_s), 257), np.float32)
            yield casa.SourceEstimate(start, stop, stft, names, power, None, tracks, spectra)

    return estimate
