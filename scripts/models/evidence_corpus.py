"""Scenes as the localiser sees them, rendered once into a work folder."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from training_scenes import Studio, Talkers, microphones

import hrtf
from casa.models.weights import Weights
from casa.tracker.evidence.direction_map import (
    ANGLES_DEG,
    FRAMES_A_STEP,
    Templates,
    direction_maps,
    step_time_s,
    unit_stokes,
)
from casa.tracker.evidence.speech import FRAMES, SpeechState, speech_masks
from casa.tracker.spatial.steering import SmoothedHrtf

N_STEPS, SCENES_A_PART = 128, 100
LENGTH = (N_STEPS * FRAMES_A_STEP - 1) * FRAMES.hop
_SPEAKING = 0.008  # of a talker's loud steps


def corpus(studio: Studio, weights: Weights, folder: Path, parts: int) -> Iterator[dict]:
    """Each part's arrays, which are made unless the folder has them.

    `maps` are the localiser's inputs. `place`, `clear_bins` and `own` are the truth, with a column
    for each of four talkers.
    """
    for part in range(parts):
        path = folder / f"evidence_{part}.npz"
        if not path.exists():
            rng, noises = np.random.default_rng([2, part]), deque(maxlen=12)
            rows = [_scene(rng, studio, weights, noises) for _ in range(SCENES_A_PART)]
            arrays = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
            np.savez(path.with_suffix(".new.npz"), **arrays)
            path.with_suffix(".new.npz").replace(path)
        yield np.load(path)


@cache
def _templates(head: hrtf.Head | None) -> Templates:
    return Templates.of(SmoothedHrtf.of(head).steering)


def _scene(rng: np.random.Generator, studio: Studio, weights: Weights, noises: deque) -> dict:
    where, count = studio.surroundings(rng, open_air=0.3), rng.choice([1, 2, 2, 2, 2, 3, 3, 4])
    talkers = studio.talkers(rng, where, count, LENGTH, moving=0.6)
    if not noises or rng.random() < 0.3:
        noises.append(studio.noise(rng, where, LENGTH))
    snr_db = rng.uniform(-5, 15) if rng.random() < 0.6 else rng.uniform(15, 45)
    noise = noises[rng.integers(len(noises))][:: rng.choice([1, -1])]
    gains = microphones(rng, FRAMES.frequencies_hz)
    spectra = FRAMES.analyse(talkers.images.sum(0) + noise * 10 ** (-snr_db / 20)) * gains[:, None]
    head = _templates(where.head if rng.random() < 0.2 else None)
    masks, (power, stokes) = speech_masks(SpeechState(), spectra, weights)[1], unit_stokes(spectra)
    maps = direction_maps((0.0, 0), power, stokes, masks, head)[1]

    lateral = _apparent_angles(talkers, where.head, gains, head)
    level = np.pad(talkers.direct, ((0, 0), (0, 0), (FRAMES.hop // 2,) * 2)) ** 2
    level = level.sum(1).reshape(count, N_STEPS, -1).mean(2).T
    speaking = level > np.maximum(_SPEAKING * np.quantile(level, 0.97, axis=0), 1e-4)
    direct = FRAMES.analyse(talkers.direct) * gains[:, None]
    own, rest = ((each.real**2 + each.imag**2).sum(1) for each in (direct, spectra - direct))
    share = own / (own + rest + 1e-12) * (abs(gains).min(0) > 0.05)
    clear = (share * share * share)[..., 3:].reshape(count, N_STEPS, -1).sum(2).T
    columns = ((0, 0), (0, 4 - count))
    return {
        "maps": maps[None].astype(np.float16),
        "place": np.pad(np.interp(lateral, ANGLES_DEG, np.arange(len(ANGLES_DEG))), columns)[None],
        "clear_bins": np.pad(speaking * clear, columns)[None],
        "own": np.array([[talkers.wearer, False, False, False]]),
    }


def _apparent_angles(
    talkers: Talkers, true: hrtf.Head, gains: np.ndarray, head: Templates
) -> np.ndarray:
    """The angle at which the templates fit each direct sound best, (N_STEPS, n_talkers)."""
    hz, columns = FRAMES.frequencies_hz, []
    weight = ((hz > 200) * abs(gains).min(0).clip(max=0.3) / (1 + (hz / 2500) ** 2)).astype(
        np.float32
    )
    for route in talkers.routes:
        time_s = step_time_s(np.arange(N_STEPS if route.moves else 1))
        ears = true.response(*route.at(time_s), FRAMES.size) * gains
        stokes = unit_stokes(ears.transpose(1, 0, 2))[1] * weight
        fit = np.einsum("tcf,fcd->td", stokes, head.wide[:, :3], optimize=True)
        peak = fit.argmax(1).clip(1, len(ANGLES_DEG) - 2)
        before, at, after = (fit[np.arange(len(fit)), peak + k] for k in (-1, 0, 1))
        cell = peak + np.clip((after - before) / (4 * at - 2 * before - 2 * after + 1e-9), -1, 1)
        columns.append(np.resize(np.interp(cell, np.arange(len(ANGLES_DEG)), ANGLES_DEG), N_STEPS))
    return np.stack(columns, axis=1)
