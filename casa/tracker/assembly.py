"""From a finished block to the source estimate."""

from dataclasses import replace

import numpy as np

from casa.estimate.types import BACKGROUND, SourceEstimate, Spectra, Tracks, voice_name
from casa.filterbanks.protocol import RATE
from casa.tracker.block import Block
from casa.tracker.hermitian import Floats
from casa.tracker.identity import Cast
from casa.tracker.lookahead import LATERAL_DEG
from casa.tracker.spectra import NEPERS_A_DB
from casa.tracker.steering import Angles
from casa.tracker.tracks import describe

_SILENT_DB = -200.0


def resting_azimuths(casts: list[Cast], voices: int) -> Angles:
    """Where each voice was last heard, or else is first heard, (n_blocks, n_voices)."""
    place = dict.fromkeys(range(voices), len(LATERAL_DEG) // 2)
    place |= {v: each.path[0] for cast in casts[::-1] for v, each in cast.talkers.items()}
    cells = []
    for cast in casts:
        cells.append([place[voice] for voice in sorted(place)])
        place |= {voice: each.path[-1] for voice, each in cast.talkers.items()}
    return np.clip(LATERAL_DEG[np.array(cells, np.intp)], -90, 90)


def source_estimate(block: Block, start: int, stop: int, resting: Angles) -> SourceEstimate:
    """The block's estimate, with a track for every voice of the recording."""
    time_s, n_voices = start / RATE + block.time_s, len(resting)
    # A voice that is not heard in this block could be anywhere by now.
    columns = np.empty((6, n_voices, len(time_s)))
    columns[0], columns[1:] = resting[:, None], np.reshape([0, _SILENT_DB, 180, 90, 0], (5, 1, 1))
    mean_db = np.full(
        (n_voices, len(time_s), len(block.refinement.speech.centres_hz)), _SILENT_DB, np.float32
    )
    std_db = np.zeros_like(mean_db)
    for row, (voice, envelope) in enumerate(
        zip(block.cast.talkers, block.refinement.envelopes, strict=True)
    ):
        columns[:, voice] = describe(block, row)
        mean_db[voice], std_db[voice] = (
            envelope.mean / NEPERS_A_DB,
            envelope.deviation / NEPERS_A_DB,
        )
    names = (
        *map(voice_name, block.cast.talkers),
        *(block.refinement.backdrop.names or [BACKGROUND]),
    )
    result = SourceEstimate(start, stop, block.acoustics.frames, names, *_covariances(block))
    if not n_voices:
        return result
    spectra = Spectra(time_s, block.refinement.speech.centres_hz, mean_db, std_db)
    return replace(result, tracks=Tracks(time_s, *columns), spectra=spectra)


def with_silent(result: SourceEstimate, voices: list[int]) -> SourceEstimate:
    """The same, naming these voices too, so that they get stems."""
    assert result.spatial is not None
    more = [(len(voices), 0), (0, 0), (0, 0)]
    power, spatial = np.pad(result.power, more), np.pad(result.spatial, [*more, (0, 0)])
    return replace(
        result, names=(*map(voice_name, voices), *result.names), power=power, spatial=spatial
    )


def _covariances(block: Block) -> tuple[Floats, Floats]:
    """The voices, then all else as one background, or shared out among the named sounds."""
    power, spatial = block.refinement.variance, block.placing.field.covariances()
    voices, others = slice(len(block.cast.talkers)), slice(len(block.cast.talkers), None)
    if len(block.refinement.backdrop.names) < 2 and not block.cast.noises:
        return power, spatial
    parts = power[None, others]
    if len(block.refinement.backdrop.names) > 1:
        parts = np.stack(
            [block.refinement.backdrop.shares(each) * each for each in power[others]], axis=1
        )
    total = parts.sum(1) + np.float32(1e-30)
    spatial = np.broadcast_to(spatial, (*power.shape[:2], *spatial.shape[2:]))
    merged = np.einsum("nstf,stcf->ntcf", parts / total[:, None], spatial[others])
    return np.concatenate([power[voices], total]), np.concatenate([spatial[voices], merged])
