"""Fit the perceptrons of `casa.tracker.spectral.perceptrons`.

    python scripts/models/build_blend.py SPEECH_FOLDER HEAD.sofa... [-o FILE] [--no-codebook]

The tracker runs on random scenes. Pass by pass, a perceptron learns the variances under which the
Wiener filter comes nearest to the true talkers, and the next one starts from its result.
"""

import argparse
from dataclasses import dataclass, replace
from itertools import pairwise, permutations
from math import ceil
from pathlib import Path

import numpy as np
from blend_scenes import RATE, Scene, draw_scene

import hrtf
from casa.audio.recording import open_recording
from casa.methods.protocol import Settings
from casa.methods.smc import tracker_for
from casa.sources import power_spectra
from casa.tracker import offline
from casa.tracker.block_fit import BlockFit
from casa.tracker.configuration import Tracker, TrackerParts
from casa.tracker.evidence.cues import find_cues
from casa.tracker.spatial.acoustics import DRY, ROOM, Acoustics
from casa.tracker.spectral import perceptrons
from casa.tracker.spectral.perceptrons import MOST_CHANGE, N_INPUTS, Perceptron
from casa.tracker.talkers.path_search import find_trajectories

SCENES = {DRY: 260, ROOM: 150}
PASSES, STEPS = 3, 8000
HIDDEN = (32, 16)
BINS_A_SCENE, BATCH = 6000, 768
ANCHOR = 0.002  # weight of the log variance's own error, which keeps it a power


@dataclass(frozen=True, eq=False)
class Example:
    """A block, and the true spectra of its sources, (n_sources, 2, n_frames, n_bins)."""

    tracker: Tracker
    block: BlockFit
    truth: np.ndarray


@dataclass(frozen=True, eq=False)
class WholeSignal:
    """A `Signal` whose (2, n_samples) are in memory."""

    samples: np.ndarray
    n_channels = 2
    bandwidth_hz = RATE / 2

    @property
    def n_samples(self) -> int:
        return self.samples.shape[1]

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.samples[:, start:stop]


def matrices(rows: np.ndarray) -> np.ndarray:
    """(..., 4, n) as in `SourceEstimate.spatial` -> (..., 2, 2, n)."""
    left, right, real, imag = np.moveaxis(rows.astype(float), -2, 0)
    cross = real + 1j * imag
    return np.stack([np.stack([left, cross], -2), np.stack([cross.conj(), right], -2)], -3)


def times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return matrix[..., 0, :] * vector[..., :1, :] + matrix[..., 1, :] * vector[..., 1:, :]


