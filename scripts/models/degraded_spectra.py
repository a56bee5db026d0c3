"""Speech as `talker_frames` would find it, imitated on power spectra, which is far quicker."""

import numpy as np
from scipy.ndimage import gaussian_filter
from training_scenes import SPEEDS
from training_sounds import Sounds, colouring

from casa.tracker.evidence.direction_map import FRAMES_A_STEP
from casa.tracker.evidence.speech import FRAMES

N_STEPS = 20
_N_FRAMES, _HZ = N_STEPS * FRAMES_A_STEP, FRAMES.frequencies_hz


class DegradedSpectra:
    def __init__(self, sounds: Sounds) -> None:
        self._sounds, rng, bins = sounds, np.random.default_rng(0), np.arange(len(_HZ))
        # Fourth roots of power fit in half precision.
        self._talkers, self._noises = (
            [np.sqrt(abs(FRAMES.analyse(each))).astype(np.float16) for each in group]
            for group in (sounds.talkers, sounds.noises)
        )
        warps = [
            [np.interp(bins / speed, bins, row) for row in np.eye(len(bins))] for speed in SPEEDS
        ]
        self._warps = np.array(warps, np.float32)
        self._colours = np.array(
            [colouring(rng, _HZ, rng.uniform(0.5, 6.5)) ** 2 for _ in range(4000)]
        )
        self._speckle = rng.gamma(2, 0.5, self._colours.shape).astype(np.float32)
        error, self._ripple = (
            (smooth := gaussian_filter(rng.standard_normal(self._colours.shape, np.float32), width))
            / smooth.std()
            for width in ((1.5, 3), (0, 1))
        )
        self._mask_error = np.exp(0.7 * error)

    def batch(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, ...]:
        """Frames and clarity for `N_STEPS` of each of `count` people, and who they are."""

        def pieces(spectra: list[np.ndarray]) -> np.ndarray:
            starts = (rng.integers(max(len(each) - _N_FRAMES, 1)) for each in spectra)
            cut = (
                each[start : start + _N_FRAMES] for each, start in zip(spectra, starts, strict=True)
            )
            return np.array([np.resize(each, (_N_FRAMES, len(_HZ))) for each in cut], np.float32)

        def rows(table: np.ndarray) -> np.ndarray:
            return table[rng.integers(len(table), size=(count, 1))]

        def uniform(low: float, high: float) -> np.ndarray:
            return rng.uniform(low, high, (count, 1, 1)).astype(np.float32)

        talkers, pace = (
            self._sounds.choose_talkers(rng, count),
            rng.integers(len(SPEEDS), size=count),
        )
        dry = pieces([self._talkers[k] for k in talkers])
        for index, warp in enumerate(self._warps):
            dry[pace == index] = np.tensordot(dry[pace == index], warp, 1)
        dry = np.square(dry * dry) * rows(self._colours)
        groups = [self._noises if rng.random() < 0.6 else self._talkers for _ in talkers]
        other = pieces([group[rng.integers(len(group))] for group in groups])
        other = np.square(other * other) * rows(self._colours) * 10 ** uniform(-3, 0) + 1e-9

        wet, kept = (
            10 ** uniform(-1, 0.3) * (uniform(0, 1) > 0.15),
            10 ** (-0.096 / uniform(0.2, 0.8)),
        )
        lag = np.subtract.outer(*[np.arange(_N_FRAMES, dtype=np.float32)] * 2)
        tail = ((1 - kept) * kept ** np.maximum(lag - 1, 0) * (lag > 0) * wet) @ dry
        speech = dry * np.exp(0.6 * np.sqrt(wet) * rows(self._ripple)) + tail * pieces(
            [self._speckle] * count
        )
        power, mask = speech + other, speech / (speech + other * pieces([self._mask_error] * count))
        amplitude, direct = np.sqrt(power), dry / (dry + 2 * (tail + other))
        clarity = (
            (amplitude * np.sqrt(mask * direct)).sum(2) / amplitude.sum(2) * uniform(0.6, 1)[..., 0]
        )
        speaking = dry.reshape(count * N_STEPS, -1).mean(1, keepdims=True) > 0.02
        frames = (power * np.maximum(mask * mask, 0.01)).reshape(-1, FRAMES_A_STEP, len(_HZ))
        return frames, clarity.reshape(-1, FRAMES_A_STEP) * speaking, talkers * len(SPEEDS) + pace
