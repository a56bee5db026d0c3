import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from casa.tracker.talkers import diarisation
from casa.tracker.talkers.diarisation import Diarisation, smooth_path
from casa.tracker.talkers.trajectories import Trajectories, Trajectory

RATE = 16000
TIME_S = np.array([1.0, 3.0])


def walk(start_deg, stop_deg):
    return Trajectory(np.array([start_deg, stop_deg], float), np.array([0.0, 1.0]))


def test_trajectories_move_to_any_time_axis_with_talkers_in_order():
    block = Trajectories(TIME_S, {5: walk(0, 40), 2: walk(-10, -10)})
    moved = block.at(np.array([0, 1.5, 9]))
    assert list(moved.talkers) == [2, 5]
    assert [each.lateral_deg.tolist() for each in moved.talkers.values()] == [
        [-10, -10, -10],
        [0, 10, 40],
    ]
    assert moved.talkers[5].activity.tolist() == [0, 0.25, 1]


def test_a_block_holds_those_who_speak_in_it_on_its_own_time_axis():
    time_s = np.arange(200) / 20
    activity = np.float32([time_s < 3, time_s > 5, (time_s > 4.5) & (time_s < 4.6)])
    lateral, names = np.float32([time_s] * 3), ("voice_1", "voice_2", "voice_3")
    whole = Diarisation(time_s, lateral, activity, 0 * time_s, names, None)
    block = whole.between(4 * RATE, 8 * RATE)
    assert list(block.talkers) == [1, 2]
    ends = block.at(np.array([0.0, 4.0])).talkers[1]
    assert ends.lateral_deg.tolist() == [4, 8] and ends.activity.tolist() == [0, 1]


@given(st.integers(0, 999), st.integers(3, 30))
def test_the_smooth_path_solves_the_dense_normal_equations(seed, n):
    rng = np.random.default_rng(seed)
    values, weight = rng.normal(0, 3, n).cumsum(), rng.uniform(0.003, 1, n)
    path = values
    for slack in (3, 1, 1, 1, 1):
        system = np.diag(weight)
        for order, stiff in enumerate((diarisation._STIFF_SPEED, diarisation._STIFF_TURN), 1):
            change = np.diff(np.eye(n), order, axis=0)
            softening = 1 + np.abs(change @ path / diarisation._TYPICAL_DEG) ** 1.5 / slack
            system += change.T * (stiff / softening) @ change
        path = np.linalg.solve(system, weight * values)
    np.testing.assert_allclose(smooth_path(values, weight), path, atol=1e-6)


def test_a_trembling_path_becomes_still_and_a_sudden_turn_stays_sharp():
    true = np.interp(np.arange(200), [100, 105], [-20, 30])
    path = smooth_path(true + np.random.default_rng(0).normal(size=200), np.full(200, 0.3))
    assert np.abs(path - true).max() < 2.5 and path[:95].std() < 0.4


def test_a_path_of_one_or_two_steps_is_left_alone():
    for values in ([4.0], [4.0, -7.0]):
        assert smooth_path(np.array(values), np.ones(len(values))).tolist() == values
