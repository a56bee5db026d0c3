import numpy as np
import pytest

from casa.audio.writing import write_audio
from casa.scenes.job import render_scenes


@pytest.fixture
def render(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("anna-1", "anna-2", "anna-3", "bjørn [b]-1"):
        write_audio(tmp_path / f"speech/{name}.wav", rng.normal(size=66150) / 9, 22050)
    (tmp_path / "speech/._anna-1.wav").write_text("a resource fork")

    def run(text, output="out", **options):
        (tmp_path / "set.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return render_scenes(tmp_path / "set.toml", tmp_path / output, **options)

    return run
