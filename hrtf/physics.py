"""Holding a file to what every head does: the nearer ear hears louder, and up to 0.7 ms sooner.

A fault whose cause the responses show is corrected, with a note. Any other is refused, since a
wrong head separates worse than none.
"""

from collections.abc import Sequence

import numpy as np

from hrtf.direct_sound import DirectSound
from hrtf.directions import Floats
from hrtf.errors import HeadError
from hrtf.measurement import Measurement

LEAD_MS = (0.3, 1.1)
"""The least and the most by which the nearer ear of a head leads, for a source at its side."""
LEAST_SHADOW_DB = 2.0
"""The least by which it is louder."""

_LEAST_AGREEMENT, _CLEARLY_BETTER = 0.5, 0.1  # correlations of the level difference with the side
_MOST_SCATTER = 0.15  # of the lead at the side, in three of four directions
_MOST_LAG_MS, _MOST_IMBALANCE_DB = 0.15, 6.0
_YAWS_DEG, _LEAST_YAW_DEG = np.arange(-50, 51), 10
_INVERTED = -0.5


def likeliest_reading(readings: Sequence[Measurement]) -> Measurement:
    """The first, unless the levels follow another's directions clearly better.

    The readings differ only in their positions.
    """
    energy = readings[0].energy
    good = np.isfinite(energy.sum(1)) & ((energy > 0).sum(1) >= 2)
    level = np.log(energy[good] + 1e-30)
    differences = (level - level[:, :1]).T

    def agreement(reading: Measurement) -> float:
        position = np.nan_to_num(reading.position[good])
        side = position[:, 1] / (np.linalg.norm(position, axis=1) + 1e-30)
        if len(side) < 4 or np.ptp(side) < 0.5:
            return 0.0
        return max(abs(_fit(side, difference)[2]) for difference in differences)

    scores = list(map(agreement, readings))
    best = int(np.argmax(scores))
    return readings[best if scores[best] > max(scores[0], 0.7) + _CLEARLY_BETTER else 0]


def made_physical(pair: Measurement, *, strict: bool = True) -> Measurement:
    """Two receivers, with the left ear first and the differences of a head, or `HeadError`.

    Unless `strict`, a time between the ears that no head has is only noted.
    """
    if np.abs(pair.vectors[:, 1]).max() < 0.2:
        return pair
    pair, direct = _left_ear_first(pair)
    try:
        return _with_true_timing(pair, direct)
    except HeadError:
        if strict:
            raise
        return pair.noted("the time between its ears is not that of a head; it is used as it is")


def _with_true_timing(pair: Measurement, direct: DirectSound) -> Measurement:
    pair = _delays_in_samples(pair, direct)
    if _spans_both_sides(pair):
        pair = _matched_ears(_facing_ahead(pair, direct), direct)
    _require_smooth_lead(pair, direct)
    if direct.coherence < _INVERTED:
        note = "inverted the right ear: the file's two ears have opposite polarity"
        return pair.noted(note, responses=pair.responses * np.array([[1], [-1]], np.float32))
    return pair


def _left_ear_first(pair: Measurement) -> tuple[Measurement, DirectSound]:
    """Many files list the right ear first and hold the left, so the list alone decides nothing."""
    direct = DirectSound.of(pair)
    shadow_db, _, agreement = _fit(pair.vectors[direct.rows, 1], direct.level_db)
    if abs(agreement) < _LEAST_AGREEMENT or abs(shadow_db) < LEAST_SHADOW_DB:
        raise HeadError(
            "the level difference between its two channels does not follow its azimuths, so "
            "they are not a left and a right ear, or each was normalised alone, or the directions "
            "are mislabelled. Export both ears at one gain, with azimuth 0 ahead"
        )
    if shadow_db > 0:
        return pair, direct
    if pair.listed_side is not None and pair.listed_side[0] < 0 < pair.listed_side[1]:
        pair = pair.ears(1, 0, "exchanged the two channels: the file has the right ear first")
        return pair, DirectSound.of(pair)
    note = "mirrored the azimuths: the file's positive ones lie on the right (channel 0 is left)"
    return pair.noted(note, position=pair.position * [1, -1, 1]), direct


