"""SOFA's conventions and geometry, on files that sofar writes and against pysofaconventions."""

import numpy as np
import pytest
import sofar
from pysofaconventions import SOFAFile
from sofar.io import _write_sofa

import hrtf
from hrtf.sofa.responses import read_sofa
from hrtf.sofa.spherical_harmonics import real_basis, sampling_grid

pytestmark = pytest.mark.filterwarnings("ignore:Detected preliminary conventions")

RATE = 48000
TURNS = np.arange(0.0, 360, 20)
SPHERICAL = {"Type": "spherical", "Units": "degree, degree, metre"}


def spherical(name, azimuth, elevation=0, radius=1):
    values = np.column_stack(np.broadcast_arrays(azimuth, elevation, radius))
    return {name: values} | {f"{name}_{key}": text for key, text in SPHERICAL.items()}


@pytest.fixture
def write(tmp_path):
    def write(convention, **variables):
        sofa = sofar.Sofa(convention, mandatory=True, verify=False)
        for name, values in variables.items():
            setattr(sofa, name, values)
        # Published files use conventions that are deprecated, which `write_sofa` refuses.
        sofa.verify(mode="read", issue_handling="return")
        _write_sofa(tmp_path / "head.sofa", sofa, compression=0, verify=False)
        return tmp_path / "head.sofa"

    return write


def assert_holds(path, vectors, responses):
    found = hrtf.read(path)
    assert found.notes == ()
    np.testing.assert_allclose(found.vectors, vectors, atol=1e-9)
    np.testing.assert_allclose(found.responses, responses, atol=1e-6)


@pytest.mark.parametrize("speaker_deg", [0, 30])
def test_a_room_in_the_layout_of_th_koeln(write, ears, speaker_deg):
    vectors = hrtf.unit_vectors(speaker_deg - TURNS, 0)
    responses = ears(vectors, RATE)
    path = write(
        "MultiSpeakerBRIR",
        Data_IR=responses[:, :, None],
        Data_Delay=np.zeros((1, 2, 1)),
        SourcePosition=[0, 0, 0],
        EmitterPosition=2 * hrtf.unit_vectors([speaker_deg], 0),
        ListenerUp=[0, 0, 1],
        **spherical("ListenerView", TURNS, radius=0),
    )
    assert_holds(path, vectors, responses)


def test_a_spherical_up_is_read_as_the_view_is(write, ears):
    vectors = hrtf.unit_vectors(-TURNS, 0)
    path = write(
        "SimpleFreeFieldHRIR",
        Data_IR=ears(vectors, RATE),
        ListenerUp=[0, 90, 1],
        **spherical("ListenerView", TURNS),
    )
    assert_holds(path, vectors, ears(vectors, RATE))


@pytest.mark.parametrize("convention", ["MultiSpeakerBRIR", "SingleRoomMIMOSRIR"])
def test_several_loudspeakers_each_with_its_delay(write, ears, convention):
    speakers = np.array([30, -25, 115])
    vectors = hrtf.unit_vectors(speakers[:, None] - TURNS, 0).reshape(-1, 3)
    vectors[-len(TURNS) :] = hrtf.unit_vectors(speakers[2] - TURNS, 20)
    responses = ears(vectors, RATE)
    by_emitter = responses.reshape(3, len(TURNS), 2, -1)
    axes = (1, 2, 0, 3) if convention == "MultiSpeakerBRIR" else (1, 2, 3, 0)
    path = write(
        convention,
        Data_IR=by_emitter.transpose(axes),
        Data_Delay=np.broadcast_to([5, 6, 7], (len(TURNS), 2, 3)),
        ReceiverPosition=np.zeros((2, 3)),
        ListenerPosition=np.zeros((len(TURNS), 3)),
        SourcePosition=np.zeros((len(TURNS), 3)),
        ListenerView=hrtf.unit_vectors(TURNS, 0),
        **spherical("EmitterPosition", speakers, [0, 0, 20], 2),
    )
    assert_holds(path, vectors, responses)
    assert (hrtf.read(path).delay[:, 0] == np.repeat([5, 6, 7], len(TURNS))).all()


