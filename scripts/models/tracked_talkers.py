"""Talkers as the tracker's Wiener filter leaves them, for the speech filter to learn from."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from tracked_scenes import TrackedScene, matched, tracked_scenes
from training_scenes import Studio

from casa.tracker import offline
from casa.tracker.post_filter import WienerTalkers, in_hops
from casa.tracker.spectral.perceptrons import load_perceptrons

SCENES = 1200
_LEAST_HOPS = 120


def tracked_talkers(studio: Studio, folder: Path, indices: range = range(SCENES)) -> list[Path]:
    """Archives of `sounds` (beam, Wiener estimate, rivals, truth) and the mask `direct`."""
    for index in indices:
        if not (done := folder / f"talkers_{index}.done").exists():
            for scene in tracked_scenes(studio, folder, range(index, index + 1)):
                for row, arrays in enumerate(_talkers(scene)):
                    np.savez(folder / f"talker_{index}_{row}.npz", **arrays)
            done.touch()
    return sorted(folder.glob("talker_*.npz"))


def _talkers(scene: TrackedScene) -> Iterator[dict[str, np.ndarray]]:
    block, samples = scene.fit_space(), scene.truth.sum(0)
    if (truth := matched(block, scene.truth)) is None:
        return
    block = offline.fit_spectra(replace(scene.tracker, perceptrons=load_perceptrons()), block)
    wiener = WienerTalkers.of(block, samples, scene.masks)
    for row, image in enumerate(truth[:-1]):
        hops = np.flatnonzero(wiener.correction_weight(row))
        if len(hops) >= _LEAST_HOPS:
            heard = wiener.draft(row, hops)
            sounds = heard.sound, heard.first, heard.rivals, in_hops(image, hops)
            yield {
                "sounds": np.array(sounds, np.float16),
                "direct": heard.direct.astype(np.float16),
            }
