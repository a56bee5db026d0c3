"""What the first pass knows of a block, in the frames that separate it."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from casa.filterbanks.stft import Stft
from casa.tracker.evidence.direction_map import STEP_S
from casa.tracker.evidence.speech import FRAMES, SpeechMasks
from casa.tracker.hermitian import Floats
from casa.tracker.talkers.trajectories import Trajectories

_LATELY_S = 0.9


@dataclass(frozen=True, slots=True, eq=False)
class Guide:
    """
    Attributes
    ----------
    speech, direct : (n_frames, n_bins)
        As in `SpeechMasks`.
    heard, present : (n_talkers, n_frames)
        Whether the localiser hears the talker now, and whether it does within half a second.
    """

    speech: Floats
    direct: Floats
    heard: Floats
    present: Floats

    @property
    def overlap(self) -> float:
        """The share of the speech during which a second talker is heard."""
        ranked = np.sort(self.heard, axis=0).sum(1)
        return float(ranked[-2] / (ranked[-1] + 1e-6)) if len(ranked) > 1 else 0.0

    @classmethod
    def of(
        cls, samples: Floats, masks: SpeechMasks, trajectories: Trajectories, frames: Stft
    ) -> "Guide":
        """For (2, n_samples). A long frame takes the masks of the short ones in it, by power."""
        spectra = FRAMES.analyse(samples)
        power = (spectra.real**2 + spectra.imag**2).sum(0) + np.float32(1e-12)
        n_frames = frames.count_frames(samples.shape[1])
        apart = np.arange(len(power)) * FRAMES.hop - np.arange(n_frames)[:, None] * frames.hop
        pooling = np.maximum(1 - (2 * apart.astype(np.float32) / frames.size) ** 2, 0) ** 2
        place, total = frames.frequencies_hz / FRAMES.frequencies_hz[1], pooling @ power
        below = np.minimum(place.astype(np.intp), power.shape[1] - 2)
        onward = (place - below).astype(np.float32)

        def moved(mask: Floats) -> Floats:
            share = pooling @ (power * mask) / (total + np.float32(1e-30))
            return np.take(share, below, 1) * (1 - onward) + np.take(share, below + 1, 1) * onward

        time_s, rows = (
            frames.time_s(n_frames),
            np.zeros((2, len(trajectories.talkers), n_frames), np.float32),
        )
        for row, talker in enumerate(trajectories.talkers.values()):
            heard = gaussian_filter1d(talker.activity, 1.0)
            present = gaussian_filter1d(maximum_filter1d(heard, round(_LATELY_S / STEP_S)), 3.0)
            rows[:, row] = [
                np.interp(time_s, trajectories.time_s, each) for each in (heard, present)
            ]
        return cls(moved(masks.speech), moved(masks.direct), *rows)
