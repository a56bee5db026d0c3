"""Faults of real conversions, put into the built-in head: each is undone or refused."""

import numpy as np
import pytest
import sofar

import hrtf

KEMAR = hrtf.builtin()
ROWS = np.arange(0, len(KEMAR.onset), 7)
AZIMUTH, ELEVATION = KEMAR.azimuth_deg[ROWS], KEMAR.elevation_deg[ROWS]
WHOLE = KEMAR.impulse_responses[ROWS]
DELAY = np.rint(KEMAR.onset[ROWS] - KEMAR.onset.min()).astype(int)
ALIGNED = np.take_along_axis(WHOLE, DELAY[..., None] + np.arange(200), -1)
RIGHT_FIRST = [[0, -0.09, 0], [0, 0.09, 0]]


@pytest.fixture
def write(tmp_path):
    def write(responses=WHOLE, azimuth=AZIMUTH, elevation=ELEVATION, **variables):
        sofa = sofar.Sofa("SimpleFreeFieldHRIR")
        sofa.Data_IR, sofa.Data_SamplingRate = responses, hrtf.RATE
        sofa.SourcePosition = np.c_[azimuth, elevation, np.ones(len(responses))]
        for name, values in variables.items():
            setattr(sofa, name, values)
        sofar.write_sofa(tmp_path / "head.sofa", sofa, compression=0)
        return tmp_path / "head.sofa"

    return write


def assert_is_kemar(head, note, rows=slice(None)):
    assert [note in text for text in head.notes] == [True] if note else head.notes == ()
    found = hrtf.unit_vectors(head.azimuth_deg, head.elevation_deg)
    assert hrtf.angle_between_deg(found, hrtf.unit_vectors(AZIMUTH, ELEVATION)[rows]).max() < 1.1
    ours = head.response(head.azimuth_deg, head.elevation_deg, 512)[..., 6:200]
    true = np.fft.rfft(WHOLE[rows], 512)[..., 6:200]
    leak = np.abs(true[:, 0] * ours[:, 1] - true[:, 1] * ours[:, 0]) ** 2
    assert np.mean(leak / (np.abs(true) ** 2).sum(1) / (np.abs(ours) ** 2).sum(1)) < 0.01


CORRECTED = {
    "sound": ({}, None),
    "delay apart": ({"responses": ALIGNED, "Data_Delay": DELAY}, None),
    "s": ({"responses": ALIGNED, "Data_Delay": DELAY / 16e3}, "as seconds"),
    "ms": ({"responses": ALIGNED, "Data_Delay": DELAY / 16}, "as milliseconds"),
    "us": ({"responses": ALIGNED, "Data_Delay": DELAY / 16e-3}, "as microseconds"),
    "delay twice": ({"Data_Delay": DELAY}, "ignored Data.Delay"),
    "colatitude": ({"elevation": 90 - ELEVATION}, "colatitudes"),
    "radians": ({"azimuth": np.deg2rad(AZIMUTH), "elevation": np.deg2rad(ELEVATION)}, "radians"),
    "elevation first": ({"azimuth": ELEVATION, "elevation": AZIMUTH}, "elevation first"),
    "elevation to 360": ({"elevation": ELEVATION % 360}, None),
    "right first": ({"responses": WHOLE[:, ::-1], "ReceiverPosition": RIGHT_FIRST}, "right ear"),
    "only listed right first": ({"ReceiverPosition": RIGHT_FIRST}, None),
    "mirrored": ({"azimuth": -AZIMUTH}, "mirrored"),
    "turned": ({"azimuth": AZIMUTH + 30}, "by -30 degrees"),
    "late ear": ({"Data_Delay": [[0, 8]]}, "right ear is late"),
    "loud ear": ({"responses": WHOLE * [[4], [1]]}, "12 dB by which the left"),
    "inverted ear": ({"responses": WHOLE * [[-1], [1]]}, "polarity"),
}


@pytest.mark.parametrize("fault", CORRECTED)
def test_a_fault_whose_cause_shows_is_undone_and_noted(write, fault):
    variables, note = CORRECTED[fault]
    assert_is_kemar(hrtf.load(write(**variables)), note)


@pytest.mark.parametrize("rows", [ELEVATION == 0, ELEVATION >= 0], ids=["ring", "dome"])
def test_colatitudes_that_never_exceed_90(write, rows):
    head = hrtf.load(write(WHOLE[rows], AZIMUTH[rows], 90 - ELEVATION[rows]))
    assert_is_kemar(head, "colatitudes", rows)


def test_the_caller_s_choice_of_ears_outranks_the_file_s_list(write):
    head = hrtf.load(write(azimuth=-AZIMUTH, ReceiverPosition=RIGHT_FIRST), receivers=(0, 1))
    assert "mirrored" in head.notes[-1]


LATERAL, POLAR = hrtf.lateral_polar(AZIMUTH, ELEVATION)
REFUSED = {
    "delay dropped": ({"responses": ALIGNED}, "export it again with its Data.Delay"),
    "delay negated": ({"responses": ALIGNED, "Data_Delay": -DELAY}, "louder ear is the later"),
    "wrong rate": ({"Data_SamplingRate": 8000}, "sampling rate"),
    "each ear normalised": (
        {"responses": WHOLE / np.linalg.norm(WHOLE, axis=2, keepdims=True)},
        "normalised alone",
    ),
    "azimuth 0 at an ear": ({"azimuth": AZIMUTH + 90}, "azimuth 0 ahead"),
    "lateral and polar": ({"azimuth": LATERAL, "elevation": POLAR}, "not follow its"),
    "half out of order": (
        {"azimuth": np.where(ROWS % 2, AZIMUTH + 50, AZIMUTH - 50)},
        "order of the responses",
    ),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_any_other_fault_is_refused_with_its_cure(write, fault):
    variables, cure = REFUSED[fault]
    with pytest.raises(hrtf.HeadError, match=rf"head\.sofa.*{cure}"):
        hrtf.load(write(**variables))


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1 / 96000, 0], ids=["seconds", "dropped"])
def test_a_published_head_that_holds_its_delays_apart(shared_data, tmp_path, scale):
    path = shared_data / "data/hrtf/3DTI_HRTF_IRC1008_256s_96000Hz.sofa"
    sofa = sofar.read_sofa(path, verbose=False)
    sofa.Data_Delay = sofa.Data_Delay * scale
    sofar.write_sofa(tmp_path / "head.sofa", sofa)
    if scale:
        assert np.allclose(hrtf.load(tmp_path / "head.sofa").delay, hrtf.load(path).delay)
    else:
        with pytest.raises(hrtf.HeadError, match="time between the ears was removed"):
            hrtf.load(tmp_path / "head.sofa")
