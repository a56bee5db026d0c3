"""From a finished block to the source estimate."""

from dataclasses import replace

import numpy as np

from casa.estimate.types import BACKGROUND, SourceEstimate, Spectra, Tracks, voice_name
from casa.filterbanks.protocol import RATE
from casa.tracker.block_fit import BlockFit
from casa.tracker.hermitian import Angles, Floats
from casa.tracker.spatial.hrtf_model import HrtfModel
from casa.tracker.spectral.envelopes import NEPERS_A_DB
from casa.tracker.talkers.trajectories import Trajectories
from casa.tracker.tracks import describe

_SILENT_DB = -200.0


def resting_azimuths(blocks: list[Trajectories], voices: int) -> Angles:
    """Where each voice was last heard, or else is first heard, (n_blocks, n_voices)."""
    n_voices = max([voices, *(voice + 1 for block in blocks for voice in block.talkers)])
    place, rows = np.zeros(n_voices), np.empty((len(blocks), n_voices))
    for block in blocks[::-1]:
        for voice, talker in block.talkers.items():
            place[voice] = talker.lateral_deg[0]
    for row, block in zip(rows, blocks, strict=True):
        row[:] = place
        for voice, talker in block.talkers.items():
            place[voice] = talker.lateral_deg[-1]
    return np.clip(rows, -90, 90)


def source_estimate(
    block: BlockFit, head: HrtfModel, start: int, stop: int, resting: Angles
) -> SourceEstimate:
    """The block's estimate, with a track for every voice of the recording."""
    frames, talkers = block.mixture.acoustics.frames, block.trajectories.talkers
    time_s, n_voices = start / RATE + frames.time_s(len(block.mixture.power)), len(resting)
    # A voice that is not heard in this block could be anywhere by now.
    columns = np.empty((6, n_voices, len(time_s)))
    columns[0], columns[1:] = resting[:, None], np.reshape([0, _SILENT_DB, 180, 90, 0], (5, 1, 1))
    mean_db = np.full((n_voices, len(time_s), len(block.speech.centres_hz)), _SILENT_DB, np.float32)
    std_db = np.zeros_like(mean_db)
    for row, (voice, envelope) in enumerate(zip(talkers, block.envelopes, strict=True)):
        columns[:, voice] = describe(block, head, row)
        mean_db[voice], std_db[voice] = (
            envelope.mean / NEPERS_A_DB,
            envelope.deviation / NEPERS_A_DB,
        )
    names = (*map(voice_name, talkers), *(block.noise.names or [BACKGROUND]))
    result = SourceEstimate(start, stop, frames, names, *_covariances(block))
    if not n_voices:
        return result
    spectra = Spectra(time_s, block.speech.centres_hz, mean_db, std_db)
    return replace(result, tracks=Tracks(time_s, *columns), spectra=spectra)


def with_silent(result: SourceEstimate, voices: list[int]) -> SourceEstimate:
    """The same, naming these voices too, so that they get stems."""
    assert result.spatial is not None
    more = [(len(voices), 0), (0, 0), (0, 0)]
    power, spatial = np.pad(result.power, more), np.pad(result.spatial, [*more, (0, 0)])
    return replace(
        result, names=(*map(voice_name, voices), *result.names), power=power, spatial=spatial
    )


def _covariances(block: BlockFit) -> tuple[Floats, Floats]:
    """The voices, then all else as one background, or shared out among the named sounds."""
    power, spatial = block.gaussian.variance, block.gaussian.covariances.matrices()
    count = len(block.trajectories.talkers)
    voices, others = slice(count), slice(count, None)
    if len(block.noise.names) < 2 and not block.trajectories.noises:
        return power, spatial
    parts = power[None, others]
    if len(block.noise.names) > 1:
        parts = np.stack([block.noise.shares(each) * each for each in power[others]], axis=1)
    total = parts.sum(1) + np.float32(1e-30)
    spatial = np.broadcast_to(spatial, (*power.shape[:2], *spatial.shape[2:]))
    merged = np.einsum("nstf,stcf->ntcf", parts / total[:, None], spatial[others])
    return np.concatenate([power[voices], total]), np.concatenate([spatial[voices], merged])
