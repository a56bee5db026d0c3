import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import casa
from casa.metrics.sdr import si_sdr_gains_db

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scenes(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    kinds = ["moving2", "still3", "noisy2", "room2", "roomturns2"]
    script = shared_data / "referee" / "scenes.py"
    subprocess.run(
        [sys.executable, "-B", script, folder, "--seed", "11", "--count", "2", "--only", *kinds],
        check=True,
    )
    return folder


@pytest.mark.parametrize(
    ("kind", "told"),
    [
        ("moving2", "head"),
        ("moving2", "no head"),
        ("still3", "head"),
        ("noisy2", "no head"),
        ("room2", "no head"),
        ("roomturns2", "no head"),
    ],
)
def test_the_referees_targets_are_met_without_being_told_the_count(shared_data, scenes, kind, told):
    gains = []
    for scene in scenes.glob(f"{kind}-*"):
        head = json.loads((scene / "truth.json").read_text())["head"] if told == "head" else None
        mixture, *images = (
            soundfile.read(f)[0].T for f in (scene / "mix.wav", *scene.glob("image_*"))
        )
        voices = casa.separate(scene / "mix.wav", hrtf=head).voices
        assert len(voices) == len(images)
        gains += si_sdr_gains_db(voices, images, mixture)
    assert (
        np.mean(gains) > json.loads((shared_data / "referee/targets.json").read_text())[told][kind]
    )


def test_talkers_in_a_hearing_aid_recording_are_found_on_their_sides(shared_data):
    tracks = casa.separate(shared_data / "data/recordings/2speaker_diffNoise_2ch.wav").tracks
    # Time differences of -0.17 and 0.36 ms.
    np.testing.assert_allclose(np.sort(np.median(tracks.azimuth_deg, 1)), [-20, 42], atol=5)