def test_an_emitter_is_placed_in_the_axes_of_its_source(write, ears):
    vectors = hrtf.unit_vectors(45 - TURNS, 0)
    path = write(
        "SingleRoomSRIR",
        Data_IR=ears(vectors, RATE),
        Data_Delay=[[0, 0]],
        ReceiverPosition=np.zeros((2, 3)),
        ListenerPosition=np.tile([1, 1, 1], (len(TURNS), 1)),
        ListenerView=hrtf.unit_vectors(TURNS, 0),
        SourcePosition=np.tile([3, 1, 1], (len(TURNS), 1)),
        SourceView=[-1, 0, 0],
        **spherical("EmitterPosition", [-90], radius=2),
    )
    assert_holds(path, vectors, ears(vectors, RATE))


def test_free_field_responses_with_an_emitter_for_each_direction(write, ears):
    vectors = hrtf.unit_vectors(TURNS, 0)
    responses = ears(vectors, RATE)
    path = write(
        "FreeFieldHRIR",
        Data_IR=responses.transpose(1, 2, 0)[None],
        **spherical("EmitterPosition", TURNS, radius=1.5),
    )
    assert_holds(path, vectors, responses)


def test_spherical_harmonics_are_those_of_the_standard():
    vectors = sampling_grid()
    x, y, z = vectors.T
    known = [1 + 0 * x, 3**0.5 * y, 3**0.5 * z, 3**0.5 * x, 15**0.5 * x * y, 15**0.5 * y * z]
    basis = real_basis(vectors, 36)
    np.testing.assert_allclose(basis[:, :6].T * (4 * np.pi) ** 0.5, known, atol=1e-12)
    np.testing.assert_allclose(basis.T @ basis * 4 * np.pi / len(vectors), np.eye(36), atol=0.02)


def test_free_field_responses_as_spherical_harmonics(write, ears):
    vectors = sampling_grid()
    responses = ears(vectors, 16000, 32)
    coefficients = np.linalg.pinv(real_basis(vectors, 16**2)) @ responses.swapaxes(0, 1)
    variables = {"Data_IR": coefficients.swapaxes(1, 2)[None], "Data_SamplingRate": 16000}
    found = hrtf.read(write("FreeFieldHRIR", EmitterPosition=np.ones((256, 3)), **variables))
    assert found.notes == (f"sampled its 256 spherical harmonics in {len(vectors)} directions",)
    np.testing.assert_allclose(found.responses, responses, atol=0.05)
    variables["Data_IR"] = variables["Data_IR"][..., :7]
    with pytest.raises(hrtf.HeadError, match="no full set"):
        hrtf.read(write("FreeFieldHRIR", EmitterPosition=np.ones((7, 3)), **variables))


@pytest.mark.parametrize(
    "convention",
    [
        "SimpleHeadphoneIR",
        "SimpleFreeFieldHRSOS",
        "FreeFieldDirectivityTF",
        "FreeFieldHRTF",
        "SingleRoomDRIR",
        "SingleRoomSRIR",
    ],
)
def test_what_holds_no_head_is_refused_by_name(write, convention):
    with pytest.raises(hrtf.HeadError, match=rf"head\.sofa.* {convention}\b"):
        hrtf.load(write(convention))


def assert_agrees_with_pysofaconventions(path):
    ours, theirs = read_sofa(path)[0], SOFAFile(str(path), "r")
    np.testing.assert_array_equal(ours.responses, theirs.getDataIR().astype(np.float32))
    assert ours.rate == theirs.getSamplingRate()[0]
    assert (ours.delay == theirs.getDataDelay()).all()
    assert theirs.getSourcePositionInfo()[1] == "spherical"
    azimuth, elevation, radius = np.array(theirs.getSourcePositionValues()).T
    expected = hrtf.unit_vectors(azimuth, elevation) * radius[:, None]
    np.testing.assert_allclose(ours.position, expected, atol=1e-9)
    sides = np.array(theirs.getReceiverPositionValues())[:, 1].ravel()
    np.testing.assert_array_equal(ours.listed_side, sides)
    theirs.close()


def test_pysofaconventions_reads_the_same(write):
    random = np.random.default_rng(0).random
    path = write(
        "SimpleFreeFieldHRIR",
        Data_IR=random((9, 2, 16)),
        Data_Delay=random((9, 2)),
        Data_SamplingRate=44100,
        SourcePosition=random((9, 3)) * [360, 90, 2],
    )
    assert_agrees_with_pysofaconventions(path)


@pytest.mark.slow
def test_pysofaconventions_reads_the_same_in_published_files(shared_data):
    paths = [p for p in shared_data.glob("data/[hr]*/*.sofa") if not p.name.startswith("HRTF_")]
    assert len(paths) >= 14
    for path in paths:
        assert_agrees_with_pysofaconventions(path)
