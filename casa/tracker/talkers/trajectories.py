"""What diarisation hands to the later stages: who is where in one block, and who speaks."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
class Trajectory:
    """One talker over the whole block, its pauses included.

    Attributes
    ----------
    lateral_deg : (n_times,)
        From the head's median plane, positive to the left. It may run past 90, to
        `WIDEST_LATERAL_DEG`, which stands for a larger head than the HRTF's.
    activity : (n_times,)
        From 0 for silence to 1 where the talker is clearly heard.
    """

    lateral_deg: NDArray[np.float64]
    activity: NDArray[np.floating]


@dataclass(frozen=True, slots=True, eq=False)
class Trajectories:
    """The talkers of one block.

    Attributes
    ----------
    time_s : (n_times,)
        Increasing, from the block's first sample, at any spacing.
    talkers
        Those heard in this block, by their zero-based index in the whole recording.
    """

    time_s: NDArray[np.float64]
    talkers: Mapping[int, Trajectory]

    def at(self, time_s: NDArray[np.float64]) -> "Trajectories":
        """On another time axis, linear between the times and held beyond, with talkers in order."""

        def resampled(source: Trajectory) -> Trajectory:
            return Trajectory(
                np.interp(time_s, self.time_s, source.lateral_deg),
                np.interp(time_s, self.time_s, source.activity),
            )

        talkers = {voice: resampled(self.talkers[voice]) for voice in sorted(self.talkers)}
        return Trajectories(time_s, talkers)
