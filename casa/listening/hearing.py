"""How sound is to be amplified for a listener."""

from dataclasses import dataclass
from numbers import Real
from os import PathLike

from casa.errors import InputError
from casa.metrics.audiogram import Audiogram, read_audiogram

AudiogramLike = Audiogram | str | PathLike[str]
"""An audiogram, its CSV file, or text such as "250:10,4000:55" for both ears."""

LEVEL_DB_SPL = 100.0
_CEILING_DB_FS, _CEILING_DB_SPL = -1.0, 110.0


@dataclass(frozen=True, slots=True)
class Amplification:
    """The default changes nothing.

    Attributes
    ----------
    audiogram
        Each ear gets the NAL-R gains for its thresholds.
    compression
        The ratio of the multiband compressor; 1 is none.
    level_db_spl
        What full scale is: the level of sound whose root mean square is 1.
    """

    audiogram: Audiogram | None = None
    compression: float = 1.0
    level_db_spl: float = LEVEL_DB_SPL

    def __post_init__(self) -> None:
        _check("the compression ratio", self.compression, 1, 4)
        _check("the level of full scale, in dB SPL,", self.level_db_spl, 60, 140)
        if self.audiogram is not None:
            _check_audiogram(self.audiogram)

    @property
    def amplifies(self) -> bool:
        return self.audiogram is not None or self.compression > 1

    @property
    def ceiling(self) -> float:
        """The highest sample that the limiter lets through."""
        return float(10 ** (min(_CEILING_DB_FS, _CEILING_DB_SPL - self.level_db_spl) / 20))

    def changed(
        self, audiogram: AudiogramLike | None, compression: float | None, level: float | None
    ) -> "Amplification":
        """This, but for the choices that are not None."""
        if isinstance(audiogram, str | PathLike):
            audiogram = read_audiogram(audiogram)
        return Amplification(
            self.audiogram if audiogram is None else audiogram,
            self.compression if compression is None else compression,
            self.level_db_spl if level is None else level,
        )


def _check_audiogram(audiogram: Audiogram) -> None:
    if not isinstance(audiogram, Audiogram):
        raise InputError("Give the audiogram as a file, as text, or as a casa.Audiogram.")
    frequency_hz, left, right = audiogram.frequency_hz, audiogram.left_db_hl, audiogram.right_db_hl
    for frequency in frequency_hz:
        _check("each frequency of the audiogram, in Hz,", frequency, 20, 20000)
    for threshold in (*left, *right):
        _check("each threshold of the audiogram, in dB HL,", threshold, -20, 130)
    rising = list(frequency_hz) == sorted(set(frequency_hz))
    if not (rising and 2 <= len(frequency_hz) == len(left) == len(right)):
        raise InputError(
            "The audiogram needs two or more rising frequencies, and a threshold at each of them "
            "for each ear."
        )


def _check(what: str, value: object, lowest: float, highest: float) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not lowest <= float(value) <= highest
    ):
        raise InputError(f"Give {what} as a number from {lowest} to {highest}, not {value!r}.")
