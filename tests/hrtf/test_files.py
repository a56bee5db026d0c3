from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import hrtf

ANGLES = np.mgrid[-180:180:20, -30:61:30].reshape(2, -1)
VECTORS = hrtf.unit_vectors(*ANGLES)
KEMAR = Path("/usr/share/libmysofa/MIT_KEMAR_normal_pinna.sofa")


def lead_ms(head, azimuth):
    """How much earlier the left ear hears, from the phase between 200 and 600 Hz."""
    left, right = head.response(azimuth, 0, 512).transpose(1, 0, 2)[..., 6:20]
    return np.mean(np.angle(left * right.conj()) / (2 * np.pi * np.arange(6, 20) / 32), -1)


def assert_right_way_round(head, note=None):
    azimuth = np.array([40, -20, 120])
    assert np.allclose(lead_ms(head, azimuth), 0.7 * np.sin(np.deg2rad(azimuth)), atol=0.01)
    assert [note in text for text in head.notes] == [True] if note else head.notes == ()


@pytest.mark.parametrize("rate", [32000, 44100, 48000, 96000])
def test_cartesian_positions_at_any_rate(write_sofa, ears, rate):
    assert_right_way_round(hrtf.load(write_sofa(ears(VECTORS, rate, 256), 1.7 * VECTORS, rate)))


@pytest.mark.parametrize(("units", "scale"), [("degree", 1), ("radian", np.pi / 180)])
def test_spherical_positions(write_sofa, ears, units, scale):
    position = np.c_[ANGLES[0] % 360 * scale, ANGLES[1] * scale, np.ones(len(VECTORS))]
    path = write_sofa(ears(VECTORS, 48000), position, kind="spherical", units=units)
    assert_right_way_round(hrtf.load(path))


def test_delays_held_apart_are_added(write_sofa, ears):
    side = np.multiply.outer(VECTORS[:, 1], [1, -1])
    responses = ears(0 * VECTORS, 48000) * 10 ** (side[..., None] / 4)
    path = write_sofa(responses, VECTORS, Data_Delay=500 - 0.35 * 48 * side)
    assert_right_way_round(hrtf.load(path))


def test_mirrored_azimuths_are_corrected_and_noted(write_sofa, ears):
    path = write_sofa(ears(VECTORS, 48000) * [[1], [1.5]], VECTORS * [1, -1, 1])
    assert_right_way_round(hrtf.load(path), "mirrored")


def test_a_listener_who_turns_before_one_loudspeaker(write_sofa, ears):
    azimuth = np.arange(0, 360, 10)
    path = write_sofa(
        ears(hrtf.unit_vectors(azimuth, 0), 48000),
        [[4.0, 1.0, 1.2]],
        ListenerPosition=[[2.0, 1.0, 1.2]],
        ListenerView=hrtf.unit_vectors(-azimuth, 0),
    )
    assert_right_way_round(hrtf.load(path))


def test_a_view_that_is_not_a_number_is_ahead(write_sofa, ears):
    nothing = np.full(VECTORS.shape, np.nan)
    path = write_sofa(ears(VECTORS, 48000), VECTORS, ListenerView=nothing, ListenerPosition=nothing)
    assert_right_way_round(hrtf.load(path))


def test_of_several_distances_a_talker_s_is_used(write_sofa, ears):
    responses = np.r_[ears(1.4 * VECTORS, 48000), ears(VECTORS, 48000), ears(0.8 * VECTORS, 48000)]
    head = hrtf.load(write_sofa(responses, np.r_[0.3 * VECTORS, 1.2 * VECTORS, 3 * VECTORS]))
    assert_right_way_round(head, "used 1.2 m")


def test_a_dome_keeps_all_its_distances(write_sofa, ears):
    head = hrtf.load(write_sofa(ears(VECTORS, 48000), VECTORS * (2 - VECTORS[:, 2:])))
    assert len(head.azimuth_deg) == len(VECTORS)


def test_a_pole_measured_at_every_azimuth_counts_once(write_sofa, ears):
    vectors = np.r_[VECTORS, hrtf.unit_vectors(np.arange(0, 360, 20), 90)]
    head = hrtf.load(write_sofa(ears(vectors, 48000), vectors))
    assert_right_way_round(head, "17 repeats")


def test_failed_measurements_are_left_out(write_sofa, ears):
    responses = ears(VECTORS, 48000)
    responses[0, 0, 5], responses[3] = np.nan, 0
    assert_right_way_round(hrtf.load(write_sofa(responses, VECTORS)), "left out 2")


@pytest.mark.parametrize(("order", "right"), [([0, 1, 0, 1], 1), ([0, 0, 0, 1, 1, 1], 3)])
def test_the_right_ear_is_found_among_several_receivers(write_sofa, ears, order, right):
    path = write_sofa(ears(VECTORS, 48000)[:, order], VECTORS)
    assert_right_way_round(hrtf.load(path), f"0 (left) and {right} (right)")
    assert_right_way_round(hrtf.load(path, receivers=(2, 3)), "2 (left) and 3 (right)")
    with pytest.raises(hrtf.HeadError, match="no pair of ears"):
        hrtf.load(path, receivers=(0, 6))


