"""The listener for whom intelligibility is scored."""

from dataclasses import dataclass

from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.listening.aiding import amplify
from casa.listening.hearing import Amplification, AudiogramLike
from casa.metrics.audiogram import Audiogram
from casa.metrics.hearing import SPEECH_LEVEL_DB_SPL
from casa.metrics.sdr import Audio


@dataclass(frozen=True, slots=True)
class Hearing:
    """The listener of HASPI and MBSTOI, their hearing aid, and the seed of HASPI's noise."""

    audiogram: Audiogram | None
    aid: Amplification | None
    seed: int

    @classmethod
    def chosen(
        cls, audiogram: AudiogramLike | None, compression: float | None, aided: bool, seed: int
    ) -> "Hearing":
        """From a user's options."""
        if seed < 0:
            raise InputError(f"The seed is {seed}; it cannot be negative.")
        if compression is not None and (audiogram is None or not aided):
            raise InputError(
                "Compression is part of the hearing aid. Give --audiogram, and no --unaided."
            )
        aid = Amplification().changed(audiogram, compression, None)
        return cls(aid.audiogram, aid if aided and aid.amplifies else None, seed)

    def heard(self, sound: Audio) -> Audio:
        """After the aid, if there is one. Before and after, unit power is the level of speech."""
        if (aid := self.aid) is None:
            return sound
        scale = 10 ** ((SPEECH_LEVEL_DB_SPL - aid.level_db_spl) / 20)
        louder = amplify(
            sound * scale, RATE, aid.audiogram, compression=aid.compression, level=aid.level_db_spl
        )
        return louder.astype(float) / scale
