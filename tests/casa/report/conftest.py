import numpy as np
import pytest

from casa.audio.writing import write_audio
from casa.estimate.types import Tracks
from casa.report.page import write_report


@pytest.fixture
def tracks():
    """Voice 1 stays on the left. Voice 2 passes behind, and pauses in the second half."""
    time_s = np.arange(0, 12, 0.02)
    ones = np.ones((2, len(time_s)))
    azimuth = np.stack([60 + 0 * time_s, (120 + 10 * time_s + 180) % 360 - 180])
    activity = np.stack([ones[0], time_s < 6])
    return Tracks(time_s, azimuth, 0 * ones, -30 * ones, 5 * ones, 20 * ones, activity)


@pytest.fixture
def report(tmp_path):
    def write(stems, rate=16000, folder="result", **options):
        for name, samples in stems.items():
            write_audio(tmp_path / folder / f"{name}.wav", samples, rate)
        write_report(
            tmp_path / folder, list(stems), **{"title": "a.wav", "method": "smc"} | options
        )
        return tmp_path / folder / "report.html"

    return write
