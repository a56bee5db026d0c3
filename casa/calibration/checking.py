"""Checking a recording's two ears, and telling the user what was found."""

import logging

import hrtf
from casa.audio.matched import MatchedEars
from casa.audio.mismatch import Mismatch
from casa.audio.recording import Recording
from casa.calibration.observations import InterauralRatios
from casa.calibration.search import find_mismatch
from casa.calibration.spacing import on_one_side

_log = logging.getLogger(__name__)


def match_ears(recording: Recording, head: hrtf.Head | None) -> MatchedEars | None:
    """The recording with its faults undone, or None if it is best left as it is."""
    label = recording.audio.label
    if on_one_side(InterauralRatios.of(recording, Mismatch())):
        _log.warning(
            "The two channels of %s seem to be on the same side of the head, so directions will "
            "be wrong and talkers poorly separated. Choose a left and a right microphone, as in "
            "--channels 1,2.",
            label,
        )
        return None
    mismatch = find_mismatch(recording, head)
    if mismatch == Mismatch():
        return None
    _log.warning(
        "The ears of %s do not match: against the left channel, the right one %s. This is undone "
        "for the separation; the stems keep the recording's own timing and levels.",
        label,
        describe(mismatch),
    )
    return MatchedEars(recording, mismatch)


def describe(mismatch: Mismatch) -> str:
    """What follows "the right channel" in a sentence. There must be a fault to describe."""
    faults = ["is inverted"] * mismatch.inverted
    for value, wording, positive, negative in (
        (mismatch.delay_ms, "is {:.1f} ms {}", "late", "early"),
        (mismatch.drift_ppm, "drifts {:.0f} ppm {}", "later", "earlier"),
        (mismatch.gain_db, "is {:.0f} dB {}", "louder", "quieter"),
        (mismatch.tilt_db, "is {:.1f} dB an octave {}", "brighter", "duller"),
    ):
        if value:
            faults.append(wording.format(abs(value), positive if value > 0 else negative))
    *others, last = faults
    return f"{', '.join(others)} and {last}" if others else last
