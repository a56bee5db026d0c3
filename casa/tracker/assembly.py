"""From a finished block to the source estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from casa.estimate.timeline import SILENT_DB
from casa.estimate.types import SourceEstimate, Spectra, Tracks
from casa.filterbanks.protocol import RATE
from casa.tracker.block_fit import BlockFit
from casa.tracker.configuration import Tracker
from casa.tracker.hermitian import Floats
from casa.tracker.spectral.envelopes import NEPERS_A_DB
from casa.tracker.talkers.diarisation import Diarisation
from casa.tracker.tracks import describe


def tracks_estimate(
    tracker: Tracker, block: BlockFit, talkers: Diarisation, start: int, stop: int
) -> SourceEstimate:
    """The block's estimate as yet without sound, with a track for every talker of the recording."""
    frames, rows = block.mixture.acoustics.frames, list(block.trajectories.talkers)
    result = SourceEstimate.of_sounds(start, stop, {})
    if not talkers.names:
        return result

    time_s = start / RATE + frames.time_s(len(block.mixture.power))
    first, last = np.searchsorted(talkers.time_s, time_s[[0, -1]])
    near = slice(max(first - 1, 0), last + 1)
    # A talker who is not heard in this block keeps a seat, but could be anywhere by now.
    columns = np.empty((7, len(talkers.names), len(time_s)))
    columns[0] = [
        np.interp(time_s, talkers.time_s[near], row[near].clip(-90, 90))
        for row in talkers.lateral_deg
    ]
    columns[1:] = np.reshape([0, SILENT_DB, 180, 90, 0, 90], (6, 1, 1))
    mean_db = np.full((*columns.shape[1:], len(block.speech.centres_hz)), SILENT_DB, np.float32)
    std_db = np.zeros_like(mean_db)
    for index, (row, envelope) in enumerate(zip(rows, block.envelopes, strict=True)):
        columns[:, row] = describe(block, tracker.head, index)
        mean_db[row], std_db[row] = envelope.mean / NEPERS_A_DB, envelope.deviation / NEPERS_A_DB
    azimuth, elevation, level, *spreads, activity, lateral_spread = columns
    tracks = Tracks(
        time_s,
        azimuth,
        elevation,
        level,
        spreads[0],
        spreads[1],
        activity,
        names=talkers.names,
        wearer=talkers.wearer,
        yaw_deg=np.interp(time_s, talkers.time_s[near], talkers.yaw_deg[near]),
        lateral_spread_deg=lateral_spread,
        all_round=tracker.head.own is not None,
    )
    return replace(
        result, tracks=tracks, spectra=Spectra(time_s, block.speech.centres_hz, mean_db, std_db)
    )


def with_stems(
    estimate: SourceEstimate, names: Sequence[str], stems: Mapping[int, Floats]
) -> SourceEstimate:
    """The first block has all `names`, so that even those who never speak get stems."""
    silence = np.zeros((2, estimate.stop - estimate.start), np.float32)
    rows = stems if estimate.start else range(len(names))
    return replace(estimate, sounds={names[row]: stems.get(row, silence) for row in rows})
