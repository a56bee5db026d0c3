"""Diarisation by a Viterbi search in each block, and a beam search over the whole recording."""

from collections.abc import Callable, Sequence

from casa.compute import in_threads
from casa.estimate.signal import Signal
from casa.filterbanks.protocol import RATE
from casa.tracker.evidence.cues import FRAMES, FRAMES_A_STEP, Cues
from casa.tracker.spatial.hrtf_model import HrtfModel
from casa.tracker.talkers.linking import link
from casa.tracker.talkers.talker_count import Survey, survey
from casa.tracker.talkers.trajectories import Trajectories
from casa.tracker.talkers.voiceprint import timbre


def find_trajectories(
    signal: Signal,
    spans: Sequence[tuple[int, int]],
    cues_of: Callable[[int], Cues],
    head: HrtfModel,
    voices: int | None,
) -> list[Trajectories]:
    """The sources of each (start, stop) block. `cues_of` takes a block's index."""

    def look(index: int) -> list[Survey]:
        cues = cues_of(index)
        timbres = timbre(signal.read(*spans[index]), FRAMES_A_STEP * FRAMES.hop, len(cues.bin))
        return survey(cues, timbres, head.lateral_models, voices)

    surveys = in_threads(look, range(len(spans)))
    return link(surveys, [start / RATE for start, _ in spans], voices)