def wiener(
    variance: np.ndarray, spatial: np.ndarray, mixture: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Each source's estimate (n_sources, 2, n), its covariance, and the inverse of their sum."""
    covariance = variance[:, None, None] * matrices(spatial)
    (a, b), (c, d) = covariance.sum(0)
    inverse = np.array([[d, -b], [-c, a]]) / np.maximum((a * d - b * c).real, 1e-7 * (a * d).real)
    return times(covariance, times(inverse, mixture)), covariance, inverse


def sampled(block: BlockFit, chosen: np.ndarray) -> np.ndarray:
    """The spatial covariances at these flat bins, (n_sources, 4, n)."""
    frame, column = np.divmod(chosen, block.mixture.power.shape[1])
    spatial = block.gaussian.covariances.matrices()
    return spatial[:, frame % spatial.shape[1], :, column].transpose(1, 2, 0)


def example(scene: Scene, tracker: Tracker, acoustics: Acoustics) -> Example | None:
    """None if the tracker took other settings or lost a talker, which no variance can mend."""
    cues, count = find_cues(scene.mixture, tracker.bandwidth_hz), len(scene.images)
    signal = WholeSignal(scene.mixture)
    (found,) = find_trajectories(
        signal, [(0, signal.n_samples)], lambda _: cues, tracker.head, count
    )
    block = offline.fit_space(tracker, 0, scene.mixture, cues, replace(found, noises=()))
    if block.mixture.acoustics != acoustics or len(found.talkers) != count:
        return None
    truth = acoustics.frames.analyse(np.array([*scene.images, scene.mixture - scene.images.sum(0)]))
    heard, true = (
        np.sqrt(p.reshape(len(p), -1))[:count]
        for p in (block.gaussian.posterior.wiener, (abs(truth) ** 2).mean(1))
    )
    match = heard @ true.T / np.outer(*(np.linalg.norm(each, axis=1) for each in (heard, true)))
    order = max(permutations(range(count)), key=lambda order: match[range(count), order].sum())
    if match[range(count), order].min() <= 0.6:
        return None
    return Example(tracker, block, truth[[*order, count]])


def draw_bins(rng: np.random.Generator, each: Example) -> list[np.ndarray]:
    """Inputs, log variances, covariances, the truth and weights, each (n_sources, ..., n)."""
    power = each.block.mixture.power.ravel().astype(float)
    chance = power**0.6 / (power**0.6).sum()
    chosen = rng.choice(len(power), BINS_A_SCENE, p=chance)
    planes_of, mixture = (
        offline.features(each.tracker, each.block),
        np.log(each.block.mixture.power),
    )
    inputs, base = [], []
    for source in range(len(each.truth)):
        planes = planes_of(source)
        inputs.append(perceptrons.inputs(planes, mixture, slice(0, len(mixture)))[:, chosen])
        base.append(planes[0].ravel()[chosen])
    truth, spatial = each.truth.reshape(len(base), 2, -1)[..., chosen], sampled(each.block, chosen)
    # Every talker's error counts in decibels, and weak bins a little more than their power.
    weight = power[chosen] ** -0.8
    estimate = wiener(np.exp(base), spatial, truth.sum(0))[0]
    error = ((abs(estimate - truth) ** 2 + 0.0003 * abs(truth) ** 2).sum(1) * weight).mean(1)
    weight = weight / error[:, None] / (len(base) - 1)
    weight[-1] = 0
    return [np.array(inputs), np.array(base), spatial, truth, weight]


def gradients(perceptron: Perceptron, batch: list[np.ndarray]) -> tuple[float, list[np.ndarray]]:
    inputs, base, spatial, truth, weight = batch
    values = perceptron.activations(np.concatenate(inputs, axis=1))
    logs = base + np.clip(values[-1].reshape(base.shape), -MOST_CHANGE, MOST_CHANGE)
    estimate, covariance, inverse = wiener(np.exp(logs), spatial, truth.sum(0))
    miss = estimate - truth
    weighted = weight[:, None] * miss
    back = weighted - times(inverse, times(covariance, weighted).sum(0))
    slope = 2 * (back.conj() * estimate).real.sum(1)
    power = (abs(truth) ** 2).mean(1)
    slope = np.clip(slope, -30, 30) + ANCHOR * (logs - np.log(power + 1e-5 * power.sum(0) + 1e-8))
    delta, result = slope.reshape(1, -1).astype(np.float32), []
    for layer, value in zip(perceptron.layers[::-1], values[-2::-1], strict=True):
        result.insert(0, delta @ value.T)
        if len(result) < len(perceptron.layers):
            delta = (layer.T @ delta) * (value > 0)
    return float((weighted.conj() * miss).real.sum(axis=(0, 1)).mean()), result


def fit(
    rng: np.random.Generator, drawn: list[list[np.ndarray]], start: Perceptron, steps: int
) -> Perceptron:
    """Adam, with a falling rate. Each step takes a batch for every number of sources."""
    groups = []
    for count in sorted({len(each[0]) for each in drawn}):
        parts = [
            np.concatenate(p, -1)
            for p in zip(*(e for e in drawn if len(e[0]) == count), strict=True)
        ]
        order = rng.permutation(parts[0].shape[-1])
        size = round(BATCH * len(order) / (BINS_A_SCENE * len(drawn)))
        groups.append(([np.take(part, order, -1) for part in parts], size))
    perceptron = Perceptron(tuple(layer.copy() for layer in start.layers))
    means, squares = ([np.zeros_like(layer) for layer in start.layers] for _ in range(2))
    losses = []
    for step in range(1, steps + 1):
        results = []
        for parts, size in groups:
            first = rng.integers(parts[0].shape[-1] - size)
            results.append(
                gradients(perceptron, [part[..., first : first + size] for part in parts])
            )
        losses.append(
            np.average([loss for loss, _ in results], weights=[size for _, size in groups])
        )
        rate = 0.008 * min(step / 100, 1 - step / steps)
        for index, layer in enumerate(perceptron.layers):
            gradient = sum(each[index] for _, each in results)
            means[index] += 0.1 * (gradient - means[index])
            squares[index] += max(0.005, 1 / step) * (gradient**2 - squares[index])
            layer -= rate * means[index] / (np.sqrt(squares[index]) + 1e-8)
    print(f"  {10 * np.log10(np.mean(losses[-300:])):.2f} dB against plain averaging", flush=True)
    return perceptron


def train(examples: list[Example], passes: int, steps: int) -> list[Perceptron]:
    """Moves `examples` on in place, pass by pass, since two sets would fill the memory."""
    rng, sizes = np.random.default_rng(0), (N_INPUTS, *HIDDEN, 1)
    layers = [rng.normal(0, n**-0.5, (m, n)).astype(np.float32) for n, m in pairwise(sizes)]
    result = [Perceptron((*layers[:-1], 0 * layers[-1]))]
    for turn in range(passes):
        for index, each in enumerate(examples):
            block = each.block
            if turn:
                variance = offline.weighed_variances(each.tracker, block, result[-1])
                block = offline.with_variances(block, variance)
            examples[index] = replace(each, block=offline.with_envelopes(each.tracker, block, turn))
        result.append(fit(rng, [draw_bins(rng, each) for each in examples], result[-1], steps))
    return result[1:]


def collect(
    speech: list[Path],
    heads: list[hrtf.Head],
    acoustics: Acoustics,
    count: int,
    parts: TrackerParts,
) -> list[Example]:
    trackers = {
        head: tracker_for(Settings(head=head), RATE / 2, parts=parts, weights=None)
        for head in (*heads, None)
    }
    examples = []
    for index in range(count):
        rng = np.random.default_rng([index, acoustics == ROOM])
        scene = draw_scene(rng, speech, heads, acoustics == ROOM)
        tracker = trackers[scene.head if acoustics == DRY and rng.random() < 0.5 else None]
        if scene.clip is not None and rng.random() < 0.5:
            tracker = replace(
                tracker, known={"noise": power_spectra(open_recording(scene.clip, RATE))}
            )
        examples.append(example(scene, tracker, acoustics))
    return [each for each in examples if each]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path, help="a folder of 16 kHz files, one a talker")
    parser.add_argument("heads", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, default=perceptrons.WEIGHTS_PATH)
    parser.add_argument("--no-codebook", action="store_true", help="for the ablation")
    parser.add_argument("--effort", type=float, default=1.0, help="scales scenes and steps")
    args = parser.parse_args()
    speech, heads = sorted(args.speech.iterdir()), [hrtf.load(path) for path in args.heads]
    parts, steps = TrackerParts(codebook=not args.no_codebook), ceil(args.effort * STEPS)
    fitted = {
        acoustics.name: train(
            collect(speech, heads, acoustics, ceil(args.effort * count), parts), PASSES, steps
        )
        for acoustics, count in SCENES.items()
    }
    perceptrons.save_perceptrons(args.output, fitted)


if __name__ == "__main__":
    main()
