"""Compression, the prescription and the limiter, in that order."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from casa.errors import InputError
from casa.listening.hearing import Amplification
from casa.listening.limiter import Limiter
from casa.listening.prescription import Equaliser, nal_r_db

_RATES = (4000, 384_000)

Stage = Callable[[NDArray[np.float64]], NDArray[np.float64]]


class Amplifier:
    """Causal, block by block. Its kernels are compiled when it is made.

    Attributes
    ----------
    n_channels
        Of the output. One channel becomes two for ears that need different gains.
    delay_samples
        0.5 ms, or 2 ms for such ears.
    """

    def __init__(self, hearing: Amplification, rate: int, n_channels: int) -> None:
        if n_channels not in (1, 2) or not _RATES[0] <= rate <= _RATES[1]:
            raise InputError(
                f"Amplification takes one or two channels at {_RATES[0]} to {_RATES[1]} Hz, "
                f"not {n_channels} at {rate} Hz."
            )
        self._hearing, self._rate, self.n_channels = hearing, rate, n_channels
        self._gains_db = None if hearing.audiogram is None else nal_r_db(hearing.audiogram)
        if self._gains_db is not None and np.ptp(self._gains_db, axis=0).any():
            self.n_channels = 2
        self.reset()
        self.process(np.zeros((n_channels, 1), np.float32))
        self.reset()

    def reset(self) -> None:
        """Forget all sound so far."""
        hearing, rate, n_channels = self._hearing, self._rate, self.n_channels
        self.limiter = Limiter(hearing.ceiling, rate, n_channels)
        self.delay_samples = self.limiter.delay_samples
        self._stages: list[Stage] = []
        if hearing.compression > 1:
            from casa.listening.compression import Compressor

            compressor = Compressor(hearing.compression, hearing.level_db_spl, rate, n_channels)
            self._stages.append(compressor.process)
        if self._gains_db is not None:
            equaliser = Equaliser(self._gains_db[:n_channels], rate)
            self._stages.append(equaliser.process)
            self.delay_samples += equaliser.delay_samples
        self._stages.append(self.limiter.process)

    def process(self, block: NDArray[np.floating]) -> NDArray[np.float32]:
        """(n_channels, n_samples) -> as many samples. NaN and infinity count as silence."""
        sound = np.zeros((self.n_channels, block.shape[1]))
        np.copyto(sound, block, where=np.abs(block) <= np.finfo(np.float32).max)
        for stage in self._stages if sound.size else ():
            sound = stage(sound)
        return sound.astype(np.float32)