def _delays_in_samples(pair: Measurement, direct: DirectSound) -> Measurement:
    """The first meaning of the delays held apart that gives the lead of a head."""
    units = {"seconds": 1, "milliseconds": 1e-3, "microseconds": 1e-6}
    note = "ignored Data.Delay: the responses already hold the time between the ears"
    meanings = [pair, pair.noted(note, delay=np.zeros_like(pair.delay))]
    for name, seconds in units.items():
        note = f"read Data.Delay as {name}, though it should be in samples"
        meanings.append(pair.noted(note, delay=pair.delay * seconds * pair.rate))
    side = _path_difference(pair.vectors[direct.rows, 1])
    leads = [_fit(side, _lead_ms(meaning, direct))[0] for meaning in meanings]
    for meaning, lead in zip(meanings, leads, strict=True):
        if LEAD_MS[0] <= lead <= LEAD_MS[1] and np.abs(meaning.delay).max() < pair.rate:
            return meaning
    if abs(leads[0]) < LEAD_MS[0]:
        cure = "The time between the ears was removed; export it again with its Data.Delay"
    elif leads[0] < 0:
        cure = "The louder ear is the later one; check the sign and the order of Data.Delay"
    else:
        cure = "Check its sampling rate and its Data.Delay"
    raise HeadError(
        f"sound from the side reaches the nearer ear {leads[0]:.2f} ms sooner, where a head gives "
        f"{LEAD_MS[0]} to {LEAD_MS[1]} ms. {cure}"
    )


def _facing_ahead(pair: Measurement, direct: DirectSound) -> Measurement:
    """Azimuth 0 must lie where both ears hear at once."""
    x, y, _ = pair.vectors[direct.rows].T
    if np.ptp(x) < 0.5 or len(x) < 6:
        return pair
    lead, turns = _lead_ms(pair, direct), np.deg2rad(_YAWS_DEG)
    scatter = [_scatter(y * np.cos(turn) - x * np.sin(turn), lead) for turn in turns]
    best = int(np.argmin(scatter))
    yaw, cos, sin = _YAWS_DEG[best], np.cos(turns[best]), np.sin(turns[best])
    if abs(yaw) < _LEAST_YAW_DEG or scatter[best] > _scatter(y, lead) / 2:
        return pair
    note = f"turned the azimuths by {-yaw:+d} degrees: the head faces the file's azimuth {yaw:+d}"
    return pair.noted(note, position=pair.position @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _matched_ears(pair: Measurement, direct: DirectSound) -> Measurement:
    """From straight ahead, both ears hear at about the same time and level."""
    side = pair.vectors[direct.rows, 1]
    lag_ms = _fit(_path_difference(side), _lead_ms(pair, direct))[1]
    if abs(lag_ms) > _MOST_LAG_MS:
        ear = "right" if lag_ms > 0 else "left"
        note = f"removed {abs(lag_ms):.2f} ms by which the {ear} ear is late from every direction"
        pair = pair.noted(note, delay=pair.delay - [0, lag_ms * pair.rate / 1000])
    excess_db = _fit(side, direct.level_db)[1]
    if abs(excess_db) > _MOST_IMBALANCE_DB:
        ear = "left" if excess_db > 0 else "right"
        note = f"removed {abs(excess_db):.0f} dB by which the {ear} ear is louder all round"
        gains = np.array([[1], [10 ** (excess_db / 20)]], np.float32)
        pair = pair.noted(note, responses=pair.responses * gains)
    return pair


def _require_smooth_lead(pair: Measurement, direct: DirectSound) -> None:
    if _scatter(pair.vectors[direct.rows, 1], _lead_ms(pair, direct)) > _MOST_SCATTER:
        raise HeadError(
            "the time between its ears does not follow its directions. Check that they are "
            "azimuth and elevation, not lateral and polar angles, in the order of the responses"
        )


def _spans_both_sides(pair: Measurement) -> bool:
    return bool(pair.vectors[:, 1].min() < -0.5 and pair.vectors[:, 1].max() > 0.5)


def _lead_ms(pair: Measurement, direct: DirectSound) -> Floats:
    return direct.lead_ms + np.diff(pair.delay[direct.rows])[:, 0] * 1000 / pair.rate


def _path_difference(side: Floats) -> Floats:
    """Woodworth's, round a sphere, from the sine of the lateral angle. It is 1 at the left ear."""
    return (side + np.arcsin(side.clip(-1, 1))) / (1 + np.pi / 2)


def _scatter(side: Floats, lead_ms: Floats) -> float:
    """How far three in four leads stay from a sphere's, as a share of the lead at the side."""
    path = _path_difference(side)
    slope, offset, _ = _fit(path, lead_ms)
    return float(np.quantile(np.abs(lead_ms - slope * path - offset), 0.75) / (abs(slope) + 1e-9))


def _fit(side: Floats, difference: Floats) -> tuple[float, float, float]:
    """A line's slope, offset and correlation. The offset is 0 if the sides are much alike."""
    x0, y0 = (side.mean(), difference.mean()) if np.ptp(side) > 0.5 else (0.0, 0.0)
    x, y = side - x0, difference - y0
    slope = x @ y / (x @ x + 1e-9)
    correlation = x @ y / (np.linalg.norm(x) * np.linalg.norm(y) + 1e-9)
    return float(slope), float(y0 - slope * x0), float(correlation)
