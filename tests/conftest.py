import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from casa.cli import main

settings.register_profile("casa", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("casa")


@pytest.fixture(scope="session")
def shared_data():
    """The folder named by CASA_SHARED, which holds data/ and referee/."""
    if not os.environ.get("CASA_SHARED"):
        pytest.skip("CASA_SHARED does not name the folder of reference data")
    return Path(os.environ["CASA_SHARED"]).resolve()


@dataclass(frozen=True)
class Run:
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The one line with which a failed command ended."""
        assert self.status != 0
        lines = [line for line in self.err.splitlines() if line.startswith("casa: error: ")]
        assert lines == self.err.splitlines()[-1:] and lines, self.err
        return lines[0]


@pytest.fixture
def run_casa(capsys):
    """Run a command line in this process."""

    def run(*args):
        capsys.readouterr()
        status = main([str(arg) for arg in args])
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture(autouse=True, scope="module")
def fresh_workers():
    """joblib keeps its processes, and they would keep the import path of an earlier test."""
    yield
    if loky := sys.modules.get("joblib.externals.loky"):
        loky.get_reusable_executor().shutdown()


@pytest.fixture(scope="session")
def walking_pair():
    """Two talkers who walk past the built-in head in free field, (2, n_samples)."""
    import hrtf
    from casa.audio.reading import read_audio
    from casa.scenes.mixing import Source, mix_scene
    from casa.scenes.sounds import SPEECH_FILES
    from casa.scenes.spaces import FreeField, Route

    routes = Route([0, 7], [70, 15], [0, 0]), Route([0, 7], [-15, -65], [10, 10])
    sounds = [read_audio(path)[0][0] for path in SPEECH_FILES]
    talkers = [Source(sound, -30, route) for sound, route in zip(sounds, routes, strict=True)]
    return mix_scene(FreeField(hrtf.builtin()), talkers, len(sounds[0]), sensor_noise_db=-75).mix
