"""The last step of separation: the speech filter corrects each talker's Wiener estimate.

A room needs long frames, which blur syllables. The speech filter works in short ones, and also
mends the phase. Beside the estimate it hears a beam: the same Wiener filter with the talker made
to seem loud, so that it steers at them but takes little of them away.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.filterbanks.stft import Stft
from casa.synthesis.wiener import filter_both_ears
from casa.tracker.block_fit import BlockFit
from casa.tracker.evidence import speech_filter
from casa.tracker.evidence.speech import FRAMES, SpeechMasks
from casa.tracker.evidence.speech_filter import Draft
from casa.tracker.hermitian import Angles, Floats

# Where the correction sets in, and where it is whole:
_DOUBTS_DB = (-30, -22)
_PRESENCES = (0.02, 0.1)
_FRAME_SIZES = (5120, 4096)  # in a calm room the longest frames leave it next to nothing to gain
_THINNING = 3  # of frames and bins, for a mean


@dataclass(frozen=True, slots=True, eq=False)
class WienerTalkers:
    """A block's talkers, as the Wiener filter gives them. The background is the last source.

    Attributes
    ----------
    samples, voices : (2, n_samples) and (n_talkers, 2, n_samples)
    variance, spatial
        As in `SourceEstimate`.
    present : (n_talkers, n_frames)
        As in `Guide`.
    direct
        As in `SpeechMasks`.
    """

    samples: Floats
    voices: Floats
    frames: Stft
    variance: Floats
    spatial: Floats
    present: Floats
    direct: Floats

    @classmethod
    def of(cls, block: BlockFit, samples: Floats, masks: SpeechMasks) -> "WienerTalkers":
        frames, present = block.mixture.acoustics.frames, block.mixture.guide.present
        model = block.gaussian.variance, block.gaussian.covariances.matrices()
        voices = filter_both_ears(frames, samples, *model, list(range(len(present))))
        return cls(samples, voices, frames, *model, present, masks.direct)

    def doubt_db(self, row: int) -> float:
        """The error that the local Gaussian model expects of a talker's estimate."""
        matrices = self.spatial[:, ::_THINNING, :, ::_THINNING].astype(float)
        each = self.variance[:, ::_THINNING, None, ::_THINNING] * matrices
        own, rest = each[row], np.delete(each, row, axis=0).sum(0)
        # The trace of C (C + N)^-1 N, for 2 x 2 matrices.
        left = _determinant(own) * _trace(rest) + _determinant(rest) * _trace(own)
        error = (left / (_determinant(own + rest) + 1e-200)).sum()
        return float(10 * np.log10(error / (_trace(own).sum() + 1e-30) + 1e-9))

    def correction_weight(self, row: int) -> Floats:
        """For each hop of `FRAMES`: 0 where the talker is silent, or the Wiener filter is sure."""
        time_s = FRAMES.time_s(FRAMES.count_frames(self.samples.shape[1]) - 1)
        present = np.interp(time_s, self.frames.time_s(self.present.shape[1]), self.present[row])
        most = np.interp(self.doubt_db(row), _DOUBTS_DB, [0, 1])
        most *= np.interp(self.frames.size, _FRAME_SIZES[::-1], [1, 0])
        return np.interp(present, _PRESENCES, [0, most]).astype(np.float32)

    def draft(self, row: int, hops: NDArray[np.intp]) -> Draft:
        """What the speech filter hears of a talker in these hops."""
        variance, own = self.variance.copy(), self.voices[row]
        variance[row] += self.variance.sum(0)
        steered = filter_both_ears(self.frames, self.samples, variance, self.spatial, [row])[0]
        sounds = steered, own, self.voices.sum(0) - own
        beam, first, rivals = (in_hops(each, hops) for each in sounds)
        return Draft(beam, first, self.direct[np.r_[hops, hops[-1] + 1]], rivals)

    def corrected(self, row: int) -> Floats:
        """A talker's finished stem."""
        weight = self.correction_weight(row)
        change, hops = np.zeros((2, len(weight), FRAMES.hop), np.float32), np.flatnonzero(weight)
        if len(hops):
            heard = self.draft(row, hops)
            better = speech_filter.filter_speech(heard, speech_filter.built_in())
            change[:, hops] = (better - heard.first).reshape(2, len(hops), -1) * weight[hops, None]
        return self.voices[row] + change.reshape(2, -1)[:, : self.samples.shape[1]]


def in_hops(sound: Floats, hops: NDArray[np.intp]) -> Floats:
    """Those hops of (2, n_samples), end to end."""
    padded = np.pad(sound, [(0, 0), (0, -sound.shape[1] % FRAMES.hop)])
    return padded.reshape(2, -1, FRAMES.hop)[:, hops].reshape(2, -1)


def _trace(matrices: Angles) -> Angles:
    return matrices[:, 0] + matrices[:, 1]


def _determinant(matrices: Angles) -> Angles:
    diagonal = matrices[:, 0] * matrices[:, 1]
    return np.maximum(diagonal - matrices[:, 2] ** 2 - matrices[:, 3] ** 2, 1e-7 * diagonal)
