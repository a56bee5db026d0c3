import json

import numpy as np
import pytest
import soundfile

from casa.errors import InputError
from casa.models.heads import head_notes, load_head
from casa.scenes.rooms import load_room


def test_info_describes_the_built_in_head(run_casa):
    assert "MIT KEMAR" in run_casa("hrtf", "info").out
    head = json.loads(run_casa("hrtf", "info", "--json").out)
    assert head["directions"] == 710 and head["trackable"]
    assert 0.6 < head["time_difference_ms"] < 0.9 and head["level_difference_db"] > 5


def test_an_unusable_head_is_one_line(run_casa, tmp_path):
    (tmp_path / "head.sofa").write_text("<html>")
    assert "head.sofa" in run_casa("hrtf", "info", tmp_path / "head.sofa").error


@pytest.mark.slow
def test_users_are_told_of_corrections_and_limits(run_casa, shared_data):
    heads = shared_data / "data/hrtf"
    assert "mirrored the azimuths" in head_notes(load_head(heads / "VP_N6-BTE_fr.mat"))[0]
    assert "elevation" in head_notes(load_head(heads / "HRIR_CIRC360_NF025.sofa"))[0]
    assert "too sparse" in run_casa("hrtf", "info", heads / "HRIR_6_points.sofa").out
    with pytest.raises(InputError, match=r"HRIR_6_points\.sofa is too sparse"):
        load_head(heads / "HRIR_6_points.sofa")


def test_a_folder_of_responses_that_only_pan_is_a_room_with_a_note(tmp_path):
    for azimuth in (-60, 0, 60):
        taps = np.outer([1 + azimuth / 100, 1 - azimuth / 100], np.eye(200)[50])
        soundfile.write(tmp_path / f"pan_{azimuth}deg.wav", taps.T / 2, 16000)
    assert ["not that of a head" in note for note in load_room(tmp_path)[1]] == [True]
