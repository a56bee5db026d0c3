"""Who spoke when, and how far one account of that is from another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from casa.errors import InputError

Spans = NDArray[np.float64]
"""When one speaker speaks: (n_turns, 2), each a start and a stop in seconds."""

COLLAR_S = 0.25
LONGEST_PAUSE_S = 0.4
_BELOW_OWN_LEVEL = 10**-2.5
_BELOW_LOUDEST = 10**-4.5


def spans_where(speaking: NDArray[np.bool_], edges_s: NDArray[np.floating]) -> Spans:
    """Turns from (n_steps,) decisions and their (n_steps + 1,) edges. Short pauses are speech."""
    times_s = edges_s[np.flatnonzero(np.diff(speaking, prepend=False, append=False))]
    keep = np.ones(len(times_s), bool)
    keep[1:-1] = np.repeat(times_s[2::2] - times_s[1:-1:2] > LONGEST_PAUSE_S + 1e-6, 2)
    return times_s[keep].reshape(-1, 2).astype(float)


def spans_from_levels(energy: NDArray[np.floating], step_s: float) -> list[Spans]:
    """Turns from each speaker's energy, (n_speakers, n_steps).

    A speaker speaks within 25 dB of its own level of speech and 45 dB of the loudest speaker's.
    That level is the mean of the energy weighted by itself, which silence does not lower.
    """
    level = np.square(energy).sum(1) / np.maximum(energy.sum(1), np.finfo(float).tiny)
    least = np.maximum(_BELOW_OWN_LEVEL * level, _BELOW_LOUDEST * level.max(initial=0))
    edges_s = step_s * np.arange(energy.shape[1] + 1)
    return [spans_where(row, edges_s) for row in energy > least[:, None]]


def spans_from_activity(time_s: NDArray[np.floating], activity: NDArray[np.floating]) -> Spans:
    """Turns from the probability of speech at rising moments, each (n_moments,)."""
    edges_s = np.concatenate([time_s[:1], (time_s[1:] + time_s[:-1]) / 2, time_s[-1:]])
    return spans_where(activity > 0.5, edges_s)


def diarisation_error(
    found: Sequence[Spans], true: Sequence[Spans], duration_s: float, collar_s: float = COLLAR_S
) -> float:
    """Missed, false and confused speech over true speech, under the best pairing of speakers.

    Overlapping speech counts. `collar_s` on either side of each true start and stop does not.
    """
    from scipy.optimize import linear_sum_assignment

    collars = (
        np.concatenate([np.empty((0, 2)), *true]).reshape(-1, 1) + np.array([-1, 1]) * collar_s
    )
    edges_s = np.unique(np.concatenate([[[0, duration_s]], collars, *found, *true]))
    edges_s = edges_s[(edges_s >= 0) & (edges_s <= duration_s)]
    middles_s = (edges_s[1:] + edges_s[:-1]) / 2
    scored_s = np.diff(edges_s) * ~_inside(collars, middles_s)
    said, claimed = (
        np.reshape([_inside(spans, middles_s) for spans in speakers], (-1, len(middles_s)))
        for speakers in (true, found)
    )
    if not (speech_s := said.sum(0) @ scored_s):
        raise InputError(f"Nobody speaks for longer than the collars of {2 * collar_s:g} s.")
    shared_s = (said * scored_s) @ claimed.T
    right_s = shared_s[linear_sum_assignment(shared_s, maximize=True)].sum()
    wrong_s = np.maximum(said.sum(0), claimed.sum(0)) @ scored_s - right_s
    return float(max(wrong_s, 0) / speech_s)


def _inside(spans: Spans, time_s: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Whether each moment lies in any of the spans, which may overlap."""
    begun, ended = (np.searchsorted(np.sort(ends), time_s) for ends in spans.T)
    return np.greater(begun, ended)
