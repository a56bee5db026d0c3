"""turns.rttm: who spoke when, in NIST's format."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from casa.errors import InputError
from casa.metrics.diarisation import Spans

TURNS = "turns.rttm"
_LINE = "SPEAKER {} 1 {:.3f} {:.3f} <NA> <NA> {} <NA> <NA>\n"
_OTHER_RECORDS = re.compile(
    r";;.*|#.*|SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT"
    r"|IP|SU|CB|A/P"
)


def write_rttm(path: Path, recording: str, turns: Mapping[str, Spans]) -> None:
    """A line a turn, in time order. Spaces in names become underscores."""
    rows = sorted((a, b, name) for name, spans in turns.items() for a, b in spans.tolist())
    lines = (_LINE.format(_word(recording), a, b - a, _word(name)) for a, b, name in rows)
    path.write_text("".join(lines), "utf-8", "backslashreplace", newline="\n")


def read_rttm(path: Path) -> dict[str, Spans]:
    """Each speaker's turns in one recording."""
    turns, recordings = defaultdict(list), set()
    for number, line in enumerate(path.read_text("utf-8-sig", "surrogateescape").split("\n"), 1):
        fields = line.split()
        if not fields or _OTHER_RECORDS.fullmatch(fields[0].upper()):
            continue
        try:
            kind, recording, _, start, length, _, _, speaker, *_ = fields
            start_s, length_s = float(start), float(length)
            if kind.upper() != "SPEAKER" or not (
                math.isfinite(start_s + length_s) and length_s >= 0
            ):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {number}, is no turn. Write UTF-8 lines of start and length in "
                f"seconds, as in: {_LINE.format('mix', 1.5, 2, 'voice_1').strip()}"
            ) from None
        recordings.add(recording)
        turns[speaker].append((start_s, start_s + length_s))
    if len(recordings) > 1:
        raise InputError(f"{path} has turns of {len(recordings)} recordings. Keep only this one's.")
    return {speaker: np.array(spans) for speaker, spans in turns.items()}


def _word(name: str) -> str:
    return re.sub(r"\s", "_", name)
