"""Training the model of `casa.tracker.evidence.voice`."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from degraded_spectra import N_STEPS, DegradedSpectra
from optimiser import train
from scipy.fft import dct
from scipy.linalg import eigh
from torch import nn
from training_scenes import SPEEDS
from training_sounds import Sounds

from casa.models import codebooks
from casa.tracker.evidence.direction_map import FRAMES_A_STEP
from casa.tracker.evidence.speech import FRAMES
from casa.tracker.evidence.voice import VoiceModel, clear_frames, voice_features
from casa.tracker.spectral.envelopes import SpeechModel

CLUSTERS, CEPSTRA, DIMENSIONS = 32, 40, 24
BATCH, STEPS = 64, 7000
_STRETCH_STEPS = 16
_UNSEEN = 0.75  # The network knows these readers, and is less sure of others.


class VoiceNetwork(nn.Module):
    def __init__(self, n_inputs: int, n_people: int) -> None:
        super().__init__()
        self.frame = nn.Linear(n_inputs, 64)
        self.step = nn.Linear(64 * FRAMES_A_STEP, 160)
        self.out = nn.Linear(160, 1 + DIMENSIONS)
        self.straight = nn.Linear(n_inputs, DIMENSIONS)
        self.people = nn.Parameter(0.3 * torch.randn(1, n_people, DIMENSIONS))

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(n, n_frames, n_inputs) -> each row's vector, and how much of its weight it keeps."""
        hidden = self.step(self.frame(inputs).relu().flatten(1)).relu()
        out = self.out(nn.functional.dropout(hidden, 0.1, self.training))
        return out[:, 1:] + self.straight(inputs.mean(1)), out[:, 0].sigmoid()


def background_model(clusters: int) -> dict[str, np.ndarray]:
    book = SpeechModel.of(codebooks.load(None, clusters), FRAMES, FRAMES.frequencies_hz[-1])
    cosines = dct(np.eye(book.entries.shape[1], dtype=np.float32), norm="ortho")[:, 1 : CEPSTRA + 1]
    return {"pooling": book.pooling, "cosines": cosines, "clusters": book.entries @ cosines}


def fit_network(
    sounds: Sounds, checkpoint: Path, steps: int = STEPS, clusters: int = CLUSTERS
) -> dict[str, np.ndarray]:
    """Name the reader of a second of degraded speech."""
    torch.manual_seed(0)
    codebook, spectra = background_model(clusters), DegradedSpectra(sounds)
    n_inputs = voice_features(codebook, *spectra.batch(np.random.default_rng(0), 1)[:2]).shape[2]
    network = VoiceNetwork(n_inputs, len(sounds.talkers) * len(SPEEDS))

    def loss(rng: np.random.Generator) -> torch.Tensor:
        frames, clarity, people = spectra.batch(rng, BATCH)
        used = np.flatnonzero(clear_frames(clarity) > 0.05)
        vector, weight = network(
            torch.from_numpy(voice_features(codebook, frames[used], clarity[used]))
        )
        weight, row = (
            weight * torch.from_numpy(clear_frames(clarity[used])),
            torch.from_numpy(used // N_STEPS),
        )
        sums = torch.zeros(BATCH, DIMENSIONS).index_add(0, row, vector * weight[:, None])
        heard = torch.zeros(BATCH).index_add(0, row, weight.detach()) > 0.3
        cosines = (
            nn.functional.normalize(sums[heard]) @ nn.functional.normalize(network.people[0]).T
        )
        return nn.functional.cross_entropy(12 * cosines, torch.from_numpy(people)[heard])[None]

    weights = train(network, loss, steps, checkpoint, 0.006)
    del weights["people"]
    return codebook | weights


def calibrate(network: dict[str, np.ndarray], parts: Iterable[dict]) -> dict[str, np.ndarray]:
    """Add the Gaussian model, from products of pairs of short stretches in rendered scenes."""
    plain = VoiceModel(network | {"projection": np.eye(DIMENSIONS), "mean": np.zeros(DIMENSIONS)})
    keys, sums = map(np.concatenate, zip(*(_stretches(plain, part) for part in parts), strict=True))
    weight, mean = sums[:, 0], sums[:, 1:].sum(0) / sums[:, 0].sum()
    means = sums[:, 1:] / weight[:, None] - mean
    person, scene = (keys[:, k, None] == keys[:, k] for k in range(2))
    trust = np.outer(*[weight / (weight + 10)] * 2) * ~np.eye(len(keys), dtype=bool)
    kinds = person & scene, ~person & scene
    near, company = (trust * kind / (trust * kind).sum() for kind in kinds)
    # Linear discriminant analysis: a scene's talkers get unit, uncorrelated variances.
    ratios, axes = eigh(means.T @ (near - company) @ means, (means.T * near.sum(1)) @ means)
    projection = (axes / np.sqrt(np.maximum(ratios, 0.01)))[:, ::-1]
    means = means @ projection
    first, second = np.nonzero(np.triu(person & scene, 1))
    design = np.column_stack([2 + 0 * first, 1 / weight[first] + 1 / weight[second]])
    scale = 1 / (design @ [[0.02], [1]])
    lasting, passing = np.linalg.lstsq(design * scale, (means[first] - means[second]) ** 2 * scale)[
        0
    ]
    return (
        network
        | {
            "projection": projection,
            "mean": mean @ projection,
            "lasting": np.maximum(lasting, 0.1),
            "passing": passing,
        }
        | _across_recordings(keys, weight, means)
    )


def _across_recordings(
    keys: np.ndarray, weight: np.ndarray, means: np.ndarray
) -> dict[str, np.ndarray]:
    """What a person's mean voices in two scenes have in common."""
    talkers, index = np.unique(keys[:, :2], axis=0, return_inverse=True)
    sums, total = np.zeros((len(talkers), DIMENSIONS)), np.bincount(index, weight)
    np.add.at(sums, index, means * weight[:, None])
    people, voices = talkers[total > 12, 0], (sums / total[:, None])[total > 12]
    pairs = (people[:, None] == people) & ~np.eye(len(people), dtype=bool)
    pairs = pairs / pairs.sum(1, keepdims=True).clip(1)
    shared, axes = eigh(voices.T @ pairs @ voices / pairs.sum(), voices.T @ voices / len(voices))
    return {"person": _UNSEEN * shared.clip(0, 1), "person_axes": axes}


def _stretches(model: VoiceModel, part: dict) -> tuple[np.ndarray, np.ndarray]:
    """Each short stretch's (person, scene, time), and its weight followed by its voice."""
    rows = np.column_stack(model.embed(np.exp(part["frames"], dtype=np.float32), part["clarity"]))
    keys, index = np.unique(part["whose"] // [1, 1, _STRETCH_STEPS], axis=0, return_inverse=True)
    sums = np.zeros((len(keys), rows.shape[1]))
    np.add.at(sums, index, rows)
    return keys[sums[:, 0] > 1.5], sums[sums[:, 0] > 1.5]