@pytest.mark.parametrize("sign", [1, -1])
def test_transfer_functions_with_either_sign_of_phase(write_sofa, ears, sign):
    spectra = np.fft.rfft(ears(VECTORS, 48000), 480)[..., 1:]
    path = write_sofa(
        [0],
        VECTORS,
        Data_Real=spectra.real,
        Data_Imag=sign * spectra.imag,
        N=np.arange(1, 241) * 100,
    )
    with h5py.File(path, "a") as file:
        del file["Data.IR"]
    assert_right_way_round(hrtf.load(path))


def test_a_room_s_tail_is_cut_and_noted(write_sofa, ears):
    responses = np.pad(ears(VECTORS, 48000), ((0, 0), (0, 0), (3000, 9000)))
    responses[..., 6000:] = 0.01 * np.random.default_rng(0).normal(size=responses[..., 6000:].shape)
    assert_right_way_round(hrtf.load(write_sofa(responses, VECTORS)), "reverberant")


def test_a_sparse_head_loads_but_is_refused_for_tracking(write_sofa, ears):
    vectors = np.r_[np.eye(3), -np.eye(3)]
    head = hrtf.load(write_sofa(ears(vectors, 48000), vectors))
    with pytest.raises(hrtf.HeadError, match=r"head\.sofa is too sparse"):
        head.require_trackable()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda r: {"responses": r[:, :1]}, "1 receiver"),
        (lambda r: {"responses": r[:, [0, 0]]}, "not a left and a right ear"),
        (lambda r: {"responses": r * 0}, "silent"),
        (lambda r: {"responses": r[:5]}, "5 responses but 72"),
        (lambda r: {"responses": r[0]}, "shape"),
        (lambda r: {"rate": 48}, "48 Hz"),
        (lambda r: {"rate": np.nan}, "nan Hz"),
        (lambda r: {"Data_Delay": [[np.nan, 0]]}, "delays"),
        (lambda r: {"Data_Delay": np.zeros((3, 3))}, "damaged"),
    ],
)
def test_unusable_content_is_named(write_sofa, ears, spoil, cause):
    responses = ears(VECTORS, 48000)
    path = write_sofa(**{"responses": responses, "position": VECTORS} | spoil(responses))
    with pytest.raises(hrtf.HeadError, match=rf"head\.sofa.*{cause}"):
        hrtf.load(path)


def test_unusable_files_are_named(write_sofa, ears, tmp_path):
    whole = write_sofa(ears(VECTORS, 48000), VECTORS).read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text").write_text("azimuth,elevation")
    savemat(tmp_path / "other.mat", {"hrir_l": np.ones(500)})
    (tmp_path / "cut.mat").write_bytes((tmp_path / "other.mat").read_bytes()[:60])
    h5py.File(tmp_path / "foreign", "w").close()
    with h5py.File(tmp_path / "huge", "w") as file:
        file.create_dataset("Data.IR", (10**6, 2, 10**6), "f4", chunks=(1, 2, 100))
    with h5py.File(tmp_path / "linked", "w") as file:
        file["Data.IR"] = h5py.ExternalLink(tmp_path / "head.sofa", "Data.IR")
    causes = {
        "cut": "cut off",
        "cut.mat": "cut off",
        "text": "neither a SOFA",
        "other.mat": "convert it",
        "foreign": "no SOFA responses",
        "huge": "limit",
        "linked": "another file",
        "absent": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(hrtf.HeadError, match=f"{name}.*{cause}"):
            hrtf.load(tmp_path / name)


@pytest.mark.skipif(not KEMAR.exists(), reason="libmysofa1 is not installed")
def test_the_built_in_head_is_up_to_date():
    fresh, stored = hrtf.load(KEMAR), hrtf.builtin()
    assert np.allclose(fresh.impulse_responses, stored.impulse_responses, atol=1e-3)
    assert np.allclose(fresh.delay, stored.delay, atol=1e-2)


@pytest.mark.slow
def test_every_published_head_has_its_left_ear_on_the_left(shared_data):
    files = [f for f in (shared_data / "data").glob("[hr]*/*") if f.suffix in (".sofa", ".mat")]
    assert len(files) >= 17
    for file in files:
        head = hrtf.load(file)
        left, right = lead_ms(head, [90, -90])
        assert 0.4 < left < 1.1 and -1.1 < right < -0.4, file
        mirrored = any("mirrored" in note for note in head.notes)
        assert all(note.startswith(("mirrored", "kept", "left out")) for note in head.notes), file
        assert mirrored == file.name.startswith(("mirrored", "VP_", "UniS")), file


@pytest.mark.slow
def test_four_publications_of_one_head_agree(shared_data):
    files = list((shared_data / "data/hrtf").glob("*subject_003*"))
    first, *others = (hrtf.load(file).response(*ANGLES[:, ANGLES[1] == 0], 256) for file in files)
    assert len(others) == 3
    for other in others:
        assert np.abs(other - first).max() < 1e-3 * np.abs(first).max()
