"""Joining the tracks and spectra of overlapping estimates into those of the whole input."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from casa.audio.recording import Recording
from casa.estimate.types import SourceEstimate, Spectra, Tracks
from casa.filterbanks.protocol import RATE

SILENT_DB = -200.0
"""The level of a voice where there is none."""

TRACK_COLUMNS = tuple(field.name for field in fields(Tracks))[1:]

_ABSENT = {  # A voice that is not there keeps its nearest known direction, with no confidence.
    "level_db": SILENT_DB,
    "azimuth_spread_deg": 180.0,
    "elevation_spread_deg": 90.0,
    "activity": 0.0,
}

Piece = tuple[Tracks | None, Spectra | None]


class Timeline:
    """Cuts overlaps at the middle, and puts times and levels on the scale of the input."""

    def __init__(self, recording: Recording) -> None:
        self._lead_s, self._gain_db = recording.lead_s, 20 * float(np.log10(recording.scale))
        self._held: Piece = (None, None)
        self._held_from_s, self._held_stop = -np.inf, 0

    def add(self, estimate: SourceEstimate) -> Piece:
        """What remains of the estimate before this one."""
        middle_s = (estimate.start + self._held_stop) / 2 / RATE if self._held_stop else -np.inf
        piece = self._cut(middle_s)
        self._held = (estimate.tracks, estimate.spectra)
        self._held_from_s, self._held_stop = middle_s, estimate.stop
        return piece

    def finish(self) -> Piece:
        """What remains of the last estimate."""
        return self._cut(np.inf)

    def _cut(self, until_s: float) -> Piece:
        tracks, spectra = self._held
        if tracks is not None:
            kept, time_s = self._select(tracks.time_s, until_s)
            columns = {name: getattr(tracks, name)[:, kept] for name in TRACK_COLUMNS}
            columns["level_db"] = columns["level_db"] + self._gain_db
            tracks = Tracks(time_s, **{name: c.astype(np.float32) for name, c in columns.items()})
        if spectra is not None:
            kept, time_s = self._select(spectra.time_s, until_s)
            mean_db, std_db = spectra.mean_db[:, kept] + self._gain_db, spectra.std_db[:, kept]
            spectra = replace(spectra, time_s=time_s, mean_db=mean_db, std_db=std_db)
        return tracks, spectra

    def _select(
        self, time_s: NDArray[np.floating], until_s: float
    ) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        kept = (time_s >= self._held_from_s) & (time_s < until_s)
        return kept, time_s[kept].astype(np.float64) + self._lead_s


def join_tracks(pieces: Sequence[Tracks], duration_s: float) -> Tracks:
    """One row a voice over `0:duration_s`, inactive in trimmed silence and before it is named."""
    time_s = np.concatenate([piece.time_s for piece in pieces])
    lead = tail = np.zeros(0)
    if len(time_s) > 1:
        step = float(np.median(np.diff(time_s)))
        lead = time_s[0] - step * np.arange(int(time_s[0] / step), 0, -1)
        tail = time_s[-1] + step * np.arange(1, (duration_s - time_s[-1]) / step)
    time_s = np.concatenate([lead, time_s, tail])
    n_voices = max(len(piece.activity) for piece in pieces)
    named = np.repeat([len(p.activity) for p in pieces], [len(p.time_s) for p in pieces])
    columns = {name: np.zeros((n_voices, len(time_s)), np.float32) for name in TRACK_COLUMNS}
    for voice in range(n_voices):
        known = len(lead) + np.flatnonzero(named > voice)
        nearest = np.searchsorted(known, np.arange(len(time_s))).clip(max=len(known) - 1)
        for name, column in columns.items():
            rows = [getattr(p, name)[voice] for p in pieces if voice < len(p.activity)]
            values = np.concatenate(rows)
            column[voice] = _ABSENT[name] if name in _ABSENT else values[nearest]
            column[voice, known] = values
    return Tracks(time_s, **columns)


def join_spectra(pieces: Sequence[Spectra]) -> Spectra:
    """One row a voice, silent where it is not named."""
    n_voices = max(len(piece.mean_db) for piece in pieces)

    def join(arrays: list[NDArray[np.floating]], fill: float) -> NDArray[np.floating]:
        widths = [((0, n_voices - len(array)), (0, 0), (0, 0)) for array in arrays]
        padded = [np.pad(a, w, constant_values=fill) for a, w in zip(arrays, widths, strict=True)]
        return np.concatenate(padded, axis=1)

    return Spectra(
        time_s=np.concatenate([piece.time_s for piece in pieces]),
        centre_hz=pieces[0].centre_hz,
        mean_db=join([piece.mean_db for piece in pieces], SILENT_DB),
        std_db=join([piece.std_db for piece in pieces], 0),
    )
