"""Amplifying a finished sound."""

import numpy as np
from numpy.typing import NDArray

from casa.audio.reading import time_is_first
from casa.audio.samples import spans
from casa.errors import InputError
from casa.listening.chain import RemixChain
from casa.listening.hearing import Amplification, AudiogramLike


def amplify(
    samples: NDArray[np.floating],
    rate: int,
    audiogram: AudiogramLike | None,
    *,
    compression: float | None = None,
    level: float | None = None,
) -> NDArray[np.float32]:
    """Sound with NAL-R gains at each ear and a limiter, lined up and laid out as it came.

    This is a research tool, not a fitted hearing aid.

    Parameters
    ----------
    samples
        One channel or two, with time along the longer axis. One becomes two if the ears differ.
    audiogram
        A `casa.Audiogram`, a CSV file, or text such as "250:10,4000:55" for both ears.
    compression
        The ratio of multiband compression, from 1 (none, the default) to 4.
    level
        The dB SPL of sound whose root mean square is 1. The default is 100.
    """
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or samples.dtype.kind != "f" or not samples.size:
        raise InputError(
            f"The sound is {samples.dtype} of shape {samples.shape}. Give floats, with full scale "
            "at 1, as (n_channels, n_samples)."
        )
    transposed = time_is_first(samples.shape)
    sound = samples.T if transposed else np.atleast_2d(samples)
    chain = RemixChain(
        rate, len(sound), hearing=Amplification().changed(audiogram, compression, level)
    )
    pieces = (sound[:, start:stop].astype(np.float32) for start, stop in spans(0, sound.shape[1]))
    aided = np.concatenate(list(chain.run(({"sound": piece}, {}) for piece in pieces)), axis=1)
    if samples.ndim == 1 and len(aided) == 1:
        return aided[0]
    return aided.T if transposed else aided
