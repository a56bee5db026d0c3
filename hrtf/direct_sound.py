"""The differences between the ears in the sound that arrives first, before any room's echoes."""

from dataclasses import dataclass

import numpy as np

from hrtf.directions import Floats
from hrtf.head import RATE
from hrtf.measurement import Measurement
from hrtf.preparation import onsets, resampled

_MOST_ROWS = 512
_ARRIVAL_SHARE = 0.25  # of the peak, which in a room may be an echo's
_BEFORE_S, _AFTER_S = 0.001, 0.003
_LOW_HZ = np.arange(200, 701, 100)


@dataclass(frozen=True, slots=True, eq=False)
class DirectSound:
    """Left ear against right, in a sample of a measurement's directions.

    Attributes
    ----------
    rows : (n_rows,)
        Which directions.
    level_db, lead_ms : (n_rows,)
        How much louder and earlier the left response is. Delays held apart are not counted.
    coherence
        The mean cosine of the phase between the ears at low frequencies, once that lead is removed.
    """

    rows: np.ndarray
    level_db: Floats
    lead_ms: Floats
    coherence: float

    @classmethod
    def of(cls, pair: Measurement) -> "DirectSound":
        rows = np.random.default_rng(0).permutation(len(pair.responses))[:_MOST_ROWS]
        before, after = round(_BEFORE_S * pair.rate), round(_AFTER_S * pair.rate)
        direct = np.zeros((len(rows), 2, before + after), np.float32)
        for window, row in zip(direct, rows, strict=True):
            size = np.abs(pair.responses[row]).max(0)
            arrival = int(np.argmax(size > _ARRIVAL_SHARE * size.max()))
            part = pair.responses[row, :, max(arrival - before, 0) : arrival + after]
            window[:, : part.shape[1]] = part / size.max()
        direct = resampled(direct, pair.rate)
        left_db, right_db = 10 * np.log10(np.square(direct, dtype=float).sum(2).T + 1e-30)
        lead = np.diff(onsets(direct).astype(float))[:, 0]
        turn = 2j * np.pi * _LOW_HZ / RATE
        low = direct @ np.exp(-np.outer(np.arange(direct.shape[2]), turn))
        phase = np.angle(low[:, 0] * low[:, 1].conj() * np.exp(-np.outer(lead, turn)))
        return cls(rows, left_db - right_db, lead * 1000 / RATE, float(np.cos(phase).mean()))
