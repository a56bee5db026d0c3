from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casa.tracker.talkers import paths


@given(st.integers(0, 999))
def test_the_best_path_beats_every_other(seed):
    support = (np.random.default_rng(seed).random((4, 7)) ** 3).astype(np.float32)

    def score(path):
        best = -np.inf
        for entry in range(path[0] - 6, path[0] + 1):
            speeds = np.array([entry, *np.diff(path)])
            heard, size = support[range(4), path], np.abs(speeds)
            unheard = paths._UNHEARD * size + paths._UNHEARD_FAST * np.maximum(
                size - paths.WALKING, 0
            )
            changes = [
                paths._LURCH if abs(b - a) > 1 else paths._NUDGE * abs(b - a)
                for a, b in pairwise(speeds)
            ]
            best = max(
                best,
                (heard - paths._MOVING * size - unheard * np.maximum(1 - 2 * heard, 0)).sum()
                - sum(changes),
            )
        return best

    path, found = paths.best_path(support, np.zeros(4, np.intp))
    assert found == pytest.approx(score(path), abs=1e-4)
    rivals = np.random.default_rng(seed).permutation(list(product(range(7), repeat=4)))[:60]
    assert all(score(rival) <= found + 1e-4 for rival in (*rivals, support.argmax(1)))
