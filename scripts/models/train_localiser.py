"""Training the network of `casa.tracker.evidence.localiser`."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from optimiser import train, with_neighbours
from torch import nn

from casa.tracker.evidence.direction_map import ANGLES_DEG, INPUTS
from casa.tracker.evidence.localiser import LAG_STEPS

BATCH, STEPS = 5, 5000
_WIDTH_CELLS = 0.6
_CLEAR_BINS = (
    10.0  # A talker counts only where heard, or the network would guess that it stays put.
)


class LocaliserNetwork(nn.Module):
    def __init__(self, width: int = 32, memory: int = 24) -> None:
        super().__init__()
        n_angles = len(ANGLES_DEG)
        self.near = nn.Linear(3 * len(INPUTS), width)
        self.place = nn.Parameter(0.1 * torch.randn(1, n_angles, width))
        self.first = nn.LSTM(width, memory)
        self.gist = nn.Linear(memory, 4)
        self.gather = nn.Linear(4 * n_angles, 64)
        self.spread = nn.Linear(64, 4 * n_angles)
        self.mix = nn.Linear(5 * memory + width + 4, width)
        self.rival = nn.Linear(memory, width)
        self.second = nn.LSTM(width, memory)
        self.join = nn.Linear(3 * (width + memory), 16)
        self.out = nn.Linear(16, 3)
        nn.init.constant_(self.out.bias, -3.5)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        """(n_steps, n_scenes, n_angles, n_inputs) -> logits, (n_steps, n_scenes, n_angles, 3)."""
        shape = (*maps.shape[:3], -1)
        near = (self.near(with_neighbours(maps, 1)) + self.place).relu()
        first = self.first(near.flatten(1, 2))[0].reshape(shape)
        far = self.spread(self.gather(self.gist(first).flatten(2)).relu()).reshape(shape)
        mixed = self.mix(torch.cat([with_neighbours(first, 2), near, far], -1))
        mixed = (mixed + self.rival(first.amax(2, keepdim=True))).relu()
        second = self.second(mixed.flatten(1, 2))[0].reshape(shape)
        return self.out(self.join(with_neighbours(torch.cat([mixed, second], -1), 1)).relu())


def loss(
    network: LocaliserNetwork, scenes: list[np.ndarray], rng: np.random.Generator
) -> torch.Tensor:
    """Cross-entropies for each step: of now, of earlier, and of being the wearer."""
    chosen = rng.integers(len(scenes[0]), size=BATCH)
    maps, place, clear, own = (torch.from_numpy(each[chosen]).float() for each in scenes)
    if rng.random() < 0.5:  # the mirror image
        maps, place = maps.flip(2), len(ANGLES_DEG) - 1 - place
    bells = (
        -0.5 * ((torch.arange(len(ANGLES_DEG)) - place[..., None]) / _WIDTH_CELLS) ** 2
    ).softmax(-1)
    bells = (bells * (clear[..., None] / _CLEAR_BINS - 0.5).clamp(0, 1)).transpose(0, 1)
    target, owned = bells.sum(2), (bells * own[..., None]).sum(2)
    now, earlier, wearer = network(maps.transpose(0, 1).contiguous()).unbind(-1)
    entropy = nn.functional.binary_cross_entropy_with_logits
    terms = [
        entropy(now, target.clamp(max=1)) / 2,
        entropy(earlier[LAG_STEPS:], target[:-LAG_STEPS].clamp(max=1)),
        entropy(wearer, owned / (target + 1e-9), target),
    ]
    return torch.stack(terms) * len(ANGLES_DEG)


def fit(parts: Iterable[dict], checkpoint: Path, steps: int = STEPS) -> dict[str, np.ndarray]:
    parts = list(parts)
    scenes = [
        np.concatenate([p[name] for p in parts]) for name in ("maps", "place", "clear_bins", "own")
    ]
    torch.manual_seed(0)
    network = LocaliserNetwork()
    return train(network, lambda rng: loss(network, scenes, rng), steps, checkpoint, 0.006)
