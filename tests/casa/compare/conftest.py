import csv
import json
from pathlib import Path

import numpy as np
import pytest

from casa import read_audio, write_audio
from casa.scenes.sounds import SPEECH_FILES

RATE = 16000


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def speech():
    talkers = np.stack([read_audio(path)[0][0, 4000:52000] for path in SPEECH_FILES])
    return 0.05 * talkers / talkers.std(axis=1, keepdims=True)


@pytest.fixture
def make_scene(speech):
    """Writes 1.5 s of two panned talkers to scenes/<name>, and returns their images."""

    def make(name, pans=((1, 0.3), (0.4, 1)), start=0, rate=RATE, clips=False, **truth):
        folder, pans = Path("scenes", name), np.array(pans)[:, :, None]
        images = pans * speech[: len(pans), None, start : start + 24000]
        hiss = 1e-5 * np.random.default_rng(0).standard_normal(images.shape[1:])
        write_audio(folder / "mix.wav", images.sum(0) + hiss, rate)
        for k, image in enumerate(images):
            write_audio(folder / f"image_{k + 1}.wav", image, rate)
            if clips:
                write_audio(folder / f"clip_{k + 1}.wav", pans[k] * speech[k, 24000:], rate)
        if clips:
            write_audio(folder / "noise_clip.wav", hiss[:, ::-1], rate)
        if truth:
            (folder / "truth.json").write_text(json.dumps(truth))
        return images

    return make


@pytest.fixture
def rows():
    """scores.csv by (scene, method)."""

    def read(folder="out"):
        with Path(folder, "scores.csv").open(encoding="utf-8", newline="") as stream:
            return {(row["scene"], row["method"]): row for row in csv.DictReader(stream)}

    return read


@pytest.fixture
def no_page(monkeypatch):
    """Most tests look at the scores alone, and drawing is the slow part."""
    monkeypatch.setattr("casa.compare.comparison.render_page", lambda *_: "")
