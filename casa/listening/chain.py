"""The one way from stems to what a listener hears, for files and for streams."""

from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from casa.listening.hearing import Amplification
from casa.listening.mixer import Mixer
from casa.synthesis.gains import check_gains

if TYPE_CHECKING:
    from casa.listening.amplification import Amplifier


class RemixChain:
    """Gains by name or role, then compression, NAL-R and a limiter, one block at a time.

    It is causal, and its output does not depend on how the input is cut into blocks.

    Parameters
    ----------
    gains
        dB by a stem's name or by role, as for `casa.remix`. A name that never comes does nothing.
    hearing
        The amplification, if any.
    limit
        False leaves the limiter out, unless sound is amplified. That is for float files, not ears.

    Attributes
    ----------
    delay_samples
        How late the output is: 0.5 ms, 2 ms if the ears get different gains, 0 with no limiter.
    n_channels
        Of the output. One channel becomes two if the ears get different gains.
    """

    def __init__(
        self,
        rate: int,
        n_channels: int,
        gains: Mapping[str, float] | None = None,
        hearing: Amplification | None = None,
        *,
        limit: bool = True,
    ) -> None:
        hearing = hearing or Amplification()
        self.gains = {} if gains is None else gains
        self._mixer = Mixer(rate)
        self._amplifier: Amplifier | None = None
        self.n_channels, self.delay_samples = n_channels, 0
        if limit or hearing.amplifies:
            from casa.listening import amplification

            self._amplifier = amplifier = amplification.Amplifier(hearing, rate, n_channels)
            self.n_channels, self.delay_samples = amplifier.n_channels, amplifier.delay_samples

    @property
    def gains(self) -> Mapping[str, float]:
        """Assign a new mapping, from any thread, and the next block begins to fade to it."""
        return self._gains

    @gains.setter
    def gains(self, gains: Mapping[str, float]) -> None:
        self._gains = MappingProxyType(check_gains(gains, None))

    @property
    def limited_db(self) -> float:
        """The most that the limiter has taken off so far."""
        lowest = self._amplifier.limiter.lowest_gain if self._amplifier else 1.0
        return float(20 * np.log10(1 / lowest))

    def process(
        self, stems: Mapping[str, NDArray[np.float32]], roles: Mapping[str, str] | None = None
    ) -> NDArray[np.float32]:
        """The next block of each stem, (n_channels, n_samples) -> as many samples of the remix.

        `roles` holds "own", "front" or "others" for each talker's stem, throughout this block.
        """
        mixed = self._mixer.process(stems, self._gains, roles or {})
        return self._amplifier.process(mixed) if self._amplifier else mixed

    def run(
        self, blocks: Iterable[tuple[Mapping[str, NDArray[np.float32]], Mapping[str, str]]]
    ) -> Iterator[NDArray[np.float32]]:
        """`process` all the (stems, roles) of a finished sound, and take the delay out."""
        early = self.delay_samples
        for stems, roles in blocks:
            block = self.process(stems, roles)
            if early < block.shape[1]:
                yield block[:, early:]
            early = max(early - block.shape[1], 0)
        if self._amplifier and early < self.delay_samples:
            yield self._amplifier.process(np.zeros((1, self.delay_samples)))[:, early:]
