import numpy as np

from casa.tracker.assembly import resting_azimuths
from casa.tracker.talkers.trajectories import Trajectories, Trajectory

TIME_S = np.array([1.0, 3.0])


def walk(start_deg, stop_deg):
    return Trajectory(np.array([start_deg, stop_deg], float), np.array([0.0, 1.0]))


def test_trajectories_move_to_any_time_axis_with_talkers_in_order():
    block = Trajectories(TIME_S, {5: walk(0, 40), 2: walk(-10, -10)}, [walk(70, 60)])
    moved = block.at(np.array([0, 1.5, 9]))
    assert list(moved.talkers) == [2, 5]
    assert [each.lateral_deg.tolist() for each in moved.sources] == [
        [-10, -10, -10],
        [0, 10, 40],
        [70, 67.5, 60],
    ]
    assert moved.talkers[5].activity.tolist() == [0, 0.25, 1]


def test_a_silent_voice_rests_where_it_was_last_heard_or_will_first_be():
    heard = [{0: walk(10, 105)}, {2: walk(-30, -40)}, {}]
    resting = resting_azimuths([Trajectories(TIME_S, talkers) for talkers in heard], 0)
    assert resting.tolist() == [[10, 0, -30], [90, 0, -30], [90, 0, -40]]
