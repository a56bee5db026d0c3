import re

import numpy as np
import pytest

import casa
from casa.demonstration import demo
from casa.metrics.sdr import si_sdr_gains_db

pytestmark = pytest.mark.slow


def test_the_demo_prints_the_gain_of_the_files_that_it_wrote(tmp_path, run_casa):
    run = run_casa("demo", "-o", tmp_path)
    assert run.status == 0, run.err
    printed = float(re.search(r"gain: (\S+) dB", run.out)[1])

    def read(pattern):
        return [casa.read_audio(path)[0] for path in sorted(tmp_path.glob(pattern))]

    gains = si_sdr_gains_db(read("mix/voice_*"), read("scene/image_*"), *read("scene/mix.wav"))
    assert abs(printed - np.mean(gains)) <= 0.05 and printed > 12
    assert (tmp_path / "mix/report.html").is_file()


def test_the_demo_replaces_that_of_another_version_but_not_the_users_files(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        other = tmp_path / "other.toml"
        other.write_text("seed = 5\n" + demo.SCENE_FILE.read_text())
        earlier.setattr(demo, "SCENE_FILE", other)
        casa.demo(tmp_path)
    (tmp_path / "mix/notes.txt").write_text("mine")
    result = casa.demo(tmp_path)
    assert result.separation.folder == tmp_path / "mix" and min(result.gains_db) > 10
    assert (tmp_path / "mix/notes.txt").read_text() == "mine"
