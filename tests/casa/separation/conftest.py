import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import casa
from casa.demonstration.clips import SPEECH_FILES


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
