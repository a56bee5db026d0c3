"""The best path of one talker through a map of evidence, over lateral angle and speed."""

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.tracker.hermitian import Floats

FASTEST = 12
"""In cells a step: 125 degrees a second, a brisk turn of the head."""

WALKING = 3
"""The highest speed that a talker may keep up unheard at little cost."""

# Costs, in steps of clear speech.
_MOVING = 0.015  # a cell
_UNHEARD = 0.03  # a cell, in silence
_UNHEARD_FAST = 0.2  # a cell, in silence and past walking pace
_NUDGE = 0.15  # the least change of speed
_LURCH = 1.5  # any change of speed


def best_path(support: Floats, turning: NDArray[np.intp]) -> tuple[NDArray[np.intp], float]:
    """The cell at each step and the path's score, for `support` in 0..1, (n_steps, n_cells).

    Moving costs more where nothing is heard, or a path would hop to whoever speaks. `turning`
    (n_steps,) is the speed that a turn of the listener's head gives to every talker, for free.
    """
    speeds = np.arange(-FASTEST, FASTEST + 1)
    own = np.minimum(np.abs(speeds), np.abs(speeds - turning[:, None]))
    unheard = _UNHEARD * own + _UNHEARD_FAST * np.maximum(own - WALKING, 0)
    always = _MOVING * own
    lurch = np.where(np.diff(turning, prepend=0) == 0, _LURCH, 0.5)
    path = np.empty(len(support), np.intp)
    costs = np.stack([always, unheard], axis=1).astype(np.float32)
    score = _viterbi(support, costs, _NUDGE, lurch.astype(np.float32), path)
    return path, score


@kernel
def _viterbi(
    support: Floats, costs: Floats, nudge: float, lurch: Floats, path: NDArray[np.intp]
) -> float:
    """Speed changes by one cell a step at the cost `nudge`, or by any amount at `lurch`."""
    (n_steps, n_cells), n_speeds = support.shape, costs.shape[2]
    # Borders of impossible states spare the loops any edge cases.
    best = np.full((n_steps + 1, n_speeds + 2, n_cells + 2 * FASTEST), -1e9, np.float32)
    top = np.zeros((n_steps + 1, n_cells + 2 * FASTEST), np.float32)
    top[:, :FASTEST] = top[:, FASTEST + n_cells :] = -1e9
    small = np.float32(nudge)
    for t in range(n_steps):
        heard, after = support[t], top[t + 1, FASTEST:]
        after[:] = -1e9
        for speed in range(n_speeds):
            origin = 2 * FASTEST - speed
            slower, same = best[t, speed, origin:], best[t, speed + 1, origin:]
            faster, any_speed = best[t, speed + 2, origin:], top[t, origin:]
            out = best[t + 1, speed + 1, FASTEST:]
            always, unheard, large = costs[t, 0, speed], costs[t, 1, speed], lurch[t]
            for cell in range(n_cells):
                near = max(slower[cell], faster[cell]) - small
                value = max(same[cell], near, any_speed[cell] - large) + heard[cell] - always
                out[cell] = value - unheard * max(
                    np.float32(1) - np.float32(2) * heard[cell], np.float32(0)
                )
            for cell in range(n_cells):
                after[cell] = max(after[cell], out[cell])
    cell = int(top[n_steps].argmax())
    score, speed = top[n_steps, cell], int(best[n_steps, :, cell].argmax())
    for t in range(n_steps - 1, -1, -1):
        path[t] = cell - FASTEST
        cell -= speed - 1 - FASTEST
        value, now = np.float32(-1e10), speed
        for before in range(1, n_speeds + 1):
            change = abs(before - now)
            cost = lurch[t] if change > 1 else min(small * change, lurch[t])
            if best[t, before, cell] - cost > value:
                value, speed = best[t, before, cell] - cost, before
    return score + lurch[0]
