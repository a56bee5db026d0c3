"""The scale sum node with the uncertainty about each log power integrated out."""

from functools import cache

import numpy as np

from vmp_backend.adaptive.kernels import LARGEST_TERM, sum_of_logs
from vmp_backend.arrays import Floats, softmax
from vmp_backend.nodes import scale_sum

TAIL = 5
"""The shape of the inverse Gamma belief about a bin's total power."""
TALKER_BIAS, TALKER_VARIANCE, REST_VARIANCE = -0.8, 2.8, 0.3
"""Of the true log powers around the models' values."""

_STEP = 0.125
_EXPECTED = np.arange(-16, 16 + _STEP, _STEP)
_OBSERVED = np.arange(-6, 16 + _STEP, _STEP)


def heavy_tailed_evidence(power: Floats, rest: Floats, gain: Floats, spectra: Floats) -> Floats:
    """The log likelihood of each spectrum S, up to a constant a frame: (n_frames, n_spectra).

    With T = rest + gain * S it is the sum over bands of -ln T - (TAIL + 1) ln(1 + P / (TAIL T)).
    `spectra` is (n_spectra, n_bands), and the others are (n_frames, n_bands).
    """
    largest = LARGEST_TERM / 3
    scale = np.minimum(gain / rest, largest / spectra.max(axis=0))
    offset = 1 + np.minimum(power / (TAIL * rest), largest)
    without = sum_of_logs(np.ones_like(scale), scale, spectra)
    return TAIL * without - (TAIL + 1) * sum_of_logs(offset, scale, spectra)


def expected_share(power: Floats, talker: Floats, rest: Floats) -> Floats:
    """The posterior mean of a talker's Wiener gain, given the modelled and the observed powers."""

    def cell(values: Floats, grid: np.ndarray) -> np.ndarray:
        place = (np.log(values / rest) - float(grid[0])) / _STEP + 0.5
        return place.clip(0, len(grid) - 1).astype(np.int32)

    return _share_table().take(cell(talker, _EXPECTED) * len(_OBSERVED) + cell(power, _OBSERVED))


@cache
def _share_table() -> Floats:
    """By quadrature, over the expected and the observed log ratio to the rest."""
    talker, rest = np.mgrid[-4:4:21j, -2.4:2.4:5j].reshape(2, -1)
    log_prior = (-(talker**2 + rest**2) / 2).astype(np.float32)
    own = np.exp(_EXPECTED[:, None] + TALKER_BIAS + TALKER_VARIANCE**0.5 * talker)
    total = (own + np.exp(REST_VARIANCE**0.5 * rest)).astype(np.float32)
    observed = np.exp(_OBSERVED[:, None], dtype=np.float32)
    slopes, offsets = scale_sum.linear_form(total.reshape(-1, 1))
    scores = (observed * slopes + offsets).reshape(-1, *total.shape)
    return np.einsum("oeq,eq->eo", softmax(scores + log_prior), own / total).astype(np.float32)
