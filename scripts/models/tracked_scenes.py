"""Random scenes that the tracker's first pass has heard, kept in a work folder."""

import logging
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import fft
from scipy.optimize import linear_sum_assignment
from training_scenes import Studio, microphones
from training_sounds import RATE, rumble

import hrtf
from casa.audio.recording import open_recording
from casa.methods.protocol import Settings
from casa.methods.smc import tracker_for
from casa.tracker import offline
from casa.tracker.block_fit import BlockFit
from casa.tracker.configuration import Tracker
from casa.tracker.evidence.speech import SpeechMasks
from casa.tracker.first_pass import find_talkers, join_blocks, listen_to_block
from casa.tracker.talkers.trajectories import Trajectories

LENGTH = 160_000
_LEAST_MATCH = 0.72  # the correlation of a talker's estimated and true magnitudes


@dataclass(frozen=True, eq=False)
class TrackedScene:
    """`truth` is (n_sources, 2, LENGTH): the talkers in any order, and then the noise."""

    tracker: Tracker
    truth: np.ndarray
    masks: SpeechMasks
    trajectories: Trajectories

    def fit_space(self) -> BlockFit:
        return offline.fit_space(self.tracker, 0, self.truth.sum(0), self.masks, self.trajectories)


def tracked_scenes(studio: Studio, folder: Path, indices: range) -> Iterator[TrackedScene]:
    """Those in which the first pass found every talker. What the folder lacks is made."""
    logging.getLogger("casa").setLevel(logging.ERROR)
    for index in indices:
        path = folder / f"tracked_{index}.pickle"
        if not path.exists():
            path.with_suffix(".new").write_bytes(pickle.dumps(_scene(studio, index)))
            path.with_suffix(".new").replace(path)
        own, truth, masks, trajectories = pickle.loads(path.read_bytes())
        if len(trajectories.talkers) == len(truth) - 1 > 0:
            tracker = _tracker(None if own is None else studio.measured[own])
            masks = SpeechMasks(*masks.astype(np.float32))
            yield TrackedScene(tracker, truth.astype(np.float32), masks, trajectories)


def matched(block: BlockFit, truth: np.ndarray) -> np.ndarray | None:
    """The truth in the block's order. None if a talker was lost, which no later stage can mend."""
    true = (abs(block.mixture.acoustics.frames.analyse(truth[:-1])) ** 2).mean(1)
    found, true = (
        np.sqrt(p.reshape(len(p), -1)) for p in (block.gaussian.posterior.wiener[:-1], true)
    )
    norms = np.outer(*(np.linalg.norm(each, axis=1) for each in (found, true)))
    match = found @ true.T / (norms + 1e-9)
    pairs = linear_sum_assignment(match, maximize=True)
    return truth[[*pairs[1], -1]] if match[pairs].min() > _LEAST_MATCH else None


@cache
def _tracker(head: hrtf.Head | None) -> Tracker:
    return tracker_for(Settings(head=head), RATE / 2, weights=None)


def _scene(studio: Studio, index: int) -> tuple[int | None, np.ndarray, np.ndarray, Trajectories]:
    """Which measured head is given, if any; the truth; the masks; the trajectories."""
    rng, own = np.random.default_rng([3, index]), None
    where = studio.surroundings(rng, open_air=0.33)
    clean = rng.random() < (0.25 if where.room else 0.45)
    count = rng.choice([2, 2, 2, 3, 3, 4] if clean else [1, 1, 2, 2, 2, 2, 3, 3])
    gains = microphones(rng, fft.rfftfreq(LENGTH, 1 / RATE))
    if not where.room and rng.random() < 0.3:
        own = int(rng.integers(5))
        where, gains = replace(where, head=studio.measured[own]), 1
    talkers = studio.talkers(rng, where, count, LENGTH, 0.35, turns=0.6 if where.room else 0.2)
    echoes = np.float32(10 ** rng.uniform(-1.2, -0.2) if rng.random() < 0.2 else 1)
    images = talkers.direct + echoes * (talkers.images - talkers.direct)
    images = images[talkers.images.std((1, 2)) > 0.1]
    images /= np.sqrt(images.var((1, 2)).mean())
    snr_db = rng.uniform(25, 54) if clean else -5 + 23 * rng.random() ** 1.3
    noise = studio.noise(rng, where, LENGTH, babble=rng.random() < 0.15)
    if rng.random() < 0.45:
        noise = noise + rumble(rng, LENGTH) * 10 ** rng.uniform(-0.6, 0.5)
    noise = noise * 10 ** (-snr_db / 20)
    truth = fft.irfft(fft.rfft(np.array([*images, noise], np.float32)) * gains)
    truth = (truth / truth.sum(0).std()).astype(np.float16)
    tracker = _tracker(None if own is None else where.head)
    signal = open_recording(truth.astype(np.float32).sum(0), RATE)
    masks, heard = listen_to_block(tracker, signal, 0, LENGTH)
    found = find_talkers(tracker, join_blocks([heard], [LENGTH]), LENGTH, len(images))
    return own, truth, np.array(masks, np.float16), found.between(0, LENGTH)
