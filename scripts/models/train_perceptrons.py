"""Training the perceptrons of `casa.tracker.spectral.perceptrons` and `casa.tracker.activity`.

The tracker runs on random scenes. Pass by pass, a perceptron learns the variances under which the
Wiener filter comes nearest to the true talkers, and the next one starts from its result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from optimiser import half_precision, train
from scipy.ndimage import binary_closing, uniform_filter1d
from torch import nn
from tracked_scenes import LENGTH, matched, tracked_scenes
from training_scenes import Studio
from training_sounds import RATE

from casa.tracker import activity, offline
from casa.tracker.block_fit import BlockFit
from casa.tracker.configuration import Tracker
from casa.tracker.low_band import below
from casa.tracker.spectral import perceptrons
from casa.tracker.spectral.features import conditions
from casa.tracker.spectral.perceptrons import CONDITIONS, MOST_CHANGE, N_INPUTS, PerceptronFamily

SCENES, STEPS, HIDDEN = 620, 6000, (32, 16)
BINS_A_SCENE, BATCH = 9000, 3000
ANCHOR = 0.001  # weight of the log variance's own error, which keeps it a power
_JITTER = 0.15  # of the conditions, or they would tell which scene it is
_SPEAKING, _PAUSE_S = 0.003, 0.4  # of a talker's loud moments; and what is no end of a turn


@dataclass(frozen=True, eq=False)
class Example:
    """A block, and the true sound of its sources, (n_sources, 2, n_samples)."""

    tracker: Tracker
    block: BlockFit
    truth: np.ndarray


class Family(nn.Module):
    """`PerceptronFamily`, on (..., n_inputs) and (..., n_conditions)."""

    def __init__(self) -> None:
        super().__init__()
        sizes = pairwise((N_INPUTS, *HIDDEN, 1))
        self.layers = nn.ModuleList(nn.Linear(n, len(CONDITIONS) * m, False) for n, m in sizes)

    def forward(self, values: torch.Tensor, conditions: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            values = (
                layer(values).unflatten(-1, (len(CONDITIONS), -1)) * conditions[..., None]
            ).sum(-2)
            values = values if layer is self.layers[-1] else values.relu()
        return values[..., 0]


def collect(studio: Studio, work: Path, count: int = SCENES) -> list[Example]:
    examples = []
    for scene in tracked_scenes(studio, work, range(count)):
        block = offline.with_envelopes(scene.tracker, scene.fit_space(), 0)
        if (truth := matched(block, scene.truth)) is not None:
            examples.append(Example(scene.tracker, block, truth.astype(np.float16)))
    return examples


def wiener_errors(
    variance: torch.Tensor, spatial: torch.Tensor, truth: torch.Tensor
) -> torch.Tensor:
    """Each source's squared error, (n_sources, n). The others are (n_sources, 4, n): Hermitian
    matrices, and the real and imaginary parts at each ear."""

    def times(m: Sequence[torch.Tensor], x: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return [
            m[0] * x[0] + m[2] * x[2] - m[3] * x[3],
            m[0] * x[1] + m[2] * x[3] + m[3] * x[2],
            m[1] * x[2] + m[2] * x[0] + m[3] * x[1],
            m[1] * x[3] + m[2] * x[1] - m[3] * x[0],
        ]

    a, d, real, imag = (variance[:, None] * spatial).sum(0)
    determinant = torch.maximum(a * d - real * real - imag * imag, 1e-7 * a * d)
    solved = [each / determinant for each in times([d, a, -real, -imag], truth.sum(0))]
    estimate = variance[:, None] * torch.stack(times(spatial.unbind(1), solved), 1)
    return (estimate - truth).square().sum(1)


def draw_bins(rng: np.random.Generator, each: Example, top_hz: float) -> list[torch.Tensor]:
    """Inputs, conditions, log variances, covariances, truth and weights, (n_sources, ..., n)."""
    block, count = below(each.block, top_hz), len(each.truth)
    power, level = block.mixture.power.ravel().astype(float), np.log(block.mixture.power)
    chosen = np.sort(rng.choice(len(power), BINS_A_SCENE, p=power**0.6 / (power**0.6).sum()))
    planes_of, inputs, base = offline.features(each.tracker, block), [], []
    for planes in map(planes_of, range(count)):
        inputs.append(perceptrons.inputs(planes, level, slice(0, len(level)))[:, chosen])
        base.append(planes[0].ravel()[chosen])
    frame, column = np.divmod(chosen, level.shape[1])
    spatial = block.gaussian.covariances.matrices()
    spatial = spatial[:, frame % spatial.shape[1], :, column].transpose(1, 2, 0)
    truth = block.mixture.acoustics.frames.analyse(each.truth)[..., frame, column]
    truth = np.stack([truth.real, truth.imag], 2).reshape(count, 4, -1)
    under = conditions(block.mixture, block.gaussian)[..., None].repeat(BINS_A_SCENE, 2)
    under[:, 1:-1] += rng.normal(0, _JITTER, under[0, 1:-1].shape)
    inputs, under, base, spatial, truth = (
        torch.from_numpy(np.array(a)) for a in (inputs, under, base, spatial, truth)
    )
    # Every talker's error counts in decibels, and weak bins a little more than their power.
    weight = torch.from_numpy(power[chosen] ** -0.75)
    error = wiener_errors(
        base.double().exp(), spatial.double(), truth.double()
    ) + 0.0003 * truth.square().sum(1)
    weight = weight / (error * weight).mean(1, keepdim=True) / (count - 1)
    weight[-1] = 0
    return [inputs.half(), under.half(), base, spatial, truth, weight.float()]


def fit_pass(
    network: Family, drawn: list[list[torch.Tensor]], checkpoint: Path, steps: int
) -> PerceptronFamily:
    """A batch is of scenes with one number of sources."""
    groups = []
    for count in sorted({len(each[0]) for each in drawn}):
        parts = [
            torch.cat(p, -1) for p in zip(*(e for e in drawn if len(e[0]) == count), strict=True)
        ]
        order = torch.randperm(parts[0].shape[-1])
        groups.append([part[..., order] for part in parts])
    sizes = np.array([group[0].shape[-1] for group in groups])

    def loss(rng: np.random.Generator) -> torch.Tensor:
        index = rng.choice(len(groups), p=sizes / sizes.sum())
        first = rng.integers(sizes[index] - BATCH)
        inputs, under, base, spatial, truth, weight = (
            part[..., first : first + BATCH] for part in groups[index]
        )
        with half_precision():
            change = network(
                *(each.transpose(1, 2).float().contiguous() for each in (inputs, under))
            )
        logs = base + change.float().clamp(-MOST_CHANGE, MOST_CHANGE)
        error = weight * wiener_errors(logs.double().exp(), spatial.double(), truth.double())
        power = truth.square().sum(1) / 2
        anchor = (logs - (power + 1e-5 * power.sum(0) + 1e-8).log()).square().mean()
        return torch.stack([(60 * (error / 60).log1p()).sum(0).mean().float(), ANCHOR * anchor])

    layers = train(network, loss, steps, checkpoint, 0.008).values()
    return PerceptronFamily(
        tuple(layer.reshape(len(CONDITIONS), -1, layer.shape[1]).copy() for layer in layers)
    )


def fit_passes(examples: list[Example], work: Path) -> list[PerceptronFamily]:
    """Also moves the examples on, in place, as the tracker would."""
    torch.manual_seed(0)
    network, rng = Family(), np.random.default_rng(0)

    def fitted(name: str, tops_hz: list[float], steps: int) -> PerceptronFamily:
        drawn = [draw_bins(rng, each, rng.choice(tops_hz)) for each in examples]
        return fit_pass(network, drawn, work / f"perceptron_{name}.pt", steps)

    def advance(step: Callable[[Tracker, BlockFit], BlockFit]) -> None:
        for index, each in enumerate(examples):
            examples[index] = replace(each, block=step(each.tracker, each.block))

    rough = fitted("rough", [offline.RELEARNED_HZ], STEPS // 4)
    advance(partial(offline.relearned, family=rough))
    first = fitted("first", [offline.RELEARNED_HZ, *[RATE] * 4], STEPS)
    advance(partial(offline.weighed, family=first))
    advance(partial(offline.with_envelopes, turn=1))
    return [first, fitted("second", [offline.REWEIGHED_HZ], STEPS // 2)]


def fit_activity(examples: list[Example], checkpoint: Path) -> dict[str, np.ndarray]:
    rows = []
    for each in examples:
        hop = each.block.mixture.acoustics.frames.hop
        for row, image in enumerate(each.truth[:-1]):
            inputs = activity.activity_inputs(each.block, row)
            power = uniform_filter1d((image.astype(float) ** 2).sum(0), RATE // 10)
            power = power[np.minimum(np.arange(len(inputs)) * hop, LENGTH - 1)]
            speaking = power > _SPEAKING * np.quantile(power, 0.97)
            speaking |= binary_closing(speaking, np.ones(round(_PAUSE_S * RATE / hop) + 1))
            rows.append(np.column_stack([inputs, speaking]))
    table = torch.from_numpy(np.concatenate(rows))
    network = nn.ModuleDict(
        {"hidden": nn.Linear(len(activity.INPUTS), 24), "out": nn.Linear(24, 1)}
    )

    def loss(rng: np.random.Generator) -> torch.Tensor:
        batch = table[rng.integers(len(table), size=2000)]
        logits = network["out"](network["hidden"](batch[:, :-1]).relu())
        return nn.functional.binary_cross_entropy_with_logits(logits, batch[:, -1:])[None]

    return train(network, loss, 1500, checkpoint, 0.01)


def fit(studio: Studio, work: Path) -> tuple[list[PerceptronFamily], dict[str, np.ndarray]]:
    """The perceptrons of each pass, and the one for activity."""
    examples = collect(studio, work)
    return fit_passes(examples, work), fit_activity(examples, work / "activity.pt")
