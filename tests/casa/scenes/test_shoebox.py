"""The simulated room against the formulas of room acoustics."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

import hrtf
from casa.scenes.shoebox import Shoebox

RATE, SOUND_M_S, LEAD = 16000, 343, 24
ROOMS = [((6.0, 4.5, 2.8), 0.5), ((9.0, 7.0, 3.5), 0.9)]


@pytest.fixture(scope="module")
def microphones():
    """Two at one point, which pass all directions unchanged."""
    grid = np.meshgrid(np.arange(-180.0, 180, 30), np.arange(-75.0, 76, 30))
    azimuth, elevation = (each.ravel() for each in grid)
    taps = np.zeros((len(azimuth), 2, 96), np.float32)
    taps[..., LEAD] = 1
    delay = np.full(taps.shape[:2], LEAD, np.float32)
    return hrtf.Head("point", azimuth, elevation, taps, delay, delay)


def eyring(room):
    """The walls' area, and the share of energy that they reflect."""
    x, y, z = room.size_m
    area = 2 * (x * y + y * z + z * x)
    return area, np.exp(-0.161 * x * y * z / (area * room.t60_s))


def tails(room, head, distance_m=1.5):
    rng = np.random.default_rng(0)
    return np.array([room.late_response(head, distance_m, rng) for _ in range(6)], float)


@pytest.mark.parametrize(("size_m", "t60_s"), ROOMS)
@pytest.mark.parametrize(("band_hz", "share"), [((150, 450), 1), ((7300, 7900), 0.6)])
def test_the_tail_decays_in_the_reverberation_time(microphones, size_m, t60_s, band_hz, share):
    band = butter(4, band_hz, "bandpass", fs=RATE, output="sos")
    energy = np.square(sosfilt(band, tails(Shoebox(size_m, t60_s, 0.6), microphones))).sum((0, 1))
    left_db = 10 * np.log10(energy[::-1].cumsum()[::-1] / energy.sum())  # Schroeder's integral
    fitted = np.flatnonzero((left_db < -5) & (left_db > -25))
    slope_db_s = np.polyfit(fitted / RATE, left_db[fitted], 1)[0]
    assert -60 / slope_db_s == pytest.approx(share * t60_s, rel=0.1)


@pytest.mark.parametrize(("size_m", "t60_s"), ROOMS)
@pytest.mark.parametrize("distance_m", [0.7, 2.0])
def test_reverberant_energy_is_that_of_a_diffuse_field(microphones, size_m, t60_s, distance_m):
    room, listener = Shoebox(size_m, t60_s, 1.0), np.array(size_m) * [0.4, 0.45, 0.43]
    early = room.early_response(microphones, listener, listener + np.array([distance_m, 0, 0]))
    late = np.square(tails(room, microphones, distance_m)).sum(2).mean()
    area, reflected = eyring(room)
    expected = 16 * np.pi * distance_m**2 * reflected / (area * (1 - reflected))
    assert abs(10 * np.log10((late + np.square(early[0]).sum()) / expected)) < 1.5


def test_the_floors_echo_has_the_delay_and_the_level_of_its_mirror_image(microphones):
    room, listener = Shoebox((60.0, 60.0, 30.0), 2.0, 1.0), np.array([30, 30, 2.0])
    early = room.early_response(microphones, listener, listener + np.array([3.0, 0, 0]))[0]
    # Straight it is 3 m, and by way of the floor 5 m. All other ways are too long to be early.
    assert early.argmax() == round(2 / SOUND_M_S * RATE)
    assert np.square(early).sum() == pytest.approx((3 / 5) ** 2 * eyring(room)[1], rel=0.05)


def test_a_near_wall_is_heard_on_its_side_until_the_listener_turns_round():
    room, listener = Shoebox((60.0, 60.0, 60.0), 3.0), np.array([30, 58.5, 30])
    for yaw_deg, near_ear in ((0, 0), (180, 1)):
        early = room.early_response(hrtf.builtin(), listener, listener + np.eye(3)[0], yaw_deg)
        energy = np.square(early).sum(1)
        assert energy[near_ear] > 3 * energy[1 - near_ear]


def test_the_tail_is_alike_at_the_ears_only_at_low_frequencies():
    late = tails(Shoebox(*ROOMS[0]), hrtf.builtin())
    low, high = (
        np.corrcoef(np.hstack(sosfilt(butter(4, hz, kind, fs=RATE, output="sos"), late)))[0, 1]
        for hz, kind in ((150, "lowpass"), (2000, "highpass"))
    )
    assert low > 0.8 and abs(high) < 0.15
