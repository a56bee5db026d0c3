"""A sound of any length through a space, block by block."""

from pathlib import Path

import numpy as np
from scipy import fft

import hrtf
from casa.audio.samples import BLOCK, Samples, Spool, spans
from casa.filterbanks.protocol import RATE
from casa.scenes.sounds import Looped
from casa.scenes.spaces import GRID, Route, Space, impulse_response

_DIFFUSE_DIRECTIONS = 24
_SHORTEST_GAP = RATE // GRID  # A shorter silence is rendered with the sound around it.


def render_source(
    space: Space, sound: Samples, route: Route, n_samples: int, scratch: Path | None = None
) -> Samples:
    """What `space.render` would give for the whole. Silence costs next to nothing."""
    before, after = -(-space.reach[0] // GRID) * GRID, space.reach[1]
    image = Spool(space.n_channels, scratch)
    ringing = np.zeros((space.n_channels, before + after), np.float32)
    for start, stop in spans(0, n_samples + before):
        dry = sound.read(start, stop)[0]
        wet = np.pad(ringing, ((0, 0), (0, len(dry))))  # from sample start - before
        for first, last in _sounding(dry):
            begin, end = start + first - before, start + last + after
            padded = np.pad(dry[first:last], (before, after))
            heard = space.render(padded, route.between(begin / RATE, end / RATE))
            wet[:, first : first + len(padded)] += heard
        image.append(wet[:, max(before - start, 0) : len(dry)])
        ringing = wet[:, len(dry) :]
    return image


def render_diffuse(
    space: Space, sound: Samples, n_samples: int, scratch: Path | None = None
) -> Looped:
    """A loop from all round, valid for `n_samples`: each direction plays it from another point."""
    if (mesh := space.mesh) is None:
        return Looped(sound)
    order = np.arange(_DIFFUSE_DIRECTIONS)
    spiral = (order * 137.508, np.rad2deg(np.arcsin((2 * order + 1) / len(order) - 1)))
    around = mesh.measured[np.unique(mesh.nearest(hrtf.unit_vectors(*spiral)))]
    directions = zip(*hrtf.azimuth_elevation(around), strict=True)
    responses = np.stack([impulse_response(space, *direction) for direction in directions])
    period, n_taps = min(sound.n_samples, n_samples), responses.shape[-1]
    size = fft.next_fast_len(min(period, BLOCK) + n_taps, real=True)
    transfer, loop, image = fft.rfft(responses, size), Looped(sound), Spool(2, scratch)
    for start, stop in spans(0, period):
        total = np.zeros(transfer.shape[1:], np.complex64)
        for index, ears in enumerate(transfer):
            shift = int(sound.n_samples * (index * 2**0.5 % 1))
            total += ears * fft.rfft(loop.read(start - n_taps - shift, stop - shift), size)
        image.append(fft.irfft(total, size)[:, n_taps : n_taps + stop - start])
    return Looped(image)


def _sounding(dry: np.ndarray) -> list[tuple[int, int]]:
    """The stretches that are not silent, with their starts on the grid."""
    cells = np.flatnonzero(np.logical_or.reduceat(dry != 0, np.arange(0, len(dry), GRID)))
    runs = np.split(cells, np.flatnonzero(np.diff(cells) > _SHORTEST_GAP) + 1)
    return [(run[0] * GRID, min((run[-1] + 1) * GRID, len(dry))) for run in runs if len(run)]
