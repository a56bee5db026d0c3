"""Which of the talker filter's options live on: optimal resampling (Fearnhead and Clifford 2003).

An option is a row of (particle, owner, move, signature, habit), with a log weight.
"""

import numpy as np
from numpy.typing import NDArray

from casa.compute import inlined
from casa.tracker.hermitian import Angles
from casa.tracker.talkers.hypotheses import Particles, Priors, copy_particle
from casa.tracker.talkers.observations import Indices


@inlined
def select(
    options: Indices, scores: Angles, found: int, count: int, priors: Priors, offset: float
) -> int:
    """Move at most `count` options to the front, so that each keeps its expected weight.

    The heavy ones all stay. Systematic resampling thins out the rest.
    """
    order = np.argsort(-scores[:found])
    best, kept = scores[order[0]], 0
    rows, weights = np.empty((found, 5), np.intp), np.empty(found)
    for option in order:
        if scores[option] < best - priors.span:
            break
        twin = kept
        for other in range(kept if priors.merging else 0):
            same = rows[other, 3] == options[option, 3] and rows[other, 4] == options[option, 4]
            twin = other if same else twin
        if twin == kept:
            for column in range(5):
                rows[kept, column] = options[option, column]
            weights[kept], kept = 0, kept + 1
        weights[twin] += np.exp(scores[option] - best)
    least = 0.0
    for _ in range(count if kept > count else 0):
        light, places = 0.0, count
        for weight in weights[:kept]:
            heavy = weight >= least > 0
            light, places = light + weight * (not heavy), places - heavy
        if light / places == least:
            break
        least = light / places
    found, due = 0, offset * least
    for row in range(kept):
        due -= weights[row] if weights[row] < least else 0
        if (weights[row] >= least or due < 0) and found < count:
            due += least if due < 0 else 0
            for column in range(5):
                options[found, column] = rows[row, column]
            scores[found], found = best + np.log(max(weights[row], least)), found + 1
    return found


@inlined
def make_room(
    state: Particles, options: Indices, found: int, chosen: Indices, parent: NDArray[np.int32]
) -> None:
    """Give each option a particle: its parent's, or a copy of that in the place of a dead one."""
    chosen[:] = -1
    for option in range(found - 1, -1, -1):
        chosen[options[option, 0]] = option
    free = 0
    for option in range(found):
        source = options[option, 0]
        if chosen[source] != option:
            while chosen[free] >= 0:
                free += 1
            copy_particle(state, source, free)
            chosen[free], parent[free] = option, source
