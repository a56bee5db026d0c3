"""Running the filter along a recording."""

from collections.abc import Iterable, Iterator

import numpy as np

from casa.bootstrap.filter import BootstrapFilter, Report
from casa.bootstrap.state_space import Model
from casa.estimate.signal import Signal
from casa.models.codebooks.band_power import band_power_blocks, frame_power
from codebook.analysis import active_mean


def voice_power(signal: Signal, model: Model, n_voices: int) -> float:
    """The power in `signal` that stands for the codebook's 1, if all voices are equally loud."""
    return active_mean(frame_power(signal, model.book.analysis).mean(axis=0)) / n_voices


def follow(
    signal: Signal, model: Model, *, n_voices: int, n_particles: int, unit: float, seed: int = 0
) -> Iterator[Report]:
    """A report for each frame. `unit` is the `voice_power`."""
    particles = BootstrapFilter(model, n_voices, n_particles, seed)
    for block in band_power_blocks(signal, model.book.analysis):
        for frame in block.swapaxes(0, 1):
            yield particles.step(frame / unit)


def stacked(reports: Iterable[Report]) -> Report:
    """Many frames' reports as one, with time as the second axis."""
    return Report(*(np.stack(column, axis=1) for column in zip(*reports, strict=True)))
