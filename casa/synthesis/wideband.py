"""Back from the analysis rate to the input's, sharing out the sound that analysis never saw."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from casa.audio.recording import Recording
from casa.audio.resampling import Resampler
from casa.filterbanks.protocol import RATE
from casa.filterbanks.stft import Stft

StemReader = Callable[[int, int], NDArray[np.float32]]
"""(start, stop) at the analysis rate -> (n_stems, n_channels, stop - start), at unit power."""

_STFT = Stft(size=256, hop=128, taper=1.0)
_TOP_BAND = (0.7, 0.95)  # Of the analysed bandwidth; resampling fades out above this.


def reach(recording: Recording) -> int:
    """How many analysis samples `restore_rate` reads on either side of a span."""
    return Resampler(RATE, recording.audio.rate).reach + 2 * _STFT.size


def restore_rate(
    recording: Recording, read_stems: StemReader, start: int, stop: int
) -> NDArray[np.float32]:
    """The stems over the recording's own samples `start:stop`, at its rate and on its scale."""
    rate, scale = recording.audio.rate, np.float32(recording.scale)
    if rate == RATE:
        return read_stems(start, stop) * scale

    def read_rows(first: int, last: int) -> NDArray[np.float32]:
        stems = read_stems(first, last).reshape(-1, last - first)
        return np.concatenate([recording.read(first, last), stems]) * scale

    rows = Resampler(RATE, rate).read(read_rows, start, stop)
    rows = rows.reshape(-1, recording.n_channels, stop - start)
    unseen, stems = recording.read_centred(start, stop) - rows[0], rows[1:]

    first = (start * RATE // rate // _STFT.hop - 1) * _STFT.hop
    last = (stop * RATE // rate // _STFT.hop + 2) * _STFT.hop
    shares = _top_shares(recording.read(first, last), read_stems(first, last), recording)
    frame = (np.arange(start, stop) * (RATE / rate) - first) / _STFT.hop
    for index in np.ndindex(shares.shape[:2]):
        share = np.interp(frame, np.arange(shares.shape[2]), shares[index])
        stems[index] += share.astype(np.float32) * unseen[index[1]]
    return stems


def _top_shares(
    mixture: NDArray[np.float32], stems: NDArray[np.float32], recording: Recording
) -> NDArray[np.float32]:
    """The gain that takes each ear's top band closest to each stem's, (n_stems, n_ears, n_frames).

    Measuring it on the stems makes it the same for every filterbank and for 2 x 2 gains.
    """
    band = slice(*np.searchsorted(_STFT.frequencies_hz / recording.bandwidth_hz, _TOP_BAND))
    whole = _STFT.analyse(mixture)[..., band].view(np.float32)
    parts = _STFT.analyse(stems)[..., band].view(np.float32)
    energy = np.einsum("ctf,ctf->ct", whole, whole) + np.finfo(np.float32).tiny
    shares = np.clip(np.einsum("kctf,ctf->kct", parts, whole), 0, energy) / energy
    return shares / np.maximum(shares.sum(axis=0), 1)
